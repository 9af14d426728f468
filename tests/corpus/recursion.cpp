// verdict: stack_overflow
// says: dive calls itself, about
// says: entered from main
int dive(int n) { return dive(n + 1) + 1; }  // here
int main() { return dive(0); }
