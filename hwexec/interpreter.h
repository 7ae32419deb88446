// hwexec/interpreter.h: carries out one instruction for some threads of a block, without ever blocking.
// A GPU thread retries until it succeeds; the host turns to another block.
#pragma once

#include "hwexec/code.h"

namespace planverify::hwexec {

template <class T>
PLANVERIFY_DEVICE T* pointerTo(Address address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): linking made it from a pointer.
}

// Buffers are accessed at every width.
template <class T>
struct __attribute__((may_alias)) Aliased {
  T value;
};

/// Up to 8 bytes, at any alignment.
PLANVERIFY_DEVICE Word loadBytes(Address from, int bytes) {
  if (bytes == 8 && from % 8 == 0) return pointerTo<Aliased<Word>>(from)->value;
  if (bytes == 4 && from % 4 == 0) return pointerTo<Aliased<std::uint32_t>>(from)->value;
  Word value = 0;
  for (int i = 0; i < bytes; ++i) value |= Word{*pointerTo<std::uint8_t>(from + i)} << 8 * i;
  return value;
}

PLANVERIFY_DEVICE void storeBytes(Address to, int bytes, Word value) {
  if (bytes == 8 && to % 8 == 0) {
    pointerTo<Aliased<Word>>(to)->value = value;
  } else if (bytes == 4 && to % 4 == 0) {
    pointerTo<Aliased<std::uint32_t>>(to)->value = static_cast<std::uint32_t>(value);
  } else {
    for (int i = 0; i < bytes; ++i)
      *pointerTo<std::uint8_t>(to + i) = static_cast<std::uint8_t>(value >> 8 * i);
  }
}

/// The seeded pause before an instruction. Most get none, so that some threads run far ahead of others.
PLANVERIFY_DEVICE std::int64_t delayFor(Word seed, Word launch, Word instruction, Word who,
                                        std::int64_t longest) {
  const Word bits = mix(mix(mix(seed) + (launch << 32 | instruction)) + who);
  return bits % 4 == 0 ? static_cast<std::int64_t>((bits >> 2) % static_cast<Word>(longest + 1)) : 0;
}

/// Consecutive threads of a block that move as one: a single thread on a GPU, many on the host.
struct Threads {
  std::uint32_t first = 0;
  std::uint32_t count = 1;
  std::uint32_t ofBlock = 1;

  /// Calls `visit(begin, end)` on their parts of [from, length), until it returns false.
  template <class Visit>
  PLANVERIFY_DEVICE bool forOwnParts(std::int64_t from, std::int64_t length, int unit, Visit visit) const {
    const std::int64_t stride = std::int64_t{ofBlock} * unit;
    const std::int64_t width = count == ofBlock ? length : std::int64_t{count} * unit;
    std::int64_t begin = std::int64_t{first} * unit;
    if (from > begin && count != ofBlock) begin += (from - begin) / stride * stride;
    for (; begin < length; begin += count == ofBlock ? length : stride) {
      if (!visit(begin < from ? from : begin, length - begin < width ? length : begin + width)) return false;
    }
    return true;
  }
};

/// The caller's work around a launch. Each block of a rank takes an equal part of each buffer.
PLANVERIFY_DEVICE_CALL void actAsCaller(Verb verb, Workload work, const BlockCode* block, Threads threads,
                                        std::uint32_t launch, Tally* tally) {
  const Values values(work, launch);
  const int bytes = traitsOf(work.element).bytes;
  const std::uint32_t rank = block->rank;
  const auto forElements = [&](Extent buffer, auto visit) {
    const std::int64_t elements = buffer.bytes / bytes;
    const std::int64_t first = elements * block->number / block->blocksOfRank;
    const std::int64_t last = elements * (block->number + 1) / block->blocksOfRank;
    threads.forOwnParts(0, last - first, 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t index = first + begin; index < first + end; ++index)
        visit(index, buffer.start + index * bytes);
      return true;
    });
  };
  const Extent input = block->input;
  if (verb == Verb::Fill) {
    forElements(block->output, [&](std::int64_t, Address at) {
      if (at < input.start || at >= input.start + input.bytes) storeBytes(at, bytes, ~Word{0});
    });
    forElements(input,
                [&](std::int64_t index, Address at) { storeBytes(at, bytes, values.input(rank, index)); });
    forElements(block->bias, [&](std::int64_t index, Address at) {
      storeBytes(at, bytes, values.input(work.ranks, index));
    });
    return;
  }
  const bool hasResult = work.origin != Origin::Unknown && (!work.endsAtRoot || rank == work.parameter);
  const Extent result = hasResult ? block->output : Extent{};
  if (verb == Verb::Finish) {
    forElements(result, [&](std::int64_t index, Address at) {
      const Word bias = work.bias ? loadBytes(block->bias.start + index * bytes, bytes) : 0;
      storeBytes(at, bytes, values.finish(loadBytes(at, bytes), bias));
    });
    return;
  }
  Word wrong = 0;
  WrongElement example;
  forElements(result, [&](std::int64_t index, Address at) {
    const Word found = loadBytes(at, bytes);
    const Values::Expected expected = values.judge(found, rank, index);
    if (!expected.matches && wrong++ == 0) example = {rank, launch, index, found, expected.bits, false};
  });
  forElements(work.keepsInput ? input : Extent{}, [&](std::int64_t index, Address at) {
    const Word found = loadBytes(at, bytes);
    const Word expected = values.input(rank, index);
    if (found != expected && wrong++ == 0) example = {rank, launch, index, found, expected, true};
  });
  if (wrong > 0 && fetchAdd(&tally->wrong, wrong, Order::Relaxed) == 0) tally->example = example;
}

/// Some threads' way through their block's code.
class Lane {
 public:
  PLANVERIFY_DEVICE Lane(const Grid& grid, std::uint32_t block, Threads threads, const Run& run)
      : grid_(grid),
        block_(block),
        threads_(threads),
        launch_(run.firstLaunch),
        at_(code().startOf(run.from)) {}

  [[nodiscard]] PLANVERIFY_DEVICE std::uint32_t position() const { return at_; }
  [[nodiscard]] PLANVERIFY_DEVICE const Instruction& current() const { return grid_.instructions[at_]; }
  [[nodiscard]] PLANVERIFY_DEVICE const BlockCode& code() const { return grid_.blocks[block_]; }
  /// Changes when an attempt fails after doing some of the work.
  [[nodiscard]] PLANVERIFY_DEVICE std::int64_t progress() const { return held_; }

  [[nodiscard]] PLANVERIFY_DEVICE bool takesPart(const Instruction& instruction) const {
    return instruction.thread == kAllThreads || instruction.thread - threads_.first < threads_.count;
  }

  /// Thread 0 pauses on its own, and the others by warps.
  [[nodiscard]] PLANVERIFY_DEVICE std::int64_t delay(const Run& run) const {
    return delayFor(grid_.workload.seed, launch_, at_, (threads_.first + 31) / 32, run.longestDelayNs);
  }

  PLANVERIFY_DEVICE void goTo(std::uint32_t position) {
    at_ = position;
    held_ = 0;
    queued_ = false;
  }

  /// After the last instruction of a launch: starts the next, unless the run is over.
  PLANVERIFY_DEVICE bool relaunch(const Run& run) {
    if (++launch_ == run.firstLaunch + run.launches) return false;
    at_ = code().startOf(run.from);
    return true;
  }

  PLANVERIFY_DEVICE void giveUp() const {
    store(&grid_.tallies[block_].stuckAfter, at_ + 1, Order::Relaxed);
    store(grid_.hung, 1, Order::Relaxed);
  }

  /// Returns false if the instruction must wait; a later call goes on from there. A Join is the backend's.
  PLANVERIFY_DEVICE bool attempt(const Instruction& instruction) {
    Counter* const counter = pointerTo<Counter>(instruction.counter);
    switch (instruction.verb) {
      case Verb::Move: return move(instruction);
      case Verb::Post: fetchAdd(&counter->posts, 1, instruction.order); return true;
      case Verb::Take:
        if (held_ == 0) held_ = fetchAdd(&counter->tickets, 1, Order::Relaxed) + 1;
        return reached(&counter->posts, held_ - instruction.amount, instruction.order);
      case Verb::Reach:
        return reached(&counter->posts, instruction.amount + std::int64_t{launch_} * instruction.perLaunch,
                       instruction.order);
      case Verb::Meet:
        if (held_ == 0)
          held_ =
              (fetchAdd(&counter->posts, 1, instruction.order) / instruction.amount + 1) * instruction.amount;
        return reached(&counter->posts, held_, instruction.order);
      case Verb::Send:
      case Verb::Signal: return request();
      case Verb::Flush: return request() && reached(&code().queue->completed, held_, Order::System);
      case Verb::Join: return true;
      default:
        actAsCaller(instruction.verb, grid_.workload, &code(), threads_, launch_, &grid_.tallies[block_]);
        return true;
    }
  }

 private:
  static constexpr Word kLowHalf = 0xFFFFFFFF;

  static PLANVERIFY_DEVICE bool reached(const Word* count, std::int64_t value, Order order) {
    return static_cast<std::int64_t>(load(count, order)) >= value;
  }

  // The queue is in the host's memory, so its count is read only when the copy nearby shows no room.
  PLANVERIFY_DEVICE bool request() {
    if (queued_) return true;
    Counter* const requests = pointerTo<Counter>(code().requests);
    RequestQueue* const queue = code().queue;
    if (held_ == 0) held_ = fetchAdd(&requests->tickets, 1, Order::Relaxed) + 1;
    const Word ticket = held_ - 1;
    if (ticket >= load(&requests->posts, Order::Device) + RequestQueue::kSlots) {
      const Word completed = load(&queue->completed, Order::System);
      if (ticket >= completed + RequestQueue::kSlots) return false;
      store(&requests->posts, completed, Order::Device);
    }
    store(&queue->slots[ticket % RequestQueue::kSlots], RequestQueue::pack(ticket, at_, launch_),
          Order::System);
    queued_ = true;
    return true;
  }

  [[nodiscard]] PLANVERIFY_DEVICE Address startOf(const Operand& operand) const {
    return operand.start[launch_ & 1];
  }
  [[nodiscard]] PLANVERIFY_DEVICE Word flagOf(const Operand& operand) const {
    return Word{operand.firstFlag + launch_ * operand.flagsPerLaunch} << 32;
  }

  [[nodiscard]] PLANVERIFY_DEVICE bool addsFloat32() const {
    return grid_.workload.element == Element::Float32 && grid_.workload.op == Operator::Sum;
  }

  // The usual case is spared a call.
  [[nodiscard]] PLANVERIFY_DEVICE Word reduce(Word a, Word b) const {
    return addsFloat32() ? addFloat32(a, b) : combine(grid_.workload.element, grid_.workload.op, a, b);
  }

  PLANVERIFY_DEVICE bool move(const Instruction& move) {
    const Operand* const operands = grid_.operands + move.firstOperand;
    const std::int64_t vectorBytes = move.vectors ? move.amount / 16 * 16 : 0;
    if (vectorBytes > 0) moveVectors(move, operands, vectorBytes);
    if (vectorBytes == move.amount) return true;
    const int piece = move.unit < 8 ? move.unit : 8;
    return threads_.forOwnParts(move.vectors ? vectorBytes : held_, move.amount, move.unit,
                                [&](std::int64_t begin, std::int64_t end) {
                                  for (std::int64_t at = begin; at < end; at += piece) {
                                    const int bytes = end - at < piece ? static_cast<int>(end - at) : piece;
                                    if (movePiece(move, operands, at, bytes)) continue;
                                    held_ = at;
                                    return false;
                                  }
                                  return true;
                                });
  }

  PLANVERIFY_DEVICE void moveVectors(const Instruction& move, const Operand* operands,
                                     std::int64_t length) const {
    if (move.sources == 1 && move.targets == 1) {
      const Address from = startOf(operands[0]);
      const Address to = startOf(operands[1]);
      forOwnVectors(length, [=](std::int64_t at) { storeVector(to + at, loadVector(from + at)); });
    } else if (addsFloat32()) {
      reduceVectors(move, operands, length, [](Vector a, Vector b) { return addFloat32(a, b); });
    } else {
      reduceVectors(move, operands, length, [&](Vector a, Vector b) {
        return Vector{reduce(a.low, b.low), reduce(a.high, b.high)};
      });
    }
  }

  // What the loop needs is copied first, since any store might otherwise have changed it.
  template <class Reduce>
  PLANVERIFY_DEVICE void reduceVectors(const Instruction& move, const Operand* operands, std::int64_t length,
                                       Reduce reduceTwo) const {
    const int sources = move.sources;
    const int all = sources + move.targets;
    const std::uint32_t parity = launch_ & 1;
    forOwnVectors(length, [=](std::int64_t at) {
      Vector sum = loadVector(operands[0].start[parity] + at);
      for (int i = 1; i < sources; ++i) sum = reduceTwo(sum, loadVector(operands[i].start[parity] + at));
      for (int i = sources; i < all; ++i) storeVector(operands[i].start[parity] + at, sum);
    });
  }

  template <class Visit>
  PLANVERIFY_DEVICE void forOwnVectors(std::int64_t length, Visit visit) const {
    if (threads_.count == 1) {
      const std::int64_t stride = std::int64_t{threads_.ofBlock} * 16;
      for (std::int64_t at = std::int64_t{threads_.first} * 16; at < length; at += stride) visit(at);
      return;
    }
    threads_.forOwnParts(0, length, 16, [=](std::int64_t begin, std::int64_t end) {
      for (std::int64_t at = begin; at < end; at += 16) visit(at);
      return true;
    });
  }

  static PLANVERIFY_DEVICE Vector loadVector(Address from) { return pointerTo<Aliased<Vector>>(from)->value; }
  static PLANVERIFY_DEVICE void storeVector(Address to, Vector value) {
    pointerTo<Aliased<Vector>>(to)->value = value;
  }

  /// Stores nothing until the packets of all sources are there.
  PLANVERIFY_DEVICE bool movePiece(const Instruction& move, const Operand* operands, std::int64_t at,
                                   int bytes) const {
    Word sum = 0;
    for (int i = 0; i < move.sources; ++i) {
      const Operand& source = operands[i];
      Word term = 0;
      if (source.firstFlag == 0) {
        term = loadBytes(startOf(source) + at, bytes);
      } else if (!poll(startOf(source) + 2 * at, bytes, flagOf(source), term)) {
        return false;
      }
      sum = i == 0 ? term : reduce(sum, term);
    }
    for (int i = move.sources; i < move.sources + move.targets; ++i) {
      const Operand& target = operands[i];
      if (target.firstFlag == 0) {
        storeBytes(startOf(target) + at, bytes, sum);
      } else {
        publish(startOf(target) + 2 * at, bytes, flagOf(target), sum);
      }
    }
    return true;
  }

  static PLANVERIFY_DEVICE bool poll(Address from, int bytes, Word flag, Word& payload) {
    const Word* const words = pointerTo<Word>(from);
    const Vector packet =
        bytes > 4 && from % 16 == 0
            ? loadPacket(words)
            : Vector{load(words, Order::Relaxed), bytes > 4 ? load(words + 1, Order::Relaxed) : flag};
    payload = (packet.low & kLowHalf) | packet.high << 32;
    return (packet.low & ~kLowHalf) == flag && (packet.high & ~kLowHalf) == flag;
  }

  static PLANVERIFY_DEVICE void publish(Address to, int bytes, Word flag, Word payload) {
    Word* const words = pointerTo<Word>(to);
    const Vector packet{flag | (payload & kLowHalf), flag | payload >> 32};
    if (bytes > 4 && to % 16 == 0) return storePacket(words, packet);
    store(words, packet.low, Order::Relaxed);
    if (bytes > 4) store(words + 1, packet.high, Order::Relaxed);
  }

  const Grid& grid_;
  std::uint32_t block_;
  Threads threads_;
  std::uint32_t launch_;
  std::uint32_t at_;
  std::int64_t held_ = 0;  ///< Of the current instruction: its ticket plus 1, its goal, or the bytes done.
  bool queued_ = false;
};

}  // namespace planverify::hwexec
