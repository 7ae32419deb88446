// test/fuzz/targets.h: what is fuzzed. A target gives its input to planverify's commands, as a user would.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "test/oracle/dice.h"

namespace planverify::fuzz {

using Words = std::vector<std::string>;

/// The file that holds the input. The folder also has ring.json and ring.xml, two plans of 4 ranks.
inline constexpr const char* kInput = "input";

struct Target {
  std::string_view name;
  /// Small inputs to start from, given the string literals of the project's tests.
  Words (*seeds)(const Words& literals);
  /// The dice are seeded by the input, so that an input always picks the same options.
  void (*run)(std::string_view input, oracle::Dice& dice);
};

[[nodiscard]] std::span<const Target> targets();

/// Runs a command line in this process. Returns false if it refuses its input, and aborts if it fails in any
/// other way.
bool planverify(const Words& arguments);

}  // namespace planverify::fuzz
