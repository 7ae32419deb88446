#include "plans/gen/rounds.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

namespace planverify::plans::gen {
namespace {

using Runs = std::vector<Run>;

/// Ranks at equal distances, each of which owns as many chunks.
struct Group {
  std::int32_t first = 0;
  std::int32_t stride = 1;
  std::int32_t size = 1;
  std::function<Runs(std::int32_t member)> chunksOf;

  [[nodiscard]] std::int32_t wrapped(std::int32_t member) const { return (member % size + size) % size; }
  [[nodiscard]] std::int32_t rankOf(std::int32_t member) const { return first + wrapped(member) * stride; }
};

class Planner {
 public:
  explicit Planner(const Schedule& schedule)
      : schedule_(schedule),
        self_(schedule.rank()),
        ranks_(schedule.recipe().ranks),
        gathers_(schedule.sharesSums() || !schedule.reduces()) {}

  Rounds plan() && {
    const Group all{0, 1, ranks_, [](std::int32_t member) { return Runs{{member}}; }};
    switch (schedule_.recipe().algorithm) {
      case Algorithm::Tree: addTrees(); break;
      case Algorithm::HalvingDoubling: addHalvingDoubling(); break;
      case Algorithm::Hierarchical: addHierarchy(); break;
      case Algorithm::AllPairs:
        if (schedule_.reduces()) addPairs(all, true);
        if (gathers_) addPairs(all, false);
        break;
      default:
        if (schedule_.reduces()) addRing(all, true);
        if (gathers_) addRing(all, false);
    }
    return std::move(result_);
  }

 private:
  static std::int32_t countOf(const Runs& runs) {
    std::int32_t count = 0;
    for (const Run& run : runs) count += run.count;
    return count;
  }

  /// `position` tells apart the equal transfers that one rank receives in the open round.
  [[nodiscard]] Transfer transfer(std::int32_t peer, Runs runs, bool adds, std::int32_t position = 0) const {
    std::int32_t slot = result_.slots + position * countOf(runs);
    for (Run& run : runs) run.slot = std::exchange(slot, slot + run.count);
    return {peer, std::move(runs), adds};
  }

  /// Every rank closes every round, whether or not it took part.
  void close(Round round, std::int32_t slots, bool adds) {
    result_.rounds.push_back(std::move(round));
    result_.slots += slots;
    if (adds) result_.addingSlots = result_.slots;
  }

  /// A reduce-scatter, or else an allgather.
  void addRing(const Group& group, bool adds) {
    const std::int32_t me = (self_ - group.first) / group.stride;
    for (std::int32_t hop = 0; hop < group.size - 1; ++hop) {
      // A sum starts one member after its owner, so that it is complete when it gets there.
      const std::int32_t owner = me - hop - (adds ? 1 : 0);
      const Runs sent = group.chunksOf(group.wrapped(owner));
      close({{transfer(group.rankOf(me + 1), sent, adds)},
             {transfer(group.rankOf(me - 1), group.chunksOf(group.wrapped(owner - 1)), adds)}},
            countOf(sent), adds);
    }
  }

  void addPairs(const Group& group, bool adds) {
    const std::int32_t me = (self_ - group.first) / group.stride;
    const bool toOwners = adds || schedule_.recipe().collective == Collective::AllToAll;
    Round round;
    for (std::int32_t distance = 1; distance < group.size; ++distance) {
      const std::int32_t to = group.wrapped(me + distance);
      const std::int32_t from = group.wrapped(me - distance);
      round.sends.push_back(
          transfer(group.rankOf(to), group.chunksOf(toOwners ? to : me), adds, distance - 1));
      round.receives.push_back(
          transfer(group.rankOf(from), group.chunksOf(toOwners ? me : from), adds, distance - 1));
    }
    close(std::move(round), (group.size - 1) * countOf(group.chunksOf(me)), adds);
  }

  // All pairs inside a node; between nodes, a ring for each local rank, so that every NIC carries its share.
  void addHierarchy() {
    const std::int32_t perNode = schedule_.recipe().ranksPerNode;
    const std::int32_t nodes = ranks_ / perNode;
    // Any rank may own any chunk of an allreduce, so a rail takes neighbours and moves them as one.
    const bool free = schedule_.sharesSums();
    const auto chunkOf = [=](std::int32_t node, std::int32_t local) {
      return free ? local * nodes + node : node * perNode + local;
    };
    const Group node{self_ / perNode * perNode, 1, perNode, [=](std::int32_t local) {
                       if (free) return Runs{{chunkOf(0, local), nodes}};
                       Runs runs;
                       for (std::int32_t each = 0; each < nodes; ++each)
                         runs.push_back({chunkOf(each, local)});
                       return runs;
                     }};
    const std::int32_t local = self_ % perNode;
    const Group rail{local, perNode, nodes,
                     [=](std::int32_t member) { return Runs{{chunkOf(member, local)}}; }};
    if (schedule_.reduces()) {
      addPairs(node, true);
      addRing(rail, true);
    }
    if (gathers_) {
      addRing(rail, false);
      addPairs(node, false);
    }
  }

  // Ranks beyond a power of two hand their input to a partner first, and get the result from it last.
  void addHalvingDoubling() {
    const std::int32_t core = schedule_.recipe().chunks;
    const auto fold = [&](bool inwards) {
      if (core == ranks_) return;
      Round round;
      if ((self_ ^ core) < ranks_)
        ((self_ >= core) == inwards ? round.sends : round.receives)
            .push_back(transfer(self_ ^ core, {{0, core}}, inwards));
      close(std::move(round), core, inwards);
    };
    const auto exchange = [&](std::int32_t distance, bool adds) {
      const std::int32_t peer = self_ ^ distance;
      const auto halfOf = [&](std::int32_t owner) {
        const std::int32_t first = owner & -distance;
        if (schedule_.sharesSums()) return Runs{{first, distance}};
        // A rank's own chunk lies apart from its neighbours, in the buffer that holds one share.
        Runs runs{{first, owner - first}, {owner}, {owner + 1, first + distance - owner - 1}};
        std::erase_if(runs, [](const Run& run) { return run.count == 0; });
        return runs;
      };
      Round round;
      if (self_ < core)
        round = {{transfer(peer, halfOf(adds ? peer : self_), adds)},
                 {transfer(peer, halfOf(adds ? self_ : peer), adds)}};
      close(std::move(round), distance, adds);
    };
    fold(true);
    for (std::int32_t distance = core / 2; distance > 0 && schedule_.reduces(); distance /= 2)
      exchange(distance, true);
    for (std::int32_t distance = 1; distance < core && gathers_; distance *= 2) exchange(distance, false);
    fold(false);
  }

  // NCCL's double binary tree: each tree carries half the message, and its leaves are inner ranks of the
  // other. A position's height is the number of its trailing zeros, and 0 is the root.
  void addTrees() {
    const auto levels = static_cast<std::int32_t>(std::bit_width(static_cast<std::uint32_t>(ranks_ - 1)));
    result_ = {std::vector<Round>(2 * static_cast<std::size_t>(levels)), 6, 4};
    for (const std::int32_t tree : {0, 1}) {
      const auto rankAt = [&](std::int32_t position) {
        return tree == 0 ? position : ranks_ % 2 == 0 ? ranks_ - 1 - position : (position + 1) % ranks_;
      };
      const std::int32_t me = tree == 1 && ranks_ % 2 == 1 ? (self_ + ranks_ - 1) % ranks_ : rankAt(self_);
      for (std::int32_t height = 0; height < levels; ++height) {
        const std::int32_t bit = 1 << height;
        for (const std::int32_t child : {me - bit, me, me + bit}) {
          if (child <= 0 || child >= ranks_ || (child & -child) != bit) continue;
          const std::int32_t above = (child ^ bit) | (bit << 1);
          const std::int32_t parent = above < ranks_ ? above : child ^ bit;
          if (child != me && parent != me) continue;
          const std::int32_t peer = rankAt(child == me ? parent : child);
          Round& up = result_.rounds[height];
          Round& down = result_.rounds[2 * levels - 1 - height];
          (child == me ? up.sends : up.receives)
              .push_back({peer, {{tree, 1, 2 * tree + (child > parent ? 1 : 0)}}, true, tree});
          (child == me ? down.receives : down.sends).push_back({peer, {{tree, 1, 4 + tree}}, false, tree});
        }
      }
    }
  }

  const Schedule& schedule_;
  std::int32_t self_;
  std::int32_t ranks_;
  bool gathers_;
  Rounds result_;
};

}  // namespace

Rounds roundsOf(const Schedule& schedule) { return Planner(schedule).plan(); }

std::vector<Run> runsOf(const Transfer& transfer, const Schedule& schedule, std::int32_t longest) {
  if (!schedule.keepsRanges()) longest = 1;
  Runs runs;
  for (const Run& run : transfer.runs) {
    for (std::int32_t done = 0; done < run.count; done += longest)
      runs.push_back({run.chunk + done, std::min(longest, run.count - done), run.slot + done});
  }
  return runs;
}

Place Holdings::homeOf(std::int32_t chunk) const {
  return workChunks() > 0 && chunk != schedule_.rank() ? Place{Buffer::Scratch, chunk}
                                                       : schedule_.output(chunk);
}

Place Holdings::store(const Transfer& transfer, const Run& run) {
  if (schedule_.recipe().collective == Collective::AllToAll) return finalPlace(run.chunk, transfer.peer);
  std::fill_n(stored_.begin() + run.chunk, run.count, true);
  return homeOf(run.chunk);
}

std::vector<std::pair<Place, Place>> Holdings::ownCopies() const {
  std::vector<std::pair<Place, Place>> copies;
  for (std::int32_t chunk = 0; chunk < std::ssize(stored_); ++chunk) {
    if (!stored_[chunk] && (schedule_.sharesSums() || chunk == schedule_.rank()))
      copies.emplace_back(schedule_.input(chunk), schedule_.output(chunk));
  }
  return copies;
}

}  // namespace planverify::plans::gen
