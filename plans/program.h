// plans/program.h: a plan as one runtime would run it, in the few primitives that every back end knows.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "models/units.h"
#include "plans/collective.h"
#include "plans/expr.h"
#include "plans/finding.h"
#include "plans/runtime.h"
#include "plans/source.h"

namespace planverify::plans {

enum class OpId : std::uint32_t {};
enum class BlockId : std::uint32_t {};  ///< Over all ranks.
enum class CounterId : std::uint32_t {};
enum class FifoId : std::uint32_t {};
enum class PortId : std::uint32_t { None = 0xFFFFFFFF };
enum class Thread : std::uint16_t { All = 0xFFFF };

enum class Encoding : std::uint8_t {
  Plain,
  Packets,  ///< Twice the Move's length in memory. A source is polled, packet by packet, for this launch's
            ///< flag.
  Message,  ///< The next message of a Fifo, in place of memory.
};

struct Operand {
  Rank rank{};  ///< Whose memory; for a message, the peer.
  Buffer buffer = Buffer::Input;
  Encoding encoding = Encoding::Plain;
  bool multicast =
      false;  ///< One member of a switch group: the switch sums such sources and copies to such targets.
  ExprId offset{};  ///< In stored bytes from the start of the buffer.
  FifoId fifo{};
  std::int32_t firstChunk = 0;  ///< As the file names it, for messages to users.
  std::int32_t chunks = 0;
};

/// Adds the sources in order, ((s0 + s1) + s2)..., and stores the sum to every target.
/// With a Message operand it first waits for that message, and for room to send; it frees the slot when done.
struct Move {
  ExprId length{};  ///< Payload bytes. Nothing happens at 0.
  std::uint32_t firstOperand = 0;
  std::uint32_t sourceCount = 0;
  std::uint32_t targetCount = 0;
  std::uint8_t unit =
      0;  ///< Payload unit n belongs to thread n mod threadsPerBlock; 0 if no such rule holds.
};

/// Adds 1 to a counter.
struct Post {
  CounterId counter{};
  bool relaxed = false;    ///< Publishes no earlier access.
  bool overtakes = false;  ///< In lockstep: may precede the end of the reads of the Move before it.
};

/// Takes 1 from a counter, waiting until it can. On a Flag it takes nothing and waits for `reach` posts.
struct Wait {
  CounterId counter{};
  bool relaxed = false;
  std::uint32_t reach = 0;
};

/// All threads of the block meet.
struct Join {};

/// A Join that also waits until `blocks` blocks of the rank have arrived on this id.
struct Barrier {
  std::uint32_t id = 0;
  std::uint32_t blocks = 0;
};

/// The thread waits until the earlier requests on its port are complete.
struct Flush {};

/// Runs the next `length` primitives `trips` times. Repeats do not nest.
struct Repeat {
  ExprId trips{};
  std::uint32_t length = 0;
};

struct Primitive {
  std::variant<Move, Post, Wait, Join, Barrier, Flush, Repeat> action;
  OpId op{};
  /// For a Move, Post or Flush: the thread only hands it to this port's proxy, which carries out requests in
  /// order.
  PortId port = PortId::None;
  /// Who executes it. Threads do not wait for each other, except at a Join or Barrier or in lockstep.
  Thread thread = Thread::All;
};

enum class CounterKind : std::uint8_t {
  Channel,    ///< One direction between two ranks. Persists over launches.
  Semaphore,  ///< Shared by the blocks of one rank. Persists over launches.
  Flag,       ///< One block's progress, back at 0 for each tile and launch.
};

struct Counter {
  CounterKind kind = CounterKind::Channel;
  Rank poster{};
  Rank waiter{};
  std::uint32_t number = 0;  ///< Which channel between the two, which semaphore, or which block.
  std::int64_t initial = 0;
  bool atomicPosts = true;  ///< If not, unordered posts corrupt the count.
  bool atomicWaits = true;
  bool losesWakeUps = false;  ///< A new waiter can hide a post from one that is already spinning.
};

/// One end of a port channel. A rank's ports share one proxy thread.
struct Port {
  Rank rank{};
  Rank peer{};
  bool relaxedQueue = false;  ///< Handing over a request publishes no earlier store.
};

struct Fifo {
  Rank sender{};
  Rank receiver{};
  std::uint32_t channel = 0;
  std::uint32_t depth = 0;  ///< Messages in flight, whatever their size.
};

struct Block {
  Rank rank{};
  std::uint32_t number = 0;  ///< Within the rank.
  std::uint32_t firstPrimitive = 0;
  std::uint32_t primitiveCount = 0;
};

struct RankLayout {
  std::array<ExprId, 3> bufferBytes{};  ///< By Buffer.
  ExprId chunkBytes{};                  ///< The first chunk's; for messages to users.
  std::uint32_t blockCount = 0;
  Site site;
};

/// The multiples of `step` from `min` to `max`.
struct SizeRange {
  Bytes min;
  Bytes max;
  Bytes step;
  [[nodiscard]] bool empty() const { return max < min; }
  [[nodiscard]] bool contains(Bytes size) const {
    return min <= size && size <= max && size.count % step.count == 0;
  }
  [[nodiscard]] static SizeRange within(Bytes lowest, Bytes highest, Bytes step);
};

/// Where a chunk exceeds `tile`, every Move covers one chunk and each block runs its primitives once per
/// tile, pass t moving bytes [t * tile, (t + 1) * tile) of each range. Nothing separates the passes.
struct Tiling {
  ExprId chunkBytes{};
  Bytes tile;
};

/// Every Repeat cuts rows of `rowBytes` into columns of `columnBytes`, and iteration i touches only column i
/// of each row. Outside Repeats, Moves cover whole rows. This lets the proof use induction on the trip count.
struct Columns {
  std::int64_t rowsPerMessage = 1;
  Bytes columnBytes;
  std::optional<std::int64_t> ringColumns;  ///< Longer scratch rows wrap round after this many.
  bool ringKeepsColumns = false;            ///< The rule above also holds for rows that wrap.
  std::optional<std::int64_t> tripsWrapAt;
};

/// Every Move in a Repeat goes once over its operands, a column an iteration, and no packets are used.
struct Sweeps {
  Bytes longestTrip;  ///< The most that the message must grow by for one more trip.
  Bytes upTo;         ///< Above this, some trip count wraps.
};

struct Program {
  std::shared_ptr<const Source> source;
  Format format = Format::Json;
  Runtime runtime;
  Dialect dialect = Dialect::Release010;  ///< Of JSON: the newest whose ops the file could be given.
  bool canDoubleScratch = false;          ///< It has one scratch buffer, and a key to ask for two.
  Collective collective = Collective::Unknown;
  std::vector<Placement> placements;  ///< Each must be right.
  Protocol protocol = Protocol::Simple;
  std::uint32_t threadsPerBlock = 0;  ///< 0 where the runtime chooses.
  bool lockstep = false;              ///< A block's threads do every primitive together.
  bool halvesDiffer = false;          ///< Even launches are not odd launches with the scratch halves swapped.

  SizeRange sizes;  ///< The message sizes that the runtime admits, apart from `equalAtLoad`.
  std::vector<std::array<ExprId, 2>> equalAtLoad;  ///< The loader refuses a size at which a pair differs.
  Bytes largestAddressable = kLargestMessage;
  std::optional<Tiling> tiling;
  std::optional<Columns> columns;
  std::optional<Sweeps> sweeps;
  /// Only for the proof of Sweeps: each Repeat is to run once, and its Moves cover their whole operands.
  bool loopsCollapsed = false;

  ExprPool exprs;
  Table<Rank, RankLayout> ranks;
  Table<BlockId, Block> blocks;  ///< By rank, then number.
  std::vector<Primitive> primitives;
  std::vector<Operand> operands;
  Table<OpId, Site> ops;
  Table<CounterId, Counter> counters;
  Table<PortId, Port> ports;
  Table<FifoId, Fifo> fifos;

  bool hasMeaning = true;                ///< If not, a finding says why the primitives cannot be trusted.
  std::vector<std::string> passedOver;   ///< Why each runtime that is tried earlier was not chosen.
  Deviations deviationsUsed;             ///< Those that changed a primitive.
  std::vector<Finding> findings;         ///< What is wrong whatever the size and schedule.
  std::vector<std::string> assumptions;  ///< What the runtime needs of its caller.
  std::vector<std::string> unmodelled;   ///< Anything here rules out a proof.

  [[nodiscard]] std::span<const Primitive> primitivesOf(const Block& block) const {
    return std::span(primitives).subspan(block.firstPrimitive, block.primitiveCount);
  }
  [[nodiscard]] std::span<const Operand> operandsOf(const Move& move) const {
    return std::span(operands).subspan(move.firstOperand, move.sourceCount + move.targetCount);
  }
  [[nodiscard]] std::span<const Operand> sources(const Move& move) const {
    return operandsOf(move).first(move.sourceCount);
  }
  [[nodiscard]] std::span<const Operand> targets(const Move& move) const {
    return operandsOf(move).last(move.targetCount);
  }

  /// Whether the loader accepts this size. Ignores the bounds of `sizes`.
  [[nodiscard]] bool loadsAt(Bytes size) const;

  /// Whether the runtime has this deviation. Lowering asks only where it would matter, so a yes is recorded.
  [[nodiscard]] bool deviates(Deviation deviation);

  /// Appends a Move's operands and returns the Move.
  [[nodiscard]] Move makeMove(ExprId length, std::span<const Operand> from, std::span<const Operand> to,
                              std::uint8_t unit);
};

}  // namespace planverify::plans
