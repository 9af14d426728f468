// verdict: uncaught_exception
// says: uncaught std::runtime_error: "from a worker"
// says: thread 2
// also: O2
// also: libc++
#include <stdexcept>
#include <thread>
void work() {
  throw std::runtime_error("from a worker");  // here
}
int main() { std::thread(work).join(); }
