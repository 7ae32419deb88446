// verify/repair/gaps.h: a trace's order, with the gaps between ops where a nop could add to it.
#pragma once

#include <span>
#include <vector>

#include "verify/repair/edit.h"
#include "verify/trace.h"

namespace planverify::verify {

/// A block's gaps have consecutive ids, in the order that it passes them over all launches.
enum class GapId : std::uint32_t { None = 0xFFFFFFFF };

struct Gap {
  Slot slot;  ///< Of the op after it.
  Moment moment;
  bool withinOp = false;    ///< Nothing can be put there.
  std::optional<Slot> nop;  ///< A nop that it touches.
};

/// Where a block is in order with an access.
struct Reach {
  plans::BlockId block{};
  GapId loose = GapId::None;   ///< The nearest gap, given a nop there.
  GapId joined = GapId::None;  ///< The nearest as the plan stands.
};

/// How many data ops lie before each node, at most. Most racy plans work when their blocks keep pace.
[[nodiscard]] Table<NodeId, std::uint32_t> depthsOf(const Trace& trace);

/// Only proposes: it ignores which thread does what, and the prover judges each proposal.
class GapGraph {
 public:
  GapGraph(const Trace& trace, const Slots& slots, const Table<NodeId, std::uint32_t>& depths);

  [[nodiscard]] const Gap& operator[](GapId id) const { return gaps_[id]; }
  [[nodiscard]] GapId first(plans::BlockId block, int launch) const { return launches_[block][launch]; }
  [[nodiscard]] GapId last(plans::BlockId block, int launch) const {
    return idAt<GapId>(indexOf(launches_[block][launch + 1]) - 1);
  }
  [[nodiscard]] GapId after(NodeId node) const { return after_[node]; }

  /// The fewest nops and strengthened ops that put one of the causes before the target: one edit of each
  /// list. Nothing if those cannot do it; reached() then says how far the causes get.
  [[nodiscard]] std::optional<std::vector<Edits>> connect(std::span<const Cause> causes, NodeId target);

  /// The blocks that follow the causes of the last connect(), nearest first.
  [[nodiscard]] std::vector<Reach> reached() const { return frontier(forward_, true); }
  [[nodiscard]] bool reached(NodeId node) const;

  /// The blocks that precede the target, from the cause's launch on, nearest first.
  [[nodiscard]] std::vector<Reach> leadingTo(NodeId target, NodeId cause);

 private:
  enum class Needs : std::uint8_t { Nothing, Settling, Strength, Nop };
  struct Arc {
    std::uint32_t from;
    std::uint32_t to;
    Needs needs;
    GapId gap;
  };
  /// A vertex, times the Effect that an access still has there.
  using State = std::uint32_t;
  struct Search {
    std::vector<std::uint8_t> cost;
    std::vector<State> visited;
    void restart(std::size_t states);
  };
  struct Adjacency {
    std::vector<std::uint32_t> begin;
    std::vector<std::uint32_t> arcs;
    [[nodiscard]] std::span<const std::uint32_t> of(std::uint32_t vertex) const {
      return std::span(arcs).subspan(begin[vertex], begin[vertex + 1] - begin[vertex]);
    }
  };

  // Some thread has the order at a gap's first vertex, and all threads have it at the second.
  [[nodiscard]] std::uint32_t pendingAt(GapId gap) const { return nodes_ + 2 * indexOf(gap); }
  [[nodiscard]] std::uint32_t joinedAt(GapId gap) const { return pendingAt(gap) + 1; }
  [[nodiscard]] bool liesBetween(std::uint32_t vertex, NodeId cause, NodeId target) const;

  void addTraceArcs();
  void addBlock(std::span<const NodeId> nodes);
  GapId addGap(Gap gap, bool chained);
  void addGapsBetween(const Step& before, const Step& next);
  void addQueueArcs();
  [[nodiscard]] Adjacency index(std::uint32_t Arc::*end) const;
  [[nodiscard]] bool isRelaxed(NodeId node) const;

  /// The state at the arc's end and the cost of getting there; nothing if the arc does not carry the effect.
  [[nodiscard]] std::optional<std::pair<State, int>> cross(const Arc& arc, Effect effect) const;
  [[nodiscard]] std::vector<Edits> editsTo(NodeId target, int cost);
  [[nodiscard]] Edit editOf(const Arc& arc) const;
  [[nodiscard]] std::vector<Reach> frontier(const Search& search, bool forward) const;

  const Trace& trace_;
  const Graph& graph_;
  const Slots& slots_;
  const Table<NodeId, std::uint32_t>& depths_;
  std::uint32_t nodes_;
  Table<GapId, Gap> gaps_;
  Table<plans::BlockId, std::vector<GapId>> launches_;  ///< The first gap of each, and the end.
  Table<NodeId, GapId> after_;
  std::vector<Arc> arcs_;
  Adjacency out_;
  Adjacency in_;
  Search forward_;
  Search backward_;
};

}  // namespace planverify::verify
