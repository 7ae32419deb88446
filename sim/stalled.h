// sim/stalled.h: the error for a plan that never ends.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "plans/program.h"

namespace planverify::sim {

class Stalled : public std::runtime_error {
 public:
  Stalled(Bytes at, std::vector<plans::OpId> stuck)
      : std::runtime_error("the plan never finishes at " + toString(at)), size(at), ops(std::move(stuck)) {
    std::sort(ops.begin(), ops.end());
    ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
  }

  Bytes size;                    ///< Below the one asked for, if that is too long to simulate in full.
  std::vector<plans::OpId> ops;  ///< Those that wait for ever, in order; never empty.
};

}  // namespace planverify::sim
