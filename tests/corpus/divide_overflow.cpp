// verdict: arithmetic
// says: INT_MIN / -1
#include <climits>
volatile int least = INT_MIN, minus_one = -1;
int main() {
  return least / minus_one;  // here
}
