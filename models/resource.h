// models/resource.h: what flows share, and the routes that cross it.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "models/units.h"

namespace planverify::models {

/// Something that flows share: a memory, one direction of a link, a switch, a device's copy engines.
enum class ResourceId : std::uint32_t {};

/// Starts with the classes of links, in their order.
enum class ResourceClass : std::uint8_t {
  Link,
  Pcie,
  Cpu,
  Nic,
  Fabric,
  Memory,
  CopyEngine,
  Switch,
  Reduction
};

/// `link`, `nic`, `memory`, `copy_engine` and so on.
[[nodiscard]] std::string_view nameOf(ResourceClass resourceClass);

struct Route {
  std::vector<ResourceId> resources;
  Duration latency{};

  void append(const Route& next) {
    resources.insert(resources.end(), next.resources.begin(), next.resources.end());
    latency += next.latency;
  }
};

}  // namespace planverify::models
