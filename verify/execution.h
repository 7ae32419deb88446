// verify/execution.h: runs a program in one schedule, launch by launch, and builds its trace.
#pragma once

#include "verify/goal.h"
#include "verify/trace.h"

namespace planverify::verify {

/// Fills an empty trace. A step that can run stays runnable unless threads share a counter, so this one
/// schedule stalls exactly if any does. `outcome` is shown the memory after each launch that ends.
void execute(Trace& trace, Outcome& outcome);

/// How many steps one launch has, counting each unit of a Move if `perThread`. Saturates.
[[nodiscard]] std::int64_t countSteps(const plans::Program& program, const Layout& layout, bool perThread);

}  // namespace planverify::verify
