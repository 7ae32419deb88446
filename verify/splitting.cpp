// Larger sizes differ only in scale, and in cutting a step of several chunks into pieces that are each a
// message. Take a faultless run in which no step is cut. Then both ends of every message have the same count
// and are cut alike, piece i going to piece i.
//
// Order. Program order, a dependency and room in a FIFO each put the whole of one step before the whole of
// another, however they are cut. Only a path of messages alone is weaker: it puts piece i before piece i.
// That is enough unless the later step reaches some chunk in an earlier piece, that is, unless its range
// starts further on.
//
// Progress. Map each piece to its first chunk. Every reason to wait then maps to a chain of such reasons
// between pieces of one chunk, so a plan that cannot hang when cut that finely cannot hang at all.
#include "verify/splitting.h"

#include <algorithm>

#include "verify/agenda.h"

namespace planverify::verify {
namespace {

using plans::BlockId;

/// Runs the program with each chunk as a message of its own, counting messages and moving nothing.
class FinestRun {
 public:
  explicit FinestRun(const Trace& trace)
      : program_(trace.program),
        deadline_(trace.setting.deadline),
        agenda_(program_.blocks.size()),
        blocks_(program_.blocks.size()),
        fifos_(program_.fifos.size()),
        flags_(program_.counters.size()) {}

  bool ends() {
    for (std::size_t block = 0; block < blocks_.size(); ++block) agenda_.wake(idAt<BlockId>(block));
    std::size_t ended = 0;
    while (const std::optional<BlockId> block = agenda_.next()) {
      deadline_.tick();
      const auto primitives = program_.primitivesOf(program_.blocks[*block]);
      std::uint32_t& next = blocks_[*block].next;
      if (next > primitives.size()) continue;
      while (next < primitives.size() && pass(*block, primitives[next])) ++next;
      if (next < primitives.size()) continue;
      ++next;
      ++ended;
    }
    return ended == blocks_.size();
  }

 private:
  struct Position {
    std::uint32_t next = 0;
    std::int64_t chunksDone = 0;
  };
  struct Count {
    std::int64_t value = 0;
    Sleepers sleepers;
  };

  bool pass(BlockId block, const plans::Primitive& primitive) {
    if (const auto* move = std::get_if<plans::Move>(&primitive.action)) return pass(block, *move);
    if (const auto* post = std::get_if<plans::Post>(&primitive.action)) add(flags_[post->counter], 1);
    const auto* wait = std::get_if<plans::Wait>(&primitive.action);
    if (wait == nullptr || flags_[wait->counter].value >= wait->reach) return true;
    flags_[wait->counter].sleepers.add(block);
    return false;
  }

  bool pass(BlockId block, const plans::Move& move) {
    const auto operands = program_.operandsOf(move);
    const auto fifoOf = [&](const plans::Operand& operand) {
      return operand.encoding == plans::Encoding::Message ? &fifos_[operand.fifo] : nullptr;
    };
    Count* const in = fifoOf(operands.front());
    Count* const out = fifoOf(operands.back());
    std::int64_t& done = blocks_[block].chunksDone;
    const std::int64_t left = std::ranges::max(operands, {}, &plans::Operand::chunks).chunks - done;
    const std::int64_t arrived = in != nullptr ? in->value : left;
    const std::int64_t room = out != nullptr ? program_.fifos[operands.back().fifo].depth - out->value : left;
    const std::int64_t moved = std::min({left, arrived, room});
    if (in != nullptr && moved > 0) add(*in, -moved);
    if (out != nullptr && moved > 0) add(*out, moved);
    done = moved == left ? 0 : done + moved;
    if (moved < left) (moved == arrived ? in : out)->sleepers.add(block);
    return moved == left;
  }

  void add(Count& count, std::int64_t amount) {
    count.value += amount;
    agenda_.wake(count.sleepers);
  }

  const plans::Program& program_;
  const Deadline& deadline_;
  Agenda agenda_;
  Table<BlockId, Position> blocks_;
  Table<plans::FifoId, Count> fifos_;
  Table<plans::CounterId, Count> flags_;
};

}  // namespace

bool holdsHoweverSplit(const Trace& trace) {
  const auto isCut = [&](const plans::Primitive& primitive) {
    const auto* repeat = std::get_if<plans::Repeat>(&primitive.action);
    return repeat != nullptr && trace.layout.trips(*repeat) != 1;
  };
  const auto mayOvertake = [&](const Conflict& conflict) {
    if (conflict.earlier.byCaller() || conflict.later.byCaller()) return false;
    return trace.operandOf(conflict.earlier).chunks == trace.operandOf(conflict.later).chunks &&
           trace.startOf(conflict.later) > trace.startOf(conflict.earlier);
  };
  return std::ranges::none_of(trace.program.primitives, isCut) &&
         std::ranges::none_of(trace.conflicts, mayOvertake) && FinestRun(trace).ends();
}

}  // namespace planverify::verify
