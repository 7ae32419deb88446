// verify/ordering.h: answers whether one event is over before another, without a clock per event.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "verify/deadline.h"
#include "verify/graph.h"

namespace planverify::verify {

/// What has to be over. Publishing order always shows it; progress only once the access has settled.
enum class Effect : std::uint8_t {
  Store,    ///< Settles at the end of a launch that it is published to.
  Load,     ///< Also settles at a Join or an acquiring wait.
  Settled,  ///< Progress is enough.
};

[[nodiscard]] inline bool settles(Role role, Effect effect) {
  return effect == Effect::Settled || role == Role::Boundary ||
         (effect == Effect::Load && (role == Role::Join || role == Role::Acquire));
}

struct Cause {
  NodeId node = NodeId::None;  ///< On a chain. None precedes nothing.
  Effect effect = Effect::Settled;
};

/// Holds if at least one of the causes precedes the target.
struct Demand {
  std::vector<Cause> causes;
  NodeId target{};
};

/// The graph may grow between questions. Many questions cost least when they come grouped by chain.
class Ordering {
 public:
  Ordering(const Graph& graph, const Deadline& deadline) : graph_(graph), deadline_(deadline) {}

  /// A node precedes itself.
  [[nodiscard]] bool precedes(Cause cause, NodeId target);

  [[nodiscard]] bool meets(const Demand& demand);

  /// A shortest path that shows it, from a node of the cause's chain to the target; empty if there is none.
  [[nodiscard]] std::vector<NodeId> path(Cause cause, NodeId target);

 private:
  /// The latest node of one chain that precedes a node, plus 1: by Effect, and then by publishing order
  /// alone.
  using Reach = std::array<std::uint32_t, 4>;

  struct Ancestry {
    NodeId parent;
    NodeId jump;  ///< A farther ancestor, placed so that any is found in logarithmic time.
    std::uint32_t depth;
  };

  struct Visit {
    NodeId node;
    bool published;  ///< Whether an access that is published to this node precedes the target.
    std::uint32_t toward;
  };

  [[nodiscard]] bool isAncestor(NodeId ancestor, NodeId node);
  [[nodiscard]] std::optional<std::uint32_t> search(std::span<const Cause> causes, NodeId target);
  [[nodiscard]] const Reach& sweepTo(NodeId target);

  const Graph& graph_;
  const Deadline& deadline_;
  Table<NodeId, Ancestry> forest_;  ///< Along each node's first publishing edge, which data tends to follow.

  std::vector<Visit> visits_;
  Table<NodeId, std::uint64_t> visited_;  ///< Twice the number of the search, plus Visit::published.
  std::uint64_t searches_ = 0;
  Table<ChainId, std::size_t> searchCost_;
  Table<ChainId, NodeId> sought_;  ///< During a search, the earliest cause on each chain.

  ChainId swept_ = ChainId::None;
  Table<NodeId, Reach> reach_;
};

}  // namespace planverify::verify
