// verdict: leak
// says: 40 byte(s) leaked
// says: Direct leak
// flags: -fsanitize=address
int main() {
  int* volatile lost = new int[10];  // here
  lost = nullptr;
}
