#include "verify/repair/hazards.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "verify/counters.h"
#include "verify/demands.h"
#include "verify/repair/dependencies.h"
#include "verify/repair/leftovers.h"

namespace planverify::verify {

namespace {

// The fewest ops that mend the hazard by itself, in the likelier order.
Edits cheapestEdits(const Hazard& hazard) {
  Edits best;
  std::tuple<bool, std::size_t, int> lowest;
  for (const Way& way : hazard.ways) {
    Edits edits;
    std::size_t ops = 0;
    for (const Edits& alternatives : way.needs) {
      edits.push_back(alternatives.back());
      ops += newOpsOf(edits.back()).size();
    }
    const std::tuple cost(hazard.order != Hazard::Order::Fixed && way.reversed != hazard.likelyReversed[0],
                          ops, way.detour);
    if (best.empty() || cost < lowest) std::tie(best, lowest) = std::tie(edits, cost);
  }
  return best;
}

}  // namespace

class HazardFinder::State {
 public:
  State(Trace& trace, bool resultIsRight)
      : trace_(trace),
        graph_(trace.graph),
        program_(trace.program),
        slots_(program_),
        resultIsRight_(resultIsRight) {}

  std::vector<Hazard> find(std::span<const std::size_t> unordered) {
    std::vector<Hazard> hazards;
    std::vector<std::pair<std::size_t, Wish>> wishes;
    std::vector<std::pair<Hazard, const Conflict*>> staged;
    for (const Conflict* conflict : nearest(distinct(unordered)))
      staged.emplace_back(hazardOf(*conflict), conflict);
    std::ranges::stable_sort(staged, {}, [](const auto& each) { return each.first.stage; });
    for (const auto& [next, conflict] : staged) {
      // A new link for an early hazard often orders the later ones too, by ways that cannot be foreseen.
      if (!hazards.empty() && (program_.lockstep || !wishes.empty()) && next.stage > hazards.back().stage)
        break;
      Hazard& hazard = hazards.emplace_back(next);
      if (!canBeOrdered(*conflict)) continue;
      if (program_.lockstep) {
        dependencies_.addWay(conflict->earlier, conflict->later, false, hazard);
        dependencies_.addWay(conflict->later, conflict->earlier, true, hazard);
        continue;
      }
      prepare();
      std::vector<Wish> wished;
      if (connect(*conflict, false, hazard, wished) ||
          (hazard.order != Hazard::Order::Fixed && connect(*conflict, true, hazard, wished))) {
        hazard.order = Hazard::Order::Fixed;
        continue;
      }
      for (Wish& wish : wished) wishes.emplace_back(hazards.size() - 1, std::move(wish));
      if (program_.canDoubleScratch && reusesScratch(*conflict))
        hazard.ways.push_back({{{{EditKind::DoubleScratch}}}});
    }
    for (const auto& [hazard, wish] : wishes) linker_->addWays(wish, hazards[hazard].ways);
    return hazards;
  }

  Edits helpFor(std::size_t conflict) {
    // Where a wait is missing, the race is its effect.
    for (const Hazard& leftover : findLeftovers({&conflict, 1})) {
      if (!leftover.ways.empty() && leftover.ways.front().needs.front().front().kind == EditKind::Wait)
        return cheapestEdits(leftover);
    }
    return cheapestEdits(find({&conflict, 1}).front());
  }

  std::vector<Hazard> findAll(std::span<const std::size_t> unordered) {
    std::vector<Hazard> hazards = findLeftovers(unordered);
    if (!hazards.empty()) return hazards;
    hazards = find(unordered);
    for (const Premise& premise : premisesOf(trace_)) {
      if (graph_[premise.later].role == Role::Join || trace_.launchOf(premise.later) > 0 ||
          trace_.ordering.meets(premise.demand))
        continue;
      prepare();
      Hazard& hazard =
          hazards.emplace_back(Hazard{trace_.siteOf(premise.earlier), trace_.siteOf(premise.later)});
      if (auto needs = gaps_->connect(premise.demand.causes, premise.later)) {
        hazard.ways.push_back({std::move(*needs)});
      } else {
        linker_->addWays(linker_->wish(premise.earlier, premise.later, {}, false), hazard.ways);
      }
    }
    return hazards;
  }

 private:
  const Table<NodeId, std::uint32_t>& depths() {
    if (depth_.empty()) depth_ = depthsOf(trace_);
    return depth_;
  }

  // Not before it is needed, since most trials have no hazard.
  void prepare() {
    if (gaps_) return;
    gaps_.emplace(trace_, slots_, depths());
    linker_.emplace(trace_, slots_, *gaps_);
  }

  // Later launches repeat the first.
  [[nodiscard]] std::vector<const Conflict*> distinct(std::span<const std::size_t> unordered) const {
    std::vector<const Conflict*> conflicts;
    std::map<std::tuple<std::uint32_t, std::uint32_t, Rank, int>, std::size_t> known;
    for (const std::size_t index : unordered) {
      const Conflict& conflict = trace_.conflicts[index];
      if (conflict.samePacket) continue;
      const Step& earlier = graph_[conflict.earlier.node].step;
      const Step& later = graph_[conflict.later.node].step;
      const Rank owner = ownerOf(conflict.region.space);
      // Against a caller, only a block's first or last access of a kind matters.
      const bool exits = conflict.later.byCaller() && trace_.isSpread(conflict.earlier.node);
      const bool enters = conflict.earlier.byCaller() && trace_.isSpread(conflict.later.node);
      const auto [first, second] = std::minmax(earlier.primitive, later.primitive);
      const auto [place, isNew] = known.try_emplace(
          exits    ? std::tuple(indexOf(earlier.block), std::uint32_t{conflict.earlier.writes}, owner, 1)
          : enters ? std::tuple(indexOf(later.block), 0U, owner, 2)
                   : std::tuple(first, second, second == kNoPrimitive ? owner : Rank{},
                                conflict.later.byCaller() ? 3 : 0),
          conflicts.size());
      if (isNew) conflicts.push_back(&conflict);
      const Conflict*& kept = conflicts[place->second];
      if (exits && kept->later.node == conflict.later.node && kept->earlier.node < conflict.earlier.node)
        kept = &conflict;
    }
    return conflicts;
  }

  // A search costs more the further apart its ends are, and mending the near pairs mostly orders the far
  // ones.
  std::vector<const Conflict*> nearest(std::vector<const Conflict*> conflicts) {
    constexpr std::size_t kFew = 256;
    if (program_.lockstep || conflicts.size() <= kFew) return conflicts;
    const auto span = [&](const Conflict* each) {
      return std::abs(std::int64_t{depths()[each->later.node]} - depths()[each->earlier.node]);
    };
    const std::int64_t furthest = 2 * span(std::ranges::min(conflicts, {}, span)) + 2;
    std::erase_if(conflicts, [&](const Conflict* each) { return span(each) > furthest; });
    return conflicts;
  }

  [[nodiscard]] bool inOneLaunch(const Conflict& conflict) const {
    return !conflict.earlier.byCaller() && !conflict.later.byCaller() &&
           trace_.launchOf(conflict.earlier.node) == trace_.launchOf(conflict.later.node);
  }

  [[nodiscard]] bool canBeOrdered(const Conflict& conflict) const {
    if (!inOneLaunch(conflict)) return true;
    return !trace_.polls(conflict.later) &&
           turnOf(graph_[conflict.earlier.node].step) != turnOf(graph_[conflict.later.node].step);
  }

  [[nodiscard]] bool reusesScratch(const Conflict& conflict) const {
    return !conflict.earlier.byCaller() && !conflict.later.byCaller() && !inOneLaunch(conflict) &&
           trace_.operandOf(conflict.later).buffer == plans::Buffer::Scratch;
  }

  Hazard hazardOf(const Conflict& conflict) {
    const auto siteOf = [&](Access access) {
      return access.byCaller() ? program_.ranks[ownerOf(conflict.region.space)].site
                               : trace_.siteOf(access.node);
    };
    Hazard hazard{siteOf(conflict.earlier), siteOf(conflict.later), false, conflict.earlier.writes != 0,
                  conflict.later.writes != 0};
    hazard.stage = std::numeric_limits<std::uint32_t>::max();
    if (!inOneLaunch(conflict)) return hazard;
    const bool isKnown = resultIsRight_ && !program_.lockstep;
    hazard.order = isKnown ? Hazard::Order::Known : Hazard::Order::Open;
    const std::uint32_t first = depths()[conflict.earlier.node];
    const std::uint32_t second = depths()[conflict.later.node];
    hazard.stage = std::max(first, second);
    if (isKnown) return hazard;
    const bool byPace =
        conflict.readCameTooEarly || second < first || (second == first && !hazard.firstWrites);
    hazard.likelyReversed = {byPace,
                             hazard.firstWrites == hazard.secondWrites ? byPace : hazard.secondWrites};
    if (program_.lockstep) dependencies_.guessOrder(conflict, resultIsRight_, hazard);
    return hazard;
  }

  // Returns whether nops and strong signals can do it. If not, adds a wish.
  bool connect(const Conflict& conflict, bool reversed, Hazard& hazard, std::vector<Wish>& wishes) {
    const Conflict turned = reversed ? Conflict{conflict.later, conflict.earlier, conflict.region} : conflict;
    std::vector<Cause> origins = originsOf(trace_, turned);
    std::optional<std::vector<Edits>> needs = gaps_->connect(origins, turned.later.node);
    // Packets that order only some of the elements are no help.
    if (needs && needs->empty()) needs = gaps_->connect({origins.data(), 1}, turned.later.node);
    if (needs && !needs->empty()) {
      hazard.ways = {{std::move(*needs), reversed}};
      return true;
    }
    if (!reversed || hazard.order != Hazard::Order::Known)
      wishes.push_back(
          linker_->wish(turned.earlier.node, turned.later.node, ownerOf(conflict.region.space), reversed));
    return false;
  }

  std::vector<Hazard> findLeftovers(std::span<const std::size_t> unordered) {
    if (program_.lockstep) return {};
    const Leftovers leftovers(trace_, slots_);
    if (leftovers.empty()) return {};
    prepare();
    return leftovers.hazards(nearest(distinct(unordered)), *gaps_, *linker_);
  }

  Trace& trace_;
  const Graph& graph_;
  const plans::Program& program_;
  Slots slots_;
  bool resultIsRight_;
  std::optional<GapGraph> gaps_;
  std::optional<Linker> linker_;
  Table<NodeId, std::uint32_t> depth_;
  Dependencies dependencies_{trace_, slots_};
};

HazardFinder::HazardFinder(Trace& trace, bool resultIsRight)
    : state_(std::make_unique<State>(trace, resultIsRight)) {}
HazardFinder::~HazardFinder() = default;

Edits HazardFinder::helpFor(std::size_t conflict) { return state_->helpFor(conflict); }
std::vector<Hazard> HazardFinder::findAll(std::span<const std::size_t> unordered) {
  return state_->findAll(unordered);
}

}  // namespace planverify::verify
