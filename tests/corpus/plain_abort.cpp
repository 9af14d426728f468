// verdict: abort
// says: give_up called abort()
#include <cstdio>
#include <cstdlib>
void give_up() {
  std::fputs("Assertion `nothing' failed. terminate called after throwing an instance of 'lies'\n", stderr);
  std::abort();  // here
}
int main() { give_up(); }
