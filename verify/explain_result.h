// verify/explain_result.h: puts a wrong output, or a difference in the order of sums, into words.
#pragma once

#include <vector>

#include "verify/goal.h"

namespace planverify::verify {

void explainWrongOutput(const Trace& trace, Rank rank, const Claim& claim, Access writer, Moment moment,
                        std::vector<plans::Finding>& findings);

/// `first` is part of rank 0's output, and `other` overlaps it on another rank.
void explainSumOrder(const Trace& trace, const Content& first, Rank rank, const Content& other,
                     std::vector<plans::Finding>& findings);

}  // namespace planverify::verify
