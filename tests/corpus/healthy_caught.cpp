// verdict: clean
// says: exited with code 0
// also: libc++
#include <stdexcept>
#include <string>
void quiet() noexcept { std::string held = "needs cleaning up"; try { throw std::runtime_error("handled"); } catch (const std::exception&) {} }
int main() { for (int i = 0; i < 150; ++i) quiet(); }
