// verdict: null_pointer
// says: null pointer
// says: id=7
// also: libc++
#include <memory>
#include <string>
struct Owner { std::string name; };
struct Pet { int id; std::shared_ptr<Owner> owner; };
bool before(const Pet& a, const Pet& b) {
  return a.owner->name < b.owner->name;  // here
}
int main() { return before({7, nullptr}, {8, std::make_shared<Owner>()}); }
