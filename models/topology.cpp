#include "models/topology.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "models/fabric.h"

namespace planverify::models {
namespace {

std::size_t nodesFor(const Machine& machine, std::size_t ranks, std::optional<std::size_t> asked) {
  if (const std::optional<std::size_t> fixed = fixedNodeCount(machine)) {
    if (asked.value_or(*fixed) == *fixed) return *fixed;
    throw std::invalid_argument(
        fmt::format("{} has exactly {} nodes, not {}; leave out --nodes", machine.name, *fixed, *asked));
  }
  const std::size_t perNode = machine.devicesPerNode;
  const std::size_t needed = std::max<std::size_t>(1, (ranks + perNode - 1) / perNode);
  const std::size_t nodes = asked.value_or(needed);
  if (nodes < needed) {
    throw std::invalid_argument(fmt::format("{} ranks need at least {} of {}'s {}-device nodes, not {}",
                                            ranks, needed, machine.name, perNode, nodes));
  }
  if (nodes > kMostNodes)
    throw std::invalid_argument(fmt::format("{} nodes are more than the limit of {}", nodes, kMostNodes));
  return nodes;
}

}  // namespace

Topology::Topology(Machine machine, std::size_t ranks, std::optional<std::size_t> nodes,
                   const std::vector<Change>& changes)
    : machine_(std::move(machine)) {
  if (machine_.wiring == Wiring::Graph) {
    machine_.devicesPerNode = std::ranges::count(machine_.layout.partsOf(PartKind::Device), 0U, &Part::node);
  }
  fillInDefaults(machine_);
  cluster_ = std::make_shared<Cluster>(machine_, nodesFor(machine_, ranks, nodes), changes);
  router_ = std::make_shared<Router>(*cluster_);
  for (std::size_t i = 0; i < cluster_->members.size(); ++i) {
    const Cluster::Member& member = cluster_->members[idAt<PartId>(i)];
    if (member.reducer && member.speed > 0 && member.part.node == reducers_.size())
      reducers_.push_back(idAt<PartId>(i));
  }
  if (reducers_.size() < nodeCount()) reducers_.clear();
  for (const Change& change : changes) {
    if (change.speed == 0) failed_.push_back(change.target);
  }
  seatRanks(ranks, nodes && nodeCount() > nodesFor(machine_, ranks, std::nullopt));
}

void Topology::seatRanks(std::size_t ranks, bool spread) {
  std::vector<std::vector<std::size_t>> working(nodeCount());
  std::size_t seats = 0;
  for (std::size_t device = 0; device < deviceCount(); ++device) {
    const Cluster::Member& member = cluster_->members[cluster_->devices[device]];
    if (member.speed == 0) continue;
    working[member.part.node].push_back(device);
    ++seats;
  }
  if (seats < ranks) {
    throw std::invalid_argument(fmt::format(
        "{} ranks need as many devices, and {} has {}{}; {}", ranks, name(), seats,
        seats < deviceCount() ? fmt::format(" without {}", fmt::join(failed_, " and ")) : "",
        fixedNodeCount(machine_) ? "describe a larger machine" : "give it spare ones with --nodes"));
  }
  for (std::size_t node = 0; node < nodeCount(); ++node) {
    seats -= working[node].size();
    const std::size_t evenly = spread ? ((node + 1) * ranks + nodeCount() - 1) / nodeCount() : ranks;
    // Later nodes may have lost devices, and then this one takes more than its share.
    const std::size_t through = std::max(evenly, ranks - std::min(ranks, seats));
    for (const std::size_t device : working[node]) {
      if (seats_.size() < through) seats_.push_back(device);
    }
  }
}

Topology Topology::placedOn(const std::vector<std::size_t>& devices) const {
  std::vector<bool> taken(deviceCount());
  for (const std::size_t device : devices) {
    if (device >= deviceCount()) {
      throw std::invalid_argument(fmt::format("the placement names device {}, and {} has devices 0 to {}",
                                              device, name(), deviceCount() - 1));
    }
    if (taken[device] || cluster_->members[cluster_->devices[device]].speed == 0) {
      throw std::invalid_argument(fmt::format("the placement names device {}{}; give each rank a working one",
                                              device, taken[device] ? " twice" : ", which has failed"));
    }
    taken[device] = true;
  }
  Topology placed = *this;
  placed.seats_.assign(devices.begin(), devices.end());
  return placed;
}

std::size_t Topology::residentBlocks(std::size_t threadsPerBlock) const {
  const std::size_t threads = threadsPerBlock == 0 ? machine_.mscclThreads : threadsPerBlock;
  return machine_.multiprocessors *
         std::min<std::size_t>(machine_.blocksPerMultiprocessor, machine_.threadsPerMultiprocessor / threads);
}

std::string Topology::nameOf(ResourceId id) const {
  const Cluster::Resource& resource = cluster_->resources[id];
  std::string from = cluster_->nameOf(resource.from);
  if (resource.from != resource.to) return fmt::format("{}->{}", from, cluster_->nameOf(resource.to));
  if (resource.resourceClass == ResourceClass::Switch) return from;
  return fmt::format("{} {}", from, models::nameOf(resource.resourceClass));
}

std::string Topology::withRank(PartId part) const {
  const auto seat =
      std::ranges::find(seats_, part, [&](std::size_t device) { return cluster_->devices[device]; });
  if (seat == seats_.end()) return cluster_->nameOf(part);
  return fmt::format("{} (rank {})", cluster_->nameOf(part), seat - seats_.begin());
}

Route Topology::between(PartId from, PartId to) const {
  if (from == to) return {};
  if (std::optional<Route> route = router_->route(from, to)) return std::move(*route);
  throw std::invalid_argument(fmt::format(
      "the plan needs a route from {} to {}, and {}", withRank(from), withRank(to),
      failed_.empty() ? fmt::format("{} has none; add a link to its file", name())
                      : fmt::format("none is left on {} without {}", name(), fmt::join(failed_, " and "))));
}

}  // namespace planverify::models
