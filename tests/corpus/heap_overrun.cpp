// verdict: heap_corruption
// says: corrupted top size
// says: likely:
#include <cstdlib>
#include <cstring>
int main() {
  std::memset(std::malloc(24), 0xff, 40);
  return std::malloc(5000) == nullptr;  // here
}
