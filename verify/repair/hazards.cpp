#include "verify/repair/hazards.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "verify/counters.h"
#include "verify/demands.h"
#include "verify/program_order.h"
#include "verify/repair/links.h"

namespace planverify::verify {

using plans::BlockId;
using plans::CounterId;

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
        addDependencies(conflict->earlier, conflict->later, false, hazard);
        addDependencies(conflict->later, conflict->earlier, true, hazard);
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
    for (const Hazard& leftover : program_.lockstep ? std::vector<Hazard>{} : findLeftovers({&conflict, 1})) {
      if (!leftover.ways.empty() && leftover.ways.front().needs.front().front().kind == EditKind::Wait)
        return cheapestEdits(leftover);
    }
    return cheapestEdits(find({&conflict, 1}).front());
  }

  std::vector<Hazard> findAll(std::span<const std::size_t> unordered) {
    std::vector<Hazard> hazards;
    if (!program_.lockstep) hazards = findLeftovers(unordered);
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

  // How many messages lie on the longest path from a node.
  std::uint32_t heightOf(NodeId target) {
    if (!height_.empty()) return height_[target];
    height_.resize(graph_.size());
    for (std::size_t index = graph_.size(); index-- > 0;) {
      const auto node = idAt<NodeId>(index);
      for (const Edge& edge : graph_.edgesInto(node)) {
        if (edge.strength != Strength::Blocks)
          height_[edge.from] = std::max(
              height_[edge.from], height_[node] + (trace_.rankOf(edge.from) != trace_.rankOf(node) ? 1 : 0));
      }
    }
    return height_[target];
  }

  [[nodiscard]] bool addsInPlace(Access access) const {
    const auto& move = std::get<plans::Move>(trace_.primitiveOf(access.node).action);
    const auto isSame = [&, &own = trace_.operandOf(access)](const plans::Operand& other) {
      return other.encoding == own.encoding && other.buffer == own.buffer && other.offset == own.offset;
    };
    return std::ranges::any_of(program_.sources(move), isSame) &&
           std::ranges::any_of(program_.targets(move), isSame);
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
    if (program_.lockstep) guessBetweenSteps(conflict, hazard);
    return hazard;
  }

  // Steps that add to one chunk may do so in any order, so the one that less depends on goes first. Then
  // reads come after writes, and by then messages order most of the rest.
  void guessBetweenSteps(const Conflict& conflict, Hazard& hazard) {
    const bool firstAdds = addsInPlace(conflict.earlier);
    const bool secondAdds = addsInPlace(conflict.later);
    hazard.firstWrites |= firstAdds;
    hazard.secondWrites |= secondAdds;
    const bool byPace = hazard.likelyReversed[0];
    if (firstAdds && secondAdds) {
      hazard.stage = 0;
      hazard.likelyReversed.fill(heightOf(conflict.later.node) < heightOf(conflict.earlier.node));
      return;
    }
    const bool bothWrite = hazard.firstWrites && hazard.secondWrites;
    hazard.stage = conflict.readCameTooEarly ? 1 : bothWrite ? 3 : firstAdds || secondAdds ? 1 : 2;
    hazard.likelyReversed = {bothWrite ? byPace : hazard.secondWrites, byPace};
    if (resultIsRight_) hazard.order = Hazard::Order::Known;
    if (resultIsRight_) hazard.likelyReversed = {};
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

  // The blocks that each step of a block waits for, itself or in the nops before it.
  const std::map<std::int32_t, std::set<std::uint32_t>>& waitsOf(BlockId block) {
    const auto [known, isNew] = waits_.try_emplace(block);
    std::set<std::uint32_t> awaited;
    for (const plans::Primitive& primitive :
         isNew ? program_.primitivesOf(program_.blocks[block]) : std::span<const plans::Primitive>{}) {
      if (const auto* wait = std::get_if<plans::Wait>(&primitive.action))
        awaited.insert(program_.counters[wait->counter].number);
      if (std::holds_alternative<plans::Move>(primitive.action))
        known->second[program_.ops[primitive.op].op] = std::exchange(awaited, {});
    }
    return known->second;
  }

  // Fused reduces are one Move, named after the first. Each has one source; all add to the target.
  [[nodiscard]] Slot stepOf(Access access, bool last) const {
    Slot slot = slots_.of(trace_.siteOf(access.node));
    const auto& move = std::get<plans::Move>(trace_.primitiveOf(access.node).action);
    const std::uint32_t position = access.operand - move.firstOperand;
    const bool isSource = position > 0 && position < move.sourceCount;
    if (std::string_view(slots_.opAt(slot)->name) == "re")
      slot.op += static_cast<std::int32_t>(last ? move.sourceCount - 2 : isSource ? position - 1 : 0);
    return slot;
  }

  void addDependencies(Access from, Access to, bool reversed, Hazard& hazard) {
    const Slot awaited = stepOf(from, true);
    Slot waiting = stepOf(to, false);
    const auto& waits = waitsOf(waiting.block);
    if (!waits.contains(waiting.op))
      return hazard.ways.push_back({{{{EditKind::Dependency, awaited, waiting}}}, reversed});

    // A second wait needs a nop, and an earlier step may have room without.
    int detour = 0;
    for (auto step = std::make_reverse_iterator(waits.upper_bound(waiting.op)); step != waits.rend();
         ++step, ++detour) {
      waiting.op = step->first;
      const bool needsNop =
          !step->second.empty() && !step->second.contains(program_.blocks[awaited.block].number);
      if (detour == 0 || !needsNop)
        hazard.ways.push_back(
            {{{{.kind = EditKind::Dependency, .at = awaited, .to = waiting, .needsNop = needsNop}}},
             reversed,
             0,
             detour});
      if (!needsNop) return;
    }
  }

  /// For each counter with a surplus, the places that its signals should have been waited for by.
  std::map<CounterId, std::vector<Reach>> deadlinesOf(const std::map<CounterId, std::int64_t>& surpluses,
                                                      std::span<const std::size_t> unordered) {
    std::map<CounterId, std::vector<Reach>> deadlines;
    for (const Conflict* conflict : nearest(distinct(unordered))) {
      for (const Conflict& turned :
           {*conflict, Conflict{conflict->later, conflict->earlier, conflict->region}}) {
        const NodeId target = turned.later.node;
        if (graph_[target].role == Role::Boundary && trace_.launchOf(target) == 0) continue;
        if (gaps_->connect(originsOf(trace_, turned), target)) break;
        const Rank rank = turned.later.byCaller() ? ownerOf(turned.region.space) : trace_.rankOf(target);
        std::optional<std::vector<Reach>> reaches;
        for (const auto& [counter, surplus] : surpluses) {
          if (program_.counters[counter].waiter != rank ||
              std::ranges::none_of(trace_.counters[counter].posts,
                                   [&](const CounterUse& post) { return gaps_->reached(post.node); }))
            continue;
          if (!reaches) reaches = gaps_->leadingTo(target, turned.earlier.node);
          std::ranges::copy_if(*reaches, std::back_inserter(deadlines[counter]),
                               [&](const Reach& reach) { return program_.blocks[reach.block].rank == rank; });
        }
      }
    }
    return deadlines;
  }

  std::vector<Hazard> findLeftovers(std::span<const std::size_t> unordered) {
    std::map<CounterId, std::int64_t> surpluses = imbalances(trace_);
    std::erase_if(surpluses, [&](const auto& each) {
      return each.second < 0 || trace_.setting.unmatched.contains(each.first);
    });
    std::vector<Hazard> hazards;
    if (surpluses.empty()) return hazards;
    prepare();
    auto deadlines = deadlinesOf(surpluses, unordered);
    for (const auto& [counter, surplus] : surpluses) {
      const NodeId post = trace_.counters[counter].posts.back().node;
      Hazard& hazard = hazards.emplace_back(Hazard{trace_.siteOf(post), trace_.siteOf(post), true});
      const auto entry = static_cast<std::int32_t>(indexOf(graph_[post].step.thread));
      const Slot signal = slots_.of(hazard.first);
      if (deadlines[counter].empty()) hazard.ways.push_back({{{{EditKind::Remove, signal, {}, {}, entry}}}});
      addWaits(counter, {EditKind::Wait, {}, {}, signal, entry}, std::move(deadlines[counter]), hazard);
    }
    return hazards;
  }

  // The likeliest places come first: those in time for the most accesses, and of those the latest.
  void addWaits(CounterId counter, Edit wait, std::vector<Reach> deadlines, Hazard& hazard) const {
    const CounterLog& log = trace_.counters[counter];
    const Rank rank = program_.counters[counter].waiter;
    if (program_.ranks[rank].blockCount == 0) return;
    std::set<BlockId> users;
    for (const CounterUse& use : log.waits) users.insert(graph_[use.node].step.block);
    const std::uint32_t number = program_.blocks[wait.about->block].number;
    const BlockId likeliest =
        users.empty() ? slots_.blockOf(rank, std::min(number, program_.ranks[rank].blockCount - 1))
                      : *users.begin();
    const bool repeats = std::ranges::any_of(
        log.posts, [&](const CounterUse& use) { return trace_.siteOf(use.node).bodyOp >= 0; });
    std::map<std::tuple<std::ptrdiff_t, bool, GapId>, Way, std::greater<>> ranked;
    std::set<Slot> known;
    const auto offer = [&](const Reach& reach, GapId gap) {
      wait.at = (*gaps_)[gap].slot.in(Phase::Wait);
      if ((wait.at.bodyOp >= 0 && !repeats) || !known.insert(wait.at).second) return;
      const auto served = std::ranges::count_if(
          deadlines, [&](const Reach& each) { return each.block == reach.block && gap <= each.loose; });
      ranked.try_emplace({served, reach.block == likeliest || users.contains(reach.block), gap},
                         linker_->waitingAt(wait, reach, gap));
    };
    for (const Reach& reach : deadlines) {
      for (const GapId gap : linker_->gapsToTry(reach, false, 0)) offer(reach, gap);
    }
    const GapId end = gaps_->last(likeliest, 0);
    offer({likeliest, end, end}, end);
    // The wait may have guarded something that one launch does not show.
    for (GapId gap = gaps_->first(likeliest, 0); gap < end; gap = idAt<GapId>(indexOf(gap) + 1)) {
      const plans::Site* next = slots_.opAt((*gaps_)[gap].slot);
      const std::string_view name = next == nullptr || (*gaps_)[gap].withinOp ? "" : next->name;
      if (name == "nop" || name == "barrier") offer({likeliest, gap, gap}, gap);
    }
    constexpr std::size_t kMostTried = 96;
    for (auto& [merit, way] : ranked) {
      way.detour = static_cast<int>(hazard.ways.size());
      if (hazard.ways.size() < kMostTried) hazard.ways.push_back(std::move(way));
    }
  }

  Trace& trace_;
  const Graph& graph_;
  const plans::Program& program_;
  Slots slots_;
  bool resultIsRight_;
  std::optional<GapGraph> gaps_;
  std::optional<Linker> linker_;
  Table<NodeId, std::uint32_t> depth_;
  Table<NodeId, std::uint32_t> height_;
  std::map<BlockId, std::map<std::int32_t, std::set<std::uint32_t>>> waits_;
};

HazardFinder::HazardFinder(Trace& trace, bool resultIsRight)
    : state_(std::make_unique<State>(trace, resultIsRight)) {}
HazardFinder::~HazardFinder() = default;

Edits HazardFinder::helpFor(std::size_t conflict) { return state_->helpFor(conflict); }
std::vector<Hazard> HazardFinder::findAll(std::span<const std::size_t> unordered) {
  return state_->findAll(unordered);
}

}  // namespace planverify::verify
