// verdict: bad_address
// says: reading 0x12345000 (unmapped memory)
// also: O2
volatile int* volatile far_away = (int*)0x12345000;
int main() {
  return *far_away;  // here
}
