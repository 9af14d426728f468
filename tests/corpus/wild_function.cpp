// verdict: bad_jump
// says: calling 0x4141414141414141
void (*volatile callback)() = (void (*)())0x4141414141414141;
int main() {
  callback();  // here
  return 0;
}
