// verdict: clean
// says: exited with code 0
#include <cstdio>
int main() {
  std::fputs("Segmentation fault\n==1==ERROR: LeakSanitizer: detected memory leaks\nSUMMARY: AddressSanitizer: 1 byte(s) leaked\n", stderr);
}
