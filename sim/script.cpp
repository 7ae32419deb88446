#include "sim/script.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace planverify::sim {
namespace {

using plans::Encoding;

class ScriptWriter {
 public:
  explicit ScriptWriter(Script& script)
      : script_(script), program_(script.program), topology_(script.topology), paths_(program_, topology_) {}

  void write(const Table<Rank, Duration>& delays) {
    script_.gauges.reserve(program_.counters.size() + 3 * program_.fifos.size() + program_.blocks.size());
    addCounters();
    for (const plans::Port& port : program_.ports) addLane(port.rank, port.peer);
    for (const plans::Fifo& fifo : program_.fifos) addConnection(fifo);
    script_.hasPolls = std::ranges::any_of(program_.operands, [](const plans::Operand& operand) {
      return operand.encoding == Encoding::Packets;
    });
    script_.steps.reserve(program_.primitives.size());
    for (const plans::Block& block : program_.blocks)
      addBlock(block, delays.empty() ? Duration{} : delays[block.rank]);
    if (!program_.ports.empty()) {
      script_.firstFlushGauge = idAt<GaugeId>(script_.gauges.size());
      script_.gauges.insert(script_.gauges.end(), program_.blocks.size(), {0, script_.machine.proxyLatency});
    }
    script_.tripCounts.assign(tripCounts_.begin(), tripCounts_.end());
    script_.warnings = paths_.warnings();
    script_.paths = std::move(paths_).release();
    checkResidency();
  }

 private:
  void addCounters() {
    for (const plans::Counter& counter : program_.counters) {
      // Inside a device: a store, and the load that sees it.
      script_.gauges.add({counter.initial, counter.kind == plans::CounterKind::Channel
                                               ? paths_.latency(counter.poster, counter.waiter)
                                               : 2 * script_.machine.memory.latency});
    }
  }

  LaneId addLane(Rank from, Rank to) {
    return script_.lanes.add({from, to, paths_.latency(from, to),
                              topology_.canMap(from, to) ? script_.machine.copyEngine.latency : Duration{}});
  }

  void addConnection(const plans::Fifo& fifo) {
    Connection connection;
    const Duration latency = paths_.latency(fifo.sender, fifo.receiver);
    Duration creditLatency = latency;
    if (!topology_.canMap(fifo.sender, fifo.receiver)) {
      connection.lane = addLane(fifo.sender, fifo.receiver);
      connection.network = paths_.byProxy(fifo.sender, fifo.receiver, Encoding::Message);
      creditLatency += script_.machine.proxyLatency;
    }
    connection.begun = script_.gauges.add({0, latency});
    connection.landed = script_.gauges.add({0, latency});
    connection.room = script_.gauges.add({fifo.depth * kSlicesPerMessage, creditLatency});
    script_.connections.add(connection);
  }

  void addBlock(const plans::Block& block, Duration start) {
    const auto primitives = program_.primitivesOf(block);
    const auto first = static_cast<std::uint32_t>(script_.steps.size());
    script_.blocks.push_back({idAt<plans::BlockId>(script_.blocks.size()), block.rank, first,
                              first + block.primitiveCount, start});
    script_.steps.resize(first + primitives.size());
    Step* const steps = script_.steps.data() + first;
    std::size_t opStart = 0;
    for (std::size_t i = 0; i < primitives.size(); ++i) {
      const plans::Primitive& primitive = primitives[i];
      Step& step = steps[i];
      std::visit([&](const auto& action) { bind(step, action, block.rank, primitive.port); },
                 primitive.action);
      if (primitive.port != plans::PortId::None) step.lane = idAt<LaneId>(indexOf(primitive.port));
      // MSCCL's loader folds steps that only wait into the next one that moves data.
      if (!program_.lockstep || step.verb == Verb::Move) steps[opStart].paysOp = true;
      step.paysMove =
          !program_.lockstep && step.verb == Verb::Move && step.lane == LaneId::None && i == opStart;
      step.endsOp = i + 1 == primitives.size() || primitives[i + 1].op != primitive.op;
      if (step.endsOp) opStart = i + 1;
    }
  }

  void bind(Step& step, const plans::Move& move, Rank rank, plans::PortId port) {
    step.verb = Verb::Move;
    step.amount = move.length;
    for (const plans::Operand& source : program_.sources(move)) {
      if (source.encoding == Encoding::Message) step.in = source.fifo;
      step.polls |= source.encoding == Encoding::Packets;
    }
    for (const plans::Operand& target : program_.targets(move)) {
      if (target.encoding == Encoding::Message) step.out = target.fifo;
      step.feedsPolls |= target.encoding == Encoding::Packets;
    }
    if (port == plans::PortId::None) {
      step.path = paths_.byBlock(rank, move);
    } else {
      step.path = paths_.byProxy(rank, program_.ports[port].peer, Encoding::Plain);
      step.feedsPolls = script_.hasPolls;  // A port carries packets as raw bytes.
    }
  }

  void bind(Step& step, const plans::Post& post, Rank /*rank*/, plans::PortId /*port*/) {
    step.verb = Verb::Post;
    step.gauge = idAt<GaugeId>(indexOf(post.counter));
    step.fences = !post.relaxed && program_.counters[post.counter].kind == plans::CounterKind::Channel;
    ++script_.gauges[step.gauge].postsPerTile;
  }

  void bind(Step& step, const plans::Wait& wait, Rank /*rank*/, plans::PortId /*port*/) {
    step.verb =
        program_.counters[wait.counter].kind == plans::CounterKind::Flag ? Verb::WaitFlag : Verb::Wait;
    step.gauge = idAt<GaugeId>(indexOf(wait.counter));
    step.count = wait.reach;
  }

  void bind(Step& step, const plans::Barrier& barrier, Rank rank, plans::PortId /*port*/) {
    if (barrier.blocks <= 1) return;  // A mere Join.
    const auto [entry, isNew] = barriers_.try_emplace({rank, barrier.id});
    // One round trip to add to the count, and one to see it complete.
    if (isNew) entry->second = script_.gauges.add({0, 2 * script_.machine.memory.latency});
    step.verb = Verb::Barrier;
    step.gauge = entry->second;
    step.count = barrier.blocks;
  }

  void bind(Step& step, const plans::Repeat& repeat, Rank /*rank*/, plans::PortId /*port*/) {
    step.verb = Verb::Repeat;
    step.amount = repeat.trips;
    step.count = repeat.length;
    tripCounts_.insert(repeat.trips);
  }

  static void bind(Step& step, plans::Join /*join*/, Rank /*rank*/, plans::PortId /*port*/) {
    step.verb = Verb::Join;
  }
  static void bind(Step& step, plans::Flush /*flush*/, Rank /*rank*/, plans::PortId /*port*/) {
    step.verb = Verb::Flush;
  }

  void checkResidency() {
    std::size_t blocks = 0;
    for (const plans::RankLayout& rank : program_.ranks)
      blocks = std::max<std::size_t>(blocks, rank.blockCount);
    const std::size_t resident = topology_.residentBlocks(program_.threadsPerBlock);
    if (blocks <= resident) return;
    script_.warnings.push_back(fmt::format(
        "a rank has {} blocks and a device of {} runs {} at once; they are timed as if all ran together",
        blocks, topology_.name(), resident));
  }

  Script& script_;
  const plans::Program& program_;
  const models::Topology& topology_;
  Paths paths_;
  std::map<std::pair<Rank, std::uint32_t>, GaugeId> barriers_;
  std::set<plans::ExprId> tripCounts_;
};

}  // namespace

Script writeScript(const plans::Program& program, const models::Topology& topology,
                   const Table<Rank, Duration>& delays) {
  if (topology.rankCount() < program.ranks.size()) {
    throw std::invalid_argument(fmt::format("the plan has {} ranks and the machine was set up for {}",
                                            program.ranks.size(), topology.rankCount()));
  }
  const models::Machine& machine = topology.machine();
  Script script{{.program = program,
                 .topology = topology,
                 .machine = machine,
                 .capacities = topology.capacities(),
                 .launchCost = program.lockstep ? machine.mscclLaunch : machine.mscclppLaunch,
                 .launchInterval = program.lockstep ? machine.launchInterval : Duration{},
                 .opCost = program.lockstep ? machine.mscclStep : machine.mscclppOp,
                 .messageCost = costsOf(program.protocol, machine).message}};
  ScriptWriter(script).write(delays);
  return script;
}

}  // namespace planverify::sim
