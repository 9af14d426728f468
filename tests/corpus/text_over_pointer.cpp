// verdict: bad_address
// says: as text it is "ABCDEFGH"
#include <cstring>
int main() {
  int* pointer;
  std::memset(&pointer, 0, 8);
  for (int i = 0; i < 8; ++i) ((char*)&pointer)[i] = 'A' + i;
  return *pointer;  // here
}
