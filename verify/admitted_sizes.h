// verify/admitted_sizes.h: which message sizes a plan admits, and how to say so.
#pragma once

#include <string>
#include <vector>

#include "verify/all_sizes.h"

namespace planverify::verify {

/// The range to prove. Where the runtime admits none, adds that finding and returns one that is worth
/// judging.
[[nodiscard]] plans::SizeRange rangeToProve(const plans::Program& program,
                                            std::vector<plans::Finding>& findings);

/// Sets the proof's sizes to the admitted ones of those asked for, ascending, with a note or finding for the
/// rest. Throws std::invalid_argument if it has neither a size nor a fault.
void selectSizes(const plans::Program& program, const plans::SizeRange& range, std::vector<Bytes> asked,
                 Proof& proof);

/// Sets the proof's range, and its words, to the sizes that loaded.
void stateRange(const plans::SizeRange& range, const SizeWalk& walk, Proof& proof);

}  // namespace planverify::verify
