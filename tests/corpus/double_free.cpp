// verdict: heap_corruption
// says: a double free
// also: O2
#include <cstdlib>
int main() {
  void* volatile block = std::malloc(16);
  std::free(block);
  std::free(block);  // here
  return 0;
}
