#include "verify/execution.h"

#include <algorithm>
#include <utility>

#include "verify/moves.h"
#include "verify/packet_knowledge.h"
#include "verify/signals.h"

namespace planverify::verify {
namespace {

using plans::BlockId;
using plans::Move;
using plans::Primitive;
using plans::Thread;

/// The steps of one thread of a block or, in lane 0, those of all its threads.
struct Lane {
  struct Entry {
    Step step;
    std::uint32_t position;     ///< In the block's program order.
    std::uint32_t pollsBefore;  ///< Polls by all threads that come earlier.
  };
  std::vector<Entry> queue;
  std::size_t head = 0;
  std::optional<Stall> stall;
  NodeId last = NodeId::None;  ///< Since the latest Join.
  ChainId chain = ChainId::None;

  [[nodiscard]] bool idle() const { return head == queue.size(); }
};

struct BlockState {
  std::uint32_t next = 0;  ///< The primitive to fetch.
  std::uint32_t end = 0;
  std::uint32_t loopStart = 0;
  std::uint32_t loopEnd = 0;  ///< 0 outside a Repeat.
  std::uint32_t iteration = 0;
  std::int64_t trips = 0;
  bool finished = false;

  std::vector<Lane> lanes{1};
  std::size_t queued = 0;
  std::uint32_t fetched = 0;
  std::uint32_t pollsFetched = 0;
  std::uint32_t pollsDone = 0;

  ChainId spine{};
  NodeId join = NodeId::None;
  std::optional<std::size_t> barrierRound;
  PacketKnowledge packets;
};

class Execution {
 public:
  explicit Execution(Trace& trace)
      : trace_(trace),
        program_(trace.program),
        graph_(trace.graph),
        agenda_(program_.blocks.size()),
        memory_(trace),
        moves_(trace, memory_, agenda_),
        signals_(trace, agenda_),
        blocks_(program_.blocks.size()) {
    for (BlockState& block : blocks_) block.spine = graph_.addChain();
  }

  void run(Outcome& outcome) {
    addBoundary();
    while (launch_ < trace_.setting.launches) {
      for (std::size_t i = 0; i < blocks_.size(); ++i) begin(idAt<BlockId>(i));
      while (const std::optional<BlockId> block = agenda_.next()) resume(*block);
      if (!std::ranges::all_of(blocks_, &BlockState::finished)) return recordStalls();
      moves_.checkFifosEmpty();
      outcome.inspect(memory_, launch_++);
      if (!program_.lockstep) addBoundary();
    }
  }

 private:
  void addBoundary() {
    const bool shared = trace_.setting.allow.barrierBetweenLaunches;
    Table<Rank, NodeId> nodes;
    auto block = blocks_.begin();
    for (std::size_t index = 0; index < program_.ranks.size(); ++index) {
      const auto rank = idAt<Rank>(index);
      if (shared && index > 0) {
        nodes.push_back(nodes.back());
        continue;
      }
      const auto end = shared ? blocks_.end() : block + program_.ranks[rank].blockCount;
      for (; block != end; ++block) graph_.link(block->join, Strength::Publishes);
      const NodeId before = launch_ == 0 ? NodeId::None : trace_.boundaries.back()[rank];
      graph_.link(before, Strength::Publishes);
      nodes.push_back(graph_.add({{.moment = {0, launch_}},
                                  Role::Boundary,
                                  launch_ == 0 ? graph_.addChain() : graph_[before].chain}));
    }
    for (std::size_t rank = 0; rank < nodes.size(); ++rank)
      memory_.handToCaller(idAt<Rank>(rank), nodes[idAt<Rank>(rank)]);
    trace_.boundaries.push_back(std::move(nodes));
  }

  void begin(BlockId id) {
    const plans::Block& declared = program_.blocks[id];
    BlockState& block = blocks_[id];
    block.next = declared.firstPrimitive;
    block.end = declared.firstPrimitive + declared.primitiveCount;
    block.finished = false;
    graph_.link(trace_.boundaries.back()[declared.rank], Strength::Publishes);
    join(block, {.block = id, .moment = {0, launch_}});
    agenda_.wake(id);
  }

  void resume(BlockId id) {
    BlockState& block = blocks_[id];
    if (block.finished) return;
    drain(block);
    while (!program_.lockstep || block.queued == 0) {
      trace_.setting.deadline.tick();
      if (block.next == block.loopEnd && block.loopEnd != 0) {
        if (++block.iteration < block.trips) {
          block.next = block.loopStart;
        } else {
          block.loopEnd = block.iteration = 0;
        }
      }
      if (block.next == block.end) {
        if (block.queued > 0) return;
        join(block, {.block = id, .moment = {0, launch_}});
        block.finished = true;
        return;
      }
      if (!fetch(block, {id, block.next, {block.iteration, launch_}})) return;
      ++block.next;
    }
  }

  // Returns false where the whole block has to wait.
  bool fetch(BlockState& block, Step step) {
    const Primitive& primitive = trace_.primitiveOf(step);
    step.thread = primitive.thread;
    if (const auto* move = std::get_if<Move>(&primitive.action)) {
      fetchMove(block, step, *move);
    } else if (const auto* repeat = std::get_if<plans::Repeat>(&primitive.action)) {
      block.trips = trace_.layout.trips(*repeat);
      if (block.trips > 0 && repeat->length > 0) {
        block.loopStart = block.next + 1;
        block.loopEnd = block.loopStart + repeat->length;
      } else {
        block.next += repeat->length;
      }
    } else if (const auto* barrier = std::get_if<plans::Barrier>(&primitive.action)) {
      return block.queued == 0 && passBarrier(block, step, *barrier);
    } else if (std::holds_alternative<plans::Join>(primitive.action)) {
      if (block.queued > 0) return false;
      join(block, step);
    } else {
      issue(block, step);
    }
    return true;
  }

  void fetchMove(BlockState& block, Step step, const Move& move) {
    const Affine length = trace_.layout.value(move.length, step.moment);
    if (length == 0) return;
    moves_.checkBounds(step, move);
    if (length < 0) return;
    step.unitBytes = moves_.unitOf(move, step.moment);
    if (!trace_.setting.perThread || step.unitBytes == 0) {
      issue(block, step);
      block.pollsFetched += !program_.lockstep && polls(move) ? 1 : 0;
      return;
    }
    for (; step.unit < fixed(length) / step.unitBytes; ++step.unit) {
      step.thread = idAt<Thread>(step.unit % program_.threadsPerBlock);
      issue(block, step);
    }
  }

  [[nodiscard]] bool polls(const Move& move) const {
    return std::ranges::any_of(program_.sources(move),
                               [](const auto& source) { return scaleOf(source) > 1; });
  }

  bool passBarrier(BlockState& block, const Step& step, const plans::Barrier& barrier) {
    if (!block.barrierRound) {
      join(block, step);
      block.barrierRound = signals_.arrive(barrier, block.join);
    }
    if (signals_.meeting(*block.barrierRound) == NodeId::None) return false;
    graph_.link(signals_.meeting(*block.barrierRound), Strength::Publishes);
    join(block, step);
    block.barrierRound.reset();
    return true;
  }

  void join(BlockState& block, const Step& step) {
    graph_.link(block.join, Strength::Publishes);
    for (Lane& lane : block.lanes) graph_.link(std::exchange(lane.last, NodeId::None), Strength::Publishes);
    block.packets.linkJoin(graph_);
    const NodeId node = graph_.add({step, Role::Join, block.spine});
    graph_[node].opening = node;
    if (block.join != NodeId::None) graph_[block.join].next = node;
    block.join = node;
  }

  void issue(BlockState& block, const Step& step) {
    const std::size_t index = step.thread == Thread::All ? 0 : indexOf(step.thread) + 1;
    if (index >= block.lanes.size()) block.lanes.resize(index + 1);
    Lane& lane = block.lanes[index];
    if (lane.chain == ChainId::None)
      lane.chain = program_.lockstep ? block.spine : index > 0 ? graph_.addChain() : ChainId::None;
    const Lane::Entry entry{step, block.fetched++, block.pollsFetched};
    if (lane.idle() && attempt(block, lane, entry)) return;
    lane.queue.push_back(entry);
    ++block.queued;
  }

  void drain(BlockState& block) {
    for (std::size_t before = 0; block.queued > 0 && std::exchange(before, block.queued) != block.queued;) {
      for (Lane& lane : block.lanes) {
        for (; !lane.idle() && attempt(block, lane, lane.queue[lane.head]); ++lane.head) --block.queued;
        if (!lane.idle()) continue;
        lane.queue.clear();
        lane.head = 0;
      }
    }
  }

  // Any thread may own a unit of a step for all threads, so the step waits for each, and each for its poll.
  [[nodiscard]] static bool heldByOtherLanes(const BlockState& block, const Lane::Entry& entry) {
    if (block.queued == 0) return false;
    if (entry.step.thread != Thread::All) return block.pollsDone < entry.pollsBefore;
    return std::ranges::any_of(block.lanes, [&](const Lane& lane) {
      return !lane.idle() && lane.queue[lane.head].position < entry.position;
    });
  }

  bool attempt(BlockState& block, Lane& lane, const Lane::Entry& entry) {
    lane.stall.reset();
    if (heldByOtherLanes(block, entry)) return false;
    const Step& step = entry.step;
    const Primitive& primitive = trace_.primitiveOf(step);
    const auto* post = std::get_if<plans::Post>(&primitive.action);
    if (post != nullptr && !signals_.mayPost(step, *post)) return false;
    if (primitive.port != plans::PortId::None) {
      request(block, lane, step);
    } else if (post != nullptr) {
      const NodeId node = post->overtakes ? overtake(lane, step) : append(block, lane, step, Role::Sync);
      signals_.post(*post, {node, node});
    } else if (const auto* wait = std::get_if<plans::Wait>(&primitive.action)) {
      if (!signals_.mayPass(step, *wait)) {
        lane.stall = Stall{step, Obstacle::Counter};
        return false;
      }
      const NodeId approach = lane.last != NodeId::None ? lane.last : block.join;
      signals_.linkRelease(*wait);
      signals_.pass(*wait, {append(block, lane, step, wait->relaxed ? Role::Sync : Role::Acquire), approach});
    } else {
      const Move& move = std::get<Move>(primitive.action);
      lane.stall = moves_.obstacleTo(step, move);
      if (lane.stall) return false;
      perform(block, lane, step, move);
    }
    return true;
  }

  void request(BlockState& block, Lane& lane, const Step& step) {
    const Primitive& primitive = trace_.primitiveOf(step);
    const NodeId handOver = append(block, lane, step, Role::Sync);
    const NodeId carried = signals_.carryOut(primitive.port, handOver);
    if (const auto* move = std::get_if<Move>(&primitive.action)) {
      moves_.perform(*move, carried, carried);
    } else if (const auto* post = std::get_if<plans::Post>(&primitive.action)) {
      signals_.post(*post, {carried, handOver});
    } else {
      graph_.link(carried, Strength::Publishes);
      append(block, lane, step, Role::Acquire);
    }
  }

  void perform(BlockState& block, Lane& lane, const Step& step, const Move& move) {
    moves_.linkMessage(move);
    block.packets.linkSightings(trace_, step, moves_.sightings());
    const NodeId sent = append(block, lane, step, Role::Data, &move);
    // An LL step stores to its peer first, so its message says nothing of its local store.
    const bool storesLast =
        program_.lockstep && program_.protocol == plans::Protocol::LL && move.targetCount > 1;
    moves_.perform(move, sent, storesLast ? append(block, lane, step, Role::Data) : sent);
    if (trace_.isSpread(sent) && !moves_.sightings().empty()) {
      block.packets.addPoll(trace_, sent);
      ++block.pollsDone;
    }
  }

  // A post that follows whatever its block's latest Move follows, but not the Move.
  NodeId overtake(const Lane& lane, const Step& step) {
    NodeId before = lane.last;
    while (graph_[before].step.primitive == graph_[lane.last].step.primitive)
      before = graph_.edgesInto(before).front().from;
    graph_.link(before, Strength::Publishes);
    graph_.link(lane.last, Strength::Blocks);
    return graph_.add({step, Role::Sync, graph_.addChain(), graph_[lane.last].opening});
  }

  NodeId append(BlockState& block, Lane& lane, const Step& step, Role role, const Move* sending = nullptr) {
    const bool spread = lane.chain == ChainId::None;
    graph_.link(spread || lane.last == NodeId::None ? block.join : lane.last, Strength::Publishes);
    if (sending != nullptr) moves_.linkRoom(*sending);
    block.packets.linkPolls(trace_, step);
    if (spread && trace_.setting.keepsBlockingEdges) {
      for (const Lane& other : block.lanes) graph_.link(other.last, Strength::Blocks);
    }
    const NodeId node = graph_.add({step, role, lane.chain, block.join});
    if (spread && lane.last != NodeId::None) graph_[lane.last].next = node;
    return lane.last = node;
  }

  void recordStalls() {
    for (std::size_t index = 0; index < blocks_.size(); ++index) {
      const auto id = idAt<BlockId>(index);
      const BlockState& block = blocks_[id];
      std::uint32_t pending =
          block.loopEnd != 0 && block.iteration + 1 < block.trips ? block.loopStart : block.next;
      if (block.barrierRound)
        trace_.stalls.push_back({{id, block.next, {block.iteration, launch_}}, Obstacle::Barrier});
      for (const Lane& lane : block.lanes) {
        if (lane.stall) trace_.stalls.push_back(*lane.stall);
        for (std::size_t i = lane.head; i < lane.queue.size(); ++i)
          pending = std::min(pending, lane.queue[i].step.primitive);
      }
      trace_.pending.push_back(pending);
    }
  }

  Trace& trace_;
  const plans::Program& program_;
  Graph& graph_;
  Agenda agenda_;
  Memory memory_;
  Moves moves_;
  Signals signals_;
  Table<BlockId, BlockState> blocks_;
  std::uint8_t launch_ = 0;
};

}  // namespace

void execute(Trace& trace, Outcome& outcome) {
  Execution(trace).run(outcome);
  std::ranges::stable_sort(trace.flows, {}, [](const Flow& flow) { return flow.writer.node; });
}

std::int64_t countSteps(const plans::Program& program, const Layout& layout, bool perThread) {
  constexpr std::int64_t kSaturated = std::int64_t{1} << 40;
  std::int64_t steps = 0;
  std::int64_t trips = 1;
  std::uint32_t loopLeft = 0;
  for (const Primitive& primitive : program.primitives) {
    std::int64_t units = 1;
    const auto* move = std::get_if<Move>(&primitive.action);
    if (perThread && move != nullptr && move->unit != 0)
      units = std::clamp<std::int64_t>(layout.value(move->length).value / move->unit, 1, 1 << 24);
    steps = std::min(steps + units * (loopLeft > 0 ? trips : 1), kSaturated);
    loopLeft -= loopLeft > 0 ? 1 : 0;
    if (const auto* repeat = std::get_if<plans::Repeat>(&primitive.action)) {
      trips = std::clamp<std::int64_t>(layout.trips(*repeat), 0, std::int64_t{1} << 32);
      loopLeft = repeat->length;
    }
  }
  return steps;
}

}  // namespace planverify::verify
