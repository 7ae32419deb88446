// models/cluster.h: every part and link of a machine of a given size, as resources with rates.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "models/machine.h"
#include "models/resource.h"

namespace planverify::models {

enum class PartId : std::uint32_t {};
enum class LinkId : std::uint32_t {};

/// Something done to one part, such as `node1.nic0`, or to the link between two, such as `gpu0-gpu1`.
/// Either name may hold ranges. Without a node, numbers count through the whole cluster.
struct Change {
  std::string target;
  double speed = 1;               ///< The share of its rate that is left; 0 if it has failed.
  std::optional<Rate> bandwidth;  ///< Of the link, or of each link of the part.
  std::optional<Duration> latency;
};

struct Cluster {
  struct Member {
    Part part;
    std::optional<ResourceId> memory;
    std::optional<ResourceId> copyEngines;
    std::optional<ResourceId> transit;  ///< What passing through costs.
    std::optional<ResourceId> reducer;
    double speed = 1;
  };
  struct Link {
    PartId a{};
    PartId b{};
    LinkClass linkClass{};
    std::int64_t count = 1;
    Rate nominal;  ///< Of all `count` together. Routes are chosen by it, and do not notice a slow link.
    Duration latency{};
    std::optional<ResourceId> forward;  ///< From a to b; the next id is the way back. None if unlimited.
    bool failed = false;
  };
  struct Resource {
    ResourceClass resourceClass{};
    PartId from{};
    PartId to{};  ///< The same as `from` unless it is a link.
  };

  /// Throws std::invalid_argument, as for a change to a part that the machine lacks.
  Cluster(const Machine& machine, std::size_t nodeCount, const std::vector<Change>& changes);

  [[nodiscard]] std::string nameOf(PartId id) const { return models::nameOf(members[id].part, nodes > 1); }

  std::size_t nodes;
  bool devicesForward = false;
  Table<PartId, Member> members;  ///< In the order of their parts.
  std::vector<PartId> devices;
  Table<LinkId, Link> links;
  Table<ResourceId, Resource> resources;
  Table<ResourceId, Rate> capacities;
};

}  // namespace planverify::models
