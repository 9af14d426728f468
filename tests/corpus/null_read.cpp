// verdict: null_pointer
// says: SIGSEGV reading 0x8 (null pointer + 8)
// also: O2
struct Item { long long id; volatile int weight; };
Item* volatile missing;
int main() {
  return missing->weight;  // here
}
