// models/node_graph.h: the resources of one node, and the shortest routes among them.
#pragma once

#include <cstdint>
#include <vector>

#include "models/machine.h"

namespace planverify::models {

/// Something that flows share: a memory, one direction of a link, a switch, a device's copy engines.
enum class ResourceId : std::uint32_t {};

struct Route {
  std::vector<ResourceId> resources;
  Duration latency{};
};

/// Every node is alike, so one copy of this serves a cluster of any size.
struct NodeGraph {
  struct Device {
    ResourceId memory{};
    ResourceId copyEngines{};
    std::vector<Route> toPeer;  ///< By device; empty to itself.
    Route toSwitch;
    Route fromSwitch;
    Route toNetwork;
    Route fromNetwork;
  };

  explicit NodeGraph(const Machine& machine);

  Table<ResourceId, Rate> capacities;
  std::vector<Device> devices;
  ResourceId reducer{};  ///< The switch's adders, if it has any.
};

}  // namespace planverify::models
