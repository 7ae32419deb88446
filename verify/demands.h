// verify/demands.h: what the order of events must provide for a conflict to be harmless.
#pragma once

#include <vector>

#include "verify/trace.h"

namespace planverify::verify {

/// The conflict is ordered exactly if all demands hold. Parts that data dependence orders need none.
/// With `progressPublishes`, relaxed signals and packet flags count as releases.
[[nodiscard]] std::vector<Demand> demandsOf(const Trace& trace, const Conflict& conflict,
                                            bool progressPublishes);

/// The earlier access, and then the nodes whose work depends on it. It is over once one of them is.
[[nodiscard]] std::vector<Cause> originsOf(const Trace& trace, const Conflict& conflict);

/// Indexes into a trace's conflicts, ascending. The graph orders all others.
struct Unordered {
  std::vector<std::size_t> found;
  std::vector<std::size_t> unchecked;  ///< Between the same ops and launches as one that was found.
};

[[nodiscard]] Unordered unorderedConflicts(Trace& trace);

/// Those of the conflicts that would stay unordered if relaxed signals and packet flags were releases.
[[nodiscard]] std::vector<std::size_t> unorderedEvenByProgress(Trace& trace,
                                                               std::vector<std::size_t> conflicts);

}  // namespace planverify::verify
