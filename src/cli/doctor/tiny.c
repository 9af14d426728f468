/* The program that `doctor` debugs. It is C, or C++ where there is a compiler for that. */
#include <stdio.h>
#include <string.h>
#ifdef __cplusplus
#include <stdexcept>
#endif

int total;
volatile int rounds;

int add(int n) {
  total += n;
  return total;
}

void echo(void) {
  char line[32];
  fputs("to stderr\n", stderr);
  if (fgets(line, sizeof line, stdin)) printf("read %s", line);
}

void spin(void) {
  for (;;) rounds = !rounds;
}

/* It ends with its input, and so with the doctor. */
void idle(void) {
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF) rounds = 1;
}

int crash(int* nothing) {
  puts("last words");
  return nothing[8];
}

#ifdef __cplusplus
void refuse(const char* why) { throw std::runtime_error(why); }
#endif

int main(int count, char** words) {
  const char* task = count > 1 ? words[1] : "";
  if (!strcmp(task, "echo")) echo();
  if (!strcmp(task, "spin")) spin();
  if (!strcmp(task, "idle")) idle();
  if (!strcmp(task, "crash")) crash(NULL);
#ifdef __cplusplus
  if (!strcmp(task, "throw")) {
    try {
      refuse("first");
    } catch (...) {
      refuse("second");
    }
  }
#endif
  return add(42) - 42;
}
