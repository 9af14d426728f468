// verdict: null_pointer
// says: thread 2
// also: O2
#include <thread>
int* volatile missing;
int main() {
  std::thread([] {
    *missing = 1;  // here
  }).join();
}
