// verify/splitting.h: extends an XML plan's proof to the sizes at which its steps split into several
// messages.
#pragma once

#include "verify/trace.h"

namespace planverify::verify {

/// The trace has no fault. If this returns true, neither has any larger size; false says nothing.
[[nodiscard]] bool holdsHoweverSplit(const Trace& trace);

}  // namespace planverify::verify
