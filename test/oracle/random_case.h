// test/oracle/random_case.h: seeded tiny plans of both formats, for comparing the oracle with a prover.
#pragma once

#include <cstdint>
#include <string>

namespace planverify::oracle {

struct Case {
  std::string text;
  std::int64_t bytes = 0;  ///< The larger of input and output; a size that the plan admits.
  /// True for a plan that is correct by construction. A near miss may happen to be correct as well.
  bool builtCorrect = false;
};

/// The same seed gives the same case with every compiler and standard library.
[[nodiscard]] Case randomCase(std::uint64_t seed);

}  // namespace planverify::oracle
