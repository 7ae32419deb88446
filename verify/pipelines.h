// verify/pipelines.h: the trip counts that stand for all others, by induction over a pipeline's iterations.
#pragma once

#include <optional>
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

/// Where no induction over columns applies, a run with each loop collapsed to one pass may stand for all.
struct Collapse {
  plans::SizeRange
      sizes;  ///< Right at all of these if the collapsed program is, and the real one at `longRun`.
  Bytes longRun;
};

[[nodiscard]] std::optional<Collapse> collapseFor(const plans::Program& program,
                                                  const plans::SizeRange& range);

/// For each primitive in a Repeat, the Repeat's trips: equal for loops with equal columns.
[[nodiscard]] std::vector<std::optional<plans::ExprId>> loopShapes(const plans::Program& program);

}  // namespace planverify::verify
