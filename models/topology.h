// models/topology.h: a cluster of some machine's nodes, with ranks placed on its devices.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/cluster.h"
#include "models/machine.h"
#include "models/router.h"

namespace planverify::models {

/// Copies share their cluster and the routes found in it.
class Topology {
 public:
  static constexpr std::size_t kMostNodes = models::kMostNodes;

  /// By default the ranks fill as few nodes as they need. If more nodes than that are asked for, they are
  /// spread evenly. Failed devices are passed over.
  /// Throws std::invalid_argument if the nodes cannot hold the ranks, or a change names nothing.
  Topology(Machine machine, std::size_t ranks, std::optional<std::size_t> nodes = std::nullopt,
           const std::vector<Change>& changes = {});

  /// Rank i runs on the i-th of these devices, counted through the cluster. Throws std::invalid_argument.
  [[nodiscard]] Topology placedOn(const std::vector<std::size_t>& devices) const;

  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] const Cluster& cluster() const { return *cluster_; }
  [[nodiscard]] const std::string& name() const { return machine_.name; }
  [[nodiscard]] const std::string& description() const { return machine_.description; }
  [[nodiscard]] const std::vector<Parameter>& parameters() const { return machine_.parameters; }
  [[nodiscard]] std::size_t nodeCount() const { return cluster_->nodes; }
  /// Of all nodes, whether or not a rank runs on them.
  [[nodiscard]] std::size_t deviceCount() const { return cluster_->devices.size(); }
  [[nodiscard]] std::size_t rankCount() const { return seats_.size(); }
  [[nodiscard]] std::size_t deviceOf(Rank rank) const { return seats_[rank]; }
  [[nodiscard]] std::size_t nodeOf(Rank rank) const { return memberOf(rank).part.node; }

  /// The parts and links that changes have failed, as they were named.
  [[nodiscard]] const std::vector<std::string>& failed() const { return failed_; }

  /// How many blocks one device runs at once. 0 threads means the MSCCL runtime's own choice.
  [[nodiscard]] std::size_t residentBlocks(std::size_t threadsPerBlock) const;
  /// Whether threads of one rank can load and store the other's memory.
  [[nodiscard]] bool canMap(Rank a, Rank b) const { return nodeOf(a) == nodeOf(b); }
  [[nodiscard]] bool hasSwitchReduction() const { return !reducers_.empty(); }
  /// The share of their rate that a slowed device leaves its blocks.
  [[nodiscard]] double speedOf(Rank rank) const { return memberOf(rank).speed; }

  [[nodiscard]] Table<ResourceId, Rate> capacities() const { return cluster_->capacities; }
  [[nodiscard]] ResourceClass classOf(ResourceId id) const { return cluster_->resources[id].resourceClass; }
  /// Such as `node1.gpu0 memory`, or `gpu0->switch0` for one direction of a link.
  [[nodiscard]] std::string nameOf(ResourceId id) const;
  [[nodiscard]] ResourceId memoryOf(Rank rank) const { return *memberOf(rank).memory; }
  [[nodiscard]] ResourceId copyEnginesOf(Rank rank) const { return *memberOf(rank).copyEngines; }
  [[nodiscard]] ResourceId reducerOf(Rank rank) const { return *cluster_->members[switchOf(rank)].reducer; }

  /// Routes leave out the memories at their ends. They throw std::invalid_argument if there is none.
  [[nodiscard]] Route route(Rank from, Rank to) const { return between(partOf(from), partOf(to)); }
  /// These two need hasSwitchReduction().
  [[nodiscard]] Route routeToSwitch(Rank from) const { return between(partOf(from), switchOf(from)); }
  [[nodiscard]] Route routeFromSwitch(Rank to) const { return between(switchOf(to), partOf(to)); }

 private:
  [[nodiscard]] PartId partOf(Rank rank) const { return cluster_->devices[seats_[rank]]; }
  [[nodiscard]] const Cluster::Member& memberOf(Rank rank) const { return cluster_->members[partOf(rank)]; }
  [[nodiscard]] PartId switchOf(Rank rank) const { return reducers_[nodeOf(rank)]; }
  [[nodiscard]] Route between(PartId from, PartId to) const;
  [[nodiscard]] std::string withRank(PartId part) const;
  void seatRanks(std::size_t ranks, bool spread);

  Machine machine_;
  std::shared_ptr<const Cluster> cluster_;
  std::shared_ptr<const Router> router_;
  std::vector<PartId> reducers_;  ///< By node; empty unless each has a switch that adds.
  std::vector<std::string> failed_;
  Table<Rank, std::size_t> seats_;
};

}  // namespace planverify::models
