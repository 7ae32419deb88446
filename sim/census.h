// sim/census.h: what can be told of a launch by counting, without simulating it.
#pragma once

#include <variant>
#include <vector>

#include "sim/script.h"

namespace planverify::sim {

/// What needs the longest for its bytes at its full rate. Nothing, if the plan moves none.
using Bottleneck = std::variant<std::monostate, models::ResourceId, plans::BlockId>;

struct Census {
  /// The launch, plus the longest that any one resource or block needs for its bytes at its full rate.
  Duration bound{};
  Bottleneck bottleneck;
  Table<models::ResourceId, double> busySeconds;
  double bytes = 0;                  ///< The payload of all Moves.
  std::vector<plans::OpId> starved;  ///< Ops that together take more signals, messages or room than is given.
};

/// Costs one pass over the primitives, however many tiles and trips there are.
[[nodiscard]] Census takeCensus(const Script& script, Bytes size);

}  // namespace planverify::sim
