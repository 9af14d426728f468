// verdict: clean
// says: exited with code 0
// also: O2
#include <mutex>
#include <thread>
#include <unistd.h>
std::mutex guard;
int main() {
  guard.lock();
  std::thread waiter([] { std::lock_guard<std::mutex> held(guard); });
  usleep(400000);
  guard.unlock();
  waiter.join();
}
