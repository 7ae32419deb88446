// verify/wording.h: phrases that several kinds of finding share.
#pragma once

#include <fmt/format.h>

#include <string>

#include "models/counted.h"
#include "verify/trace.h"

namespace planverify::verify {

/// `scratch[0..2)` in chunks, with the owner if the op at `user` belongs to another rank.
[[nodiscard]] std::string describe(const plans::Operand& operand, const plans::Site& user);

/// `second launch, iteration 3, in place`, leaving out what cannot vary.
[[nodiscard]] std::string describe(const Trace& trace, Moment moment);

/// `channel 0 from rank 1 to rank 0`, `semaphore 2`
[[nodiscard]] std::string describe(const plans::Counter& counter);

/// `chunk 3`, `chunks 3 to 5`, or bytes where they are no whole chunks. `bytes` count from the buffer's
/// start.
[[nodiscard]] std::string describe(const Trace& trace, Rank rank, Span bytes);

/// `line 25`, or the op's place in its block where lines say nothing.
[[nodiscard]] std::string placeOf(const plans::Program& program, const plans::Site& site);

/// Equal for the same op on symmetric ranks and blocks.
[[nodiscard]] std::string patternOf(const plans::Program& program, const plans::Site& site);

}  // namespace planverify::verify
