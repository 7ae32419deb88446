// sim/clock.h: runs a model on the SystemC kernel, which owns time.
#pragma once

#include <chrono>
#include <functional>

#include "models/units.h"

namespace planverify::sim {

inline constexpr Duration kNever = Duration::max();

/// SystemC's 64 bits hold 213 days, summed over all runs of a process.
inline constexpr Duration kLongestRun = std::chrono::hours(24);

/// Rounds up. Throws std::range_error beyond kLongestRun.
[[nodiscard]] Duration fromTicks(double ticks);

/// Handles all that is due at an instant, counted from the start of the run. Returns the next, or kNever.
using Model = std::function<Duration(Duration now)>;

/// Calls the model at 0 and then at each instant it asks for. Passes on its exceptions.
/// Throws std::range_error beyond kLongestRun.
void runToEnd(const Model& model);

}  // namespace planverify::sim
