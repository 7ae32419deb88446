#include "verify/counters.h"

#include <algorithm>

#include "verify/demands.h"
#include "verify/signals.h"
#include "verify/wording.h"

namespace planverify::verify {
namespace {

using plans::CounterId;
using plans::CounterKind;
using plans::Kind;

// Calls `visit` with what keeps each use behind the one before, unless program order does.
template <class Visit>
void forEachSuccession(const Trace& trace, CounterId counter, bool posts, Visit visit) {
  if (trace.program.counters[counter].kind == CounterKind::Flag) return;
  const std::vector<CounterUse>& uses = posts ? trace.counters[counter].posts : trace.counters[counter].waits;
  for (std::size_t i = 1; i < uses.size(); ++i) {
    const NodeId before = posts ? uses[i - 1].turn : uses[i - 1].node;
    if (!plainlyInOrder(trace.graph, before, uses[i].turn))
      visit(Premise{{{{before}}, uses[i].turn}, uses[i - 1].node, uses[i].node});
  }
}

}  // namespace

std::set<CounterId> sharedCounters(Trace& trace, bool byProgramOrder) {
  std::vector<Question> questions;
  std::vector<CounterId> counters;
  for (std::size_t index = 0; index < trace.counters.size(); ++index) {
    const auto counter = idAt<CounterId>(index);
    if (trace.setting.unmatched.contains(counter) || trace.counters[counter].waits.empty()) continue;
    for (const bool posts : {true, false}) {
      forEachSuccession(trace, counter, posts, [&](const Premise& premise) {
        questions.push_back({premise.demand.causes.front(), premise.demand.target});
        counters.push_back(counter);
      });
    }
  }
  const std::vector<bool> ordered =
      byProgramOrder ? std::vector<bool>(questions.size()) : trace.ordering.precede(questions);
  std::set<CounterId> shared;
  for (std::size_t i = 0; i < counters.size(); ++i) {
    if (!ordered[i]) shared.insert(counters[i]);
  }
  return shared;
}

std::map<CounterId, std::int64_t> imbalances(const Trace& trace) {
  std::map<CounterId, std::int64_t> surpluses;
  for (std::size_t index = 0; index < trace.counters.size(); ++index) {
    const auto counter = idAt<CounterId>(index);
    const std::int64_t surplus =
        std::ssize(trace.counters[counter].posts) - std::ssize(trace.counters[counter].waits);
    if (surplus != 0 && trace.program.counters[counter].kind != CounterKind::Flag)
      surpluses[counter] = surplus / trace.setting.launches;
  }
  return surpluses;
}

plans::Finding explainImbalance(const Trace& trace, CounterId counter, std::int64_t surplus) {
  const plans::Counter& declared = trace.program.counters[counter];
  const CounterLog& log = trace.counters[counter];
  const std::string tally = fmt::format("each launch raises {} {} and waits on it {}", describe(declared),
                                        counted(std::ssize(log.posts) / trace.setting.launches, "time"),
                                        counted(std::ssize(log.waits) / trace.setting.launches, "time"));
  if (surplus < 0) {
    return {.kind = Kind::Deadlock,
            .message = "a semaphore runs down from launch to launch, until an acquire waits for ever",
            .locations = {{trace.siteOf(log.waits.back().node), "is never given back"}},
            .why = tally + ", and nothing resets it",
            .help = "release the semaphore as often as it is acquired",
            .seen = fmt::format("launch {}", declared.initial / -surplus + 1)};
  }
  return {
      .kind = Kind::Launch,
      .message = declared.kind == CounterKind::Semaphore
                     ? "a semaphore ends the launch above its initial value"
                     : "a signal is left over when the launch ends",
      .locations = {{trace.siteOf(log.posts.back().node), "is matched by no wait"}},
      .why = tally + "; the count persists, so a wait of a later launch passes too early",
      .help = "add the missing wait, or delete this op; if no wait relies on the count, pass --allow launch",
      .seen = describe(trace, {})};
}

std::vector<Premise> premisesOf(const Trace& trace) {
  std::vector<Premise> premises;
  for (const BarrierRound& round : trace.barrierRounds) {
    for (const NodeId arrival : round.arrivals) {
      if (round.previous != NodeId::None && trace.launchOf(round.previous) == trace.launchOf(arrival))
        premises.push_back({{{{round.previous}}, arrival}, round.previous, arrival});
    }
  }
  const auto add = [&](Premise premise) { premises.push_back(std::move(premise)); };
  for (std::size_t index = 0; index < trace.counters.size(); ++index) {
    const auto counter = idAt<CounterId>(index);
    if (!trace.program.counters[counter].atomicPosts) forEachSuccession(trace, counter, true, add);
    if (!trace.program.counters[counter].atomicWaits) forEachSuccession(trace, counter, false, add);
  }
  return premises;
}

plans::Finding explainBroken(const Trace& trace, const Premise& premise) {
  const Step& step = trace.graph[premise.later].step;
  plans::Finding finding{.locations = {{trace.siteOf(step)}, {trace.siteOf(premise.earlier)}},
                         .seen = describe(trace, step.moment)};
  finding.diagram.arrows = {{trace.siteOf(premise.earlier), trace.siteOf(step), plans::Relation::Lacks}};
  if (const auto* barrier = std::get_if<plans::Barrier>(&trace.primitiveOf(step).action)) {
    finding.kind = Kind::Deadlock;
    finding.message = "more blocks can arrive on a barrier at once than it counts";
    finding.locations[0].note = fmt::format("can arrive on barrier {} while it is still in use", barrier->id);
    finding.locations[1].note = "belongs to the round before";
    finding.why =
        "a barrier has no member list and tests its count for equality, so an extra arrival can hang it";
    finding.help = "give each group of blocks its own barrier_id";
  } else {
    finding.kind = Kind::Race;
    finding.message = "two threads use one end of a channel in no order";
    finding.locations[0].note = finding.locations[1].note = "updates the count";
    finding.why = fmt::format("{} does not update the count atomically, so a signal can be lost",
                              trace.program.runtime.name);
    finding.help = "give each of them its own channel, or put a nop or barrier between them";
  }
  return finding;
}

}  // namespace planverify::verify
