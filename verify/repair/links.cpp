#include "verify/repair/links.h"

#include <algorithm>

namespace planverify::verify {
namespace {

using plans::BlockId;
using plans::Deviation;
using plans::Dialect;

constexpr std::uint8_t kHubRoute = 0x80;

GapId stepFrom(GapId gap, bool forward) { return idAt<GapId>(forward ? indexOf(gap) + 1 : indexOf(gap) - 1); }

}  // namespace

Linker::Linker(const Trace& trace, const Slots& slots, GapGraph& gaps)
    : trace_(trace), program_(trace.program), slots_(slots), gaps_(gaps) {}

std::vector<Reach> Linker::worthTrying(const std::vector<Reach>& all, NodeId node, Rank rank, NodeId other,
                                       Rank otherRank) const {
  std::vector<Reach> chosen;
  const auto choose = [&](auto wanted) {
    const auto reach = std::ranges::find_if(all, wanted);
    if (reach != all.end() && std::ranges::find(chosen, reach->block, &Reach::block) == chosen.end())
      chosen.push_back(*reach);
  };
  const auto chooseNumber = [&](std::uint32_t number) {
    choose([&](const Reach& reach) {
      return rankOf(reach.block) == rank && program_.blocks[reach.block].number == number;
    });
  };
  const Node& own = trace_.graph[node];
  const bool isCaller = own.role == Role::Boundary;
  const auto inLaunch = [&](const Reach& reach) {
    return isCaller || gaps_[reach.loose].moment.launch == own.step.moment.launch;
  };
  if (own.role == Role::Proxy) choose([](const Reach&) { return true; });
  chooseNumber(program_.blocks[trace_.graph[isCaller ? other : node].step.block].number);
  // Where one block talks to the peers for all, it is mostly the first.
  choose([&](const Reach& reach) { return reach.block == slots_.blockOf(rank, 0) && inLaunch(reach); });
  choose([&](const Reach& reach) {
    return rankOf(reach.block) == otherRank && reach.block != trace_.graph[other].step.block &&
           inLaunch(reach);
  });
  return chosen;
}

Wish Linker::wish(NodeId from, NodeId to, Rank owner, bool reversed) {
  const auto rankOfNode = [&](NodeId node) {
    return trace_.graph[node].role == Role::Boundary ? owner : trace_.rankOf(node);
  };
  Wish wish{from, to, rankOfNode(from), rankOfNode(to), reversed};
  wish.sources = worthTrying(gaps_.reached(), from, wish.fromRank, to, wish.toRank);
  wish.targets = worthTrying(gaps_.leadingTo(to, from), to, wish.toRank, from, wish.fromRank);
  for (const auto* reaches : {&wish.sources, &wish.targets}) {
    for (const Reach& reach : *reaches) wanted_.insert(gaps_[reach.loose].slot);
  }
  return wish;
}

std::vector<GapId> Linker::gapsToTry(const Reach& reach, bool forward, int launch) const {
  constexpr std::size_t kShared = 3;
  const GapId first = gaps_.first(reach.block, launch);
  const GapId last = gaps_.last(reach.block, launch);
  std::vector<GapId> tried;
  bool leftLoop = false;
  for (GapId gap = forward ? std::max(first, reach.loose) : std::min(last, reach.loose);
       first <= gap && gap <= last; gap = stepFrom(gap, forward)) {
    const Slot& slot = gaps_[gap].slot;
    if (gaps_[gap].withinOp ||
        std::ranges::any_of(tried, [&](GapId each) { return gaps_[each].slot == slot; }))
      continue;
    if (tried.empty() || gap == reach.joined || (slot.bodyOp < 0 && !leftLoop) ||
        (tried.size() < kShared && wanted_.contains(slot)))
      tried.push_back(gap);
    leftLoop |= slot.bodyOp < 0;
  }
  return tried;
}

void Linker::addWays(const Wish& wish, std::vector<Way>& ways) const {
  const int lastLaunch = trace_.launchOf(wish.to) - (trace_.graph[wish.to].role == Role::Boundary ? 1 : 0);
  for (int launch = trace_.launchOf(wish.from); launch <= lastLaunch; ++launch) {
    Way way{.reversed = wish.reversed};
    for (const Reach& source : wish.sources) {
      for (const Reach& target : wish.targets) {
        if (source.block != target.block) addLinks(wish, source, target, launch, way, ways);
        ++way.route;
      }
    }
    if (program_.dialect >= Dialect::Before06) addHubLinks(wish, launch, ways);
  }
  if (trace_.graph[wish.from].role == Role::Proxy) addProxyWays(wish, ways);
}

void Linker::addLinks(const Wish& wish, const Reach& source, const Reach& target, int launch, const Way& way,
                      std::vector<Way>& ways) const {
  std::vector<GapId> posts = gapsToTry(source, true, launch);
  std::vector<GapId> waits = gapsToTry(target, false, launch);
  if (posts.empty() || waits.empty()) return;
  // A handshake at either end of a launch serves all accesses at once, and cannot hang.
  const GapId end = gaps_.last(source.block, launch);
  const GapId start = gaps_.first(target.block, launch);
  if (launch < trace_.launchOf(wish.to) && std::ranges::find(posts, end) == posts.end()) posts.push_back(end);
  if (posts.front() == gaps_.first(source.block, launch) && std::ranges::find(waits, start) == waits.end())
    waits.push_back(start);
  for (int p = 0; p < std::ssize(posts); ++p) {
    for (int w = 0; w < std::ssize(waits); ++w)
      addLink({source, posts[p], p}, {target, waits[w], w}, way, ways);
  }
}

Way Linker::waitingAt(Edit edit, const Reach& target, GapId gap) const {
  Way way{{{edit}}};
  if (target.joined == GapId::None || gap > target.joined)
    way.needs.push_back({{EditKind::Nop, gaps_[gap].slot.in(Phase::Trail)}});
  return way;
}

Slot Linker::barrierAt(GapId gap) const { return gaps_[gap].nop.value_or(gaps_[gap].slot.in(Phase::Lead)); }

void Linker::addLink(End source, End target, Way way, std::vector<Way>& ways) const {
  const Gap& post = gaps_[source.gap];
  const Gap& wait = gaps_[target.gap];
  const auto lead = static_cast<std::int32_t>(wait.moment.iteration - post.moment.iteration);
  if ((post.slot.bodyOp < 0) != (wait.slot.bodyOp < 0) || lead < 0) return;
  way.detour = source.detour + target.detour;
  const bool oneRank = rankOf(source.reach.block) == rankOf(target.reach.block);
  if (oneRank && program_.dialect >= Dialect::Before06 && lead == 0) {
    const auto [at, to] = std::minmax({barrierAt(source.gap), barrierAt(target.gap)});
    way.needs = {{{EditKind::Barrier, at, to}}};
    ways.push_back(way);
  }
  if (oneRank && program_.dialect < Dialect::Release08) return;
  const Edit link{.kind = oneRank ? EditKind::Semaphore : EditKind::Signal,
                  .at = post.slot.in(Phase::Post),
                  .to = wait.slot.in(Phase::Wait),
                  .lead = oneRank ? lead : 0};
  way.needs = waitingAt(link, target.reach, target.gap).needs;
  if (source.gap < source.reach.joined) way.needs.push_back({{EditKind::Nop, post.slot.in(Phase::Lead)}});
  way.detour += oneRank ? 0 : lead;
  ways.push_back(way);
}

// At either end of a launch, block 0 can shake hands for all blocks, which meet it at a barrier.
void Linker::addHubLinks(const Wish& wish, int launch, std::vector<Way>& ways) const {
  if (wish.fromRank == wish.toRank || wish.sources.empty() || wish.targets.empty()) return;
  const BlockId sender = slots_.blockOf(wish.fromRank, 0);
  const BlockId receiver = slots_.blockOf(wish.toRank, 0);
  const Reach& source = wish.sources.front();
  const Reach& target = wish.targets.front();
  if (rankOf(source.block) != wish.fromRank || rankOf(target.block) != wish.toRank) return;
  const auto add = [&](auto edge, BlockId hub, BlockId member, Phase phase) {
    const auto at = [&](BlockId block) { return gaps_[(gaps_.*edge)(block, launch)].slot; };
    Way way{{{{EditKind::Signal, at(sender).in(Phase::Post), at(receiver).in(Phase::Wait)}}},
            wish.reversed,
            kHubRoute};
    way.needs.push_back({hub == member ? Edit{EditKind::Nop, at(hub).in(phase)}
                                       : Edit{EditKind::Barrier, at(hub).in(phase), at(member).in(phase)}});
    ways.push_back(way);
  };
  if (source.joined <= gaps_.first(source.block, launch) && gaps_[target.loose].moment.launch == launch)
    add(&GapGraph::first, receiver, target.block, Phase::Trail);
  if (launch < trace_.launchOf(wish.to) && gaps_[source.loose].moment.launch == launch)
    add(&GapGraph::last, sender, source.block, Phase::Lead);
}

void Linker::addProxyWays(const Wish& wish, std::vector<Way>& ways) const {
  const plans::Primitive& transfer = trace_.primitiveOf(wish.from);
  const Slot put = slots_.of(trace_.siteOf(wish.from));
  const auto entry =
      static_cast<std::int32_t>(indexOf(transfer.thread) % program_.runtime.json.channelsPerOp);
  const int launch = trace_.launchOf(wish.from);
  GapId queued = gaps_.after(wish.from);
  while (gaps_[queued].withinOp) queued = stepFrom(queued, true);
  const bool hadWays = !ways.empty();
  const auto add = [&](Way way, int detour) {
    way.reversed = wish.reversed;
    way.detour = detour;
    ways.push_back(std::move(way));
  };

  const plans::Deviations& deviations = program_.runtime.deviations;
  if (slots_.holds(put, Code::PutSignal) && !deviations.has(Deviation::PutFlushSkipped))
    add({{{{EditKind::FlushWithPut, put}}}}, 0);
  const Rank peer = program_.ports[transfer.port].peer;
  const Edit flush{EditKind::Flush, gaps_[queued].slot.in(Phase::Flush), {}, put, entry};
  const Edit signal{EditKind::Signal, gaps_[queued].slot.in(Phase::Post), {}, put, entry};
  bool arrives = false;
  for (const Reach& target : wish.targets) {
    int detour = 0;
    for (const GapId gap : gapsToTry(target, false, launch)) {
      if ((gaps_[gap].slot.bodyOp < 0) != (put.bodyOp < 0)) continue;
      Edit edit = target.block == put.block ? flush : signal;
      if (target.block == put.block && gap >= queued && !deviations.has(Deviation::FlushSkipped)) {
        edit.at = gaps_[gap].slot.in(Phase::Flush);
      } else if (rankOf(target.block) == peer) {
        edit.to = gaps_[gap].slot.in(Phase::Wait);
      } else {
        continue;
      }
      arrives = true;
      add(waitingAt(edit, target, gap), detour++);
    }
  }
  if (arrives || hadWays) return;

  // First steps: with these in place, a later counterexample asks for the rest.
  if (!deviations.has(Deviation::FlushSkipped)) return add({{{flush}}}, 0);
  if (program_.ranks[peer].blockCount == 0) return;
  const BlockId partner =
      slots_.blockOf(peer, std::min(program_.blocks[put.block].number, program_.ranks[peer].blockCount - 1));
  add({{{{EditKind::Signal, gaps_[gaps_.last(put.block, launch)].slot.in(Phase::Post),
          gaps_[gaps_.last(partner, launch)].slot.in(Phase::Wait), put, entry}}}},
      0);
}

}  // namespace planverify::verify
