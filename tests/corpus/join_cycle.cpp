// verdict: deadlock
// says: thread 1 joins thread 2
// says: held by thread 1
#include <mutex>
#include <thread>
std::mutex guard;
int main() {
  std::lock_guard<std::mutex> held(guard);
  std::thread worker([] { guard.lock(); });
  worker.join();  // here
}
