// verdict: clean
// says: exited with code 0
#include <condition_variable>
#include <mutex>
#include <thread>
#include <unistd.h>
#include <vector>
std::mutex guard;
std::condition_variable wake;
bool finished;
int main() {
  std::vector<std::thread> pool;
  for (int i = 0; i < 4; ++i) pool.emplace_back([] { std::unique_lock<std::mutex> held(guard); wake.wait(held, [] { return finished; }); });
  usleep(400000);
  { std::lock_guard<std::mutex> held(guard); finished = true; }
  wake.notify_all();
  for (auto& thread : pool) thread.join();
}
