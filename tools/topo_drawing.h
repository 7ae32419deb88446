// tools/topo_drawing.h: draws a machine.
#pragma once

#include <string>

#include "models/topology.h"

namespace planverify::tools {

/// The first node and the network, as trees and a matrix in text.
[[nodiscard]] std::string drawAsText(const models::Cluster& cluster);

/// The first few nodes and the network switches above them.
[[nodiscard]] std::string drawAsSvg(const models::Cluster& cluster, std::string_view title);

}  // namespace planverify::tools
