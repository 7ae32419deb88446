// Spells out MSCCL++ ops thread by thread. A cell is 8 bytes: the payload of an LL16 packet.
#include <algorithm>
#include <climits>
#include <span>

#include "test/oracle/json_plan.h"
#include "test/oracle/script.h"

namespace planverify::oracle {
namespace {

constexpr int kCellBytes = 8;
constexpr int kPlainUnitCells = 2;

/// Everything stays 16-byte aligned, so that a plain unit never straddles two packets.
int cellsIn(std::int64_t bytes) {
  require(bytes > 0 && bytes % 16 == 0 && bytes <= (1 << 24), "sizes must be small multiples of 16 bytes");
  return static_cast<int>(bytes / kCellBytes);
}

/// Where part `part` starts when `total` is dealt as evenly as possible, the larger parts first.
int startOfPart(int total, int parts, int part) {
  return part * (total / parts) + std::min(part, total % parts);
}

/// An operand after slicing and pipelining, in payload cells.
struct Range {
  const Operand* operand;
  int start;
  int length;
  bool packets;
};

class JsonScripter {
 public:
  JsonScripter(const JsonPlan& plan, Script& script) : plan_(plan), script_(script) {
    require(plan.threads > 0, "a block needs threads");
    for (rank_ = 0; rank_ < script.call().ranks; ++rank_) {
      script.addScratch(rank_, scratchCells());
      firstThreads_.emplace_back();
      for (std::size_t block = 0; block < plan.ranks[rank_].blocks.size(); ++block) {
        firstThreads_.back().push_back(script.addThread(rank_));
        for (int thread = 1; thread < plan.threads; ++thread) script.addThread(rank_);
      }
    }
  }

  void addRank(int rank) {
    rank_ = rank;
    for (block_ = 0; block_ < static_cast<int>(me().blocks.size()); ++block_) {
      position_ = 0;
      for (const JsonOp& op : me().blocks[block_]) addOp(op);
    }
  }

 private:
  [[nodiscard]] const JsonRank& me() const { return plan_.ranks[rank_]; }
  [[nodiscard]] int threadFor(std::size_t unit) const {
    return firstThreads_[rank_][block_] + static_cast<int>(unit % plan_.threads);
  }

  [[nodiscard]] int startOfChunk(int chunk) const {
    const bool byInput = me().inputChunks != 0;
    const int cells = script_.call().size(byInput ? Buffer::Input : Buffer::Output);
    const int chunks = byInput ? me().inputChunks : me().outputChunks;
    const int groups = plan_.firstGeneration ? me().chunkGroups : chunks;
    const int unit = cellsIn(plan_.alignment);
    require(groups > 0 && chunks >= groups && cells > 0 && cells % (unit * groups) == 0,
            "the plan does not admit this size");
    const int units = cells / unit / groups;
    const int perGroup = chunks / groups;
    const int within = chunk % perGroup;
    return unit * (chunk / perGroup * units + within * (units / perGroup) +
                   std::min(within % units, units % perGroup));
  }

  [[nodiscard]] int scratchCells() const {
    const bool twoHalves = plan_.firstGeneration ? plan_.lowLatency : plan_.doubleScratch;
    return startOfChunk(me().scratchChunks) * (plan_.lowLatency ? 2 : 1) * (twoHalves ? 2 : 1);
  }

  [[nodiscard]] Range rangeOf(const JsonOp& op, const Operand& operand, bool packets) const {
    require(op.slices > 0, "a group needs blocks");
    const int unit = cellsIn(plan_.alignment);
    const int whole = startOfChunk(operand.first.index);
    const int units = (startOfChunk(operand.first.index + operand.chunks) - whole) / unit;
    const int start = whole + unit * startOfPart(units, op.slices, op.slice) + loopOffset_;
    const int end = whole + unit * startOfPart(units, op.slices, op.slice + 1);
    return {&operand, start, std::clamp(end - start, 0, loopUnit_), packets};
  }

  /// Calls `visit(cell, half)` for each cell that holds payload cell `at` of the range.
  template <typename Visit>
  void forCells(const Range& range, int at, const Visit& visit) {
    const Element& first = range.operand->first;
    const bool alternates = plan_.firstGeneration ? range.packets : plan_.doubleScratch;
    const bool upperHalf = alternates && first.buffer == Buffer::Scratch && script_.launch() % 2 == 0;
    const int index = (range.start + at) * (range.packets ? 2 : 1) + (upperHalf ? scratchCells() / 2 : 0);
    const auto visitRank = [&](int rank) {
      visit(script_.cellOf({rank, first.buffer, index}), range.packets ? Half::Low : Half::NoPacket);
      if (range.packets) visit(script_.cellOf({rank, first.buffer, index + 1}), Half::High);
    };
    if (range.operand->group.empty()) visitRank(first.rank);
    for (const int rank : range.operand->group) visitRank(rank);
  }

  /// All threads sum `sources` into each of `targets`.
  void addSharedMove(std::span<const Range> sources, std::span<const Range> targets, int length) {
    const auto hasPackets = [](const Range& range) { return range.packets; };
    const bool byPacket = std::any_of(sources.begin(), sources.end(), hasPackets) ||
                          std::any_of(targets.begin(), targets.end(), hasPackets);
    for (int at = 0; at < length; ++at) {
      const int thread = threadFor(byPacket ? at : at / kPlainUnitCells);
      bool startsSum = true;
      const auto access = [&](const Range& range, Action action) {
        if (at >= range.length && loopUnit_ != INT_MAX) return;
        forCells(range, at, [&](int cell, Half half) {
          script_.add(thread, {action, cell, 0, startsSum, half, !range.operand->group.empty()});
          startsSum = false;
        });
      };
      for (const Range& source : sources) {
        if (source.packets) access(source, Action::Poll);
      }
      for (const Range& source : sources) {
        if (!source.packets) access(source, Action::Load);
      }
      for (const Range& target : targets) access(target, Action::Store);
    }
  }

  Steps rawCopy(const Range& source, const Range& target, int length) {
    Steps steps;
    for (int at = 0; at < length; ++at) {
      std::array<int, 2> from{};
      forCells(source, at, [&](int cell, Half half) { from.at(half == Half::High ? 1 : 0) = cell; });
      forCells(target, at, [&](int cell, Half half) {
        script_.add(steps, {Action::Load, from.at(half == Half::High ? 1 : 0), 0, true});
        script_.add(steps, {Action::Store, cell});
      });
    }
    return steps;
  }

  int signalsOf(Link link, int sender, int receiver, int ordinal) {
    return script_.counter({'C', static_cast<int>(link), sender, receiver, ordinal});
  }

  /// Thread `entry` queues `steps`, followed by the signal and flush that the op asks for.
  void addPortRequest(const JsonOp& op, std::size_t entry, Steps steps) {
    const auto [peer, ordinal] = op.channels.at(entry);
    const int thread = threadFor(entry);
    const int proxy = script_.proxy({'P', rank_, peer, ordinal});
    if (op.is("signal", "rlxsignal", "pws", "pwsf")) {
      script_.add(steps, {Action::Post, signalsOf(Link::Port, rank_, peer, ordinal)});
    }
    const bool flushes = op.is("flush", "pwsf");
    const int flushed = flushes ? script_.counter({'F', thread, proxy}) : 0;
    if (flushes) script_.add(steps, {Action::Post, flushed});
    script_.add(thread, {Action::Enqueue, proxy, script_.addRequest(std::move(steps))});
    if (flushes) script_.add(thread, {Action::Wait, flushed});
  }

  void addJoin() {
    const Step join{Action::Meet, script_.meeting({'J', rank_, block_}), plan_.threads};
    for (int thread = 0; thread < plan_.threads; ++thread) script_.add(threadFor(thread), join);
  }

  void addChannelOp(const JsonOp& op) {
    const bool waits = op.is("wait", "rlxwait");
    for (std::size_t entry = 0; entry < op.channels.size(); ++entry) {
      if (op.link == Link::Port && !waits) {
        addPortRequest(op, entry, {});
      } else if (!op.is("flush")) {
        const auto [peer, ordinal] = op.channels[entry];
        Step step = waits ? Step{Action::Wait, signalsOf(op.link, peer, rank_, ordinal)}
                          : Step{Action::Post, signalsOf(op.link, rank_, peer, ordinal)};
        step.relaxed = op.link == Link::Memory && op.is("rlxsignal", "rlxwait");
        script_.add(threadFor(entry), step);
      }
    }
  }

  void addDataOp(const JsonOp& op) {
    const bool byPort = op.link == Link::Port && op.hasEntries() && !op.is("get");
    require(byPort || !op.is("pws", "pwsf"), "pws and pwsf need a port channel");
    require(!op.sources.empty() && !op.targets.empty(), "a data op needs operands");
    std::vector<Range> sources;
    std::vector<Range> targets;
    for (const Operand& operand : op.sources) {
      sources.push_back(rangeOf(op, operand, op.sourceHoldsPackets(sources.size())));
    }
    for (const Operand& operand : op.targets) {
      targets.push_back(rangeOf(op, operand, op.packsTarget(targets.size())));
    }
    for (const auto* ranges : {&sources, &targets}) {
      for (const Range& range : *ranges) {
        require(!plan_.firstGeneration || range.length == sources.front().length,
                "operands differ in length at this size");
      }
    }
    const bool paired = op.hasEntries() && sources.size() == targets.size();
    if (!paired && op.is("ppkt", "rppkt")) sources.resize(1);
    require(paired || !op.is("put", "pws", "pwsf", "get"), "each entry needs a source and a target");
    if (!paired && !byPort) return addSharedMove(sources, targets, sources.front().length);

    if (byPort && op.is("rppkt")) {
      for (const Range& source : sources) addSharedMove({&source, 1}, {}, source.length);
      addJoin();
    }
    for (std::size_t entry = 0; entry < targets.size(); ++entry) {
      const Range& source = sources[paired ? entry : 0];
      const Range& target = targets[entry];
      int length = op.is("put", "pws", "pwsf") ? target.length : source.length;
      if (loopUnit_ != INT_MAX) length = std::min(source.length, target.length);
      if (byPort) {
        addPortRequest(op, entry, rawCopy(source, target, length));
      } else {
        addSharedMove({&source, 1}, {&target, 1}, length);
      }
    }
  }

  void addPipeline(const JsonOp& op) {
    require(loopUnit_ == INT_MAX, "pipelines cannot nest");
    const int firstPosition = position_;
    loopUnit_ = cellsIn(op.unitBytes);
    for (; loopOffset_ < startOfChunk(op.loopChunks); loopOffset_ += loopUnit_) {
      position_ = firstPosition;
      for (const JsonOp& inner : op.body) addOp(inner);
    }
    loopOffset_ = 0;
    loopUnit_ = INT_MAX;
  }

  void addOp(const JsonOp& op) {
    script_.beginOp(rank_, block_, position_++, op.name);
    if (op.is("nop", "barrier")) {
      addJoin();
      if (op.is("nop") || op.barrierBlocks <= 1) return;
      script_.add(threadFor(0),
                  {Action::Meet, script_.meeting({'B', rank_, op.barrierId}), op.barrierBlocks});
      addJoin();
    } else if (op.usesChannelsOnly()) {
      addChannelOp(op);
    } else if (op.is("sem_release", "sem_acquire")) {
      for (std::size_t entry = 0; entry < op.semaphores.size(); ++entry) {
        const int id = op.semaphores[entry];
        script_.add(threadFor(entry), {op.is("sem_release") ? Action::Post : Action::Wait,
                                       script_.counter({'S', rank_, id}, me().semaphores.at(id))});
      }
    } else if (op.is("pipeline")) {
      addPipeline(op);
    } else {
      require(op.is("copy", "put", "get", "pws", "pwsf", "re", "res", "rre", "rres", "glres", "gstore") ||
                  op.pollsSource(1) || op.packsTarget(1),
              "unknown op");
      addDataOp(op);
    }
  }

  const JsonPlan& plan_;
  Script& script_;
  std::vector<std::vector<int>> firstThreads_;
  int rank_ = 0;
  int block_ = 0;
  int position_ = 0;
  int loopOffset_ = 0;
  int loopUnit_ = INT_MAX;  ///< Outside a pipeline, nothing is clipped.
};

}  // namespace

Script scriptOfJson(const std::string& planText, std::int64_t bytes, Judgement& judgement) {
  const JsonPlan plan = readJsonPlan(planText);
  Script script({plan.collective, static_cast<int>(plan.ranks.size()), plan.inPlace, cellsIn(bytes)},
                judgement);
  JsonScripter scripter(plan, script);
  script.addLaunches([&](int rank) { scripter.addRank(rank); });
  return script;
}

}  // namespace planverify::oracle
