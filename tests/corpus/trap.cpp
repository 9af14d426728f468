// verdict: illegal_instruction
// says: a trap that the compiler put here
int main() {
  __builtin_trap();  // here
}
