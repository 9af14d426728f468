// verdict: uncaught_exception
// says: uncaught std::logic_error: "broken promise"
// says: noexcept
// also: libc++
#include <stdexcept>
#include <string>
void fail() {
  throw std::logic_error("broken promise");  // here
}
void promise() noexcept { std::string held = "needs cleaning up"; fail(); }
int main() { promise(); }
