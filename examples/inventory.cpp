// Prices an order. It has a real bug: `scripts/demo` finds it.
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Product {
  std::string name;
  int cents;
};

struct Line {
  std::string code;
  int quantity;
};

using Catalogue = std::map<std::string, std::shared_ptr<Product>>;

int price(Catalogue& catalogue, const Line& line) {
  std::shared_ptr<Product> product = catalogue[line.code];
  return product->cents * line.quantity;
}

int main() {
  Catalogue catalogue;
  catalogue["B-7"] = std::make_shared<Product>(Product{"bolt", 12});
  catalogue["N-2"] = std::make_shared<Product>(Product{"nut", 5});

  std::vector<Line> order = {{"B-7", 10}, {"N-2", 10}, {"n-2", 4}};
  int total = 0;
  for (const Line& line : order) {
    total += price(catalogue, line);
    std::cout << line.code << ": " << total << " cents so far" << std::endl;
  }
}
