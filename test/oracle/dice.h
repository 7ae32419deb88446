// test/oracle/dice.h: pseudo-random numbers that, unlike <random>'s distributions, are the same everywhere.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

namespace planverify::oracle {

/// The SplitMix64 finaliser.
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// Roll at most once among the arguments of a call: compilers evaluate them in different orders.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(scramble(seed)) {}

  std::uint64_t roll() { return scramble(state_ += 0x9e3779b97f4a7c15); }
  int below(std::size_t bound) { return static_cast<int>(roll() % bound); }
  int between(int least, int most) { return least + below(most - least + 1); }
  bool percent(int chance) { return below(100) < chance; }

  template <typename Item>
  Item pick(const std::vector<Item>& items) {
    return items[below(items.size())];
  }

  template <typename Item>
  Item pick(std::initializer_list<Item> items) {
    return items.begin()[below(items.size())];
  }

  template <typename Item>
  void shuffle(std::vector<Item>& items) {
    for (std::size_t left = items.size(); left > 1; --left) std::swap(items[left - 1], items[below(left)]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace planverify::oracle
