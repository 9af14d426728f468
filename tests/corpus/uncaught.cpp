// verdict: uncaught_exception
// says: uncaught std::out_of_range: "map::at
// says: key = "b"
// also: libc++
#include <map>
#include <string>
int lookup(const std::map<std::string, int>& table, const std::string& key) {
  return table.at(key);  // here
}
int main() {
  for (int i = 0; i < 20; ++i) try { throw i; } catch (int) {}
  return lookup({{"a", 1}}, "b");
}
