// verify/signals.h: counters, grid barriers and proxy queues, as one schedule goes along.
#pragma once

#include <map>
#include <vector>

#include "verify/agenda.h"
#include "verify/trace.h"

namespace planverify::verify {

/// A `may` function puts the step's block to sleep where it says no.
class Signals {
 public:
  Signals(Trace& trace, Agenda& agenda);

  [[nodiscard]] bool mayPost(const Step& step, const plans::Post& post);
  void post(const plans::Post& post, CounterUse use);

  [[nodiscard]] bool mayPass(const Step& step, const plans::Wait& wait);
  /// Adds the edge from the post that releases the wait, whose node comes next.
  void linkRelease(const plans::Wait& wait);
  void pass(const plans::Wait& wait, CounterUse use);

  /// Returns the round's number, for `meeting`.
  [[nodiscard]] std::size_t arrive(const plans::Barrier& barrier, NodeId arrival);
  /// None until the round is complete; the block is woken then.
  [[nodiscard]] NodeId meeting(std::size_t round) const { return meetings_[round]; }

  /// Adds the node at which the proxy carries out a request, after those that were surely queued before it.
  NodeId carryOut(plans::PortId port, NodeId handOver);

 private:
  struct CounterState {
    std::vector<Edge> values;  ///< What a wait for the n-th post comes after.
    Sleepers sleepers;
  };

  struct BarrierState {
    std::optional<std::size_t> openRound;
    NodeId lastMeeting = NodeId::None;
    std::uint32_t expected = 0;  ///< 0 if the arrivals disagree.
    Sleepers sleepers;
  };

  /// The requests of one thread on one port.
  struct Queue {
    ChainId issuer;
    ChainId chain;
    std::vector<CounterUse> requests;
  };

  struct PortState {
    std::vector<Queue> queues;
    std::optional<CounterUse> latest;
    bool isInOneOrder = true;  ///< So far each request has come after the one before.
  };

  [[nodiscard]] std::int64_t postNeeded(const plans::Wait& wait) const;
  [[nodiscard]] bool isItsTurn(const Step& step, plans::CounterId counter, bool posts) const;
  [[nodiscard]] bool queuedBefore(NodeId earlier, NodeId later);

  Trace& trace_;
  Graph& graph_;
  Agenda& agenda_;
  Table<plans::CounterId, CounterState> counters_;
  std::map<std::pair<Rank, std::uint32_t>, BarrierState> barriers_;
  std::vector<NodeId> meetings_;
  Table<plans::PortId, PortState> ports_;
};

/// Whether one thread, or one block with a Join between, executes the two nodes in this order.
[[nodiscard]] bool plainlyInOrder(const Graph& graph, NodeId earlier, NodeId later);

}  // namespace planverify::verify
