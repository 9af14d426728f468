// verdict: deadlock
// says: 2 threads
// says: waits for tables[0].lock
// says: waits for tables[1].lock
#include <atomic>
#include <shared_mutex>
#include <thread>
#include <unistd.h>
struct Table { int rows; std::shared_mutex lock; } tables[2];
std::atomic<int> holding;
void copy(int to) {
  tables[to].lock.lock();
  for (++holding; holding < 2;) usleep(1000);
  to ? tables[0].lock.lock_shared() : tables[1].lock.lock();  // here
}
int main() {
  std::thread a(copy, 0), b(copy, 1);
  a.join();
}
