// verify/choice.h: has Z3 pick the cheapest truth values that meet some rules.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "verify/deadline.h"

namespace planverify::verify {

enum class Variable : std::uint32_t {};

struct Literal {
  Variable variable{};
  bool value = true;
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the 0 in a defaulted comparison.
  friend auto operator<=>(const Literal&, const Literal&) = default;
};

using AnyOf = std::set<Literal>;
using AllOf = std::set<AnyOf>;

/// If `given` holds, so does one of the ways.
struct Rule {
  AllOf given;
  std::set<AllOf> ways;
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the 0 in a defaulted comparison.
  friend auto operator<=>(const Rule&, const Rule&) = default;
};

struct Cost {
  AnyOf when;
  int amount = 0;  ///< Positive.
};

struct Budget {
  std::vector<Cost> costs;
  int most = 0;
};

struct Choice {
  std::size_t variables = 0;
  std::set<Rule> rules;
  std::vector<Budget> budgets;
  std::vector<std::vector<Cost>> goals;  ///< Sums to keep low, the most important first.
};

class Chooser {
 public:
  explicit Chooser(const Deadline& deadline);
  ~Chooser();

  /// The variables that are true; nothing if the rules cannot be met. Throws GaveUp.
  [[nodiscard]] std::optional<std::set<Variable>> best(const Choice& choice);

 private:
  struct State;
  const Deadline& deadline_;
  std::unique_ptr<State> state_;
};

}  // namespace planverify::verify
