// verdict: sanitizer
// says: heap-use-after-free
// says: READ of size 4
// says: freed by thread T0: grow
// says: allocated by thread T0: main
// flags: -fsanitize=address
#include <vector>
void grow(std::vector<int>& numbers) { numbers.resize(100); }
int main() {
  std::vector<int> numbers{1};
  int& first = numbers[0];
  grow(numbers);
  return first;  // here
}
