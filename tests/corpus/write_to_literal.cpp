// verdict: bad_address
// says: writing
// says: read-only memory
int main() {
  char* text = (char*)"fixed";
  text[0] = 'm';  // here
}
