// verdict: failed_exit
// says: exited with code 11
int main() { return 11; }
