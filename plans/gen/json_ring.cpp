// A ring pushes each hop into a slot of its own on the next rank, so nothing is overwritten within a launch.
// A hop depends only on the previous rank, so a long ring is cut into blocks that need no order among them.
#include <algorithm>

#include "plans/gen/json_rank.h"

namespace planverify::plans::gen::json {
namespace {

using enum mscclpp::Code;

// A block holds 64 ops: a handshake and a copy, and five ops a hop; or, with packets, a copy and two a hop.
constexpr std::int32_t kPlainHopsPerBlock = 12;
constexpr std::int32_t kPacketHopsPerBlock = 31;

class Ring {
 public:
  explicit Ring(const Schedule& schedule)
      : schedule_(schedule),
        hops_(schedule.ringHops()),
        packets_(schedule.recipe().protocol == Protocol::LL) {}

  RankPlan build() && {
    const auto count = static_cast<std::int32_t>(hops_.size());
    plan_.blocks.resize(blockOf(std::max(count - 1, 0)) + 1);
    for (std::int32_t number = 0; number < count; ++number) {
      packets_ ? addPacketHop(number) : addPlainHop(number);
    }
    if (schedule_.copiesOwnChunk()) {
      plan_.blocks[0].push_back(
          {Copy, {{schedule_.input(schedule_.rank())}}, {{schedule_.output(schedule_.rank())}}});
    }
    if (count > 0) plan_.connections = {{schedule_.previous()}, {schedule_.next()}};
    return std::move(plan_);
  }

 private:
  [[nodiscard]] std::int32_t blockOf(std::int32_t hop) const {
    return hop / (packets_ ? kPacketHopsPerBlock : kPlainHopsPerBlock);
  }

  // Differs for each pair of sending and receiving block, so that no two blocks share a channel end.
  [[nodiscard]] std::int32_t laneInto(std::int32_t hop) const { return blockOf(hop - 1) + blockOf(hop); }

  // Where a hop's chunk arrives. Plain data that is final goes straight to the output.
  Place arrival(std::int32_t hop, std::int32_t chunk) {
    if (!packets_ && !hops_[hop].adds) return schedule_.output(chunk);
    plan_.scratchChunks = std::max(plan_.scratchChunks, hop);
    return {Buffer::Scratch, hop - 1};
  }

  Operand onward(std::int32_t hop) { return {arrival(hop + 1, hops_[hop].chunk), schedule_.next()}; }

  void addPlainHop(std::int32_t number) {
    const Hop& hop = hops_[number];
    Block& block = plan_.blocks[blockOf(number)];
    if (block.empty() && hop.sends) {
      // Once the next rank has begun this launch, its buffers are free to be written.
      const std::int32_t lane = 2 * blockOf(number);
      block.push_back({.code = Signal, .channels = {{schedule_.previous(), lane}}});
      block.push_back({.code = Wait, .channels = {{schedule_.next(), lane}}});
    }
    if (hop.receives) block.push_back({.code = Wait, .channels = {{schedule_.previous(), laneInto(number)}}});
    if (!hop.adds && !hop.sends) return;

    block.push_back({Nop});
    const Place held = hop.receives ? arrival(number, hop.chunk) : schedule_.input(hop.chunk);
    Op move{Put, {{held}}};
    if (hop.adds) {
      move = {hop.sends ? ReduceSend : Reduce,
              {{held}, {schedule_.input(hop.chunk)}},
              {{hop.complete ? schedule_.output(hop.chunk) : held}}};
    }
    if (hop.sends) move.targets.push_back(onward(number));
    block.push_back(std::move(move));
    if (!hop.sends) return;
    block.push_back({Nop});
    block.push_back({.code = Signal, .channels = {{schedule_.next(), laneInto(number + 1)}}});
  }

  // Double scratch stands in for a handshake: no rank ends a launch before it has heard from all the others.
  void addPacketHop(std::int32_t number) {
    const Hop& hop = hops_[number];
    Block& block = plan_.blocks[blockOf(number)];
    const Operand input{schedule_.input(hop.chunk)};
    if (!hop.receives) return block.push_back({PutPackets, {input}, {onward(number)}});

    const Operand arrived{arrival(number, hop.chunk)};
    const Operand kept{hop.complete ? schedule_.output(hop.chunk) : discarded(blockOf(number))};
    if (hop.adds && hop.sends) {
      block.push_back({ReduceSendPackets, {input, arrived}, {kept, onward(number)}});
    } else if (hop.adds) {
      block.push_back({ReducePackets, {input, arrived}, {kept}});
    } else {
      if (hop.sends) block.push_back({ForwardPackets, {arrived}, {onward(number)}});
      block.push_back({Unpack, {arrived}, {kept}});
    }
  }

  // respkt also stores its sum locally. A partial sum goes past the packet slots, which are twice as wide.
  Place discarded(std::int32_t block) {
    const auto slots = static_cast<std::int32_t>(hops_.size()) - 1;
    plan_.scratchChunks = std::max(plan_.scratchChunks, slots + block / 2 + 1);
    return {Buffer::Scratch, 2 * slots + block};
  }

  const Schedule& schedule_;
  std::vector<Hop> hops_;
  bool packets_;
  RankPlan plan_;
};

}  // namespace

RankPlan ring(const Schedule& schedule) { return Ring(schedule).build(); }

}  // namespace planverify::plans::gen::json
