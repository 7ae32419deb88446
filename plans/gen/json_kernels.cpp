// Plans that move the bytes, and synchronise, as MSCCL++'s hand-written kernels do. Where a kernel leans on
// its caller or on relaxed signals, its plan has the handshake that a proof needs.
#include <algorithm>
#include <utility>

#include "plans/gen/json_rank.h"

namespace planverify::plans::gen::json {
namespace {

using enum mscclpp::Code;
using Operands = std::vector<Operand>;
using Ranks = std::vector<std::int32_t>;

class Kernel {
 public:
  explicit Kernel(const Schedule& schedule)
      : schedule_(schedule),
        self_(schedule.rank()),
        ranks_(schedule.recipe().ranks),
        perNode_(schedule.recipe().ranksPerNode),
        blocks_(schedule.recipe().blocks),
        twin_((self_ + perNode_) % ranks_) {
    for (std::int32_t distance = 1; distance < perNode_; ++distance)
      peers_.push_back(self_ / perNode_ * perNode_ + (self_ + distance) % perNode_);
  }

  RankPlan build() && {
    for (std::int64_t built = 0; block_ < blocks_; ++block_) {
      plan_.blocks.emplace_back();
      addBlock();
      checkOpsOfRank(built += std::ssize(ops()), schedule_.recipe());
    }
    if (schedule_.recipe().protocol == Protocol::LL) {
      for (const std::int32_t peer : peers_) plan_.connections.push_back({peer});
    }
    return std::move(plan_);
  }

 private:
  void addBlock() {
    using enum Algorithm;
    switch (schedule_.recipe().algorithm) {
      case SwitchDirect: return throughSwitch(false);
      case SwitchGridBarrier: return throughSwitch(true);
      case OnePhasePackets:
      case OnePhasePacketsTwoNodes: return onePhase();
      case TwoPhasePackets: return twoPhase();
      case ReadScatterGather: return readScatterGather();
      case WriteScatterGather: return writeScatterGather();
      case DirectScatterGather: return directScatterGather();
      case PipelinedScatterGather: return pipelinedScatterGather();
      case StagedPut: return staged(true);
      case StagedGet: return staged(false);
      case PortRing: return portRing();
      case PortBurst: return portBurst();
      default: return portAllGather();
    }
  }

  static Operand input(std::int32_t chunk) { return {{Buffer::Input, chunk}}; }
  static Operand output(std::int32_t chunk) { return {{Buffer::Output, chunk}}; }
  static Operand scratch(std::int32_t chunk) { return {{Buffer::Scratch, chunk}}; }
  static Operand at(std::int32_t peer, Operand operand) { return {operand.place, peer, operand.count}; }

  /// `first`, and then what `make` gives for each peer.
  template <class Make>
  [[nodiscard]] Operands perPeer(Operands first, Make make) const {
    for (const std::int32_t peer : peers_) first.push_back(make(peer));
    return first;
  }
  [[nodiscard]] Operands andOnPeers(Operand local, Operand remote) const {
    return perPeer({local}, [&](std::int32_t peer) { return at(peer, remote); });
  }

  Block& ops() { return plan_.blocks.back(); }
  void add(Op op) { ops().push_back(std::move(op)); }
  void addSliced(Op op, Slice slice) {
    op.slice = slice;
    add(std::move(op));
  }
  /// This block's part of an op that all blocks share.
  void addShared(Op op) { addSliced(std::move(op), {block_, blocks_}); }
  void gridBarrier() { add({.code = Barrier, .barrierBlocks = blocks_}); }

  [[nodiscard]] std::int32_t servedPeer() const { return peers_[block_ % peers_.size()]; }
  /// This block's part of an op that the blocks of one peer share.
  void addServed(Op op) { addSliced(std::move(op), {block_ / (perNode_ - 1), blocks_ / (perNode_ - 1)}); }

  void sync(mscclpp::Code code, const Ranks& peers, std::int32_t lane, bool viaPort = false) {
    std::vector<Channel> channels;
    for (const std::int32_t peer : peers) channels.push_back({peer, lane});
    addSync(ops(), code, channels, viaPort);
  }
  /// The first handshake only shows that the peers have begun, which needs no fence.
  void open(std::int32_t lane) {
    sync(RelaxedSignal, peers_, lane);
    sync(RelaxedWait, peers_, lane);
  }
  void handshake(const Ranks& peers, std::int32_t lane, bool viaPort = false) {
    add({Nop});
    sync(Signal, peers, lane, viaPort);
    sync(Wait, peers, lane, viaPort);
  }
  void putAndSignal(Operand source, std::int32_t peer, Operand target) {
    add({PutSignal, {source}, {at(peer, target)}, {{peer}}, {}, true});
  }

  void throughSwitch(bool gridWide) {
    const bool leads = !gridWide || block_ == 0;
    if (leads) open(block_);
    gridWide ? gridBarrier() : add({Nop});
    const bool sums = schedule_.sharesSums();
    addShared({sums ? SwitchReduce : SwitchStore,
               {{schedule_.input(self_), {}, 1, sums}},
               {{schedule_.output(self_), {}, 1, true}}});
    if (gridWide) gridBarrier();
    if (leads) handshake(peers_, block_);
    if (gridWide) gridBarrier();
  }

  void onePhase() {
    plan_.scratchChunks = perNode_ + (twin_ == self_ ? 0 : 2);
    addServed({PutPackets, {input(0)}, {at(servedPeer(), scratch(self_ % perNode_))}});
    const Operands terms = perPeer({input(0)}, [&](std::int32_t peer) { return scratch(peer % perNode_); });
    if (twin_ == self_) return addShared({ReducePackets, terms, {output(0)}});
    addShared({ReduceCopyPackets, terms, {output(0), scratch(perNode_)}});
    gridBarrier();
    if (block_ > 0) return;
    add({ForwardPackets, {scratch(perNode_)}, {at(twin_, scratch(perNode_ + 1))}, {{twin_}}, {}, true});
    add({ReducePackets, {output(0), scratch(perNode_ + 1)}, {output(0)}});
  }

  void twoPhase() {
    plan_.scratchChunks = 2 * ranks_;
    addServed({PutPackets, {input(servedPeer())}, {at(servedPeer(), scratch(self_))}});
    addShared({ReduceSendPackets, perPeer({input(self_)}, scratch),
               andOnPeers(output(self_), scratch(ranks_ + self_))});
    addServed({Unpack, {scratch(ranks_ + servedPeer())}, {output(servedPeer())}});
  }

  void readScatterGather() {
    if (block_ == 0) open(0);
    gridBarrier();
    for (const std::int32_t peer : peers_)
      addShared({ReadReduce,
                 {peer == peers_.front() ? input(self_) : output(self_), at(peer, input(self_))},
                 {output(self_)}});
    gridBarrier();
    if (block_ == 0) handshake(peers_, 0);
    gridBarrier();
    addShared(
        {Get, perPeer({}, [](std::int32_t peer) { return at(peer, output(peer)); }), perPeer({}, output)});
    gridBarrier();
    if (block_ == 0) handshake(peers_, 0);
  }

  void writeScatterGather() {
    plan_.scratchChunks = ranks_;
    open(block_);
    add({Nop});
    // The kernel interleaves its peers; starting each block at another one loads the links as evenly.
    Op scatter{Put, perPeer({}, input),
               perPeer({}, [&](std::int32_t peer) { return at(peer, scratch(self_)); })};
    for (Operands* list : {&scatter.sources, &scatter.targets})
      std::rotate(list->begin(), list->begin() + block_ % (ranks_ - 1), list->end());
    addShared(std::move(scatter));
    handshake(peers_, block_);
    add({Nop});
    addShared({ReduceSend, perPeer({input(self_)}, scratch), andOnPeers(output(self_), output(self_))});
    handshake(peers_, block_);
  }

  void directScatterGather() {
    if (block_ == 0) open(0);
    gridBarrier();
    addShared(
        {ReadReduceSend, andOnPeers(input(self_), input(self_)), andOnPeers(output(self_), output(self_))});
    gridBarrier();
    if (block_ == 0) handshake(peers_, 0);
  }

  // Four blocks form a line: one puts two columns of every slice, two reduce one each, and one copies both
  // out.
  void pipelinedScatterGather() {
    constexpr std::int64_t kRoundBytes = 4 * kMiB;
    const std::int32_t columns = blocks_ / 2;
    const std::int32_t role = block_ % 4;
    const std::int32_t first = block_ / 4 * 2;
    const std::int32_t sums = ranks_ * columns;
    plan_.scratchChunks = 2 * sums;
    const Op begun{.code = Barrier, .barrierBlocks = blocks_ + 1};
    if (block_ == 0) {  // The handshake gets a block of its own, since the others have no channels to spare.
      open(0);
      add(begun);
      plan_.blocks.emplace_back();
    }
    add(begun);
    Block outer = std::exchange(ops(), {});
    for (const std::int32_t column : {first, first + 1}) {
      const std::int32_t own = self_ * columns + column;
      const auto of = [&](std::int32_t rank) { return rank * columns + column; };
      // A channel's two directions serve different blocks, so each stage has a lane of its own.
      const std::int32_t lane = 1 + 2 * column;
      if (role == 0) {
        add({Put, perPeer({}, [&](std::int32_t peer) { return input(of(peer)); }),
             perPeer({}, [&](std::int32_t peer) { return at(peer, scratch(own)); })});
        add({Nop});
        sync(Signal, peers_, lane);
      } else if (role == 3) {
        sync(Wait, peers_, lane + 1);
        add({Nop});
        for (const std::int32_t peer : peers_) add({Copy, {scratch(sums + of(peer))}, {output(of(peer))}});
      } else if (column == first + role - 1) {
        sync(Wait, peers_, lane);
        add({Nop});
        add({ReduceSend, perPeer({input(own)}, [&](std::int32_t peer) { return scratch(of(peer)); }),
             andOnPeers(output(own), scratch(sums + own))});
        add({Nop});
        sync(Signal, peers_, lane + 1);
      }
    }
    outer.push_back(
        {.code = Pipeline, .pipelineUnit = {kRoundBytes / columns / 16 * 16}, .body = std::move(ops())});
    ops() = std::move(outer);
  }

  // One half of the warps fills the staging buffer and signals, and the other half empties it.
  void staged(bool puts) {
    plan_.scratchChunks = puts ? ranks_ : ranks_ * ranks_;
    const std::int32_t lane = 2 * block_;
    open(lane);
    add({Nop});
    for (const std::int32_t peer : peers_) {
      addShared(puts ? Op{Put, {input(peer)}, {at(peer, scratch(self_))}}
                     : Op{Copy, {input(peer)}, {scratch(self_ * ranks_ + peer)}});
      add({Nop});
      sync(Signal, {peer}, lane + 1);
    }
    // The runtime's get swaps its offsets, so it can only fetch a chunk to the same place. The first half,
    // done with staging by then, copies it on.
    const auto arrivalFrom = [&](std::int32_t peer) { return scratch(puts ? peer : peer * ranks_ + self_); };
    const Ranks senders(peers_.rbegin(), peers_.rend());
    plan_.semaphores = puts ? 0 : blocks_;
    for (const std::int32_t peer : puts ? Ranks{} : senders) {
      add({.code = SemAcquire, .semaphore = block_});
      add({Nop});
      addShared({Copy, {arrivalFrom(peer)}, {output(peer)}});
    }
    plan_.blocks.emplace_back();
    addShared({Copy, {input(self_)}, {output(self_)}});
    for (const std::int32_t peer : senders) {
      sync(Wait, {peer}, lane + 1);
      add({Nop});
      addShared(puts ? Op{Copy, {arrivalFrom(peer)}, {output(peer)}}
                     : Op{Get, {at(peer, arrivalFrom(peer))}, {arrivalFrom(peer)}});
      if (puts) continue;
      add({Nop});
      add({.code = SemRelease, .semaphore = block_});
    }
  }

  void portAllGather() {
    const Algorithm algorithm = schedule_.recipe().algorithm;
    const std::int32_t share = schedule_.chunksOf(Buffer::Input);
    const auto part = [&](std::int32_t rank, std::int32_t first, std::int32_t count) {
      return Operand{{Buffer::Output, rank * share + first}, {}, count};
    };
    const auto spread = [&](Operand chunks) {
      const bool inSteps = algorithm != Algorithm::PortHost;
      for (std::size_t i = 0; i < peers_.size(); ++i) {
        putAndSignal(chunks, peers_[i], chunks);
        if (inSteps) sync(Wait, {peers_[peers_.size() - 1 - i]}, 0, true);
      }
      if (!inSteps) sync(Wait, peers_, 0, true);
      add({Nop});
    };
    Ranks partners = peers_;
    if (twin_ != self_) partners.push_back(twin_);
    handshake(partners, 0, true);
    add({Nop});
    Operand ready = part(self_, 0, share);
    for (const auto& [first, count] : {std::pair{0, 2}, {2, 1}}) {
      if (twin_ == self_) break;
      putAndSignal(part(self_, first, count), twin_, part(self_, first, count));
      spread(std::exchange(ready, part(twin_, first, count)));
      sync(Wait, {twin_}, 0, true);
    }
    spread(ready);
    handshake(partners, 0, true);
  }

  // Half t + 1 travels while all blocks add half t.
  void portRing() {
    const std::int32_t halves = 2 * (ranks_ - 1);
    plan_.scratchChunks = halves;
    const auto sliceOf = [&](std::int32_t back) { return 2 * ((self_ - back + 2 * ranks_) % ranks_); };
    const auto send = [&](std::int32_t half) {
      const std::int32_t chunk = sliceOf(1 + half / 2) + half % 2;
      if (block_ == 0 && half < halves)
        putAndSignal(half < 2 ? input(chunk) : output(chunk), schedule_.next(), scratch(half));
    };
    const auto tell = [&](mscclpp::Code code, std::int32_t peer, std::int32_t lane) {
      if (block_ == 0) sync(code, {peer}, lane, true);
    };
    tell(Signal, schedule_.previous(), 1);
    tell(Wait, schedule_.next(), 1);
    send(0);
    for (std::int32_t half = 0; half < halves; ++half) {
      tell(Wait, schedule_.previous(), 0);
      gridBarrier();
      send(half + 1);
      const std::int32_t chunk = sliceOf(2 + half / 2) + half % 2;
      addShared({Reduce, {input(chunk), scratch(half)}, {output(chunk)}});
    }
    gridBarrier();
    for (std::int32_t hop = 0; hop < ranks_ - 1 && block_ == 0; ++hop) {
      const Operand slice{{Buffer::Output, sliceOf(hop)}, {}, 2};
      putAndSignal(slice, schedule_.next(), slice);
      tell(Wait, schedule_.previous(), 0);
    }
    tell(Signal, schedule_.previous(), 1);
    tell(Wait, schedule_.next(), 1);
  }

  // The blocks share the copy of the rank's own slice, for which a plan has no copy engine.
  void portBurst() {
    const std::int32_t peer = servedPeer();
    const std::int32_t lane = block_ / (ranks_ - 1);
    handshake({peer}, lane, true);
    addServed({PutSignal, {input(peer)}, {at(peer, output(self_))}, {{peer, lane}}, {}, true});
    addShared({Copy, {input(self_)}, {output(self_)}});
    sync(Wait, {peer}, lane, true);
    handshake({peer}, lane, true);
  }

  const Schedule& schedule_;
  std::int32_t self_;
  std::int32_t ranks_;
  std::int32_t perNode_;
  std::int32_t blocks_;
  std::int32_t twin_;  ///< This rank's place on the other node; the rank itself if there is one node.
  Ranks peers_;        ///< On this node, from the next rank on.
  RankPlan plan_;
  std::int32_t block_ = 0;  ///< The one being built.
};

}  // namespace

RankPlan kernel(const Schedule& schedule) { return Kernel(schedule).build(); }

}  // namespace planverify::plans::gen::json
