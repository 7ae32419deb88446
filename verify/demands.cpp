#include "verify/demands.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <set>
#include <tuple>

#include "verify/program_order.h"

namespace planverify::verify {
namespace {

/// A node whose work on some elements comes after the earlier access to the same bytes of the conflict.
/// Conflict address a corresponds to payload byte (a - origin) * 2^exponent of the node.
struct Strand {
  NodeId node;
  Span bytes;
  Affine origin;
  int exponent = 0;
  Effect effect = Effect::Settled;
};

/// Bytes of the conflict that are ordered if the cause precedes the later access, or without a cause.
struct Cover {
  Span bytes;
  std::optional<Cause> cause;
};

int log2Of(int power) { return std::countr_zero(static_cast<unsigned>(power)); }

std::optional<Affine> overPowerOfTwo(Affine number, int exponent) {
  if (exponent <= 0) return number * (std::int64_t{1} << -exponent);
  if (!surelyMultiple(number, std::int64_t{1} << exponent)) return std::nullopt;
  return Affine{number.value >> exponent, number.slope >> exponent};
}

std::span<const Flow> flowsFrom(const Trace& trace, NodeId node) {
  const auto writer = [](const Flow& flow) { return flow.writer.node; };
  return {std::ranges::lower_bound(trace.flows, node, {}, writer),
          std::ranges::upper_bound(trace.flows, node, {}, writer)};
}

Effect effectOf(const Trace& trace, Access access, bool progressPublishes) {
  if (progressPublishes || access.byCaller()) return Effect::Settled;
  if (access.writes != 0) return Effect::Store;
  return trace.polls(access) || trace.graph[access.node].role == Role::Proxy ? Effect::Settled : Effect::Load;
}

/// Follows the elements of an access through the packets that are computed from them.
class Dependence {
 public:
  Dependence(const Trace& trace, const Conflict& conflict) : trace_(trace), conflict_(conflict) {}

  /// Returns whether the conflict needs no further cover.
  bool follow(Access access, Effect effect) {
    if (!conflict_.later.byCaller() && !access.byCaller() &&
        shareStretch(trace_, access.node, conflict_.later.node) && !trace_.isSpread(access.node) &&
        !trace_.polls(access)) {
      // The graph would show program order, which inProgramOrder has ruled out for these two.
      const Node& node = trace_.graph[access.node];
      if (node.step.thread == trace_.graph[conflict_.later.node].step.thread) bypassed_ = access.node;
    }
    if (access.byCaller() || effect == Effect::Store || trace_.flows.empty()) {
      addCause({access.node, conflict_.region.bytes, {}, 0, effect});
      return false;
    }
    first_ = access;
    open_.push_back({access.node, conflict_.region.bytes, trace_.startOf(access),
                     -log2Of(scaleOf(trace_.operandOf(access))), effect});
    while (!open_.empty()) {
      trace_.setting.deadline.tick();
      const Strand strand = open_.back();
      open_.pop_back();
      if (reachesLater(strand)) {
        if (strand.bytes.from == conflict_.region.bytes.from && strand.bytes.to == conflict_.region.bytes.to)
          return true;
        covers_.push_back({strand.bytes, std::nullopt});
        continue;
      }
      addCause(strand);
      followThread(strand);
      followFlows(strand);
    }
    return false;
  }

  [[nodiscard]] const std::vector<Cause>& origins() const { return origins_; }

  [[nodiscard]] std::vector<Demand> demands() const {
    std::vector<Affine> cuts{conflict_.region.bytes.from, conflict_.region.bytes.to};
    for (const Cover& cover : covers_) cuts.insert(cuts.end(), {cover.bytes.from, cover.bytes.to});
    std::sort(cuts.begin(), cuts.end());
    cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
    std::vector<Demand> demands;
    for (std::size_t i = 0; i + 1 < cuts.size(); ++i) {
      trace_.setting.deadline.tick();
      Demand demand{{}, conflict_.later.node};
      bool covered = false;
      for (const Cover& cover : covers_) {
        if (cuts[i] < cover.bytes.from || cover.bytes.to <= cuts[i]) continue;
        if (cover.cause) demand.causes.push_back(*cover.cause);
        covered |= !cover.cause;
      }
      if (!covered) demands.push_back(std::move(demand));
    }
    return demands;
  }

 private:
  void addCause(const Strand& strand) {
    origins_.push_back({strand.node, strand.effect});
    const NodeId done = strand.node == bypassed_ ? trace_.graph[trace_.graph[strand.node].opening].next
                                                 : trace_.completionOf(strand.node);
    if (done != NodeId::None && done != conflict_.later.node)
      covers_.push_back({strand.bytes, Cause{done, strand.effect}});
  }

  [[nodiscard]] bool reachesLater(const Strand& strand) const {
    const Access later = conflict_.later;
    if (strand.node == first_.node && !trace_.polls(first_)) return false;
    if (!trace_.isSpread(strand.node) || !trace_.isSpread(later.node))
      return strand.node == later.node && strand.node != first_.node;
    if (!shareStretch(trace_, strand.node, later.node)) return false;
    const Ownership theirs = ownershipOf(trace_, later);
    if (strand.node == later.node) {
      return (later.writes != 0 || (strand.effect == Effect::Settled && !trace_.polls(later))) &&
             strand.exponent == -log2Of(scaleOf(trace_.operandOf(later))) && strand.origin == theirs.origin;
    }
    const std::optional<Affine> bytes =
        overPowerOfTwo(trace_.graph[strand.node].step.unitBytes, strand.exponent);
    return strand.effect == Effect::Settled && bytes &&
           sameThreads(trace_, {strand.origin, bytes->value}, theirs);
  }

  // Once a load has settled, whatever its thread sends next shows that it is over.
  void followThread(const Strand& strand) {
    const Node& node = trace_.graph[strand.node];
    if (strand.effect != Effect::Settled || !trace_.isSpread(strand.node) || node.step.unitBytes == 0) return;
    for (NodeId next = node.next; next <= conflict_.later.node; next = trace_.graph[next].next) {
      const int unit = trace_.graph[next].step.unitBytes;
      if (unit == 0 || flowsFrom(trace_, next).empty()) continue;
      followFlows(
          {next, strand.bytes, strand.origin, strand.exponent + log2Of(unit) - log2Of(node.step.unitBytes)},
          true);
    }
  }

  void followFlows(const Strand& strand, bool onlyPolls = false) {
    for (const Flow& flow : flowsFrom(trace_, strand.node)) {
      trace_.setting.deadline.tick();
      const bool polled = trace_.polls(flow.reader);
      // A plain flow is in order only if its own conflict is, so it cannot vouch for a store.
      if (flow.reader.node > conflict_.later.node || (!polled && (onlyPolls || first_.writes != 0))) continue;
      const int stored = strand.exponent + log2Of(scaleOf(trace_.operandOf(flow.writer)));
      const Affine start = trace_.startOf(flow.writer);
      const auto from = overPowerOfTwo(flow.bytes.from - start, stored);
      const auto to = overPowerOfTwo(flow.bytes.to - start, stored);
      const auto readerStart = overPowerOfTwo(trace_.startOf(flow.reader) - start, stored);
      if (!from || !to || !readerStart) continue;
      const bool settled =
          polled || strand.effect == Effect::Settled || trace_.graph[flow.reader.node].role == Role::Proxy;
      const Strand next{flow.reader.node, strand.bytes.within({strand.origin + *from, strand.origin + *to}),
                        strand.origin + *readerStart, stored - log2Of(scaleOf(trace_.operandOf(flow.reader))),
                        settled ? Effect::Settled : Effect::Load};
      constexpr int kWidestScale = 8;
      if (next.bytes.empty() || std::abs(next.exponent) > kWidestScale) continue;
      if (known_
              .emplace(next.node, next.bytes.from.value, next.bytes.to.value, next.origin.value,
                       next.exponent, next.effect)
              .second)
        open_.push_back(next);
    }
  }

  const Trace& trace_;
  const Conflict& conflict_;
  Access first_;
  NodeId bypassed_ = NodeId::None;
  std::vector<Strand> open_;
  std::set<std::tuple<NodeId, std::int64_t, std::int64_t, std::int64_t, int, Effect>> known_;
  std::vector<Cover> covers_;
  std::vector<Cause> origins_;
};

// A poll of the transfer's packets, if its rank polls them all, which shows that the proxy has read them.
NodeId pollOfWhole(const Trace& trace, Access transfer) {
  const Step& step = trace.graph[transfer.node].step;
  const auto& move = std::get<plans::Move>(trace.primitiveOf(step).action);
  const Region target = trace.layout.region(trace.program.targets(move).front(), step.moment,
                                            {0, trace.layout.value(move.length, step.moment)});
  std::vector<Span> polled;
  NodeId poll = NodeId::None;
  for (const Flow& flow : flowsFrom(trace, transfer.node)) {
    if (!trace.polls(flow.reader) || trace.rankOf(flow.reader.node) != ownerOf(target.space)) continue;
    polled.push_back(flow.bytes);
    poll = flow.reader.node;
  }
  std::sort(polled.begin(), polled.end(), [](const Span& a, const Span& b) { return a.from < b.from; });
  Affine reached = target.bytes.from;
  for (const Span& part : polled) reached = part.from <= reached ? std::max(reached, part.to) : reached;
  return reached >= target.bytes.to ? poll : NodeId::None;
}

// The end of a launch that covers the earlier access, if the later one belongs to a launch after it.
NodeId launchEndBetween(const Trace& trace, const Conflict& conflict,
                        std::map<NodeId, NodeId>& pollsOfTransfers) {
  NodeId node = conflict.earlier.node;
  const int launch = trace.launchOf(node);
  if (launch == trace.launchOf(conflict.later.node)) return NodeId::None;
  if (trace.graph[node].role == Role::Proxy && conflict.earlier.writes == 0) {
    const auto [poll, isNew] = pollsOfTransfers.try_emplace(node);
    if (isNew) poll->second = pollOfWhole(trace, conflict.earlier);
    node = poll->second;
  }
  if (node == NodeId::None || trace.graph[node].role != Role::Data) return NodeId::None;
  return trace.boundaries[launch + 1][trace.rankOf(node)];
}

// In lockstep all order publishes, and nothing orders the operands of one step.
Cause lockstepCause(const Trace& trace, const Conflict& conflict) {
  const bool oneStep =
      turnOf(trace.graph[conflict.earlier.node].step) == turnOf(trace.graph[conflict.later.node].step);
  return {oneStep ? NodeId::None : conflict.earlier.node};
}

// Drops the conflicts whose later access follows the cause that `causeOf` gives.
template <class CauseOf>
void dropOrdered(Trace& trace, std::vector<std::size_t>& open, CauseOf causeOf) {
  std::vector<Question> questions;
  questions.reserve(open.size());
  for (const std::size_t index : open)
    questions.push_back({causeOf(trace.conflicts[index]), trace.conflicts[index].later.node});
  const std::vector<bool> ordered = trace.ordering.precede(questions);
  std::size_t kept = 0;
  for (std::size_t i = 0; i < open.size(); ++i) {
    if (!ordered[i]) open[kept++] = open[i];
  }
  open.resize(kept);
}

void dropOrderedAsAWhole(Trace& trace, std::vector<std::size_t>& open, bool progressPublishes) {
  dropOrdered(trace, open, [&](const Conflict& conflict) {
    if (trace.program.lockstep) return lockstepCause(trace, conflict);
    const Node& node = trace.graph[conflict.earlier.node];
    const NodeId done = node.role == Role::Data ? trace.graph[node.opening].next : conflict.earlier.node;
    return Cause{done == conflict.later.node ? NodeId::None : done,
                 effectOf(trace, conflict.earlier, progressPublishes)};
  });
}

// For a conflict that is not ordered as a whole. Only packets, or a single thread, can order a part.
bool isOrderedInParts(Trace& trace, const Conflict& conflict, bool progressPublishes) {
  const NodeId node = conflict.earlier.node;
  const bool byOneThread = trace.graph[node].role == Role::Data && !trace.isSpread(node);
  if (trace.program.lockstep ||
      (trace.flows.empty() && !byOneThread && !conflict.samePacket && conflict.standIns.empty()))
    return false;
  return std::ranges::all_of(demandsOf(trace, conflict, progressPublishes),
                             [&](const Demand& demand) { return trace.ordering.meets(demand); });
}

}  // namespace

std::vector<Demand> demandsOf(const Trace& trace, const Conflict& conflict, bool progressPublishes) {
  if (trace.program.lockstep) {
    const Cause cause = lockstepCause(trace, conflict);
    return {{cause.node == NodeId::None ? std::vector<Cause>{} : std::vector{cause}, conflict.later.node}};
  }
  const Rank owner = ownerOf(conflict.region.space);
  if (conflict.samePacket && inProgramOrder(trace, conflict.earlier, conflict.later, owner)) return {};
  Dependence dependence(trace, conflict);
  if (dependence.follow(conflict.earlier, effectOf(trace, conflict.earlier, progressPublishes))) return {};
  for (const Access standIn : conflict.standIns) {
    if (inProgramOrder(trace, standIn, conflict.later, owner) ||
        dependence.follow(standIn, effectOf(trace, standIn, progressPublishes))) {
      return {};
    }
  }
  return dependence.demands();
}

std::vector<Cause> originsOf(const Trace& trace, const Conflict& conflict) {
  const Effect effect = effectOf(trace, conflict.earlier, trace.setting.allow.relaxedOrderPublishes);
  Dependence dependence(trace, conflict);
  dependence.follow(conflict.earlier, effect);
  std::vector<Cause> origins{{conflict.earlier.node, effect}};
  std::ranges::copy_if(dependence.origins(), std::back_inserter(origins), [&](Cause origin) {
    return origin.node != conflict.earlier.node && origin.node != conflict.later.node;
  });
  return origins;
}

std::vector<std::size_t> unorderedEvenByProgress(Trace& trace, std::vector<std::size_t> conflicts) {
  dropOrderedAsAWhole(trace, conflicts, true);
  std::erase_if(conflicts,
                [&](std::size_t index) { return isOrderedInParts(trace, trace.conflicts[index], true); });
  return conflicts;
}

Unordered unorderedConflicts(Trace& trace) {
  const bool progressPublishes = trace.setting.allow.relaxedOrderPublishes;
  std::vector<std::size_t> open(trace.conflicts.size());
  std::iota(open.begin(), open.end(), 0);

  // First the later causes that many conflicts share, since one answer then serves them all.
  if (trace.setting.launches > 1) {
    std::map<NodeId, NodeId> pollsOfTransfers;
    dropOrdered(trace, open, [&](const Conflict& conflict) {
      return Cause{launchEndBetween(trace, conflict, pollsOfTransfers)};
    });
  }
  dropOrderedAsAWhole(trace, open, progressPublishes);

  // The rest may be in order element by element. Asking chain by chain lets one sweep serve many.
  std::ranges::stable_sort(open, {}, [&](std::size_t index) {
    const NodeId done = trace.completionOf(trace.conflicts[index].earlier.node);
    return done == NodeId::None ? ChainId::None : trace.graph[done].chain;
  });
  Unordered unordered;
  std::set<std::tuple<std::uint32_t, int, std::uint32_t, int, bool>> failedPairs;
  for (const std::size_t index : open) {
    const Conflict& conflict = trace.conflicts[index];
    const std::tuple pair(std::uint32_t{conflict.earlier.operand}, trace.launchOf(conflict.earlier.node),
                          std::uint32_t{conflict.later.operand}, trace.launchOf(conflict.later.node),
                          conflict.samePacket);
    if (failedPairs.contains(pair)) {
      unordered.unchecked.push_back(index);
    } else if (!isOrderedInParts(trace, conflict, progressPublishes)) {
      failedPairs.insert(pair);
      unordered.found.push_back(index);
    }
  }
  std::ranges::sort(unordered.found);
  std::ranges::sort(unordered.unchecked);
  return unordered;
}

}  // namespace planverify::verify
