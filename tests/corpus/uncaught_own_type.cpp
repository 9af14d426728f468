// verdict: uncaught_exception
// says: uncaught Problem: "code 7"
#include <string>
struct Context { virtual ~Context() {} long code = 7; };
struct Problem : Context, virtual std::exception {
  std::string text = "code 7";
  const char* what() const noexcept override { return text.c_str(); }
};
int main() {
  throw Problem();  // here
}
