// verdict: assertion
// says: library assertion
// says: size()
// flags: -D_GLIBCXX_ASSERTIONS
#include <vector>
int main() {
  std::vector<int> two(2);
  return two[2];  // here
}
