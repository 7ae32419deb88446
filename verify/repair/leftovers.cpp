#include "verify/repair/leftovers.h"

#include <algorithm>

#include "verify/counters.h"
#include "verify/demands.h"

namespace planverify::verify {

using plans::BlockId;
using plans::CounterId;

Leftovers::Leftovers(const Trace& trace, const Slots& slots)
    : trace_(trace),
      graph_(trace.graph),
      program_(trace.program),
      slots_(slots),
      surpluses_(imbalances(trace)) {
  std::erase_if(surpluses_, [&](const auto& each) {
    return each.second < 0 || trace.setting.unmatched.contains(each.first);
  });
}

std::vector<Hazard> Leftovers::hazards(std::span<const Conflict* const> conflicts, GapGraph& gaps,
                                       const Linker& linker) const {
  std::vector<Hazard> hazards;
  auto deadlines = deadlinesOf(conflicts, gaps);
  for (const auto& [counter, surplus] : surpluses_) {
    const NodeId post = trace_.counters[counter].posts.back().node;
    Hazard& hazard = hazards.emplace_back(Hazard{trace_.siteOf(post), trace_.siteOf(post), true});
    const auto entry = static_cast<std::int32_t>(indexOf(graph_[post].step.thread));
    const Slot signal = slots_.of(hazard.first);
    if (deadlines[counter].empty()) hazard.ways.push_back({{{{EditKind::Remove, signal, {}, {}, entry}}}});
    addWaits({EditKind::Wait, {}, {}, signal, entry}, counter, deadlines[counter], gaps, linker, hazard);
  }
  return hazards;
}

// For each counter, the places that its signals should have been waited for by.
std::map<CounterId, std::vector<Reach>> Leftovers::deadlinesOf(std::span<const Conflict* const> conflicts,
                                                               GapGraph& gaps) const {
  std::map<CounterId, std::vector<Reach>> deadlines;
  for (const Conflict* conflict : conflicts) {
    for (const Conflict& turned :
         {*conflict, Conflict{conflict->later, conflict->earlier, conflict->region}}) {
      const NodeId target = turned.later.node;
      if (graph_[target].role == Role::Boundary && trace_.launchOf(target) == 0) continue;
      if (gaps.connect(originsOf(trace_, turned), target)) break;
      const Rank rank = turned.later.byCaller() ? ownerOf(turned.region.space) : trace_.rankOf(target);
      std::optional<std::vector<Reach>> reaches;
      for (const auto& [counter, surplus] : surpluses_) {
        if (program_.counters[counter].waiter != rank ||
            std::ranges::none_of(trace_.counters[counter].posts,
                                 [&](const CounterUse& post) { return gaps.reached(post.node); }))
          continue;
        if (!reaches) reaches = gaps.leadingTo(target, turned.earlier.node);
        std::ranges::copy_if(*reaches, std::back_inserter(deadlines[counter]),
                             [&](const Reach& reach) { return program_.blocks[reach.block].rank == rank; });
      }
    }
  }
  return deadlines;
}

// The likeliest places come first: those in time for the most accesses, and of those the latest.
void Leftovers::addWaits(Edit wait, CounterId counter, const std::vector<Reach>& deadlines,
                         const GapGraph& gaps, const Linker& linker, Hazard& hazard) const {
  const CounterLog& log = trace_.counters[counter];
  const Rank rank = program_.counters[counter].waiter;
  if (program_.ranks[rank].blockCount == 0) return;
  std::set<BlockId> users;
  for (const CounterUse& use : log.waits) users.insert(graph_[use.node].step.block);
  const std::uint32_t number = program_.blocks[wait.about->block].number;
  const BlockId likeliest = users.empty()
                                ? slots_.blockOf(rank, std::min(number, program_.ranks[rank].blockCount - 1))
                                : *users.begin();
  const bool repeats = std::ranges::any_of(
      log.posts, [&](const CounterUse& use) { return trace_.siteOf(use.node).bodyOp >= 0; });
  std::map<std::tuple<std::ptrdiff_t, bool, GapId>, Way, std::greater<>> ranked;
  std::set<Slot> known;
  const auto offer = [&](const Reach& reach, GapId gap) {
    wait.at = gaps[gap].slot.in(Phase::Wait);
    if ((wait.at.bodyOp >= 0 && !repeats) || !known.insert(wait.at).second) return;
    const auto served = std::ranges::count_if(
        deadlines, [&](const Reach& each) { return each.block == reach.block && gap <= each.loose; });
    ranked.try_emplace({served, reach.block == likeliest || users.contains(reach.block), gap},
                       linker.waitingAt(wait, reach, gap));
  };
  for (const Reach& reach : deadlines) {
    for (const GapId gap : linker.gapsToTry(reach, false, 0)) offer(reach, gap);
  }
  const GapId end = gaps.last(likeliest, 0);
  offer({likeliest, end, end}, end);
  // The wait may have guarded something that one launch does not show.
  for (GapId gap = gaps.first(likeliest, 0); gap < end; gap = idAt<GapId>(indexOf(gap) + 1)) {
    const Slot& next = gaps[gap].slot;
    if (!gaps[gap].withinOp && (slots_.holds(next, Code::Nop) || slots_.holds(next, Code::Barrier)))
      offer({likeliest, gap, gap}, gap);
  }
  constexpr std::size_t kMostTried = 96;
  for (auto& [merit, way] : ranked) {
    way.detour = static_cast<int>(hazard.ways.size());
    if (hazard.ways.size() < kMostTried) hazard.ways.push_back(std::move(way));
  }
}

}  // namespace planverify::verify
