// models/fabric.h: lays out a machine's node from its wiring, and a cluster of them from its fabric.
#pragma once

#include "models/machine.h"

namespace planverify::models {

/// The links among the devices of one node, with no NICs unless the machine lists them.
[[nodiscard]] Layout wiringOf(const Machine& machine);

/// How many nodes the machine has whatever is asked: those that its file lists, or that its torus holds.
[[nodiscard]] std::optional<std::size_t> fixedNodeCount(const Machine& machine);

/// Throws std::invalid_argument for a shape that does not fit, or beyond kMostLinks.
[[nodiscard]] Layout layOutCluster(const Machine& machine, std::size_t nodes);

}  // namespace planverify::models
