#include "verify/explain_conflict.h"

#include <algorithm>
#include <set>
#include <utility>

#include "verify/demands.h"
#include "verify/program_order.h"
#include "verify/repair/describe.h"
#include "verify/wording.h"

namespace planverify::verify {
namespace {

using plans::Finding;
using plans::Kind;
using plans::Location;
using plans::Relation;
using plans::Site;

class Explanation {
 public:
  Explanation(Trace& trace, const Conflict& conflict, Finding& finding)
      : trace_(trace),
        graph_(trace.graph),
        program_(trace.program),
        finding_(finding),
        first_(conflict.earlier),
        second_(conflict.later),
        owner_(ownerOf(conflict.region.space)),
        readCameTooEarly_(conflict.readCameTooEarly) {}

  void write() {
    if (finding_.kind == Kind::Race) {
      explainRace();
    } else if (finding_.kind == Kind::WeakOrder) {
      explainWeakOrder();
    } else {
      explainLaunch();
    }
    finding_.seen = describe(trace_, graph_[second_.byCaller() ? first_.node : second_.node].step.moment);
    finding_.locations.insert(finding_.locations.begin(), locate(first_));
    finding_.locations.push_back(locate(second_));
    addArrow(siteOf(first_), siteOf(second_), Relation::Conflicts);
    if (first_.byCaller()) std::swap(finding_.locations.front(), finding_.locations.back());
  }

 private:
  void explainRace() {
    // This schedule may have run the two the other way round from what the author meant.
    if (!explainWithinBlock() && !explainProxy() && !explainMissingJoin()) {
      std::swap(first_, second_);
      if (!explainProxy() && !explainMissingJoin()) {
        const int lead = iterationOf(second_) - iterationOf(first_);
        if (lead != 0 ? lead < 0 : !readCameTooEarly_) std::swap(first_, second_);
        explainMissingSync();
      }
    }
    finding_.message = fmt::format("{} can {} {} while {} is still {} it", actor(second_), verb(second_),
                                   buffer(second_), otherActor(), first_.writes != 0 ? "writing" : "reading");
  }

  bool explainWithinBlock() {
    if (trace_.polls(second_)) {
      finding_.why =
          "this slot already held another packet of the same launch, and a poll cannot tell the two apart";
      finding_.help = "give each packet of a launch its own scratch chunk";
      return true;
    }
    if (!shareStretch(trace_, first_.node, second_.node)) return false;
    if (turnOf(graph_[first_.node].step) == turnOf(graph_[second_.node].step)) {
      finding_.why =
          "the operands of one op overlap at different starts, so one thread overwrites what another needs";
      finding_.help = "move the data through scratch in two steps";
      return true;
    }
    finding_.why = trace_.operandOf(first_).multicast != trace_.operandOf(second_).multicast
                       ? "a multicast access and a local one use different addresses, so program order does "
                         "not hold between them"
                       : "different threads own these bytes in the two ops, and threads do not wait for each "
                         "other between ops";
    return true;
  }

  bool explainProxy() {
    if (graph_[first_.node].role != Role::Proxy) return false;
    // The hand-over is the last edge into the proxy's node.
    if (!trace_.ordering.precedes({graph_.edgesInto(first_.node).back().from}, second_.node) &&
        !second_.byCaller())
      return false;
    if (explainMissingJoin()) return true;
    finding_.why = "a port transfer is only queued: the proxy can carry it out at any later time";
    if (first_.writes == 0 && program_.runtime.deviations.has(plans::Deviation::FlushSkipped))
      finding_.why += fmt::format(", and flush does nothing in {}", program_.runtime.name);
    return true;
  }

  // The sync ops of the same block that come after (or before) the node, with no Join between.
  [[nodiscard]] std::vector<NodeId> looseSyncs(NodeId node, bool after) const {
    std::vector<NodeId> syncs;
    if (program_.lockstep || graph_[node].role != Role::Data) return syncs;
    const Step& step = graph_[node].step;
    const NodeId opening = graph_[node].opening;
    const std::uint32_t end = std::min<std::uint32_t>(indexOf(graph_[opening].next), graph_.size());
    for (std::uint32_t index = indexOf(opening) + 1; index < end; ++index) {
      const Node& other = graph_[idAt<NodeId>(index)];
      if (other.opening != opening || other.role == Role::Data) continue;
      const bool later = std::pair(other.step.moment.iteration, other.step.primitive) >
                         std::pair(step.moment.iteration, step.primitive);
      if (later == after) syncs.push_back(idAt<NodeId>(index));
    }
    constexpr std::size_t kMostTried = 64;
    if (!after) std::ranges::reverse(syncs);
    syncs.resize(std::min(syncs.size(), kMostTried));
    return syncs;
  }

  // Looks for an order that would hold if the threads of a block ran in step.
  bool explainMissingJoin() {
    std::vector<NodeId> senders = looseSyncs(first_.node, true);
    std::vector<NodeId> receivers = looseSyncs(second_.node, false);
    senders.insert(senders.begin(), trace_.completionOf(first_.node));
    receivers.insert(receivers.begin(), second_.node);
    for (std::size_t r = 0; r < receivers.size(); ++r) {
      for (std::size_t s = 0; s < senders.size(); ++s) {
        if ((r == 0 && s == 0) || !trace_.ordering.precedes({senders[s]}, receivers[r])) continue;
        std::vector<NodeId> path = trace_.ordering.path({senders[s]}, receivers[r]);
        if (path.empty()) path = {senders[s], receivers[r]};
        describeMissingJoin(path, s > 0, r > 0);
        return true;
      }
    }
    return false;
  }

  void describeMissingJoin(const std::vector<NodeId>& path, bool beforeSend, bool afterReceive) {
    const NodeId sender = path.front();
    const auto waits = [&](NodeId node) {
      return graph_[node].step.primitive != kNoPrimitive && graph_[node].role != Role::Count &&
             std::holds_alternative<plans::Wait>(trace_.primitiveOf(node).action);
    };
    const auto lastWait = std::find_if(path.rbegin(), path.rend(), waits);
    std::vector<std::string> reasons;
    addChain(path);
    if (beforeSend) addArrow(siteOf(first_), trace_.siteOf(sender), Relation::Lacks);
    if (afterReceive) addArrow(trace_.siteOf(path.back()), siteOf(second_), Relation::Lacks);
    if (beforeSend) {
      const auto thread = indexOf(graph_[sender].step.thread);
      if (second_.byCaller() || trace_.primitiveOf(sender).op != trace_.primitiveOf(second_.node).op)
        finding_.locations.push_back(
            {trace_.siteOf(sender),
             fmt::format("thread {} does this without waiting for the others", thread)});
      reasons.push_back(fmt::format("the {} covers only thread {}'s share of the {}",
                                    trace_.siteOf(sender).name, thread, trace_.siteOf(first_.node).name));
    }
    if (afterReceive) {
      const NodeId receiver = path.back();
      const auto thread = indexOf(graph_[receiver].step.thread);
      finding_.locations.push_back(
          {trace_.siteOf(receiver), fmt::format("holds up thread {} alone", thread)});
      reasons.push_back(fmt::format("the other threads run past the {} into the {}",
                                    trace_.siteOf(receiver).name, trace_.siteOf(second_.node).name));
    } else if (lastWait != path.rend()) {
      finding_.locations.push_back({trace_.siteOf(*lastWait), "is released by it"});
    }
    finding_.why = fmt::format("{}", fmt::join(reasons, ", and "));
  }

  void explainMissingSync() {
    const Site& from = trace_.siteOf(first_.node);
    const Site& to = trace_.siteOf(second_.node);
    if (program_.lockstep) {
      finding_.why = "no chain of dependencies and messages leads from either step to the other";
    } else if (from.bodyOp >= 0 && to.bodyOp >= 0 && iterationOf(first_) != iterationOf(second_)) {
      finding_.why = fmt::format(
          "iteration {} of one pipeline uses the bytes of iteration {} of the other, and nothing keeps it "
          "from running that far ahead",
          iterationOf(second_), iterationOf(first_));
    } else if (from.rank != to.rank) {
      finding_.why = "no chain of signals and waits leads from either op to the other";
    } else {
      finding_.why =
          "the blocks of a rank do not wait for each other, and no barrier or semaphore lies between the two "
          "ops";
    }
  }

  void explainWeakOrder() {
    finding_.message = fmt::format("only relaxed order keeps {} from {} {} while {} is still {} it",
                                   actor(second_), second_.writes != 0 ? "writing" : "reading",
                                   buffer(second_), otherActor(), first_.writes != 0 ? "writing" : "reading");
    finding_.why =
        "a packet's flag shows that its own payload has arrived, and nothing of the writer's other accesses";
    const std::vector<NodeId> path = trace_.ordering.path({trace_.completionOf(first_.node)}, second_.node);
    addChain(path);
    for (const NodeId node : path) {
      if (graph_[node].step.primitive == kNoPrimitive || graph_[node].role == Role::Count) continue;
      const plans::Primitive& primitive = trace_.primitiveOf(node);
      const auto* post = std::get_if<plans::Post>(&primitive.action);
      const auto* wait = std::get_if<plans::Wait>(&primitive.action);
      if ((post != nullptr && post->relaxed) || (wait != nullptr && wait->relaxed)) {
        finding_.locations.push_back({trace_.siteOf(node), "is relaxed"});
        finding_.why =
            "a relaxed signal shows that its sender has got this far, not that its stores are visible";
        if (finding_.locations.size() == 2) break;
      } else if (graph_[node].role == Role::Proxy && program_.ports[primitive.port].relaxedQueue &&
                 finding_.locations.empty()) {
        finding_.why =
            "the request reaches the proxy with no fence, so the proxy may not see the block's stores";
        finding_.help = "run the plan on mscclpp-0.7 or later";
      }
    }
  }

  void explainLaunch() {
    const std::string owner = fmt::format("rank {}", indexOf(owner_));
    if (first_.byCaller()) {
      finding_.message = fmt::format("{} can {} {} before {}'s launch has begun", actor(second_),
                                     verb(second_), buffer(second_), owner);
      finding_.why =
          fmt::format("nothing shows {} that {}'s caller is done with the buffer", actor(second_), owner);
    } else if (second_.byCaller()) {
      finding_.message = fmt::format("{}'s launch can end while {} is still {} {}", owner, actor(first_),
                                     first_.writes != 0 ? "writing" : "reading", buffer(first_));
      finding_.why =
          fmt::format("nothing makes {} wait for that access before its caller uses the buffer again", owner);
    } else {
      finding_.message =
          fmt::format("{}, a launch ahead, can {} {} while {} is still {} it", actor(second_), verb(second_),
                      buffer(second_), actor(first_), first_.writes != 0 ? "writing" : "reading");
      finding_.why = "a rank can start its next launch while its peers are still in this one";
    }
    !first_.byCaller() && graph_[first_.node].role == Role::Proxy ? explainProxy() : explainMissingJoin();
  }

  void addArrow(const Site& from, const Site& to, Relation relation) {
    finding_.diagram.arrows.push_back({from, to, relation});
  }

  // An arrow wherever the path goes from one block to another.
  void addChain(const std::vector<NodeId>& path) {
    NodeId lastOp = NodeId::None;
    NodeId previous = NodeId::None;
    bool weak = false;
    for (const NodeId node : path) {
      const auto edges = graph_.edgesInto(node);
      const auto edge = std::ranges::find(edges, std::exchange(previous, node), &Edge::from);
      weak |= edge != edges.end() && edge->strength == Strength::Progress;
      const Step& step = graph_[node].step;
      if (step.primitive == kNoPrimitive || graph_[node].role == Role::Count) continue;
      if (lastOp != NodeId::None && graph_[lastOp].step.block != step.block)
        addArrow(trace_.siteOf(lastOp), trace_.siteOf(node),
                 weak ? Relation::WeaklyOrders : Relation::Orders);
      lastOp = node;
      weak = false;
    }
  }

  [[nodiscard]] const Site& siteOf(Access access) const {
    return access.byCaller() ? program_.ranks[owner_].site : trace_.siteOf(access.node);
  }

  [[nodiscard]] int iterationOf(Access access) const {
    return program_.lockstep ? 0 : static_cast<int>(graph_[access.node].step.moment.iteration);
  }

  [[nodiscard]] Location locate(Access access) const {
    if (access.byCaller()) {
      return {program_.ranks[owner_].site, access == first_ ? "its caller has the buffer until the launch"
                                                            : "its caller has the buffer after the launch"};
    }
    const Site& site = trace_.siteOf(access.node);
    const plans::Operand& operand = trace_.operandOf(access);
    const bool byProxy = graph_[access.node].role == Role::Proxy;
    return {site,
            fmt::format("{}{}s {}", byProxy ? "the proxy " : "", verb(access), describe(operand, site))};
  }

  [[nodiscard]] std::string actor(Access access) const {
    if (access.byCaller()) return fmt::format("rank {}'s caller", indexOf(owner_));
    const Site& site = trace_.siteOf(access.node);
    if (graph_[access.node].role == Role::Proxy) return fmt::format("rank {}'s proxy", site.rank);
    const bool oneRank = !first_.byCaller() && !second_.byCaller() &&
                         trace_.rankOf(first_.node) == trace_.rankOf(second_.node);
    return oneRank ? fmt::format("block {} of rank {}", site.block, site.rank)
                   : fmt::format("rank {}", site.rank);
  }

  [[nodiscard]] std::string otherActor() const {
    return actor(first_) == actor(second_) ? "another of its threads" : actor(first_);
  }

  [[nodiscard]] std::string_view verb(Access access) const {
    return access.writes != 0 ? "write" : trace_.polls(access) ? "poll" : "read";
  }

  [[nodiscard]] std::string buffer(Access access) const {
    const Access named = access.byCaller() ? (access == first_ ? second_ : first_) : access;
    const std::string_view name = nameOf(trace_.operandOf(named).buffer);
    if (access.byCaller() || trace_.rankOf(access.node) == owner_) return fmt::format("its {} buffer", name);
    return fmt::format("rank {}'s {} buffer", indexOf(owner_), name);
  }

  Trace& trace_;
  const Graph& graph_;
  const plans::Program& program_;
  Finding& finding_;
  Access first_;
  Access second_;
  Rank owner_;
  bool readCameTooEarly_;
};

using OpPair = std::pair<plans::OpId, plans::OpId>;

OpPair opsOf(const Trace& trace, const Conflict& conflict) {
  const auto opOf = [&](Access access, std::uint32_t caller) {
    return access.byCaller() ? idAt<plans::OpId>(caller) : trace.primitiveOf(access.node).op;
  };
  const plans::OpId a = opOf(conflict.earlier, 0xFFFFFFFF);
  const plans::OpId b = opOf(conflict.later, 0xFFFFFFFE);
  return {std::min(a, b), std::max(a, b)};
}

std::string pairPatternOf(const Trace& trace, const Conflict& conflict) {
  const auto side = [&](Access access, std::string_view caller) {
    return access.byCaller() ? std::string(caller) : patternOf(trace.program, trace.siteOf(access.node));
  };
  const std::string a = side(conflict.earlier, "entry");
  const std::string b = side(conflict.later, "exit");
  return fmt::format("{} {}", std::min(a, b), std::max(a, b));
}

// Keeps the help of a fault that no edit can mend.
void addHelp(const Trace& trace, HazardFinder& helper, std::size_t conflict, Finding& finding) {
  if (finding.help.empty()) {
    const Edits edits = helper.helpFor(conflict);
    finding.help = edits.empty() ? "let the two use different bytes" : describeHelp(trace.program, edits);
  }
  if (finding.kind == Kind::WeakOrder) finding.help += "; or, to trust the hardware, pass --allow weak-order";
  if (finding.kind == Kind::Launch &&
      std::ranges::find(finding.diagram.arrows, Relation::Lacks, &plans::Arrow::relation) ==
          finding.diagram.arrows.end())
    finding.help += "; or have the caller put a barrier between launches, and pass --allow launch";
}

void warnOfCopies(const Trace& trace, std::vector<Finding>& findings) {
  std::set<OpPair> known;
  for (const Conflict& conflict : trace.conflicts) {
    if (!conflict.samePacket || trace.launchOf(conflict.later.node) > 0 ||
        !known.insert(opsOf(trace, conflict)).second)
      continue;
    // A multicast of packets cannot leave out its own rank.
    if (trace.operandOf(conflict.later).multicast &&
        trace.rankOf(conflict.later.node) == ownerOf(conflict.region.space))
      continue;
    Finding finding{.kind = Kind::Redundant,
                    .message = "the same packets are stored twice",
                    .why = "both stores carry the same data and flag, so either order is harmless",
                    .help = "delete one of them",
                    .severity = plans::Severity::Warning,
                    .seen = describe(trace, {})};
    for (const Access access : {conflict.later, conflict.earlier}) {
      const Site& site = trace.siteOf(access.node);
      finding.locations.push_back({site, "writes " + describe(trace.operandOf(access), site)});
    }
    addFolded(findings, std::move(finding));
  }
}

}  // namespace

void explainConflicts(Trace& trace, std::span<const std::size_t> unordered, HazardFinder* helper,
                      std::vector<Finding>& findings) {
  warnOfCopies(trace, findings);
  constexpr std::size_t kMostPatterns = 24;
  // A pair of ops that races within a launch needs no second finding for the next.
  std::set<OpPair> known;
  std::vector<std::size_t> distinct;
  std::ranges::copy_if(unordered, std::back_inserter(distinct), [&](std::size_t index) {
    return !trace.conflicts[index].samePacket && known.insert(opsOf(trace, trace.conflicts[index])).second;
  });
  const bool canBeWeak = !trace.program.lockstep && !trace.setting.allow.relaxedOrderPublishes;
  const std::vector<std::size_t> plain = canBeWeak ? unorderedEvenByProgress(trace, distinct) : distinct;
  for (const std::size_t index : distinct) {
    const Conflict& conflict = trace.conflicts[index];
    const bool crossesLaunches = conflict.earlier.byCaller() ||
                                 trace.launchOf(conflict.earlier.node) != trace.launchOf(conflict.later.node);
    const bool weak = !std::ranges::binary_search(plain, index);
    Finding finding{.kind = weak              ? Kind::WeakOrder
                            : crossesLaunches ? Kind::Launch
                                              : Kind::Race,
                    .pattern = pairPatternOf(trace, conflict),
                    .ranks = {ownerOf(conflict.region.space)}};
    const auto ofKind = [&](const Finding& other) { return other.kind == finding.kind; };
    if (!hasLike(findings, finding)) {
      if (static_cast<std::size_t>(std::ranges::count_if(findings, ofKind)) >= kMostPatterns) continue;
      Explanation(trace, conflict, finding).write();
      if (helper != nullptr) addHelp(trace, *helper, index, finding);
    }
    addFolded(findings, std::move(finding));
  }
}

}  // namespace planverify::verify
