// verify/explain_deadlock.h: finds the wait cycle, or the missing signal, behind a schedule that never ends.
#pragma once

#include "verify/trace.h"

namespace planverify::verify {

/// The trace has stalls.
[[nodiscard]] plans::Finding explainDeadlock(const Trace& trace);

}  // namespace planverify::verify
