// verdict: clean
// says: exited with code 0
int dive(int n) { return n == 0 ? 0 : dive(n - 1) + 1; }
int main() { return dive(100000) - 100000; }
