// models/layout.h: the parts of a machine and the links between them, and how both are named.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/units.h"

namespace planverify::models {

inline constexpr std::size_t kMostNodes = 65'536;
inline constexpr std::size_t kMostPartsOfAKind = 65'536;  ///< In one node, or in a file's network.
inline constexpr std::size_t kMostLinks = 2'000'000;

/// From Net on, a part is a network switch and belongs to no node.
enum class PartKind : std::uint8_t { Device, Switch, Pcie, Cpu, Nic, Net, Leaf, Spine };

struct Part {
  std::uint32_t node = 0;
  PartKind kind = PartKind::Device;
  std::uint32_t number = 0;  ///< Among the parts of its kind on its node.

  [[nodiscard]] bool inNetwork() const { return kind >= PartKind::Net; }
  friend auto operator<=>(const Part&, const Part&) = default;
};

/// Which parameters a link takes its rate and latency from.
enum class LinkClass : std::uint8_t { Link, Pcie, Cpu, Nic, Fabric };

/// Of a link that is never the bottleneck.
inline constexpr Rate kUnlimited{std::numeric_limits<double>::infinity()};

/// `count` like links between two parts. Each direction has the whole rate.
struct Wire {
  Part a;
  Part b;
  std::int64_t count = 1;
  std::optional<Rate> bandwidth;  ///< Of each link. Without it, that of its class.
  std::optional<Duration> latency;

  [[nodiscard]] LinkClass linkClass() const;
  [[nodiscard]] bool leavesNode() const { return a.inNetwork() || b.inNetwork() || a.node != b.node; }
};

/// One node, which can be repeated, or a whole cluster. In a node, a link to `net0` is a port.
struct Layout {
  std::vector<Wire> wires;
  bool devicesForward = false;  ///< Traffic between two network switches may pass through a device.

  /// Throws std::invalid_argument beyond kMostLinks.
  void add(const Wire& wire);
  /// Joins each part to the next along every dimension, the first varying fastest, and the last to the first.
  void addTorus(std::span<const Part> parts, std::span<const std::int64_t> shape, Wire like = {});
  void addMesh(std::span<const Part> parts, Wire like = {});
  void addStar(std::span<const Part> parts, Part hub, Wire like = {});

  [[nodiscard]] bool isWholeCluster() const;
  [[nodiscard]] bool has(LinkClass linkClass) const;
  /// In order, each once.
  [[nodiscard]] std::vector<Part> parts() const;
  [[nodiscard]] std::vector<Part> partsOf(PartKind kind) const;
};

[[nodiscard]] std::vector<Part> numberedParts(PartKind kind, std::size_t count);

[[nodiscard]] std::string_view nameOf(PartKind kind);
[[nodiscard]] std::string_view nameOf(LinkClass linkClass);
/// `gpu3`, or with its node `node1.gpu3`.
[[nodiscard]] std::string nameOf(Part part, bool withNode);

/// Reads `gpu3`, `node1.nic0` or, with ranges, `node0..3.gpu0..7`. Throws std::invalid_argument.
[[nodiscard]] std::vector<Part> parseParts(std::string_view text);

}  // namespace planverify::models
