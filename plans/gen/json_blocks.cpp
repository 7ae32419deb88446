// Writes an algorithm in rounds as one line of ops, and fits any such line to the runtime's blocks.
#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "plans/gen/json_rank.h"
#include "plans/gen/rounds.h"

namespace planverify::plans::gen::json {
namespace {

using enum mscclpp::Code;

// Plain data needs a handshake first, which frees the peer's buffers. Packets have double scratch for that.
class RoundsBuilder {
 public:
  explicit RoundsBuilder(const Schedule& schedule)
      : schedule_(schedule),
        packets_(schedule.recipe().protocol == Protocol::LL),
        rounds_(roundsOf(schedule)),
        holdings_(schedule) {}

  RankPlan build() && {
    Peers senders;
    Peers receivers;
    for (const Round& round : rounds_.rounds) {
      add(senders, round.receives);
      add(receivers, round.sends);
    }
    if (!packets_) handshake(senders, receivers);
    for (const Round& round : rounds_.rounds) addRound(round);
    for (const auto& [from, to] : holdings_.ownCopies()) ops_.push_back({Copy, {{from}}, {{to}}});
    // A port reads its source at any later time, so a launch ends only once its peers have confirmed receipt.
    if (!packets_) handshake({{{}, senders[1]}}, {{{}, receivers[1]}});

    RankPlan plan{holdings_.workChunks() + (packets_ ? rounds_.slots : rounds_.addingSlots)};
    if (packets_ && usesPorts()) plan.scratchChunks += kMostSendsOfASlot * rounds_.slots;
    for (const Peers* peers : {&senders, &receivers}) {
      for (const std::int32_t peer : (*peers)[0]) plan.connections.push_back({peer});
    }
    plan.blocks.push_back(std::move(ops_));
    return plan;
  }

 private:
  using Peers = std::array<std::set<std::int32_t>, 2>;  ///< By whether a port leads there.
  static constexpr std::int32_t kWhole = std::numeric_limits<std::int32_t>::max() / 2;
  static constexpr std::int32_t kMostSendsOfASlot = 2;  ///< To the two children of a tree.

  [[nodiscard]] bool usesPorts() const {
    const Settings& recipe = schedule_.recipe();
    return recipe.channels == Channels::Port ||
           (recipe.channels == Channels::Mixed && recipe.ranks > recipe.ranksPerNode);
  }
  [[nodiscard]] bool needsPort(std::int32_t peer) const {
    const Settings& recipe = schedule_.recipe();
    return usesPorts() && (recipe.channels == Channels::Port ||
                           peer / recipe.ranksPerNode != schedule_.rank() / recipe.ranksPerNode);
  }
  void add(Peers& peers, const std::vector<Transfer>& transfers) const {
    for (const Transfer& transfer : transfers) peers[needsPort(transfer.peer)].insert(transfer.peer);
  }
  [[nodiscard]] Place slotOf(const Run& run) const {
    return {Buffer::Scratch, holdings_.workChunks() + run.slot};
  }

  void join() {
    if (!ops_.empty() && ops_.back().code != Nop) ops_.push_back({Nop});
  }

  void handshake(const Peers& signalled, const Peers& awaited) {
    for (const auto& [code, peers] : {std::pair{Signal, &signalled}, {Wait, &awaited}}) {
      for (const bool port : {true, false}) {
        std::vector<Channel> channels;
        for (const std::int32_t peer : (*peers)[port]) channels.push_back({peer});
        if (code == Signal && !channels.empty()) join();
        addSync(ops_, code, channels, port);
      }
    }
  }

  void addRound(const Round& round) {
    if (!round.sends.empty()) join();
    for (const Transfer& transfer : round.sends) {
      for (const Run& run : runsOf(transfer, schedule_, kWhole)) send(transfer, run);
    }
    if (!packets_) {
      Peers receivers;
      Peers senders;
      add(receivers, round.sends);
      add(senders, round.receives);
      handshake(receivers, senders);
    }
    if (!round.receives.empty()) join();
    std::map<std::int32_t, std::size_t> sums;  // By chunk, the op that may take another term.
    for (const Transfer& transfer : round.receives) {
      for (const Run& run : runsOf(transfer, schedule_, kWhole)) {
        const Operand held{holdings_.placeOf(run.chunk), {}, run.count};
        const Operand arrived{slotOf(run), {}, run.count};
        const Operand kept{holdings_.store(transfer, run), {}, run.count};
        if (!transfer.adds) {
          if (packets_) ops_.push_back({Unpack, {arrived}, {kept}});
        } else if (sums.contains(run.chunk) && ops_[sums[run.chunk]].sources.size() < kEntriesPerOp) {
          ops_[sums[run.chunk]].sources.push_back(arrived);
        } else {
          sums[run.chunk] = ops_.size();
          ops_.push_back({packets_ ? ReducePackets : Reduce, {held, arrived}, {kept}});
        }
      }
    }
  }

  void send(const Transfer& transfer, const Run& run) {
    const Operand source{holdings_.placeOf(run.chunk), {}, run.count};
    const Operand target{
        packets_ || transfer.adds ? slotOf(run) : holdings_.finalPlace(run.chunk, schedule_.rank()),
        transfer.peer, run.count};
    const bool port = needsPort(transfer.peer);
    if (packets_ && port) {
      const Operand staged{
          slotOf({.slot = rounds_.slots + std::exchange(staged_, staged_ + run.count)}), {}, run.count};
      ops_.push_back({Pack, {source}, {staged}});
      ops_.push_back({ForwardPackets, {staged}, {target}, {{transfer.peer}}, {}, true});
      return;
    }
    const mscclpp::Code code = packets_ ? PutPackets : Put;
    // The runtime reads all entries of an op from the first one's buffer.
    if (ops_.empty() || ops_.back().code != code || ops_.back().viaPort != port ||
        ops_.back().sources.size() == kEntriesPerOp ||
        ops_.back().sources.front().place.buffer != source.place.buffer) {
      ops_.push_back({.code = code, .viaPort = port});
    }
    ops_.back().sources.push_back(source);
    ops_.back().targets.push_back(target);
    if (port) ops_.back().channels.push_back({transfer.peer});
  }

  const Schedule& schedule_;
  bool packets_;
  Rounds rounds_;
  Holdings holdings_;
  Block ops_;
  std::int32_t staged_ = 0;  ///< Chunks packed for ports so far.
};

/// What a block has taken of the runtime's tables.
class BlockRoom {
 public:
  /// Returns whether the op still fits, with the two that end a block.
  bool take(const Op& op) {
    constexpr std::size_t kOps = 64 - 2;
    constexpr std::size_t kEntries = 16;
    for (const Channel& channel : op.channels) channels_[op.viaPort].insert(channel);
    for (const auto* operands : {&op.sources, &op.targets}) {
      for (const Operand& operand : *operands) {
        if (operand.peer) buffers_[op.viaPort].emplace(*operand.peer, operand.place.buffer);
      }
    }
    return ++ops_ <= kOps && channels_[op.viaPort].size() <= kEntries &&
           buffers_[op.viaPort].size() <= kEntries;
  }

 private:
  std::size_t ops_ = 0;
  std::array<std::set<Channel>, 2> channels_;
  std::array<std::set<std::pair<std::int32_t, Buffer>>, 2> buffers_;
};

}  // namespace

RankPlan inRounds(const Schedule& schedule) { return RoundsBuilder(schedule).build(); }

void addSync(Block& block, mscclpp::Code code, const std::vector<Channel>& channels, bool viaPort) {
  for (std::size_t i = 0; i < channels.size(); ++i) {
    if (i % kEntriesPerOp == 0) block.push_back({.code = code, .viaPort = viaPort});
    block.back().channels.push_back(channels[i]);
  }
}

void cutLongBlocks(RankPlan& plan) {
  for (Block& whole : std::exchange(plan.blocks, {})) {
    plan.blocks.emplace_back();
    BlockRoom room;
    for (Op& op : whole) {
      if (!room.take(op)) {
        const std::int32_t semaphore = plan.semaphores++;
        plan.blocks.back().insert(plan.blocks.back().end(),
                                  {{Nop}, {.code = SemRelease, .semaphore = semaphore}});
        plan.blocks.push_back({{.code = SemAcquire, .semaphore = semaphore}, {Nop}});
        room = {};
        for (const Op& first : plan.blocks.back()) room.take(first);
        room.take(op);
      }
      plan.blocks.back().push_back(std::move(op));
    }
  }
}

void addInstances(RankPlan& plan, const Schedule& schedule) {
  const std::int32_t instances = schedule.recipe().instances;
  if (instances == 1) return;
  const std::vector<Block> first = std::exchange(plan.blocks, {});
  for (std::int32_t instance = 0; instance < instances; ++instance) {
    for (Block block : first) {
      for (Op& op : block) {
        for (auto* operands : {&op.sources, &op.targets}) {
          for (Operand& operand : *operands)
            operand.place = schedule.inInstance(operand.place, instance, plan.scratchChunks);
        }
        for (Channel& channel : op.channels) channel.lane = channel.lane * instances + instance;
        if (op.semaphore) *op.semaphore += instance * plan.semaphores;
      }
      plan.blocks.push_back(std::move(block));
    }
  }
  plan.scratchChunks *= instances;
  plan.semaphores *= instances;
}

}  // namespace planverify::plans::gen::json
