#include "hwexec/assemble.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "hwexec/abreast.h"
#include "hwexec/modules.h"

namespace planverify::hwexec {
namespace {

using plans::Buffer;
using plans::Collective;
using plans::Encoding;

constexpr std::size_t kMostInstructions = 50'000'000;
constexpr std::size_t kMostSpaces = std::size_t{1} << (64 - Image::kOffsetBits);
constexpr Word kSpaceAlignment = 128;

Workload workloadOf(const plans::Program& program, const Call& call) {
  const Collective collective = program.collective;
  const bool splits = plans::splitsByRank(collective);
  Origin origin = Origin::AllRanks;
  if (splits && shareBuffer(collective) != Buffer::Output) origin = Origin::RankOfPart;
  if (collective == Collective::Broadcast || collective == Collective::Scatter) origin = Origin::Root;
  if (collective == Collective::SendRecv) origin = Origin::RankAtStride;
  if (collective == Collective::Unknown) origin = Origin::Unknown;
  const std::int64_t elements = call.size.count / traitsOf(call.element).bytes;
  return {.element = call.element,
          .op = call.op,
          .origin = origin,
          .bias = call.bias,
          .takesOwnShare = splits && shareBuffer(collective) != Buffer::Input,
          .endsAtRoot = collective == Collective::Reduce || collective == Collective::Gather,
          .keepsInput = call.placement == plans::Placement::OutOfPlace && origin != Origin::Unknown,
          .ranks = static_cast<std::uint32_t>(program.ranks.size()),
          .parameter = call.parameter,
          .shareElements = std::max<std::int64_t>(1, elements / (splits ? std::ssize(program.ranks) : 1))};
}

class Assembler {
 public:
  Assembler(const plans::Program& program, const Call& call, const Table<Rank, std::uint32_t>& domains)
      : program_(program),
        call_(call),
        domains_(domains),
        values_{{{program.exprs, call.size.count, false}, {program.exprs, call.size.count, true}}},
        postsPerTile_(program.counters.size()),
        connections_(program.fifos.size()) {
    image_.workload = workloadOf(program, call);
    if (program.tiling && value(program.tiling->chunkBytes) > program.tiling->tile.count) {
      tileBytes_ = program.tiling->tile.count;
      tiles_ = (value(program.tiling->chunkBytes) + tileBytes_ - 1) / tileBytes_;
    }
    for (const plans::Primitive& primitive : program.primitives) {
      if (const auto* post = std::get_if<plans::Post>(&primitive.action)) ++postsPerTile_[post->counter];
    }
  }

  Image run() && {
    for (std::size_t rank = 0; rank < program_.ranks.size(); ++rank) layOut(idAt<Rank>(rank));
    for (const plans::Counter& counter : program_.counters) counters_.add(newCounter(counter.waiter));
    const plans::Block* next = program_.blocks.data();
    for (std::size_t rank = 0; rank < program_.ranks.size(); ++rank) {
      rank_ = idAt<Rank>(rank);
      const std::uint32_t count = program_.ranks[rank_].blockCount;
      if (count == 0) addBlock(0, 1, {});
      for (std::uint32_t number = 0; number < count; ++number)
        addBlock(number, count, program_.primitivesOf(*next++));
    }
    for (const Connection& connection : connections_) closeConnection(connection);
    placeSpaces();
    setAbreast(image_.instructions);
    return std::move(image_);
  }

 private:
  struct RankSpaces {
    std::array<Extent, 3> buffers;
    Extent bias;
    Address requests = 0;
    Address kernelEnds = 0;
  };

  /// Message k of a launch takes slot k mod depth. Some instructions need the launch's message count, and
  /// are completed once that is known.
  struct Connection {
    struct End {
      std::uint32_t messages = 0;
      std::vector<std::size_t> waits;
      std::vector<std::size_t> packetOperands;
    };
    End sender;
    End receiver;
    std::uint32_t depth = 0;
    Address landed = 0;
    Address freed = 0;
    std::vector<Address> slots;
    std::vector<Address> staging;  ///< In the sender's memory, if it cannot reach the receiver's.
  };

  std::int64_t value(plans::ExprId id, int parity = 0) { return values_[parity](id, trip_); }
  [[nodiscard]] bool reaches(Rank rank) const { return domains_[rank] == domains_[rank_]; }
  [[nodiscard]] bool sendsPackets() const { return program_.protocol == plans::Protocol::LL; }

  [[noreturn]] void refuse(std::string_view what) const {
    const plans::Site& site = program_.ops[idAt<plans::OpId>(op_)];
    throw Refusal(fmt::format("at {}, {} of rank {}, block {}, op {} {}", toString(call_.size), site.name,
                              site.rank, site.block, site.op, what));
  }

  Address newSpace(Rank rank, Word bytes) {
    if (sizes_.size() == kMostSpaces) throw Refusal("the plan has too many connections to replay");
    image_.spaces.push_back({rank});
    sizes_.push_back(bytes);
    return Word{sizes_.size() - 1} << Image::kOffsetBits;
  }
  Address newCounter(Rank rank) { return newSpace(rank, sizeof(Counter)); }

  /// `base` moved on by `offset`, in a space that has grown to hold `bytes` from there.
  Address claim(Address base, std::int64_t offset, std::int64_t bytes) {
    constexpr std::int64_t kLimit = std::int64_t{1} << Image::kOffsetBits;
    const std::int64_t start = static_cast<std::int64_t>(base % kLimit) + offset;
    if (start < 0 || bytes >= kLimit - start) refuse("lies far outside its buffer");
    Word& size = sizes_[base >> Image::kOffsetBits];
    size = std::max<Word>(size, start + bytes);
    return base + offset;
  }

  // Scratch starts empty and grows with use, since plans may declare far more than they touch.
  void layOut(Rank rank) {
    const auto bytesOf = [&](Buffer buffer) {
      return value(program_.ranks[rank].bufferBytes[indexOf(buffer)]);
    };
    Extent input{0, bytesOf(Buffer::Input)};
    Extent output{0, bytesOf(Buffer::Output)};
    if (call_.placement == plans::Placement::InPlace) {
      input.start = output.start = newSpace(rank, std::max(input.bytes, output.bytes));
      if (const auto share = shareBuffer(program_.collective)) {
        Extent& inner = *share == Buffer::Input ? input : output;
        inner.start += inner.bytes * indexOf(rank);
      }
    } else {
      input.start = newSpace(rank, input.bytes);
      output.start = newSpace(rank, output.bytes);
    }
    const std::int64_t biasBytes = call_.bias ? output.bytes : 0;
    ranks_.add({{input, output, {newSpace(rank, 0)}},
                {newSpace(rank, biasBytes), biasBytes},
                newCounter(rank),
                newCounter(rank)});
  }

  void placeSpaces() {
    image_.bytesOf.resize(program_.ranks.size());
    for (std::size_t space = 0; space < sizes_.size(); ++space) {
      Word& used = image_.bytesOf[image_.spaces[space].rank];
      image_.spaces[space].offset = used;
      used += (sizes_[space] + kSpaceAlignment - 1) / kSpaceAlignment * kSpaceAlignment;
    }
  }

  std::size_t emit(Instruction instruction) {
    if (image_.instructions.size() == kMostInstructions) {
      throw Refusal(
          fmt::format("at {}, the plan unrolls into more than {} instructions; give a smaller --bytes",
                      toString(call_.size), kMostInstructions));
    }
    instruction.op = op_;
    image_.instructions.push_back(instruction);
    return image_.instructions.size() - 1;
  }

  /// For one thread.
  std::size_t emit(Verb verb, Address counter, Order order, std::int64_t amount = 0) {
    if (!program_.lockstep && op_ != kNoOp) block_.namedThreads = std::max(block_.namedThreads, thread_ + 1U);
    image_.usesProxy |= verb == Verb::Send || verb == Verb::Signal || verb == Verb::Flush;
    return emit({.verb = verb, .order = order, .thread = thread_, .counter = counter, .amount = amount});
  }

  void join() {
    if (!program_.lockstep || image_.instructions.back().verb != Verb::Join) emit({Verb::Join});
  }

  void meet(Address counter, std::uint32_t blocks) {
    emit({Verb::Join});
    if (blocks <= 1) return;
    emit({.verb = Verb::Meet, .order = Order::Device, .thread = 0, .counter = counter, .amount = blocks});
    emit({Verb::Join});
  }

  void addBlock(std::uint32_t number, std::uint32_t count, std::span<const plans::Primitive> primitives) {
    const RankSpaces& own = ranks_[rank_];
    block_ = {{}, indexOf(rank_), number, count, 0, own.buffers[0], own.buffers[1], own.bias, own.requests};
    const auto begin = [&](Stage stage) {
      block_.starts[indexOf(stage)] = image_.instructions.size();
      op_ = kNoOp;
    };
    const auto callersWork = [&](Verb verb) {
      emit({verb});
      meet(own.kernelEnds, count);
    };
    begin(Stage::Fill);
    callersWork(Verb::Fill);
    begin(Stage::Plan);
    for (tile_ = 0; tile_ < tiles_; ++tile_) addAll(primitives);
    begin(Stage::Close);
    meet(own.kernelEnds, count);
    begin(Stage::Check);
    if (call_.bias || call_.op == Operator::Avg) callersWork(Verb::Finish);
    callersWork(Verb::Check);
    begin(Stage::End);
    image_.blocks.push_back(block_);
  }

  void addAll(std::span<const plans::Primitive> primitives) {
    for (std::size_t at = 0; at < primitives.size(); ++at) {
      const plans::Primitive& primitive = primitives[at];
      op_ = indexOf(primitive.op);
      thread_ = primitive.thread == plans::Thread::All ? 0 : indexOf(primitive.thread);
      if (const auto* repeat = std::get_if<plans::Repeat>(&primitive.action)) {
        const std::int64_t trips = repeat->length == 0 ? 0 : value(repeat->trips);
        for (trip_ = 0; trip_ < trips; ++trip_) addAll(primitives.subspan(at + 1, repeat->length));
        trip_ = 0;
        at += repeat->length;
      } else {
        std::visit([&](const auto& action) { add(action, primitive.port); }, primitive.action);
      }
    }
  }

  void add(const plans::Repeat& /*repeat*/, plans::PortId /*port*/) {}
  void add(plans::Join /*join*/, plans::PortId /*port*/) { join(); }

  void add(plans::Flush /*flush*/, plans::PortId port) {
    if (port != plans::PortId::None) emit(Verb::Flush, 0, Order::System, indexOf(program_.ports[port].peer));
  }

  void add(const plans::Barrier& barrier, plans::PortId /*port*/) {
    const auto [entry, isNew] = barriers_.try_emplace({rank_, barrier.id});
    if (isNew) entry->second = newCounter(rank_);
    meet(entry->second, barrier.blocks);
  }

  [[nodiscard]] Order orderOf(plans::CounterId counter, bool relaxed) const {
    if (relaxed) return Order::Relaxed;
    return program_.counters[counter].kind == plans::CounterKind::Channel ? Order::System : Order::Device;
  }

  void requireReach(Rank rank) const {
    if (reaches(rank)) return;
    refuse(
        fmt::format("needs the memory of rank {}, which it reaches only through MPI; only port channels and "
                    "XML connections can go that way",
                    indexOf(rank)));
  }

  void add(const plans::Post& post, plans::PortId port) {
    if (port == plans::PortId::None) requireReach(program_.counters[post.counter].waiter);
    emit(port == plans::PortId::None ? Verb::Post : Verb::Signal, counters_[post.counter],
         orderOf(post.counter, post.relaxed));
  }

  void add(const plans::Wait& wait, plans::PortId /*port*/) {
    const plans::Counter& counter = program_.counters[wait.counter];
    const Order order = orderOf(wait.counter, wait.relaxed);
    if (counter.kind != plans::CounterKind::Flag) {
      emit(Verb::Take, counters_[wait.counter], order, counter.initial);
      return;
    }
    const std::int64_t posts = postsPerTile_[wait.counter];
    const std::size_t reach = emit(Verb::Reach, counters_[wait.counter], order, tile_ * posts + wait.reach);
    image_.instructions[reach].perLaunch = tiles_ * posts;
  }

  void add(const plans::Move& move, plans::PortId port) {
    std::int64_t length = value(move.length);
    if (tiles_ > 1) length = std::clamp<std::int64_t>(length - tile_ * tileBytes_, 0, tileBytes_);
    if (length <= 0 || move.sourceCount == 0) return;

    Instruction instruction{.verb = Verb::Move,
                            .sources = static_cast<std::uint16_t>(move.sourceCount),
                            .targets = static_cast<std::uint16_t>(move.targetCount),
                            .firstOperand = static_cast<std::uint32_t>(image_.operands.size()),
                            .amount = length};
    const std::span<const plans::Operand> operands = program_.operandsOf(move);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const bool isMessage = operands[i].encoding == Encoding::Message;
      if (!isMessage && (port == plans::PortId::None || i == 0)) requireReach(operands[i].rank);
      image_.operands.push_back(isMessage ? openMessage(operands[i].fifo, i >= move.sourceCount, length)
                                          : inBuffer(operands[i], length));
    }
    if (port != plans::PortId::None) return send(instruction.firstOperand, length);

    chooseAccesses(move, instruction);
    if (program_.lockstep) join();
    emit(instruction);
    if (program_.lockstep) join();
    for (std::size_t i = operands.size(); i-- > 0;) {
      if (operands[i].encoding == Encoding::Message)
        closeMessage(operands[i].fifo, i >= move.sourceCount, length);
    }
  }

  void chooseAccesses(const plans::Move& move, Instruction& instruction) {
    Word plainStarts = 0;
    Word packetStarts = 0;
    bool packets = false;
    for (const Operand& operand : std::span(image_.operands).subspan(instruction.firstOperand)) {
      (operand.firstFlag == 0 ? plainStarts : packetStarts) |= operand.start[0] | operand.start[1];
      packets |= operand.firstFlag != 0;
    }
    image_.hasPackets |= packets;
    instruction.unit = move.unit != 0 ? move.unit : packets ? sizeof(Word) : sizeof(Vector);
    instruction.vectors = !packets && instruction.unit == sizeof(Vector) && plainStarts % sizeof(Vector) == 0;
    if (packetStarts % sizeof(Word) != 0) refuse("has packets that are not aligned to 8 bytes");
    const int elementBytes = traitsOf(call_.element).bytes;
    if (move.sourceCount > 1 && (instruction.amount | instruction.unit) % elementBytes != 0)
      refuse(fmt::format("adds parts of {}-byte elements; give another --bytes or --dtype", elementBytes));
  }

  void send(std::uint32_t firstOperand, std::int64_t bytes) {
    image_.instructions[emit(Verb::Send, 0, Order::System, bytes)].firstOperand = firstOperand;
  }

  static std::int64_t storedBytes(std::int64_t payload, bool packets) {
    return packets ? (payload + 3) / 4 * 8 : payload;
  }

  Operand inBuffer(const plans::Operand& operand, std::int64_t length) {
    const bool packets = operand.encoding == Encoding::Packets;
    Operand result{{}, packets ? 1U : 0U, 1};
    for (const int parity : {0, 1}) {
      result.start[parity] =
          claim(ranks_[operand.rank].buffers[indexOf(operand.buffer)].start,
                value(operand.offset, parity) + tile_ * tileBytes_, storedBytes(length, packets));
    }
    return result;
  }

  Connection& connectionOf(plans::FifoId id) {
    Connection& connection = connections_[id];
    if (connection.depth > 0) return connection;
    const plans::Fifo& fifo = program_.fifos[id];
    connection.depth = fifo.depth;
    connection.landed = newCounter(fifo.receiver);
    connection.freed = newCounter(fifo.sender);
    for (std::uint32_t slot = 0; slot < fifo.depth; ++slot) {
      connection.slots.push_back(newSpace(fifo.receiver, 0));
      if (domains_[fifo.sender] != domains_[fifo.receiver])
        connection.staging.push_back(newSpace(fifo.sender, 0));
    }
    return connection;
  }

  // A credit for packets need not be ordered: the loads that it vouches for ended before a Join.
  [[nodiscard]] Order creditOrder() const { return sendsPackets() ? Order::Relaxed : Order::System; }

  /// Waits for room or for the message, and returns where it goes or lies.
  Operand openMessage(plans::FifoId id, bool sends, std::int64_t length) {
    Connection& connection = connectionOf(id);
    Connection::End& end = sends ? connection.sender : connection.receiver;
    const std::uint32_t number = end.messages++;
    thread_ = sends ? 1 : 0;
    if (sends) {
      end.waits.push_back(emit(Verb::Reach, connection.freed, creditOrder(), number));
    } else if (!sendsPackets()) {
      end.waits.push_back(emit(Verb::Reach, connection.landed, Order::System, number + 1));
    }
    if (sendsPackets()) end.packetOperands.push_back(image_.operands.size());
    const auto& slots = sends && !connection.staging.empty() ? connection.staging : connection.slots;
    const Address slot = claim(slots[number % connection.depth], 0, storedBytes(length, sendsPackets()));
    return {{slot, slot}, sendsPackets() ? number + 1 : 0};
  }

  void closeMessage(plans::FifoId id, bool sends, std::int64_t length) {
    const Connection& connection = connections_[id];
    const Verb announce = connection.staging.empty() ? Verb::Post : Verb::Signal;
    thread_ = sends ? 0 : 1;
    if (!sends) {
      emit(announce, connection.freed, creditOrder());
      return;
    }
    if (!connection.staging.empty()) {
      const std::uint32_t slot = (connection.sender.messages - 1) % connection.depth;
      const std::int64_t bytes = storedBytes(length, sendsPackets());
      send(image_.operands.size(), bytes);
      for (const Address start : {connection.staging[slot], claim(connection.slots[slot], 0, bytes)})
        image_.operands.push_back({{start, start}});
    }
    if (!sendsPackets()) emit(announce, connection.landed, Order::System);
  }

  void closeConnection(const Connection& connection) {
    for (const Connection::End* end : {&connection.sender, &connection.receiver}) {
      for (const std::size_t wait : end->waits) image_.instructions[wait].perLaunch = end->messages;
      for (const std::size_t operand : end->packetOperands)
        image_.operands[operand].flagsPerLaunch = end->messages;
    }
    // A message waits until the one before it in its slot is read. For the first, that is of the last launch.
    const std::int64_t messages = connection.sender.messages;
    const std::int64_t depth = connection.depth;
    for (const std::size_t wait : connection.sender.waits) {
      std::int64_t& amount = image_.instructions[wait].amount;
      const std::int64_t number = amount;
      amount = 1 + (number >= depth ? number - depth
                                    : number + (messages - 1 - number) / depth * depth - messages);
    }
  }

  const plans::Program& program_;
  const Call& call_;
  const Table<Rank, std::uint32_t>& domains_;
  std::array<plans::Evaluator<std::int64_t>, 2> values_;  ///< By the parity of the launch.
  std::int64_t tiles_ = 1;
  std::int64_t tileBytes_ = 0;
  Table<plans::CounterId, std::int64_t> postsPerTile_;

  Image image_;
  std::vector<Word> sizes_;  ///< By space.
  Table<Rank, RankSpaces> ranks_;
  Table<plans::CounterId, Address> counters_;
  Table<plans::FifoId, Connection> connections_;
  std::map<std::pair<Rank, std::uint32_t>, Address> barriers_;

  Rank rank_{};
  BlockCode block_;
  std::int64_t tile_ = 0;
  std::int64_t trip_ = 0;
  std::uint32_t op_ = kNoOp;
  std::uint16_t thread_ = 0;
};

}  // namespace

Image assemble(const plans::Program& program, const Call& call, const Table<Rank, std::uint32_t>& domains) {
  return Assembler(program, call, domains).run();
}

}  // namespace planverify::hwexec
