// sim/symmetry.h: finds the blocks that must behave alike, so that one of each kind is simulated.
#pragma once

#include <optional>

#include "sim/script.h"

namespace planverify::sim {

/// Blocks are of one kind if they have the same steps and costs, and deal in the same way with blocks,
/// proxies and resources that are again of one kind. Such blocks keep the same times at every size: the
/// ranks of a ring that sit at the same place in their nodes, or the channels of one rank.
///
/// Returns a script of the first block of each kind, whose flows weigh as much as those they stand for. It
/// takes as long as `script`. Nothing if that would save little, or if blocks poll for packets.
[[nodiscard]] std::optional<Script> foldSymmetry(const Script& script);

}  // namespace planverify::sim
