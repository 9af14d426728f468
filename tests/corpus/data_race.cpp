// verdict: sanitizer
// says: ThreadSanitizer: data race
// says: Previous write of size 4
// says: bump
// flags: -fsanitize=thread
#include <atomic>
#include <thread>
alignas(64) int counter;
// The sanitizer remembers four accesses for each 8 bytes, so those of a close neighbour could push the write out.
alignas(64) std::atomic<bool> first_done;
void bump() { counter = 1; }  // here
int main() {
  std::thread other([] { bump(); first_done.store(true, std::memory_order_relaxed); });
  while (!first_done.load(std::memory_order_relaxed)) {}
  bump();
  other.join();
}
