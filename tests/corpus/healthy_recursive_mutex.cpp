// verdict: clean
// says: exited with code 0
#include <mutex>
#include <thread>
#include <unistd.h>
std::recursive_mutex guard;
int main() {
  std::lock_guard<std::recursive_mutex> once(guard), again(guard);
  std::thread([] { usleep(300000); }).join();
}
