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

struct Question {
  Cause cause;
  NodeId target{};
};

/// Holds if at least one of the causes precedes the target.
struct Demand {
  std::vector<Cause> causes;
  NodeId target{};
};

/// The graph may grow between questions. Many questions cost least when they come grouped by chain.
class Ordering {
 public:
  Ordering(const Graph& graph, const plans::Program& program, const Deadline& deadline)
      : graph_(graph), program_(program), deadline_(deadline) {}

  /// A node precedes itself.
  [[nodiscard]] bool precedes(Cause cause, NodeId target);

  /// For each question, whether its cause precedes its target. Far cheaper than asking one by one.
  [[nodiscard]] std::vector<bool> precede(std::span<const Question> questions);

  [[nodiscard]] bool meets(const Demand& demand);

  /// A shortest path that shows it, from a node of the cause's chain to the target; empty if there is none.
  [[nodiscard]] std::vector<NodeId> path(Cause cause, NodeId target);

 private:
  /// The latest node of one chain that precedes a node, plus 1: by Effect, and then by publishing order
  /// alone.
  using Reach = std::array<std::uint32_t, 4>;

  /// Keeps one publishing edge into each node, so that ancestors are found in logarithmic time.
  class Forest {
   public:
    template <class ParentOf>
    [[nodiscard]] bool isAncestor(NodeId ancestor, NodeId node, ParentOf parentOf);

   private:
    struct Ancestry {
      NodeId parent;
      NodeId jump;  ///< A farther ancestor.
      std::uint32_t depth;
    };
    Table<NodeId, Ancestry> nodes_;
  };

  struct Visit {
    NodeId node;
    bool published;  ///< Whether an access that is published to this node precedes the target.
    std::uint32_t toward;
  };

  [[nodiscard]] bool plainlyPrecedes(NodeId cause, NodeId target);
  [[nodiscard]] Rank rankOf(NodeId node) const { return program_.blocks[graph_[node].step.block].rank; }
  [[nodiscard]] std::optional<std::uint32_t> search(std::span<const Cause> causes, NodeId target,
                                                    std::size_t mostVisits = SIZE_MAX);
  [[nodiscard]] const Reach& sweepTo(NodeId target);

  const Graph& graph_;
  const plans::Program& program_;
  const Deadline& deadline_;
  Forest alongData_;   ///< By each node's first edge, which data tends to follow.
  Forest withinRank_;  ///< By the latest edge from the node's own rank.

  std::vector<Visit> visits_;
  Table<NodeId, std::uint64_t> visited_;  ///< Twice the number of the search, plus Visit::published.
  std::uint64_t searches_ = 0;
  Table<ChainId, std::size_t> searchCost_;
  Table<ChainId, NodeId> sought_;  ///< During a search, the earliest cause on each chain.

  ChainId swept_ = ChainId::None;
  Table<NodeId, Reach> reach_;
};

}  // namespace planverify::verify
