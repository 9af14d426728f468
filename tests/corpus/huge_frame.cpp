// verdict: stack_overflow
// says: no recursion
int fill() { char block[64 << 20]; block[0] = 1; return block[0]; }  // here
int main() { return fill(); }
