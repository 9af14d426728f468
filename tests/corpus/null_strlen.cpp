// verdict: null_pointer
// says: reading 0x0
#include <cstring>
const char* volatile name;
int main() {
  return std::strlen(name);  // here
}
