// verdict: clean
// says: exited with code 0
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <unistd.h>
std::shared_mutex guard;
int main() {
  guard.lock();
  std::thread reader([] { std::shared_lock held(guard); }), writer([] { std::unique_lock held(guard); });
  usleep(400000);
  guard.unlock();
  reader.join();
  writer.join();
}
