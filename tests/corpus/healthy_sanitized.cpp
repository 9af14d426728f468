// verdict: clean
// says: exited with code 0
// flags: -fsanitize=address,undefined
#include <vector>
int main() { return std::vector<int>(10)[9]; }
