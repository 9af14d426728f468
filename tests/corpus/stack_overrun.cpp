// verdict: sanitizer
// says: stack-buffer-overflow
// says: WRITE of size 4
// flags: -fsanitize=address
// also: O2
int main(int argc, char**) {
  volatile int four[4] = {};
  four[argc + 3] = 1;  // here
}
