// verdict: deadlock
// says: 3 threads
// says: waits for forks[0].lock
// says: forks[2].lock
// says: threads 2-4 in idle
// also: libc++
#include <atomic>
#include <mutex>
#include <thread>
#include <unistd.h>
struct Fork { int uses; std::mutex lock; } forks[3];
std::atomic<int> holding;
void idle() { for (;;) pause(); }
void dine(int seat) {
  forks[seat].lock.lock();
  for (++holding; holding < 3;) usleep(1000);
  forks[(seat + 1) % 3].lock.lock();  // here
}
int main() {
  for (int i = 0; i < 3; ++i) std::thread(idle).detach();
  std::thread a(dine, 0), b(dine, 1), c(dine, 2);
  a.join();
}
