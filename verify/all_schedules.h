// verify/all_schedules.h: judges every schedule of a program at one progression of sizes.
#pragma once

#include <vector>

#include "verify/goal.h"
#include "verify/solver.h"
#include "verify/trace.h"

namespace planverify::verify {

/// What the checks of one proof share.
struct Inquiry {
  const plans::Program& program;
  const Options& options;
  Deadline deadline{options.timeout};
  Solver solver{deadline, options.onObligation};
  bool z3Alone =
      options.engine == Engine::Z3 || options.onObligation;  ///< Obligations must cover the whole proof.
  Goal goal;
  std::size_t nodes = 0;  ///< Of all traces so far: a measure of work that is the same on every machine.
  /// Gets each trace that is judged, with its unordered conflicts. Findings then come without help.
  std::function<void(Trace&, std::span<const std::size_t>, bool resultIsRight)> onTrace;
};

/// Appends the faults, each from a schedule that really has it. Without one, the program is right up to the
/// horizon. Throws GaveUp or Periodic; what was appended by then still holds.
/// Returns whether the program is also right at every size beyond the horizon.
bool checkAllSchedules(Inquiry& inquiry, const Layout& layout, bool perThread,
                       std::vector<plans::Finding>& findings);

}  // namespace planverify::verify
