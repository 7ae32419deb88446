// models/topology.h: a cluster of like nodes on a non-blocking network, with ranks placed on its devices.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "models/machine.h"
#include "models/node_graph.h"

namespace planverify::models {

class Topology {
 public:
  static constexpr std::size_t kMostNodes = 65'536;

  /// By default the ranks fill as few nodes as they need. Over more nodes than that they are spread evenly.
  /// Throws std::invalid_argument if the nodes cannot hold the ranks.
  Topology(Machine machine, std::size_t ranks, std::optional<std::size_t> nodes = std::nullopt);

  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] const std::string& name() const { return machine_.name; }
  [[nodiscard]] const std::string& description() const { return machine_.description; }
  [[nodiscard]] const std::vector<Parameter>& parameters() const { return machine_.parameters; }
  [[nodiscard]] std::size_t nodeCount() const { return nodeCount_; }
  /// Of all nodes, whether or not a rank runs on them.
  [[nodiscard]] std::size_t deviceCount() const { return nodeCount_ * node_.devices.size(); }
  [[nodiscard]] std::size_t rankCount() const { return seats_.size(); }

  /// How many blocks one device runs at once. 0 threads means the MSCCL runtime's own choice.
  [[nodiscard]] std::size_t residentBlocks(std::size_t threadsPerBlock) const;
  /// Whether threads of one rank can load and store the other's memory.
  [[nodiscard]] bool canMap(Rank a, Rank b) const { return seats_[a].node == seats_[b].node; }
  [[nodiscard]] bool hasSwitchReduction() const { return machine_.switchReduction > Rate{}; }

  [[nodiscard]] Table<ResourceId, Rate> capacities() const;
  [[nodiscard]] ResourceId memoryOf(Rank rank) const { return onNodeOf(rank, deviceOf(rank).memory); }
  [[nodiscard]] ResourceId copyEnginesOf(Rank rank) const {
    return onNodeOf(rank, deviceOf(rank).copyEngines);
  }
  [[nodiscard]] ResourceId reducerOf(Rank rank) const { return onNodeOf(rank, node_.reducer); }

  /// Routes leave out the memories at their ends.
  [[nodiscard]] Route route(Rank from, Rank to) const;
  [[nodiscard]] Route routeToSwitch(Rank from) const { return extended({}, from, deviceOf(from).toSwitch); }
  [[nodiscard]] Route routeFromSwitch(Rank to) const { return extended({}, to, deviceOf(to).fromSwitch); }

 private:
  struct Seat {
    std::size_t node = 0;
    std::size_t device = 0;
  };

  [[nodiscard]] const NodeGraph::Device& deviceOf(Rank rank) const {
    return node_.devices[seats_[rank].device];
  }
  [[nodiscard]] ResourceId onNodeOf(Rank rank, ResourceId local) const {
    return idAt<ResourceId>(seats_[rank].node * node_.capacities.size() + indexOf(local));
  }
  [[nodiscard]] Route extended(Route route, Rank rank, const Route& onItsNode) const;

  Machine machine_;
  NodeGraph node_;
  std::size_t nodeCount_;
  Table<Rank, Seat> seats_;
};

}  // namespace planverify::models
