#include "verify/all_schedules.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "verify/counters.h"
#include "verify/demands.h"
#include "verify/execution.h"
#include "verify/explain_conflict.h"
#include "verify/explain_deadlock.h"
#include "verify/splitting.h"

namespace planverify::verify {
namespace {

using plans::CounterId;
using plans::Finding;
using plans::Kind;

constexpr std::int64_t kMostSteps = 60'000'000;
constexpr int kMostReplays = 64;

/// A finished trace, and the conflicts that it leaves unordered.
struct Run {
  Run(const Setting& setting, const Goal& goal, bool keepsClaims)
      : trace(setting), outcome(trace, goal, keepsClaims) {}
  Trace trace;
  Outcome outcome;
  Unordered unordered;
};

// XML steps touch only their own rank's memory, so with empty FIFOs each launch is the first again. Where all
// launches use the same bytes, whatever a launch conflicts with in later ones it does in the next, which has
// the same writes. With two halves of scratch, it can conflict with the next two.
int launchesToUnroll(const plans::Program& program) {
  if (program.lockstep) return 1;
  return program.halvesDiffer ? 4 : program.exprs.usesLaunchParity() ? 3 : 2;
}

class AllSchedules {
 public:
  AllSchedules(Inquiry& inquiry, const Layout& layout, bool perThread, std::vector<Finding>& findings)
      : inquiry_(inquiry),
        findings_(findings),
        z3Alone_(inquiry.z3Alone),
        setting_{inquiry.program, layout, inquiry.deadline, inquiry.options.allow, perThread},
        steps_(countSteps(inquiry.program, layout, perThread)) {
    setting_.launches = launchesToUnroll(inquiry.program);
    setting_.keepsBlockingEdges = z3Alone_;
    if (steps_ * setting_.launches > kMostSteps) {
      throw GaveUp(fmt::format("at {} the plan unrolls to more than {} million steps",
                               toString(Bytes{layout.size().value}), kMostSteps / 1'000'000));
    }
  }

  void check() {
    std::unique_ptr<Run> first = run(setting_);
    bool sharesCounters = false;
    if (first->trace.stalls.empty() && adaptToImbalances(first->trace)) {
      sharesCounters = !sharedCounters(first->trace, false).empty();
      first = run(setting_);
    }
    judge(*first);
    if (z3Alone_) confirmWithZ3(*first);
    holdsAtLargerSizes_ = setting_.program.lockstep && !z3Alone_ && !hasError(findings_) &&
                          Horizon::current().hasNarrowed() && holdsHoweverSplit(first->trace);
    if (hasKind(findings_, Kind::Deadlock) || hasKind(findings_, Kind::Race)) return;

    // The matchings of one launch then no longer stand for those of the next.
    if (!setting_.unmatched.empty() && !hasError(findings_) &&
        (sharesCounters || !sharedCounters(first->trace, false).empty()))
      throw GaveUp("signals are left over from launch to launch, and unordered threads share a counter");

    // Leaving out the edges of one counter can leave another one shared.
    std::set<CounterId> open;
    Setting loose = setting_;
    loose.keepsBlockingEdges = true;
    std::unique_ptr<Run> latest = std::move(first);
    for (std::set<CounterId> more; !(more = sharedCounters(latest->trace, z3Alone_)).empty();) {
      open.insert(more.begin(), more.end());
      loose.unmatched.insert(more.begin(), more.end());
      latest = run(loose);
    }
    if (open.empty() && !z3Alone_) return;

    inquiry_.solver.open(open);
    if (const std::optional<Schedule> stall = inquiry_.solver.findStall(latest->trace)) {
      replay(*stall);
      if (!hasKind(findings_, Kind::Deadlock))
        throw GaveUp("Z3 finds a deadlock that the graph engine cannot replay");
      return;
    }
    searchOtherOrders(loose, std::move(latest));
  }

  [[nodiscard]] bool holdsAtLargerSizes() const { return holdsAtLargerSizes_; }

 private:
  std::unique_ptr<Run> run(Setting setting) {
    while (true) {
      auto result = std::make_unique<Run>(setting, inquiry_.goal, z3Alone_);
      Trace& trace = result->trace;
      trace.graph.reserve(steps_ * setting.launches);
      execute(trace, result->outcome);
      inquiry_.nodes += trace.graph.size();
      result->unordered = unorderedConflicts(trace);

      // The trace took a packet's first store for the one that polls see, which holds only if all copies
      // follow it.
      for (const std::size_t index : result->unordered.found) {
        const Conflict& conflict = trace.conflicts[index];
        if (!conflict.samePacket) continue;
        for (const NodeId node : {conflict.earlier.node, conflict.later.node}) {
          setting.rivalledPackets.try_emplace(trace.graph[node].step.primitive, true).first->second &=
              trace.rankOf(conflict.earlier.node) == trace.rankOf(conflict.later.node);
        }
      }
      if (setting.rivalledPackets == trace.setting.rivalledPackets) return result;
    }
  }

  // Returns whether the setting has changed.
  bool adaptToImbalances(const Trace& trace) {
    const auto surpluses = imbalances(trace);
    for (const auto& [counter, surplus] : surpluses) {
      if (surplus > 0 && setting_.allow.barrierBetweenLaunches) {
        // After enough launches its waits never block.
        setting_.unmatched.insert(counter);
      } else {
        addFolded(findings_, explainImbalance(trace, counter, surplus));
        setting_.launches = 1;
      }
    }
    return !surpluses.empty();
  }

  void judge(Run& run) {
    Trace& trace = run.trace;
    std::vector<Finding> found = std::move(trace.findings);
    if (!trace.stalls.empty()) found.push_back(explainDeadlock(trace));
    for (const Premise& premise : premisesOf(trace)) {
      if (!trace.ordering.meets(premise.demand) && trace.launchOf(premise.later) == 0)
        addFolded(found, explainBroken(trace, premise));
    }
    const bool resultIsRight = !hasError(run.outcome.findings());
    if (inquiry_.onTrace) inquiry_.onTrace(trace, run.unordered.found, resultIsRight);
    std::optional<HazardFinder> helper;
    if (!inquiry_.onTrace && trace.stalls.empty() && !run.unordered.found.empty())
      helper.emplace(trace, resultIsRight);
    explainConflicts(trace, run.unordered.found, helper ? &*helper : nullptr, found);
    // With a race, this schedule's values say nothing of the others.
    if (!hasKind(found, Kind::Race)) {
      found.insert(found.end(), run.outcome.findings().begin(), run.outcome.findings().end());
      inquiry_.goal = run.outcome.goal();
    }
    for (Finding& finding : found) addIfNew(findings_, std::move(finding));
  }

  void replay(const Schedule& schedule) {
    Setting forced = setting_;
    forced.schedule = schedule;
    const std::unique_ptr<Run> replayed = run(forced);
    judge(*replayed);
    if (z3Alone_) confirmWithZ3(*replayed);
  }

  // Z3 must reach the same verdict on this one schedule, faults included.
  void confirmWithZ3(Run& run) {
    Solver& solver = inquiry_.solver;
    const auto agree = [](bool same, std::string_view about) {
      if (!same) throw GaveUp(fmt::format("Z3 and the graph engine disagree about {}", about));
    };
    if (!run.trace.stalls.empty()) return agree(solver.confirmsStall(run.trace), "a deadlock");
    std::vector<Demand> unmet;
    for (const std::size_t index : run.unordered.found) {
      const Conflict& conflict = run.trace.conflicts[index];
      if (unmet.empty() && !conflict.samePacket)
        unmet = demandsOf(run.trace, conflict, setting_.allow.relaxedOrderPublishes);
    }
    if (!unmet.empty()) agree(solver.confirmsRace(run.trace, unmet), "a race");
    if (!hasKind(findings_, Kind::Race))
      agree(solver.proves(run.trace, run.outcome.claims()) !=
                hasKind(run.outcome.findings(), Kind::WrongResult),
            "the result");
  }

  // A schedule that meets all demands of a trace has that trace's conflicts in the same order, hence its
  // values. One that does not is replayed. It has a fault, or else it is another order, such as under a lock.
  void searchOtherOrders(Setting loose, std::unique_ptr<Run> latest) {
    const bool faulty = hasError(findings_);
    for (int replays = 0; replays < kMostReplays; ++replays) {
      const std::vector<Demand> demands = openDemands(*latest, faulty);
      if (demands.empty() && !z3Alone_) return;
      std::optional<Schedule> escape = inquiry_.solver.findEscape(latest->trace, demands);
      if (!escape) return;
      replay(*escape);
      if (hasError(findings_)) return;
      if (escape->empty()) throw GaveUp("Z3 finds a race that the graph engine cannot replay");
      loose.schedule = std::move(*escape);
      latest = run(loose);
    }
    throw GaveUp(fmt::format("threads that share a counter can touch the same bytes in more than {} orders",
                             kMostReplays));
  }

  // Where a lesser fault is known already, only a race within a launch would be news.
  std::vector<Demand> openDemands(Run& run, bool racesOnly) const {
    Trace& trace = run.trace;
    std::vector<Demand> demands;
    const auto add = [&](Demand demand) {
      if (z3Alone_ || !trace.ordering.meets(demand)) demands.push_back(std::move(demand));
    };
    for (std::size_t index = 0; index < trace.conflicts.size(); ++index) {
      const Conflict& conflict = trace.conflicts[index];
      const bool unordered = std::ranges::binary_search(run.unordered.found, index) ||
                             std::ranges::binary_search(run.unordered.unchecked, index);
      if (unordered ? conflict.samePacket : !z3Alone_) continue;
      if (racesOnly && (conflict.earlier.byCaller() ||
                        trace.launchOf(conflict.earlier.node) != trace.launchOf(conflict.later.node)))
        continue;
      for (Demand& demand : demandsOf(trace, conflict, racesOnly || setting_.allow.relaxedOrderPublishes))
        add(std::move(demand));
    }
    for (Premise& premise : premisesOf(trace)) add(std::move(premise.demand));
    for (const Demand& demand : trace.queueOrders) add(demand);
    return demands;
  }

  Inquiry& inquiry_;
  std::vector<Finding>& findings_;
  bool z3Alone_;
  Setting setting_;
  std::int64_t steps_;
  bool holdsAtLargerSizes_ = false;
};

}  // namespace

bool checkAllSchedules(Inquiry& inquiry, const Layout& layout, bool perThread,
                       std::vector<Finding>& findings) {
  AllSchedules schedules(inquiry, layout, perThread, findings);
  schedules.check();
  return schedules.holdsAtLargerSizes();
}

}  // namespace planverify::verify
