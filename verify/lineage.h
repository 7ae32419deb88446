// verify/lineage.h: follows a wrong byte of the output back through the ops that made it.
#pragma once

#include <vector>

#include "verify/goal.h"

namespace planverify::verify {

/// Of the claim's first byte, in a launch that has just ended. Empty if it is too long to be of use.
[[nodiscard]] std::vector<plans::Ancestor> traceLineage(const Trace& trace, Rank rank, const Claim& claim,
                                                        int launch);

}  // namespace planverify::verify
