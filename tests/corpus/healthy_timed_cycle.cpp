// verdict: clean
// says: exited with code 0
#include <chrono>
#include <mutex>
#include <thread>
#include <unistd.h>
std::timed_mutex left, right;
void cross(std::timed_mutex* first, std::timed_mutex* second) {
  std::lock_guard<std::timed_mutex> held(*first);
  usleep(50000);
  if (second->try_lock_for(std::chrono::milliseconds(400))) second->unlock();
}
int main() {
  std::thread other(cross, &left, &right);
  cross(&right, &left);
  other.join();
}
