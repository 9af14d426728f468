// verdict: division_by_zero
// says: integer division by zero
// also: O2
volatile int total = 10, parts = 0;
int main() {
  return total / parts;  // here
}
