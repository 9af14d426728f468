// verdict: null_pointer
// says: SIGSEGV writing 0x0 (null pointer)
// also: O2
int* volatile missing;
int main() {
  *missing = 1;  // here
}
