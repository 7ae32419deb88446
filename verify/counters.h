// verify/counters.h: whether counters and barriers are used in an order, and in numbers, that can be relied
// on.
#pragma once

#include <set>
#include <vector>

#include "verify/trace.h"

namespace planverify::verify {

/// The counters whose posts, or whose waits, the trace does not put in one order.
/// With `byProgramOrder`, only the order within one block counts.
[[nodiscard]] std::set<plans::CounterId> sharedCounters(Trace& trace, bool byProgramOrder);

/// Posts minus waits in one launch, where that is not 0. The trace has no stalls.
[[nodiscard]] std::map<plans::CounterId, std::int64_t> imbalances(const Trace& trace);

[[nodiscard]] plans::Finding explainImbalance(const Trace& trace, plans::CounterId counter,
                                              std::int64_t surplus);

/// An order between sync ops without which they do not work at all.
struct Premise {
  Demand demand;
  NodeId earlier;
  NodeId later;
};

/// Rounds of one barrier id follow each other; so do the uses of a counter that is not atomic.
[[nodiscard]] std::vector<Premise> premisesOf(const Trace& trace);

[[nodiscard]] plans::Finding explainBroken(const Trace& trace, const Premise& premise);

}  // namespace planverify::verify
