// verdict: clean
// says: exited with code 0
// also: O2
#include <mutex>
#include <thread>
std::mutex outer, inner;
void hammer() {
  for (int i = 0; i < 200000; ++i) { std::lock_guard<std::mutex> a(outer), b(inner); }
}
int main() {
  std::thread a(hammer), b(hammer), c(hammer);
  a.join(), b.join(), c.join();
}
