// verdict: bad_address
// says: SIGBUS reading
#include <sys/mman.h>
int main() {
  char* bytes = (char*)mmap(nullptr, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
  return bytes[0];  // here
}
