// verdict: deadlock
// says: waits for guard, which it holds itself
// also: O2
#include <mutex>
#include <thread>
std::mutex guard;
int main() {
  std::thread([] {}).join();
  guard.lock();
  guard.lock();  // here
  return 0;
}
