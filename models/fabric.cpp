#include "models/fabric.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <stdexcept>

namespace planverify::models {
namespace {

constexpr Part kNetwork{0, PartKind::Net};

std::int64_t productOf(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

Shape squarestShape(std::size_t count) {
  std::int64_t width = 1;
  for (std::size_t tried = 2; tried * tried <= count; ++tried) {
    if (count % tried == 0) width = tried;
  }
  return {static_cast<std::int64_t>(count) / width, width};
}

/// Neighbouring devices share a NIC if there are fewer of those, and a device has several if there are more.
void addNics(Layout& node, const Machine& machine) {
  const std::vector<Part> devices = machine.wiring == Wiring::Graph
                                        ? node.partsOf(PartKind::Device)
                                        : numberedParts(PartKind::Device, machine.devicesPerNode);
  const std::vector<Part> nics =
      numberedParts(PartKind::Nic, machine.nicsPerNode == 0 ? devices.size() : machine.nicsPerNode);
  // Routing weighs each NIC of the sender against each of the receiver.
  constexpr std::size_t kMostNicsOfADevice = 64;
  if (nics.size() > kMostNicsOfADevice * devices.size()) {
    throw std::invalid_argument(
        fmt::format("{} NICs are over the limit of {} for each device; lower nic.count", nics.size(),
                    kMostNicsOfADevice));
  }
  const std::size_t most = std::max(devices.size(), nics.size());
  for (std::size_t i = 0; i < most; ++i)
    node.add({devices[i * devices.size() / most], nics[i * nics.size() / most], 1, kUnlimited, Duration{}});
}

/// A node's inside, and its links to the network with the node's end first.
struct Node {
  explicit Node(const Machine& machine) : inside(wiringOf(machine)) {
    if (!inside.has(LinkClass::Nic) && inside.partsOf(PartKind::Nic).empty()) addNics(inside, machine);
    std::set<Part> attached;
    for (Wire wire : inside.wires) {
      if (!wire.leavesNode()) continue;
      if (wire.a.inNetwork()) std::swap(wire.a, wire.b);
      ports.push_back(wire);
      attached.insert(wire.a);
    }
    for (const Part nic : inside.partsOf(PartKind::Nic)) {
      if (!attached.contains(nic)) ports.push_back({nic, kNetwork});
    }
    std::ranges::stable_sort(ports, {}, &Wire::a);
    std::erase_if(inside.wires, [](const Wire& wire) { return wire.leavesNode(); });
  }

  Layout inside;
  std::vector<Wire> ports;
};

class ClusterBuilder {
 public:
  ClusterBuilder(const Machine& machine, std::size_t nodes)
      : machine_(machine), node_(machine), nodes_(nodes) {}

  Layout build() {
    for (std::uint32_t node = 0; node < nodes_; ++node) {
      for (Wire wire : node_.inside.wires) {
        wire.a.node = wire.b.node = node;
        cluster_.add(wire);
      }
      for (std::uint32_t port = 0; port < node_.ports.size(); ++port) {
        Wire wire = node_.ports[port];
        wire.a.node = node;
        wire.b = switchOf(node, port);
        cluster_.add(wire);
      }
    }
    if (machine_.fabric == Fabric::FatTree || machine_.fabric == Fabric::Rail) addSpines();
    if (machine_.fabric == Fabric::Torus) {
      cluster_.addTorus(numberedParts(PartKind::Net, nodes_),
                        machine_.fabricShape.empty() ? squarestShape(nodes_) : machine_.fabricShape,
                        uplink(nodeRate()));
    }
    return std::move(cluster_);
  }

 private:
  [[nodiscard]] Part switchOf(std::uint32_t node, std::uint32_t port) const {
    const auto leaf = [](std::size_t number) {
      return Part{0, PartKind::Leaf, static_cast<std::uint32_t>(number)};
    };
    switch (machine_.fabric) {
      case Fabric::FatTree: return leaf(node / machine_.nodesPerLeaf);
      case Fabric::Rail: return leaf(node / machine_.nodesPerLeaf * node_.ports.size() + port);
      case Fabric::RailOnly: return leaf(port);
      case Fabric::Torus: return {0, PartKind::Net, node};
      case Fabric::Flat: break;
    }
    return kNetwork;
  }

  [[nodiscard]] double portRate(const Wire& port) const {
    return port.bandwidth.value_or(machine_.nic.bandwidth).bytesPerSecond * static_cast<double>(port.count);
  }

  [[nodiscard]] double nodeRate() const {
    double sum = 0;
    for (const Wire& port : node_.ports) sum += portRate(port);
    return sum;
  }

  /// A link between switches that would carry `fullRate` in a network that never blocks.
  [[nodiscard]] Wire uplink(double fullRate) const {
    if (machine_.uplink.bandwidth > Rate{}) return {};
    return {.bandwidth = Rate{fullRate / machine_.oversubscription.value}};
  }

  void addSpines() {
    const std::vector<Part> spines = numberedParts(PartKind::Spine, machine_.spines);
    const double nodesPerSpine =
        static_cast<double>(machine_.nodesPerLeaf) / static_cast<double>(spines.size());
    for (const Part leaf : cluster_.partsOf(PartKind::Leaf)) {
      const double perNode = machine_.fabric == Fabric::Rail
                                 ? portRate(node_.ports[leaf.number % node_.ports.size()])
                                 : nodeRate();
      cluster_.addStar(spines, leaf, uplink(perNode * nodesPerSpine));
    }
  }

  const Machine& machine_;
  Node node_;
  std::size_t nodes_;
  Layout cluster_;
};

}  // namespace

Layout wiringOf(const Machine& machine) {
  if (machine.wiring == Wiring::Graph) return machine.layout;
  const std::vector<Part> devices = numberedParts(PartKind::Device, machine.devicesPerNode);
  Layout node;
  if (machine.wiring == Wiring::Mesh) {
    node.addMesh(devices);
  } else if (machine.wiring == Wiring::Torus) {
    const Shape shape = machine.nodeShape.empty() ? Shape{machine.devicesPerNode} : machine.nodeShape;
    if (productOf(shape) != machine.devicesPerNode) {
      throw std::invalid_argument(
          fmt::format("node.shape {} holds {} devices and node.devices is {}; make them agree",
                      fmt::join(shape, "x"), productOf(shape), machine.devicesPerNode));
    }
    node.addTorus(devices, shape);
  } else {
    node.addStar(devices, {0, PartKind::Switch});
  }
  return node;
}

std::optional<std::size_t> fixedNodeCount(const Machine& machine) {
  if (machine.layout.isWholeCluster()) return machine.layout.parts().back().node + 1;
  if (machine.fabric == Fabric::Torus && !machine.fabricShape.empty()) return productOf(machine.fabricShape);
  return std::nullopt;
}

Layout layOutCluster(const Machine& machine, std::size_t nodes) {
  return machine.layout.isWholeCluster() ? machine.layout : ClusterBuilder(machine, nodes).build();
}

}  // namespace planverify::models
