#include "plans/mscclpp/lower.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "plans/mscclpp/columns.h"
#include "plans/mscclpp/data_ops.h"
#include "plans/mscclpp/load_checks.h"

namespace planverify::plans::mscclpp {
namespace {

const Runtime& defaultRuntime(const Plan& plan) {
  const Runtime* newest = &idealRuntime();
  for (const Runtime& runtime : runtimes()) {
    if (!runtime.isIdeal && runtime.format == Format::Json && runtime.json.dialect == plan.writtenFor)
      newest = &runtime;
  }
  return *newest;
}

class Lowering {
 public:
  Lowering(const Plan& plan, Program& program)
      : plan_(plan), program_(program), geometry_(plan, program), data_(plan, program, geometry_) {}

  void run() {
    for (const RankPlan& rank : plan_.ranks) {
      rank_ = idAt<Rank>(rank.site.rank);
      for (const BlockPlan& block : rank.blocks) {
        const auto first = static_cast<std::uint32_t>(program_.primitives.size());
        for (const Op& op : block.ops) lowerOp(block, nullptr, op);
        program_.blocks.push_back({rank_, static_cast<std::uint32_t>(block.site.block), first,
                                   static_cast<std::uint32_t>(program_.primitives.size()) - first});
      }
    }
    program_.halvesDiffer = data_.halvesDiffer();
    program_.columns = findColumns(plan_, program_, geometry_);
    program_.sweeps = findSweeps(plan_, program_, geometry_);
  }

 private:
  void lowerOp(const BlockPlan& block, const Op* pipeline, const Op& op) {
    op_ = program_.ops.add(op.site);
    if (op.type->movesData()) return lowerDataOp(block, pipeline, op);
    if (plan_.firstGeneration) geometry_.requireEqualLengths(rank_, op);
    const Code code = op.type->code;
    if (code == Code::Pipeline) return lowerPipeline(block, op);
    if (code == Code::Nop || op.barrierBlocks == 1) return emit({Join{}});
    if (code == Code::Barrier) return emit({Barrier{op.barrierId, op.barrierBlocks}});
    for (std::size_t entry = 0; entry < op.ids.size(); ++entry) lowerSyncEntry(op, entry);
  }

  void lowerSyncEntry(const Op& op, std::size_t entry) {
    const Code code = op.type->code;
    const bool relaxed =
        (code == Code::RelaxedSignal || code == Code::RelaxedWait) && op.via == ChannelType::Memory;
    switch (code) {
      case Code::SemAcquire: return emit({Wait{semaphore(op.ids[entry])}}, entry);
      case Code::SemRelease: return emit({Post{semaphore(op.ids[entry])}}, entry);
      case Code::Wait:
      case Code::RelaxedWait: return emit({Wait{counter(op, entry, false), relaxed}}, entry);
      case Code::Flush:
        if (op.via == ChannelType::Port && !program_.deviates(Deviation::FlushSkipped))
          emit({Flush{}}, entry, port(op, entry));
        return;
      default: return emit({Post{counter(op, entry, true), relaxed}}, entry, port(op, entry));
    }
  }

  void lowerPipeline(const BlockPlan& block, const Op& op) {
    Expr trips = (geometry_.chunkBytes(rank_) * op.loopChunks + (op.unit.count - 1)) / op.unit.count;
    if (program_.deviates(Deviation::PipelineCountWraps)) trips = trips % kPipelineTripsWrapAt;
    const std::size_t start = program_.primitives.size();
    emit({Repeat{trips}});
    for (const Op& inner : op.body) lowerOp(block, &op, inner);
    std::get<Repeat>(program_.primitives[start].action).length =
        static_cast<std::uint32_t>(program_.primitives.size() - start - 1);
  }

  void lowerDataOp(const BlockPlan& block, const Op* pipeline, const Op& op) {
    const Code code = op.type->code;
    if (code == Code::Copy && skips(op, Deviation::CopySkipped)) return;
    if (code == Code::Reduce && skips(op, Deviation::ReduceSkipped)) return;
    const bool collapsed = program_.loopsCollapsed && pipeline != nullptr;
    const DataOps::Moves moves = data_.lower(rank_, block, collapsed ? nullptr : pipeline, op);
    for (Move move : moves.byBlock) {
      // Each iteration starts again at thread 0.
      if (collapsed && pipeline->unit.count % (std::int64_t{move.unit} * plan_.threadsPerBlock) != 0)
        move.unit = 0;
      emit({move});
    }
    if (!moves.byBlock.empty() && !moves.byProxy.empty()) emit({Join{}});

    const bool signals = code == Code::PutSignal || code == Code::PutSignalFlush;
    for (std::size_t entry = 0; entry < moves.byProxy.size(); ++entry) {
      // Where all threads queue the put, the copy of the last one is the hardest to order.
      const bool byAll = code == Code::Put && program_.deviates(Deviation::PortPutQueuedByEveryThread);
      emit({moves.byProxy[entry]}, byAll ? plan_.threadsPerBlock - 1 : entry, port(op, entry));
      if (signals) emit({Post{counter(op, entry, true)}}, entry, port(op, entry));
      if (code == Code::PutSignalFlush && !program_.deviates(Deviation::PutFlushSkipped))
        emit({Flush{}}, entry, port(op, entry));
    }
    if (signals && op.via == ChannelType::Memory && !program_.deviates(Deviation::MemoryPutNeverSignals)) {
      emit({Join{}});
      for (std::size_t entry = 0; entry < op.ids.size(); ++entry)
        emit({Post{counter(op, entry, true)}}, entry);
    }
  }

  bool skips(const Op& op, Deviation deviation) {
    if (!program_.deviates(deviation)) return false;
    addFolded(program_.findings,
              {.kind = Kind::Runtime,
               .message = fmt::format("in {}, {}", program_.runtime.name, describe(deviation)),
               .locations = {{op.site}},
               .help = "run the plan on a later release"});
    return true;
  }

  void emit(Primitive primitive) {
    primitive.op = op_;
    program_.primitives.push_back(primitive);
  }

  void emit(Primitive primitive, std::size_t entry, PortId port = PortId::None) {
    primitive.thread = idAt<Thread>(entry % plan_.threadsPerBlock);
    primitive.port = port;
    emit(primitive);
  }

  [[nodiscard]] const Channel& channelOf(const Op& op, std::size_t entry) const {
    return plan_.ranks[rank_].channels[indexOf(op.via)][op.ids[entry]];
  }

  // The k-th channel from a to b pairs with the k-th from b to a, whatever their ids.
  CounterId counter(const Op& op, std::size_t entry, bool outgoing) {
    const Channel& channel = channelOf(op, entry);
    const Rank poster = outgoing ? rank_ : channel.peer;
    const Rank waiter = outgoing ? channel.peer : rank_;
    const auto [place, isNew] = channelCounters_.try_emplace({op.via, poster, waiter, channel.ordinal});
    if (isNew) {
      place->second = program_.counters.add(
          {.poster = poster,
           .waiter = waiter,
           .number = channel.ordinal,
           .atomicPosts = op.via == ChannelType::Port || !program_.deviates(Deviation::SignalsNotAtomic),
           .atomicWaits = !program_.deviates(Deviation::WaitsNotAtomic)});
    }
    return place->second;
  }

  CounterId semaphore(std::uint32_t id) {
    const auto [place, isNew] = semaphores_.try_emplace({rank_, id});
    if (isNew) {
      place->second =
          program_.counters.add({.kind = CounterKind::Semaphore,
                                 .poster = rank_,
                                 .waiter = rank_,
                                 .number = id,
                                 .initial = plan_.ranks[rank_].semaphores[id],
                                 .losesWakeUps = program_.deviates(Deviation::SemaphoreLosesWakeUps)});
    }
    return place->second;
  }

  PortId port(const Op& op, std::size_t entry) {
    if (op.via != ChannelType::Port) return PortId::None;
    const auto [place, isNew] = ports_.try_emplace({rank_, op.ids[entry]});
    if (isNew) {
      place->second = program_.ports.add(
          {rank_, channelOf(op, entry).peer, program_.deviates(Deviation::QueueingIsRelaxed)});
    }
    return place->second;
  }

  const Plan& plan_;
  Program& program_;
  Geometry geometry_;
  DataOps data_;
  Rank rank_{};
  OpId op_{};
  std::map<std::tuple<ChannelType, Rank, Rank, std::uint32_t>, CounterId> channelCounters_;
  std::map<std::pair<Rank, std::uint32_t>, CounterId> semaphores_;
  std::map<std::pair<Rank, std::uint32_t>, PortId> ports_;
};

}  // namespace

void lower(const Plan& plan, const LowerOptions& options, Program& program) {
  program.runtime = options.runtime.value_or(defaultRuntime(plan));
  program.dialect = std::min(program.runtime.json.dialect, plan.newest.dialect);
  program.canDoubleScratch = !plan.firstGeneration && !plan.doubleScratch;
  program.collective = options.collective.value_or(collectiveNamed(plan.collective));
  program.placements = {plan.inPlace ? Placement::InPlace : Placement::OutOfPlace};
  program.protocol = plan.usesPacketScratch ? Protocol::LL : Protocol::Simple;
  program.threadsPerBlock = plan.threadsPerBlock;
  program.loopsCollapsed = options.collapsesLoops;
  checkLoading(plan, program);
  Lowering(plan, program).run();
}

}  // namespace planverify::plans::mscclpp
