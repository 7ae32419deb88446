// verify/trace.h: what one schedule of a few launches leaves behind for the checks.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "verify/deadline.h"
#include "verify/graph.h"
#include "verify/ordering.h"
#include "verify/prove.h"
#include "verify/terms.h"

namespace planverify::verify {

/// A Post or Wait, named so that it means the same in every trace of one program and size.
struct Turn {
  std::uint32_t primitive = 0;
  std::uint32_t iteration = 0;
  std::uint8_t launch = 0;
  friend auto operator<=>(const Turn&, const Turn&) = default;
};

[[nodiscard]] inline Turn turnOf(const Step& step) {
  return {step.primitive, step.moment.iteration, step.moment.launch};
}

/// The order in which threads use a counter that they share. Uses that are not listed never happen.
struct TurnOrder {
  std::vector<Turn> posts;
  std::vector<Turn> waits;
};

using Schedule = std::map<plans::CounterId, TurnOrder>;

/// What to run, and what earlier runs have shown that a trace must not rely on.
struct Setting {
  const plans::Program& program;
  const Layout& layout;
  const Deadline& deadline;
  Allowances allow;
  bool perThread = false;  ///< A node for each unit of each Move. Exact, and affordable only at small sizes.
  bool keepsBlockingEdges = false;
  int launches = 1;
  std::set<plans::CounterId> unmatched;  ///< Their waits get no edge from a post.
  /// Moves whose packets another Move also stores, in no order; with whether all copies come from one rank.
  std::map<std::uint32_t, bool> rivalledPackets;
  Schedule schedule;
};

struct Access {
  static constexpr std::uint32_t kCaller = 0x7FFFFFFF;

  NodeId node = NodeId::None;
  std::uint32_t operand : 31 = kCaller;  ///< Into Program::operands.
  std::uint32_t writes : 1 = 1;

  [[nodiscard]] bool byCaller() const { return operand == kCaller; }
  friend bool operator==(const Access&, const Access&) = default;
};

/// Two accesses to the same bytes, at least one a write, that program order does not settle.
struct Conflict {
  Access earlier;
  Access later;
  Region region;
  std::vector<Access> standIns;   ///< It is enough that one of these precedes `later`.
  bool samePacket = false;        ///< Harmless in any order.
  bool readCameTooEarly = false;  ///< `earlier` read bytes that this launch had not written.
};

/// The reader's load returned what the writer stored.
struct Flow {
  Access writer;
  Access reader;
  Span bytes;
};

struct CounterUse {
  NodeId node;
  NodeId turn;  ///< Where the use takes its place in line: a request's hand-over, or the node before a wait.
};

struct CounterLog {
  std::vector<CounterUse> posts;
  std::vector<CounterUse> waits;
};

/// Blocks that arrive on a barrier id in one round, and the meeting of the round before.
struct BarrierRound {
  std::vector<NodeId> arrivals;
  NodeId previous = NodeId::None;
};

enum class Obstacle : std::uint8_t { Counter, Barrier, Packets, NoMessage, FullFifo };

struct Stall {
  Step step;
  Obstacle obstacle = Obstacle::Counter;
  const plans::Operand* operand = nullptr;  ///< For packets and messages.
  Region missing;                           ///< For packets.
};

struct Trace {
  explicit Trace(const Setting& chosen)
      : setting(chosen),
        program(chosen.program),
        layout(chosen.layout),
        ordering(graph, chosen.program, chosen.deadline),
        terms(chosen.program.ranks.size()),
        counters(chosen.program.counters.size()) {}
  Trace(const Trace&) = delete;

  Setting setting;
  const plans::Program& program;
  const Layout& layout;

  Graph graph;
  Ordering ordering;
  Terms terms;
  std::vector<Table<Rank, NodeId>> boundaries;  ///< Before each launch, and after the last.
  std::vector<Conflict> conflicts;
  std::vector<Flow> flows;  ///< Only in programs with packets; sorted by writer when the run is over.
  Table<plans::CounterId, CounterLog> counters;
  std::vector<BarrierRound> barrierRounds;
  std::vector<Demand> queueOrders;  ///< The orders between blocks from which those of requests were derived.

  std::vector<Stall> stalls;  ///< Not empty if the schedule never ends.
  Table<plans::BlockId, std::uint32_t>
      pending;                           ///< After a stall: each block's first primitive that may yet run.
  std::vector<plans::Finding> findings;  ///< The faults that every schedule has.

  [[nodiscard]] const plans::Primitive& primitiveOf(const Step& step) const {
    return program.primitives[step.primitive];
  }
  [[nodiscard]] const plans::Primitive& primitiveOf(NodeId node) const {
    return primitiveOf(graph[node].step);
  }
  [[nodiscard]] const plans::Site& siteOf(const Step& step) const {
    return program.ops[primitiveOf(step).op];
  }
  [[nodiscard]] const plans::Site& siteOf(NodeId node) const { return siteOf(graph[node].step); }
  [[nodiscard]] Rank rankOf(NodeId node) const { return program.blocks[graph[node].step.block].rank; }
  [[nodiscard]] int launchOf(NodeId node) const { return graph[node].step.moment.launch; }
  [[nodiscard]] const plans::Operand& operandOf(Access access) const {
    return program.operands[access.operand];
  }
  [[nodiscard]] Affine startOf(Access access) const {
    return layout.start(operandOf(access), graph[access.node].step.moment);
  }
  [[nodiscard]] bool polls(Access access) const {
    return access.writes == 0 && operandOf(access).encoding == plans::Encoding::Packets;
  }

  /// Whether the node stands for threads that do not wait for each other.
  [[nodiscard]] bool isSpread(NodeId node) const {
    return !program.lockstep && graph[node].role == Role::Data &&
           graph[node].step.thread == plans::Thread::All;
  }

  /// The first node by which all of this node's threads are through with it.
  [[nodiscard]] NodeId completionOf(NodeId node) const {
    return isSpread(node) ? graph[graph[node].opening].next : node;
  }
};

}  // namespace planverify::verify
