// hwexec/code.h: a plan at one size as flat data, which every backend interprets.
#pragma once

#include <array>
#include <cstdint>

#include "hwexec/values.h"

namespace planverify::hwexec {

/// A pointer. Until the code is linked, a place in a rank's memory (see Image).
using Address = std::uint64_t;

enum class Verb : std::uint8_t {
  Move,    ///< Reduces `amount` bytes of the sources into every target.
  Post,    ///< Adds 1 to the counter.
  Take,    ///< Draws a ticket, and waits for as many posts less `amount`.
  Reach,   ///< Waits for `amount + launch * perLaunch` posts.
  Meet,    ///< Adds 1, and waits until the count is the next multiple of `amount`.
  Join,    ///< All threads of the block meet.
  Send,    ///< Has the proxy copy `amount` bytes.
  Signal,  ///< Has the proxy add 1 to the counter, after its earlier copies.
  Flush,   ///< Waits until the proxy has completed the earlier requests to rank `amount`.
  Fill,    ///< Writes fresh inputs and poisons the output.
  Finish,  ///< Divides an average and folds in the bias.
  Check,   ///< Counts wrong elements.
};

inline constexpr std::uint16_t kAllThreads = 0xFFFF;
inline constexpr std::uint32_t kNoOp = 0xFFFFFFFF;

struct Instruction {
  Verb verb = Verb::Join;
  Order order = Order::System;
  std::uint8_t unit = 16;  ///< Unit n of the payload belongs to thread n mod the block's threads.
  bool vectors = false;    ///< A Move with plain operands only, all aligned to 16 bytes.
  std::uint16_t thread = kAllThreads;
  std::uint16_t abreast = 1;  ///< This many instructions from here on have one verb and consecutive threads.
  std::uint16_t sources = 0;
  std::uint16_t targets = 0;
  std::uint32_t firstOperand = 0;
  std::uint32_t perLaunch = 0;
  std::uint32_t op = kNoOp;  ///< The plans::OpId that it comes from.
  Address counter = 0;
  std::int64_t amount = 0;
};

struct Operand {
  std::array<Address, 2> start{};  ///< By the parity of the launch.
  std::uint32_t firstFlag = 0;     ///< 0 for plain data. Packets carry `firstFlag + launch * flagsPerLaunch`.
  std::uint32_t flagsPerLaunch = 0;
};

/// Posters and waiters write to different cache lines.
struct Counter {
  alignas(64) Word posts;
  alignas(64) Word tickets;
};

/// Requests from a rank's threads to its proxy, in memory that both can reach.
struct RequestQueue {
  static constexpr Word kSlots = 1024;
  alignas(64) Word completed;
  alignas(64) std::array<Word, kSlots> slots;

  /// The upper half tells a new request from the one that the slot held a lap ago.
  static constexpr Word pack(Word ticket, std::uint32_t instruction, std::uint32_t launch) {
    return (ticket + 1) << 32 | Word{instruction} << 1 | (launch & 1);
  }
  static constexpr bool holds(Word slot, Word ticket) { return slot >> 32 == ((ticket + 1) & 0xFFFFFFFF); }
  static constexpr std::uint32_t instructionIn(Word slot) { return static_cast<std::uint32_t>(slot) >> 1; }
  static constexpr std::uint32_t parityIn(Word slot) { return slot & 1; }
};

/// The parts of a block's code, in order. All but Plan do the caller's work: Close is the end of the kernel.
enum class Stage : std::uint8_t { Fill, Plan, Close, Check, End };

struct Extent {
  Address start = 0;
  std::int64_t bytes = 0;
};

struct BlockCode {
  std::array<std::uint32_t, 5> starts{};  ///< By Stage.
  std::uint32_t rank = 0;
  std::uint32_t number = 0;
  std::uint32_t blocksOfRank = 0;
  std::uint32_t namedThreads = 0;  ///< Threads below this have instructions that others need not wait for.
  Extent input;
  Extent output;
  Extent bias;
  Address requests = 0;  ///< A Counter: the queue's tickets, and in `posts` a recent value of `completed`.
  RequestQueue* queue = nullptr;

  [[nodiscard]] constexpr std::uint32_t startOf(Stage stage) const { return starts[static_cast<int>(stage)]; }
};

struct WrongElement {
  std::uint32_t rank = 0;
  std::uint32_t launch = 0;
  std::int64_t index = 0;
  Word found = 0;
  Word expected = 0;
  bool inInput = false;
};

/// What one block has found.
struct Tally {
  Word wrong = 0;
  Word stuckAfter = 0;  ///< One more than the instruction at which it gave up; else 0.
  WrongElement example;
};

/// The blocks that one device runs. All pointers are that device's.
struct Grid {
  std::uint32_t device = 0;
  std::uint32_t blockCount = 0;
  std::uint32_t threads = 0;
  const BlockCode* blocks = nullptr;
  const Instruction* instructions = nullptr;
  const Operand* operands = nullptr;
  Tally* tallies = nullptr;
  Word* hung = nullptr;  ///< Keeps launches that are already queued from waiting as well.
  Workload workload;
};

/// Launches that follow each other with nothing between the ranks to hold them back.
struct Run {
  Stage from = Stage::Fill;
  Stage to = Stage::End;
  std::uint32_t firstLaunch = 0;
  std::uint32_t launches = 1;
  std::int64_t longestDelayNs = 0;
  std::int64_t watchdogNs = 0;
  bool alone = true;  ///< No other process takes part.
};

}  // namespace planverify::hwexec
