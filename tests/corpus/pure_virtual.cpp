// verdict: pure_virtual_call
// says: pure virtual call
// also: libc++
struct Base {
  Base() { start(); }
  void start() { run(); }  // here
  virtual void run() = 0;
};
struct Derived : Base { void run() override {} };
int main() { Derived derived; }
