// tools/topo_drawing.h: draws a machine.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "models/topology.h"

namespace planverify::tools {

/// `2 x 50 GB/s, 1 us`
[[nodiscard]] std::string labelOf(const models::Cluster::Link& link);

/// One row for each kind of part, from the network down to the devices' switch. A long row is cut short.
[[nodiscard]] std::vector<std::vector<models::PartId>> partsInRows(
    const models::Cluster& cluster, const std::function<bool(models::PartId)>& isWanted);

/// The first node and the network, as trees and a matrix in text.
[[nodiscard]] std::string drawAsText(const models::Cluster& cluster);

/// The first few nodes and the network switches above them.
[[nodiscard]] std::string drawAsSvg(const models::Cluster& cluster, std::string_view title);

}  // namespace planverify::tools
