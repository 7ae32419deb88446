// verify/packet_knowledge.h: what the threads of a block learn by polling packets, between two Joins.
#pragma once

#include <vector>

#include "verify/memory.h"

namespace planverify::verify {

/// A packet shows that its writer's thread has got that far. Each thread learns this of its own packets only.
/// The link functions add edges into the node that is added next.
class PacketKnowledge {
 public:
  /// From the writers of the packets that the step has polled, given by operand.
  void linkSightings(Trace& trace, const Step& step, const std::vector<std::vector<Sighting>>& operands);

  /// From the earlier polls in which every thread of the step took part.
  void linkPolls(Trace& trace, const Step& step) const;

  /// From all that any thread has seen. Starts afresh.
  void linkJoin(Graph& graph);

  /// For a node that stands for all threads, after linkPolls.
  void addPoll(const Trace& trace, NodeId node);

 private:
  struct Poll {
    NodeId node;
    bool coversEarlier;  ///< Has edges from all polls before it.
  };

  std::vector<Poll> polls_;
  std::vector<NodeId> seenBySome_;
};

}  // namespace planverify::verify
