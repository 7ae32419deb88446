// sim/options.h: what a caller can choose about a simulation.
#pragma once

#include "models/units.h"

namespace planverify::sim {

struct Options {
  Bytes elementBytes{4};  ///< A message is cut into slices of whole elements.
  /// Simulates every block, tile and pipeline trip, and shares rates anew at every change. The default folds
  /// like blocks, skips the steady state and holds the rates of crowded links; see kApproximationError.
  bool exact = false;
  Table<Rank, Duration> delays;  ///< How late each rank starts; empty if none does.
  std::size_t groups = 1;        ///< The program is so many copies of a plan, side by side.
};

/// Of the default against the exact time. The tests hold every plan they have to it; it is not proved for all
/// plans.
inline constexpr double kApproximationError = 0.02;

}  // namespace planverify::sim
