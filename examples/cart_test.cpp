// A test that fails for a real bug, which is not where it fails.
#include <gtest/gtest.h>
#include <vector>

struct Item {
  int cents;
  int quantity;
};

int discounted(int cents, int percent) {
  return cents * ((100 - percent) / 100);
}

int line_price(const Item& item) {
  int cents = item.cents * item.quantity;
  if (item.quantity >= 10) return discounted(cents, 15);
  return cents;
}

int total(const std::vector<Item>& cart) {
  int sum = 0;
  for (const Item& item : cart) sum += line_price(item);
  return sum;
}

TEST(Cart, SmallOrder) { EXPECT_EQ(total({{250, 2}}), 500); }

TEST(Cart, BulkDiscount) {
  std::vector<Item> cart{{250, 2}, {40, 10}};
  EXPECT_EQ(total(cart), 840);
}
