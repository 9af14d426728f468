// verdict: sanitizer
// says: ThreadSanitizer: data race
// says: Previous write of size 4
// says: bump
// flags: -fsanitize=thread
#include <atomic>
#include <thread>
int counter;
std::atomic<bool> first_done;
void bump() { counter = 1; }  // here
int main() {
  std::thread other([] { bump(); first_done.store(true, std::memory_order_relaxed); });
  while (!first_done.load(std::memory_order_relaxed)) {}
  bump();
  other.join();
}
