// verdict: bad_jump
// says: null function pointer
void (*volatile callback)();
int main() {
  callback();  // here
  return 0;
}
