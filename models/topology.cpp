#include "models/topology.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace planverify::models {

Topology::Topology(Machine machine, std::size_t ranks, std::optional<std::size_t> nodes)
    : machine_(std::move(machine)), node_(machine_) {
  const std::size_t perNode = node_.devices.size();
  const std::size_t needed = std::max<std::size_t>(1, (ranks + perNode - 1) / perNode);
  nodeCount_ = nodes.value_or(needed);
  if (nodeCount_ < needed) {
    throw std::invalid_argument(fmt::format("{} ranks need at least {} of {}'s {}-device nodes, not {}",
                                            ranks, needed, name(), perNode, nodeCount_));
  }
  if (nodeCount_ > kMostNodes) {
    throw std::invalid_argument(
        fmt::format("{} nodes are more than the limit of {}", nodeCount_, kMostNodes));
  }
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    const std::size_t node = nodeCount_ == needed ? rank / perNode : rank * nodeCount_ / ranks;
    const bool sharesNode = rank > 0 && seats_.back().node == node;
    seats_.push_back({node, sharesNode ? seats_.back().device + 1 : 0});
  }
}

std::size_t Topology::residentBlocks(std::size_t threadsPerBlock) const {
  const std::size_t threads = threadsPerBlock == 0 ? machine_.mscclThreads : threadsPerBlock;
  return machine_.multiprocessors *
         std::min<std::size_t>(machine_.blocksPerMultiprocessor, machine_.threadsPerMultiprocessor / threads);
}

Table<ResourceId, Rate> Topology::capacities() const {
  Table<ResourceId, Rate> all;
  for (std::size_t node = 0; node < nodeCount_; ++node) {
    all.insert(all.end(), node_.capacities.begin(), node_.capacities.end());
  }
  return all;
}

Route Topology::route(Rank from, Rank to) const {
  if (canMap(from, to)) return extended({}, from, deviceOf(from).toPeer[seats_[to].device]);
  return extended(extended({}, from, deviceOf(from).toNetwork), to, deviceOf(to).fromNetwork);
}

Route Topology::extended(Route route, Rank rank, const Route& onItsNode) const {
  for (const ResourceId local : onItsNode.resources) route.resources.push_back(onNodeOf(rank, local));
  route.latency += onItsNode.latency;
  return route;
}

}  // namespace planverify::models
