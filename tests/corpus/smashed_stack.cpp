// verdict: buffer_overflow
// says: stack smashing
// flags: -fstack-protector-all
void copy(const char* text) { char small[8]; for (int i = 0; i < 16; ++i) small[i] = text[i]; }  // here
int main() { copy("much too long for it"); }
