#include "verify/repair/search.h"

#include <fmt/core.h>

#include <algorithm>

#include "verify/repair/candidates.h"
#include "verify/repair/thinning.h"
#include "verify/wording.h"

namespace planverify::verify {
namespace {

constexpr int kMostRounds = 100;
constexpr int kMostRivals = 12;

class Search {
 public:
  Search(Trials& trials, const TimeEstimate& estimate)
      : trials_(trials), estimate_(estimate), candidates_(trials.drafter()), chooser_(trials.deadline()) {}

  Found run() {
    Selection selection;
    for (int round = 0; round < kMostRounds; ++round) {
      Trial trial = trials_.run(editsOf(selection), Trials::Detail::Hazards);
      if (trial.passed()) {
        Found found = finish(selection, std::move(trial));
        if (found.draft) return found;
        if (trials_.learnSizes(found.proof)) continue;
        trial = {trials_.drafter().draft(editsOf(selection)), found.proof.findings};
        if (!found.proof.undecided.empty())
          obstacle_ = "the edits leave the plan undecided: " + found.proof.undecided.front();
      }
      noteObstacle(trial);
      if (!candidates_.learn(selection, trial)) break;
      const std::optional<Selection> next = chooser_.best(candidates_.choice());
      if (!next) break;
      selection = *next;
    }
    return {.obstacle = obstacle_};
  }

 private:
  [[nodiscard]] std::set<Edit> editsOf(const Selection& selection) const {
    std::set<Edit> all;
    for (const auto& [variable, edits] : candidates_.editsOf(selection))
      all.insert(edits.begin(), edits.end());
    return all;
  }

  void noteObstacle(const Trial& trial) {
    const auto other =
        std::ranges::find_if(trial.errors, [](const plans::Finding& each) { return !isOrdering(each.kind); });
    if (other != trial.errors.end() && other->kind == plans::Kind::WrongResult) {
      obstacle_ = "in every order tried, the result is wrong: " + other->message;
      sawWrongResult_ = true;
    } else if (other != trial.errors.end() && !sawWrongResult_) {
      obstacle_ = fmt::format("the edits that would order it cause a {} error: {}", nameOf(other->kind),
                              other->message);
    }
    for (const Hazard& hazard : trial.hazards) {
      if (!hazard.ways.empty() || sawWrongResult_) continue;
      obstacle_ =
          fmt::format("no synchronisation that {} has can order the {} on rank {} and the {} on rank {}",
                      trial.draft.program.runtime.name, nameOf(hazard.first), hazard.first.rank,
                      nameOf(hazard.second), hazard.second.rank);
    }
  }

  static std::string_view nameOf(const plans::Site& site) { return site.op < 0 ? "caller" : site.name; }
  static std::string_view nameOf(plans::Kind kind) { return plans::nameOf(kind); }

  Found finish(Selection selection, Trial trial) {
    if (estimate_) takeQuickest(selection, trial);
    Found found{editsOf(selection), candidates_.purposes()};
    const std::set<Edit> chosen = found.edits;
    dropNeedless(trials_, found.edits);
    if (found.edits != chosen) {
      Trial thinned = trials_.run(found.edits, Trials::Detail::Verdict);
      found.proof = trials_.prove(thinned.draft);
      if (found.proof.verdict == Verdict::Proved) found.draft = std::move(thinned.draft);
      if (found.draft) return found;
      found.edits = chosen;
    }
    found.proof = trials_.prove(trial.draft);
    if (found.proof.verdict == Verdict::Proved) found.draft = std::move(trial.draft);
    return found;
  }

  // Asks for the next best without each chosen edit in turn, among those with no more ops.
  void takeQuickest(Selection& selection, Trial& trial) {
    constexpr double kClearGain = 0.999;
    Choice rivals = candidates_.choice();
    rivals.rules.insert(Rule{{}, {candidates_.ordersOf(selection)}});
    Budget ops{candidates_.opsAdded()};
    for (const Cost& cost : ops.costs) {
      if (std::ranges::any_of(cost.when, [&](Literal each) { return selection.contains(each.variable); }))
        ops.most += cost.amount;
    }
    rivals.budgets.push_back(ops);
    std::optional<double> lowest;
    std::vector<Variable> open;
    for (const auto& [variable, edits] : candidates_.editsOf(selection)) open.push_back(variable);
    for (int asked = 0; asked < kMostRivals && asked < std::ssize(open); ++asked) {
      Choice without = rivals;
      without.rules.insert(Rule{{{{open[asked]}}}, {}});
      const std::optional<Selection> rival = chooser_.best(without);
      if (!rival) continue;
      if (!lowest) lowest = estimate_(trial.draft.program);
      const Draft draft = trials_.drafter().draft(editsOf(*rival));
      const std::optional<double> time =
          draft.program.ops.size() > trial.draft.program.ops.size() ? std::nullopt : estimate_(draft.program);
      if (!lowest || !time || *time > *lowest * kClearGain) continue;
      Trial other = trials_.run(editsOf(*rival), Trials::Detail::Verdict);
      if (!other.passed()) continue;
      for (const auto& [variable, edits] : candidates_.editsOf(*rival)) {
        if (!selection.contains(variable)) open.push_back(variable);
      }
      rivals = std::move(without);
      selection = *rival;
      trial = std::move(other);
      lowest = time;
    }
  }

  Trials& trials_;
  const TimeEstimate& estimate_;
  Candidates candidates_;
  Chooser chooser_;
  std::string obstacle_ = "no choice of edits orders it within the runtime's limits";
  bool sawWrongResult_ = false;
};

}  // namespace

Found searchForRepair(Trials& trials, const TimeEstimate& estimate) { return Search(trials, estimate).run(); }

}  // namespace planverify::verify
