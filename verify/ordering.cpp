#include "verify/ordering.h"

#include <algorithm>

#include "verify/sweeps.h"

namespace planverify::verify {
namespace {

constexpr std::size_t kPublished = 3;

}  // namespace

template <class ParentOf>
bool Ordering::Forest::isAncestor(NodeId ancestor, NodeId node, ParentOf parentOf) {
  while (nodes_.size() <= indexOf(node)) {
    const auto id = idAt<NodeId>(nodes_.size());
    const NodeId from = parentOf(id);
    if (from == NodeId::None) {
      nodes_.push_back({id, id, 0});
      continue;
    }
    const Ancestry parent = nodes_[from];
    const Ancestry far = nodes_[parent.jump];
    const bool evenSteps = parent.depth - far.depth == far.depth - nodes_[far.jump].depth;
    nodes_.push_back({from, evenSteps ? far.jump : from, parent.depth + 1});
  }
  while (node > ancestor && nodes_[node].depth > 0)
    node = nodes_[node].jump >= ancestor ? nodes_[node].jump : nodes_[node].parent;
  return node == ancestor;
}

bool Ordering::plainlyPrecedes(NodeId cause, NodeId target) {
  const Node& from = graph_[cause];
  if (from.chain == graph_[target].chain) return true;
  if (program_.lockstep) {
    return alongData_.isAncestor(cause, target, [&](NodeId node) {
      const auto edges = graph_.edgesInto(node);
      const auto first = std::ranges::find(edges, Strength::Publishes, &Edge::strength);
      return first == edges.end() ? NodeId::None : first->from;
    });
  }
  if (from.opening == NodeId::None || graph_[target].role == Role::Boundary ||
      rankOf(cause) != rankOf(target))
    return false;
  const NodeId join = from.role == Role::Join ? cause : graph_[from.opening].next;
  return join <= target && withinRank_.isAncestor(join, target, [&](NodeId node) {
    NodeId latest = NodeId::None;
    for (const Edge& edge : graph_.edgesInto(node)) {
      if (edge.strength == Strength::Publishes && graph_[edge.from].role != Role::Boundary &&
          rankOf(edge.from) == rankOf(node) && (latest == NodeId::None || edge.from > latest))
        latest = edge.from;
    }
    return latest;
  });
}

std::vector<bool> Ordering::precede(std::span<const Question> questions) {
  // Most answers lie a few edges back. The start of a peer's launch seldom does, and is asked about often.
  constexpr std::size_t kNearby = 24;
  std::vector<bool> answers(questions.size());
  std::vector<std::uint32_t> open;
  for (std::uint32_t index = 0; index < questions.size(); ++index) {
    const auto [cause, target] = questions[index];
    if (cause.node > target) continue;
    const bool isFar = graph_[cause.node].role == Role::Boundary || graph_[target].role == Role::Boundary;
    answers[index] =
        cause.node == target ||
        (!isFar && (plainlyPrecedes(cause.node, target) || search({&cause, 1}, target, kNearby)));
    if (!answers[index]) open.push_back(index);
  }
  sweep(graph_, deadline_, questions, open, answers);
  return answers;
}

bool Ordering::precedes(Cause cause, NodeId target) {
  if (cause.node > target) return false;
  if (plainlyPrecedes(cause.node, target)) return true;
  const ChainId chain = graph_[cause.node].chain;
  deadline_.tick();
  if (chain != swept_) {
    // Search while that has cost less than one sweep, which then answers every question about the chain.
    searchCost_.resize(graph_.chainCount());
    if (searchCost_[chain] < graph_.size() / 4) {
      const bool found = search({&cause, 1}, target).has_value();
      searchCost_[chain] += visits_.size();
      return found;
    }
    searchCost_[chain] = 0;
    swept_ = chain;
    reach_.clear();
    deadline_.left();
  }
  const Reach& reach = sweepTo(target);
  return std::max(reach[kPublished], reach[indexOf(cause.effect)]) > indexOf(cause.node);
}

bool Ordering::meets(const Demand& demand) {
  // Data dependence gives many settled causes, and one search finds any of them.
  std::vector<Cause> settled;
  for (const Cause cause : demand.causes) {
    if (cause.effect == Effect::Settled && cause.node < demand.target) settled.push_back(cause);
  }
  if (settled.size() > 1 && search(settled, demand.target)) return true;
  return std::ranges::any_of(demand.causes, [&](Cause cause) {
    const bool searched = settled.size() > 1 && cause.effect == Effect::Settled && cause.node < demand.target;
    return !searched && precedes(cause, demand.target);
  });
}

std::vector<NodeId> Ordering::path(Cause cause, NodeId target) {
  std::vector<NodeId> nodes;
  if (cause.node > target) return nodes;
  if (const std::optional<std::uint32_t> found = search({&cause, 1}, target)) {
    for (std::uint32_t at = *found; at != 0; at = visits_[at].toward) nodes.push_back(visits_[at].node);
    nodes.push_back(target);
  }
  return nodes;
}

// Breadth first and backwards, for causes of one effect. Returns the visit that met the chain of one.
std::optional<std::uint32_t> Ordering::search(std::span<const Cause> causes, NodeId target,
                                              std::size_t mostVisits) {
  deadline_.tick();
  visited_.resize(graph_.size());
  sought_.resize(graph_.chainCount(), NodeId::None);
  NodeId earliest = NodeId::None;
  for (const Cause cause : causes) {
    NodeId& sought = sought_[graph_[cause.node].chain];
    sought = std::min(sought, cause.node);
    earliest = std::min(earliest, cause.node);
  }

  const std::uint64_t stamp = 2 * ++searches_;
  std::optional<std::uint32_t> found;
  visits_.assign(1, {target, true, 0});
  for (std::uint32_t at = 0; at < visits_.size() && visits_.size() < mostVisits && !found; ++at) {
    const Visit visit = visits_[at];
    for (const Edge& edge : graph_.edgesInto(visit.node)) {
      if (edge.from < earliest || edge.strength == Strength::Blocks) continue;
      const Node& from = graph_[edge.from];
      const bool published = (visit.published && edge.strength == Strength::Publishes) ||
                             settles(from.role, causes.front().effect);
      const std::uint64_t mark = stamp + (published ? 1 : 0);
      if (visited_[edge.from] >= mark) continue;
      visited_[edge.from] = mark;
      if (published && from.chain != ChainId::None && sought_[from.chain] <= edge.from)
        found = visits_.size();
      visits_.push_back({edge.from, published, at});
    }
  }
  for (const Cause cause : causes) sought_[graph_[cause.node].chain] = NodeId::None;
  return found;
}

const Ordering::Reach& Ordering::sweepTo(NodeId target) {
  while (reach_.size() <= indexOf(target)) {
    const auto id = idAt<NodeId>(reach_.size());
    Reach reach{};
    for (const Edge& edge : graph_.edgesInto(id)) {
      if (edge.strength == Strength::Blocks) continue;
      const std::size_t carried = edge.strength == Strength::Publishes ? reach.size() : kPublished;
      for (std::size_t i = 0; i < carried; ++i) reach[i] = std::max(reach[i], reach_[edge.from][i]);
    }
    if (graph_[id].chain == swept_) reach[kPublished] = indexOf(id) + 1;
    for (const Effect effect : {Effect::Store, Effect::Load, Effect::Settled}) {
      if (settles(graph_[id].role, effect))
        reach[indexOf(effect)] = std::max(reach[indexOf(effect)], reach[kPublished]);
    }
    reach_.push_back(reach);
  }
  return reach_[target];
}

}  // namespace planverify::verify
