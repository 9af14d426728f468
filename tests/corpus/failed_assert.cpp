// verdict: assertion
// says: assertion `argc == 5` failed
// also: O2
#include <cassert>
int main(int argc, char**) {
  assert(argc == 5);  // here
}
