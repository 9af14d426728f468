// verdict: clean
// says: exited with code 0
#include <thread>
#include <unistd.h>
int main() {
  int ends[2];
  char byte;
  pipe(ends);
  dup2(ends[0], 0);
  std::thread writer([&] { usleep(300000); write(ends[1], "x", 1); });
  read(0, &byte, 1);
  writer.join();
}
