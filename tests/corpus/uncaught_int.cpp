// verdict: uncaught_exception
// says: uncaught int
// also: libc++
int main() {
  throw 42;  // here
}
