// Each block deals with a few peers. A sum passes from block to block through the rank's own output chunk,
// and semaphores carry the news that it is complete back again.
#include <algorithm>

#include "plans/gen/json_rank.h"

namespace planverify::plans::gen::json {
namespace {

using enum mscclpp::Code;

// With the local operand, this fills the shortest operand list of any release.
constexpr std::int32_t kPeersPerBlock = 7;

class AllPairs {
 public:
  explicit AllPairs(const Schedule& schedule)
      : schedule_(schedule),
        self_(schedule.rank()),
        ranks_(schedule.recipe().ranks),
        packets_(schedule.recipe().protocol == Protocol::LL),
        lastBlock_(std::max(ranks_ - 2, 0) / kPeersPerBlock),
        ownOutput_{schedule.output(self_)} {}

  RankPlan build() && {
    const std::vector<std::int32_t> peers = schedule_.peers();
    plan_.blocks.resize(lastBlock_ + 1);
    for (auto first = peers.begin(); first != peers.end(); first += std::ssize(peers_), ++block_) {
      peers_.assign(first, first + std::min<std::ptrdiff_t>(kPeersPerBlock, peers.end() - first));
      packets_ ? addPacketBlock() : addPlainBlock();
    }
    if (schedule_.copiesOwnChunk())
      plan_.blocks[0].push_back({Copy, {{schedule_.input(self_)}}, {ownOutput_}});
    for (const std::int32_t peer : peers) plan_.connections.push_back({peer});
    if (packets_) plan_.scratchChunks = schedule_.sharesSums() ? 2 * ranks_ : ranks_;
    return std::move(plan_);
  }

 private:
  void add(Op op) { plan_.blocks[block_].push_back(std::move(op)); }

  void addSemaphoreOp(mscclpp::Code code, std::int32_t semaphore) {
    plan_.semaphores = std::max(plan_.semaphores, semaphore + 1);
    add({.code = code, .semaphore = semaphore});
  }

  void addHandshake() {
    std::vector<Channel> channels;
    for (const std::int32_t peer : peers_) channels.push_back({peer});
    add({.code = Signal, .channels = channels});
    add({.code = Wait, .channels = channels});
  }

  [[nodiscard]] std::vector<Operand> onPeers(Place place) const {
    std::vector<Operand> operands;
    for (const std::int32_t peer : peers_) operands.push_back({place, peer});
    return operands;
  }

  [[nodiscard]] std::vector<Operand> inputsForPeers() const {
    std::vector<Operand> operands;
    for (const std::int32_t peer : peers_) operands.push_back({schedule_.input(peer)});
    return operands;
  }

  // Inputs arrive in the first round, sums in the second.
  [[nodiscard]] Place slot(std::int32_t round, std::int32_t sender) const {
    return {Buffer::Scratch, round * ranks_ + sender};
  }

  // The handshakes keep every access to a peer's buffers within that peer's launch.
  void addPlainBlock() {
    addHandshake();
    add({Nop});
    if (schedule_.reduces()) {
      addSum({ReadReduce, ReadReduceSend, Put}, onPeers(schedule_.input(self_)), onPeers(ownOutput_.place));
    } else {
      add({Put, inputsForPeers(), onPeers(ownOutput_.place)});
    }
    add({Nop});
    addHandshake();
  }

  // Double scratch stands in for handshakes: no rank ends a launch before it has heard from all the others.
  void addPacketBlock() {
    add({PutPackets, inputsForPeers(), onPeers(slot(0, self_))});
    if (schedule_.reduces()) {
      std::vector<Operand> arrived;
      for (const std::int32_t peer : peers_) arrived.push_back({slot(0, peer)});
      addSum({ReducePackets, ReduceSendPackets, PutPackets}, arrived, onPeers(slot(1, self_)));
      if (!schedule_.sharesSums()) return;
    }
    for (const std::int32_t peer : peers_) {
      add({Unpack, {{slot(schedule_.sharesSums() ? 1 : 0, peer)}}, {{schedule_.output(peer)}}});
    }
  }

  struct SumOps {
    mscclpp::Code reduce;
    mscclpp::Code reduceAndSend;
    mscclpp::Code send;
  };

  // Semaphore b hands the sum from block b to the next; semaphore lastBlock_ + b tells block b it is
  // complete.
  void addSum(SumOps ops, std::vector<Operand> terms, std::vector<Operand> receivers) {
    if (block_ > 0) {
      addSemaphoreOp(SemAcquire, block_ - 1);
      add({Nop});
    }
    terms.insert(terms.begin(), block_ == 0 ? Operand{schedule_.input(self_)} : ownOutput_);
    if (block_ == lastBlock_ && schedule_.sharesSums()) {
      receivers.insert(receivers.begin(), ownOutput_);
      add({ops.reduceAndSend, std::move(terms), std::move(receivers)});
      if (block_ == 0) return;
      add({Nop});
      return addSemaphoreOp(SemRelease, lastBlock_ + block_ - 1);
    }
    add({ops.reduce, std::move(terms), {ownOutput_}});
    if (block_ == lastBlock_) return;
    add({Nop});
    addSemaphoreOp(SemRelease, block_);
    if (!schedule_.sharesSums()) return;
    addSemaphoreOp(SemAcquire, lastBlock_ + block_);
    if (block_ > 0) addSemaphoreOp(SemRelease, lastBlock_ + block_ - 1);
    add({Nop});
    add({ops.send, std::vector<Operand>(peers_.size(), ownOutput_), std::move(receivers)});
  }

  const Schedule& schedule_;
  std::int32_t self_;
  std::int32_t ranks_;
  bool packets_;
  std::int32_t lastBlock_;
  Operand ownOutput_;
  RankPlan plan_;
  std::int32_t block_ = 0;           ///< The one being built,
  std::vector<std::int32_t> peers_;  ///< and its peers.
};

}  // namespace

RankPlan allPairs(const Schedule& schedule) { return AllPairs(schedule).build(); }

}  // namespace planverify::plans::gen::json
