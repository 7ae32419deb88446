#include "sim/launch.h"

#include <algorithm>
#include <utility>

#include "sim/extents.h"
#include "sim/proxies.h"
#include "sim/signals.h"
#include "sim/stalled.h"

namespace planverify::sim {
namespace {

/// How far a block is with its current step.
enum class Phase : std::uint8_t {
  Entering,
  Acting,
  Waiting,   ///< For a gauge.
  Starting,  ///< For a slice's input and for room to send it.
  Flowing,   ///< For the slice's flow, and then for the end of the streams it reads.
  Handing,   ///< For its own clock, to give the slice to a proxy.
  Leaving,   ///< For the op's flushes.
};

struct Runner {
  ActorId id{};
  Phase phase = Phase::Entering;
  std::uint32_t at = 0;   ///< Index of the step.
  std::uint32_t end = 0;  ///< Of its steps.
  std::uint32_t bodyBegin = 0;
  std::uint32_t bodyEnd = 0;
  std::int64_t trip = 0;
  std::int64_t trips = 0;  ///< 0 outside a Repeat.
  std::int64_t tile = 0;
  Duration clock{};  ///< Runs ahead of the simulation by the fixed costs paid, which saves an event for each.
  Duration acknowledged{};  ///< When the block learns that all its stores have landed.
  Duration posted{};        ///< When the latest slice was announced, to its receiver and to its sender.

  std::int64_t awaits = 0;  ///< Of the step's gauge or incoming connection.
  std::int64_t awaitsRoom = 0;
  std::int64_t flushes = 0;
  Bytes slice;
  Bytes rest;                   ///< Of the Move, after this slice.
  std::int64_t sliceCount = 0;  ///< A short message stands for all its slices at once.
};

/// Functions that return bool tell whether the block can go on now. If not, something will resume it.
class Launch {
 public:
  Launch(const Script& script, Bytes size, const Options& options, Recorder* recorder)
      : script_(script),
        recorder_(recorder),
        program_(script.program),
        machine_(script.machine),
        size_(size),
        elementBytes_(options.elementBytes),
        streams_(program_.protocol != plans::Protocol::Simple),
        extents_(program_, size),
        network_(script.capacities, options.exact ? Sharing::Exact : Sharing::Batched),
        signals_(script, recorder),
        proxies_(script, signals_, network_, recorder) {}

  Duration run() {
    runners_.reserve(script_.blocks.size());
    for (const Actor& block : script_.blocks) {
      runners_.push_back({.id = idAt<ActorId>(runners_.size()),
                          .at = block.firstStep,
                          .end = block.endStep,
                          .clock = block.start});
    }
    for (Runner& runner : runners_) resume(runner);
    runToEnd([this](Duration now) { return advance(now); });

    std::vector<plans::OpId> stuck;
    for (const Runner& runner : runners_) {
      if (!isDone(runner)) stuck.push_back(primitiveOf(runner).op);
      end_ = std::max(end_, runner.clock);
    }
    if (!stuck.empty()) throw Stalled(size_, std::move(stuck));
    return script_.launchCost + std::max(end_, proxies_.end());
  }

 private:
  Duration advance(Duration now) {
    now_ = now;
    signals_.advanceTo(now);
    while (const auto tag = network_.takeFinished(now)) resume(idAt<ActorId>(*tag));
    while (const auto actor = signals_.takeWoken()) resume(*actor);
    proxies_.acceptRequests();
    const Duration next = std::min(network_.settle(now), signals_.nextTime());
    if (recorder_ != nullptr) recorder_->sampleRates(now, network_);
    return next;
  }

  void resume(ActorId actor) {
    if (indexOf(actor) < runners_.size()) {
      resume(runners_[actor]);
    } else {
      if (recorder_ != nullptr) recorder_->resume(actor, now_);
      proxies_.resume(now_, actor);
    }
  }

  void resume(Runner& runner) {
    runner.clock = std::max(runner.clock, now_);
    if (recorder_ != nullptr) recorder_->resume(runner.id, runner.clock);
    for (bool goesOn = true; goesOn && !isDone(runner);) {
      if (recorder_ != nullptr) recorder_->beginOp(primitiveOf(runner).op);
      goesOn = proceed(runner, script_.steps[runner.at]);
      if (recorder_ != nullptr) recorder_->spend(runner.clock);
    }
  }

  [[nodiscard]] static bool isDone(const Runner& runner) { return runner.at >= runner.end; }
  [[nodiscard]] const plans::Primitive& primitiveOf(const Runner& runner) const {
    return script_.primitiveOf(script_.blocks[runner.id], runner.at);
  }
  [[nodiscard]] const plans::Move& moveOf(const Runner& runner) const {
    return std::get<plans::Move>(primitiveOf(runner).action);
  }

  bool proceed(Runner& runner, const Step& step) {
    switch (runner.phase) {
      case Phase::Entering:
        if (step.paysOp) runner.clock += script_.opCost;
        runner.phase = Phase::Acting;
        return true;
      case Phase::Acting: return step.lane != LaneId::None ? submitToPort(runner, step) : act(runner, step);
      case Phase::Waiting:
        if (!signals_.reached(step.gauge, runner.awaits, runner.id)) return false;
        runner.phase = Phase::Leaving;
        break;
      case Phase::Starting: return startSlice(runner, step);
      case Phase::Flowing: return endSlice(runner, step);
      case Phase::Handing: return sendSlice(runner, step);
      case Phase::Leaving: break;
    }
    // The threads of one op flush their ports side by side.
    if (step.endsOp && runner.flushes > 0 &&
        !signals_.reached(flushesOf(runner), runner.flushes, runner.id)) {
      return false;
    }
    goTo(runner, runner.at + 1);
    return true;
  }

  void goTo(Runner& runner, std::uint32_t next) {
    runner.phase = Phase::Entering;
    runner.at = next;
    if (runner.trips > 0 && next == runner.bodyEnd) {
      if (++runner.trip < runner.trips) {
        runner.at = runner.bodyBegin;
      } else {
        runner.trip = runner.trips = 0;
      }
    }
    if (isDone(runner) && ++runner.tile < extents_.tileCount())
      runner.at = script_.blocks[runner.id].firstStep;
  }

  /// Lets the simulation catch up with the block, before it touches what others share.
  bool isInStep(Runner& runner) {
    if (runner.clock > now_) signals_.wakeAt(runner.clock, runner.id);
    return runner.clock <= now_;
  }

  bool act(Runner& runner, const Step& step) {
    runner.phase = Phase::Leaving;
    switch (step.verb) {
      case Verb::Move: beginMove(runner, step); break;
      case Verb::Post: post(runner, step); break;
      case Verb::Wait: await(runner, signals_.claim(step.gauge)); break;
      case Verb::WaitFlag:
        await(runner, runner.tile * script_.gauges[step.gauge].postsPerTile + step.count);
        break;
      case Verb::Barrier: meet(runner, step); break;
      case Verb::Join: runner.clock += machine_.join; break;
      case Verb::Repeat: beginRepeat(runner, step); break;
      case Verb::Flush: break;  // Without a port there is nothing to wait for.
    }
    return true;
  }

  static void await(Runner& runner, std::int64_t value) {
    runner.awaits = value;
    runner.phase = Phase::Waiting;
  }

  [[nodiscard]] Duration afterFence(const Runner& runner) const {
    return std::max(runner.clock, runner.acknowledged) + machine_.fence;
  }

  void post(Runner& runner, const Step& step) {
    const Duration posted = step.fences ? afterFence(runner) : std::max(runner.clock, runner.posted);
    signals_.raise(posted, step.gauge);
    if (step.endsOp) runner.clock = posted;  // The threads of one op fence side by side.
  }

  void meet(Runner& runner, const Step& step) {
    const std::int64_t blocks = step.count;
    runner.clock += machine_.join;
    signals_.raise(runner.clock, step.gauge);
    await(runner, (signals_.claim(step.gauge) + blocks - 1) / blocks * blocks);
  }

  void beginRepeat(Runner& runner, const Step& step) {
    runner.bodyBegin = runner.at + 1;
    runner.bodyEnd = runner.bodyBegin + step.count;
    runner.trips = step.count == 0 ? 0 : extents_.trips(step.amount);
    goTo(runner, runner.trips == 0 ? runner.bodyEnd : runner.bodyBegin);
  }

  [[nodiscard]] GaugeId flushesOf(const Runner& runner) const {
    return idAt<GaugeId>(indexOf(script_.firstFlushGauge) + indexOf(runner.id));
  }

  bool submitToPort(Runner& runner, const Step& step) {
    if (!isInStep(runner)) return false;
    runner.phase = Phase::Leaving;
    Request request;
    if (step.verb == Verb::Move) {
      request = {lengthOf(runner, step), step.path};
      if (request.bytes == Bytes{}) return true;
      if (step.feedsPolls && moveOf(runner).targetCount > 0)
        request.packets = extents_.region(program_.targets(moveOf(runner))[0], request.bytes, runner.trip);
    } else if (step.verb == Verb::Post) {
      request.raises = step.gauge;
    } else {
      request.raises = flushesOf(runner);
      request.isFlush = true;
      ++runner.flushes;
    }
    proxies_.submit(runner.id, now_, step.lane, request);
    return true;
  }

  [[nodiscard]] Bytes lengthOf(const Runner& runner, const Step& step) {
    return {extents_.partInTile(extents_.length(step.amount, runner.trip), runner.tile)};
  }

  void beginMove(Runner& runner, const Step& step) {
    const Bytes length = lengthOf(runner, step);
    if (length == Bytes{}) return;
    const bool hasMessage = step.in != kNoFifo || step.out != kNoFifo;
    if (step.paysMove) runner.clock += machine_.mscclppMove;
    if (hasMessage) runner.clock += script_.messageCost;
    const Bytes first = hasMessage && !streams_ ? firstSlice(length) : length;
    runner.rest = Bytes{length.count - first.count};
    beginSlice(runner, step, first, first == length ? kSlicesPerMessage : 1);
  }

  /// NCCL's rule: half the message in groups of 16 elements, and at least 1/32 of the largest slice.
  [[nodiscard]] Bytes firstSlice(Bytes message) const {
    const std::int64_t group = 16 * elementBytes_.count;
    const std::int64_t half =
        (message.count + group * kSlicesPerMessage - 1) / (group * kSlicesPerMessage) * group;
    const Bytes largestMessage = program_.runtime.xml.largestMessage[indexOf(plans::Protocol::Simple)];
    return std::min(message, Bytes{std::max(half, largestMessage.count / kSlicesPerMessage / 32)});
  }

  void beginSlice(Runner& runner, const Step& step, Bytes bytes, std::int64_t count) {
    runner.slice = bytes;
    runner.sliceCount = count;
    if (step.in != kNoFifo) runner.awaits = signals_.claim(script_.connections[step.in].landed, count);
    if (step.out != kNoFifo) runner.awaitsRoom = signals_.claim(script_.connections[step.out].room, count);
    runner.phase = Phase::Starting;
  }

  bool startSlice(Runner& runner, const Step& step) {
    const Connection* const out = step.out == kNoFifo ? nullptr : &script_.connections[step.out];
    if (!hasInput(runner, step, Stage::Begun)) return false;
    if (out != nullptr && !signals_.reached(out->room, runner.awaitsRoom, runner.id)) return false;
    if (!isInStep(runner)) return false;

    const Path& path = script_.paths[step.path];
    const Rate oneRoundTrip{static_cast<double>(runner.slice.count) * kTicksPerSecond /
                            static_cast<double>(path.roundTrip.count())};
    network_.start(indexOf(runner.id), runner.slice, std::min(path.limit, oneRoundTrip), path.allUses());
    if (recorder_ != nullptr) recorder_->beginFlow(path.roundTrip);
    const Duration firstStore = now_ + path.roundTrip;
    if (out != nullptr && streams_ && out->lane == LaneId::None)
      signals_.raise(firstStore, out->begun, runner.sliceCount);
    if (step.feedsPolls) markPackets(runner, Stage::Begun, firstStore + path.latency);
    runner.phase = Phase::Flowing;
    return false;
  }

  bool endSlice(Runner& runner, const Step& step) {
    if (!hasInput(runner, step, Stage::Landed)) return false;
    const Duration latency = script_.paths[step.path].latency;
    const Duration landed = now_ + latency;
    runner.acknowledged = std::max(runner.acknowledged, landed + latency);
    end_ = std::max(end_, landed);
    if (recorder_ != nullptr) recorder_->reach(landed);
    // A stream counts as landed once its reader could have loaded the last of it.
    if (step.feedsPolls) markPackets(runner, Stage::Landed, landed + machine_.memory.latency);
    if (step.in != kNoFifo || step.out != kNoFifo) announceSlice(runner, step);
    if (step.in != kNoFifo)
      signals_.raise(runner.posted, script_.connections[step.in].room, runner.sliceCount);
    runner.phase = Phase::Handing;
    return true;
  }

  /// A Simple slice is fenced before it is announced. Where spare threads do that, the others go on with the
  /// next slice, and meet them again at its end.
  void announceSlice(Runner& runner, const Step& step) {
    runner.clock = std::max(runner.clock, runner.posted);
    runner.posted = streams_ || step.out == kNoFifo ? runner.clock : afterFence(runner);
    if (machine_.postingThreads == 0) runner.clock = runner.posted;
  }

  bool sendSlice(Runner& runner, const Step& step) {
    if (step.out != kNoFifo) {
      const Connection& out = script_.connections[step.out];
      if (out.lane == LaneId::None) {
        signals_.raise(runner.posted + (streams_ ? machine_.memory.latency : Duration{}), out.landed,
                       runner.sliceCount);
      } else if (isInStep(runner)) {
        proxies_.submit(runner.id, runner.posted, out.lane,
                        {runner.slice, out.network, std::nullopt, out.landed, runner.sliceCount,
                         streams_ ? std::optional(out.begun) : std::nullopt});
      } else {
        return false;
      }
    }
    runner.phase = Phase::Leaving;
    if (runner.rest > Bytes{}) beginSlice(runner, step, std::exchange(runner.rest, {}), 1);
    return true;
  }

  bool hasInput(const Runner& runner, const Step& step, Stage stage) {
    if (step.in != kNoFifo) {
      const Connection& in = script_.connections[step.in];
      if (!signals_.reached(streams_ && stage == Stage::Begun ? in.begun : in.landed, runner.awaits,
                            runner.id)) {
        return false;
      }
    }
    return !step.polls ||
           std::ranges::all_of(program_.sources(moveOf(runner)), [&](const plans::Operand& source) {
             return source.encoding != plans::Encoding::Packets ||
                    signals_.arrived(stage, extents_.region(source, runner.slice, runner.trip), runner.id);
           });
  }

  void markPackets(const Runner& runner, Stage stage, Duration time) {
    for (const plans::Operand& target : program_.targets(moveOf(runner))) {
      if (target.encoding != plans::Encoding::Packets) continue;
      signals_.mark(time, stage, extents_.region(target, runner.slice, runner.trip));
    }
  }

  const Script& script_;
  Recorder* recorder_;
  const plans::Program& program_;
  const models::Machine& machine_;
  Bytes size_;
  Bytes elementBytes_;
  bool streams_;  ///< Messages carry their own flags, so a receiver reads while the sender writes.
  Extents extents_;
  FlowNetwork network_;
  Signals signals_;
  Proxies proxies_;
  Table<ActorId, Runner> runners_;
  Duration now_{};
  Duration end_{};
};

}  // namespace

Duration timeLaunch(const Script& script, Bytes size, const Options& options, Recorder* recorder) {
  return Launch(script, size, options, recorder).run();
}

}  // namespace planverify::sim
