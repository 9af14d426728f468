// verdict: clean
// says: SIGUSR1 x1
#include <csignal>
int main() {
  std::signal(SIGUSR1, [](int) {});
  std::raise(SIGUSR1);
}
