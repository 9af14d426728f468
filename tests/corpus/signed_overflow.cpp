// verdict: sanitizer
// says: UndefinedBehaviorSanitizer: signed integer overflow
// flags: -fsanitize=undefined
#include <climits>
int main(int argc, char**) {
  int most = INT_MAX;
  return most + argc;  // here
}
