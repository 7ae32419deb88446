#include "sim/simulate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "sim/census.h"
#include "sim/launch.h"
#include "sim/script.h"
#include "sim/steady_state.h"
#include "sim/symmetry.h"

namespace planverify::sim {
namespace {

/// nccl-tests' ratio of bus bandwidth to algorithm bandwidth.
double busFactor(plans::Collective collective, std::size_t ranks) {
  const double remoteShare = 1 - 1 / static_cast<double>(std::max<std::size_t>(ranks, 1));
  if (collective == plans::Collective::AllReduce) return 2 * remoteShare;
  return plans::splitsByRank(collective) ? remoteShare : 1;
}

Duration timeOf(const Script& script, SteadyState& steadyState, const Options& options, Bytes size,
                const Census& census) {
  const auto skipped = options.exact ? std::nullopt : steadyState.extrapolate(size, census);
  const Duration time = skipped ? *skipped : timeLaunch(script, size, options);
  // Only an approximation can end below the bound.
  return std::max({script.launchInterval, time, options.exact ? Duration{} : census.bound});
}

Duration timeAfresh(const Script& script, const Options& options, Bytes size) {
  SteadyState steadyState(script, options);
  return timeOf(script, steadyState, options, size, takeCensus(script, size));
}

/// Scales all but the launch so that the costs add up to `time`.
void stretch(Explanation& explanation, Duration time) {
  Costs& costs = explanation.costs;
  const Duration recorded = std::accumulate(costs.begin() + 1, costs.end(), Duration{});
  const double factor = static_cast<double>((time - costs.front()).count()) /
                        static_cast<double>(std::max(recorded, Duration(1)).count());
  std::fill(costs.begin() + 1, costs.end(), Duration{});
  for (CriticalOp& op : explanation.path) {
    for (std::size_t i = 1; i < costs.size(); ++i)
      costs.at(i) += op.costs.at(i) = std::chrono::duration_cast<Duration>(op.costs.at(i) * factor);
  }
}

}  // namespace

struct Simulator::State {
  State(const plans::Program& program, models::Topology machine, Options chosen)
      : options(std::move(chosen)),
        topology(std::move(machine)),
        script(writeScript(program, topology, options.delays)),
        folded(options.exact ? std::nullopt : foldSymmetry(script)),
        steadyState(timed(), options) {}

  /// Gives the same times as `script`, but says nothing of the blocks and links that it leaves out.
  [[nodiscard]] const Script& timed() const { return folded ? *folded : script; }

  [[nodiscard]] std::string nameOf(const Bottleneck& bottleneck) const {
    if (const auto* resource = std::get_if<models::ResourceId>(&bottleneck))
      return topology.nameOf(*resource);
    const auto* const id = std::get_if<plans::BlockId>(&bottleneck);
    if (id == nullptr) return "";
    return fmt::format("rank {} block {}", indexOf(script.program.blocks[*id].rank),
                       script.program.blocks[*id].number);
  }

  /// A record of every round of a long launch would fill the memory, and only repeat itself.
  [[nodiscard]] Bytes sizeToRecord(Bytes size) const {
    constexpr std::int64_t kMostRounds = 32;
    constexpr std::int64_t kMostSteps = 1'000'000;
    const auto rounds = std::clamp<std::int64_t>(kMostSteps / (std::ssize(script.steps) + 1), 1, kMostRounds);
    return options.exact ? size : steadyState.shortened(size, rounds).value_or(size);
  }

  /// With one class of resources, or else all blocks, twice as fast.
  [[nodiscard]] Duration timeDoubled(std::optional<models::ResourceClass> doubled, Bytes size) const {
    Script faster = timed();
    const auto isDoubled = [&](models::ResourceId resource) { return topology.classOf(resource) == doubled; };
    for (std::size_t i = 0; i < faster.capacities.size(); ++i) {
      if (isDoubled(idAt<models::ResourceId>(i)))
        faster.capacities[idAt<models::ResourceId>(i)].bytesPerSecond *= 2;
    }
    for (Path& path : faster.paths) {
      const bool byBlock = path.roundTrip > Duration{};
      const bool byEngine = doubled == models::ResourceClass::CopyEngine &&
                            std::ranges::any_of(path.allUses(), isDoubled, &Use::resource);
      if ((byBlock && !doubled) || byEngine) path.limit.bytesPerSecond *= 2;
    }
    return timeAfresh(faster, options, size);
  }

  Options options;
  models::Topology topology;
  Script script;
  std::optional<Script> folded;
  SteadyState steadyState;
};

Simulator::Simulator(const plans::Program& program, const models::Topology& topology, Options options)
    : state_(std::make_unique<State>(program, topology, std::move(options))) {}

Simulator::Simulator(Simulator&&) noexcept = default;
Simulator::~Simulator() = default;

Timing Simulator::run(Bytes size) {
  const Script& script = state_->timed();
  const Census census = takeCensus(script, size);
  Duration time{};
  try {
    time = timeOf(script, state_->steadyState, state_->options, size, census);
  } catch (const Stalled&) {
    if (!state_->folded) throw;
    time = timeAfresh(state_->script, state_->options, size);  // Names the ops of all blocks.
  }
  const double bandwidth = static_cast<double>(size.count) / std::chrono::duration<double>(time).count();
  return {size,
          time,
          census.bound,
          Rate{bandwidth},
          Rate{bandwidth *
               busFactor(script.program.collective, script.program.ranks.size() / state_->options.groups)},
          state_->nameOf(census.bottleneck)};
}

Explanation Simulator::explain(const Timing& timing) {
  const Script& script = state_->script;
  Explanation explanation{.recordedSize = state_->sizeToRecord(timing.size)};
  Recorder recorder(script, {});
  (void)timeLaunch(script, explanation.recordedSize, state_->options, &recorder);
  recorder.findCriticalPath(explanation);
  Duration& launch = explanation.costs[indexOf(Cost::Launch)];
  launch += script.launchCost;
  if (timing.time > script.launchInterval) stretch(explanation, timing.time);
  // The rest is rounding, or the wait for the host's next launch.
  launch += timing.time - std::accumulate(explanation.costs.begin(), explanation.costs.end(), Duration{});

  const Census census = takeCensus(script, timing.size);
  std::set<std::optional<models::ResourceClass>> classes;
  for (std::size_t i = 0; i < census.busySeconds.size(); ++i) {
    const auto resource = idAt<models::ResourceId>(i);
    const double seconds = census.busySeconds[resource];
    if (seconds == 0) continue;
    const models::ResourceClass resourceClass = state_->topology.classOf(resource);
    classes.insert({std::nullopt, resourceClass});
    explanation.loads.push_back({state_->topology.nameOf(resource), nameOf(resourceClass),
                                 std::round(seconds * script.capacities[resource].bytesPerSecond),
                                 seconds / std::chrono::duration<double>(timing.time).count()});
  }
  // Rounded, so that loads which differ only in the order of their sums stay in the machine's order.
  std::ranges::stable_sort(explanation.loads, std::greater{},
                           [](const Load& load) { return std::round(load.share * 1e9); });
  for (const auto& doubled : classes)
    explanation.gains.push_back(
        {doubled ? nameOf(*doubled) : "block", state_->timeDoubled(doubled, timing.size)});
  std::ranges::stable_sort(explanation.gains, {}, &Gain::time);
  return explanation;
}

Timeline Simulator::trace(Bytes size, Links wanted) {
  const Script& script = state_->script;
  size = state_->sizeToRecord(size);
  const Census census = takeCensus(script, size);
  std::vector<models::ResourceId> links;
  for (std::size_t i = 0; i < census.busySeconds.size(); ++i) {
    const auto resource = idAt<models::ResourceId>(i);
    if (wanted == Links::Follow && census.busySeconds[resource] > 0 &&
        state_->topology.classOf(resource) < models::ResourceClass::Memory)
      links.push_back(resource);
  }
  Recorder recorder(script, std::move(links));
  (void)timeLaunch(script, size, state_->options, &recorder);
  Timeline timeline = recorder.timeline(state_->topology);
  timeline.size = size;
  return timeline;
}

std::vector<std::string> Simulator::warnings() const { return state_->script.warnings; }

}  // namespace planverify::sim
