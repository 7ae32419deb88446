#include "verify/packet_knowledge.h"

#include <algorithm>
#include <boost/range/adaptor/reversed.hpp>

namespace planverify::verify {
namespace {

Affine lengthOf(const Trace& trace, const Step& step) {
  return trace.layout.value(std::get<plans::Move>(trace.primitiveOf(step).action).length, step.moment);
}

// Whether every thread of `step` owns a packet of `poll`.
bool tookPart(const Trace& trace, const Step& poll, const Step& step) {
  const Affine polled = lengthOf(trace, poll);
  if (step.thread != plans::Thread::All) return polled > std::int64_t{indexOf(step.thread)} * poll.unitBytes;
  return (step.unitBytes != 0 && polled * step.unitBytes >= lengthOf(trace, step) * poll.unitBytes) ||
         polled >= std::int64_t{trace.program.threadsPerBlock} * poll.unitBytes;
}

NodeId launchStartOf(const Trace& trace, NodeId node) {
  return trace.boundaries[trace.launchOf(node)][trace.rankOf(node)];
}

// The latest node that a poll surely follows, given that it saw this packet or a copy of it.
NodeId shownBy(const Trace& trace, const Sighting& sighting) {
  if (sighting.reused) return NodeId::None;
  const auto rivals = trace.setting.rivalledPackets.find(trace.graph[sighting.writer].step.primitive);
  if (rivals == trace.setting.rivalledPackets.end()) return sighting.writer;
  return rivals->second ? launchStartOf(trace, sighting.writer) : NodeId::None;
}

// One packet of a proxy's transfer shows that the transfer has begun, and not that it has read the others.
void linkShown(Graph& graph, NodeId shown) {
  if (shown == NodeId::None || graph[shown].role != Role::Proxy) return graph.link(shown, Strength::Progress);
  for (std::size_t i = 0; i < graph.edgesInto(shown).size(); ++i)
    graph.link(graph.edgesInto(shown)[i].from, Strength::Progress);
}

// A node that precedes both, as far as their blocks and ranks tell.
NodeId commonOrigin(const Trace& trace, NodeId a, NodeId b) {
  if (a == b || a == NodeId::None || b == NodeId::None) return a == b ? a : NodeId::None;
  if (a > b) std::swap(a, b);
  const Node& first = trace.graph[a];
  if (trace.graph[b].role == Role::Boundary) return NodeId::None;
  if (first.role == Role::Boundary) return a == launchStartOf(trace, b) ? a : NodeId::None;
  if (first.step.block == trace.graph[b].step.block && first.role != Role::Proxy &&
      trace.graph[b].role != Role::Proxy)
    return first.opening;
  return trace.rankOf(a) == trace.rankOf(b) ? launchStartOf(trace, a) : NodeId::None;
}

}  // namespace

void PacketKnowledge::linkSightings(Trace& trace, const Step& step,
                                    const std::vector<std::vector<Sighting>>& operands) {
  for (const std::vector<Sighting>& sightings : operands) {
    NodeId common = shownBy(trace, sightings.front());
    for (const Sighting& sighting : sightings) {
      const NodeId shown = shownBy(trace, sighting);
      if (trace.setting.keepsBlockingEdges) trace.graph.link(sighting.writer, Strength::Blocks);
      if (step.thread != plans::Thread::All || sightings.size() == 1) {
        linkShown(trace.graph, shown);
      } else {
        seenBySome_.push_back(shown);
        common = commonOrigin(trace, common, shown);
      }
    }
    if (step.thread == plans::Thread::All && sightings.size() > 1) linkShown(trace.graph, common);
  }
}

void PacketKnowledge::linkPolls(Trace& trace, const Step& step) const {
  for (const Poll& poll : boost::adaptors::reverse(polls_)) {
    const bool known = tookPart(trace, trace.graph[poll.node].step, step);
    if (known || trace.setting.keepsBlockingEdges)
      trace.graph.link(poll.node, known ? Strength::Progress : Strength::Blocks);
    if (known && poll.coversEarlier) return;
  }
}

void PacketKnowledge::linkJoin(Graph& graph) {
  for (const Poll& poll : polls_) graph.link(poll.node, Strength::Progress);
  for (const NodeId writer : seenBySome_) linkShown(graph, writer);
  polls_.clear();
  seenBySome_.clear();
}

void PacketKnowledge::addPoll(const Trace& trace, NodeId node) {
  polls_.push_back({node, polls_.empty() || (polls_.back().coversEarlier &&
                                             tookPart(trace, trace.graph[polls_.back().node].step,
                                                      trace.graph[node].step))});
}

}  // namespace planverify::verify
