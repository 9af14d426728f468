// verdict: stack_overflow
// says: ping
// says: pong
// says: repeats
// says: entered from main
int pong(int n); int ping(int n) { return pong(n) + 1; } int pong(int n) { return ping(n) + 1; }  // here
int main() { return ping(0); }
