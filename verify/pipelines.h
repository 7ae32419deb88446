// verify/pipelines.h: the trip counts that stand for all others, by induction over a pipeline's iterations.
#pragma once

#include <vector>

#include "plans/program.h"

namespace planverify::verify {

/// Sizes to check in place of a whole range.
struct Window {
  plans::SizeRange sizes;
  bool endless = false;  ///< No induction applies, and each trip count in it needs a run of its own.
};

/// Ascending. If the program is right in all windows, it is right at every size of the range.
[[nodiscard]] std::vector<Window> windowsFor(const plans::Program& program, const plans::SizeRange& range);

}  // namespace planverify::verify
