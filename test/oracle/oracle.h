// test/oracle/oracle.h: judges a tiny plan by running it, sharing no code with lowering or the prover.
#pragma once

#include <cstdint>
#include <string>

namespace planverify::oracle {

/// Every flag that is set was seen in some schedule. A deadlock ends the search, so the other flags may
/// then be incomplete; after a race, `wrongResult` and `deadlock` reflect only the values that were tried.
struct Judgement {
  bool deadlock = false;
  bool unordered = false;  ///< A data race, or an entry, exit or next-launch hazard; weak order included.
  bool leftover = false;   ///< Unconsumed signals or messages, or a semaphore off its initial value.
  bool wrongResult = false;
  bool outOfBounds = false;
  bool gaveUp = false;  ///< Some schedules were not tried. The faults that were found are still real.
  std::string witness;  ///< One line on the first fault.

  [[nodiscard]] bool faulty() const {
    return deadlock || unordered || leftover || wrongResult || outOfBounds;
  }

  void report(bool Judgement::*fault, const std::string& why) {
    this->*fault = true;
    if (witness.empty()) witness = why;
  }
};

/// Runs three back-to-back launches of an MSCCL++ JSON or MSCCL XML plan under the `ideal` runtime, in every
/// interleaving that can matter. `bytes` is the larger of input and output.
/// Throws a std::exception for a malformed plan, an unknown collective or a size the plan does not admit.
[[nodiscard]] Judgement judge(const std::string& planText, std::int64_t bytes);

}  // namespace planverify::oracle
