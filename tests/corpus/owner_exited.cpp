// verdict: deadlock
// says: waits for cache->lock
// says: is gone
#include <mutex>
#include <thread>
struct Cache { long size; std::mutex lock; };
int main() {
  Cache* cache = new Cache;
  std::thread([cache] { cache->lock.lock(); }).join();
  cache->lock.lock();  // here
}
