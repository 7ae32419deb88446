#include "sim/simulate.h"

#include <algorithm>

#include "sim/census.h"
#include "sim/launch.h"
#include "sim/script.h"
#include "sim/steady_state.h"

namespace planverify::sim {
namespace {

/// nccl-tests' ratio of bus bandwidth to algorithm bandwidth.
double busFactor(plans::Collective collective, std::size_t ranks) {
  const double remoteShare = 1 - 1 / static_cast<double>(std::max<std::size_t>(ranks, 1));
  if (collective == plans::Collective::AllReduce) return 2 * remoteShare;
  return plans::splitsByRank(collective) ? remoteShare : 1;
}

}  // namespace

struct Simulator::State {
  State(const plans::Program& program, const models::Topology& topology, Options chosen)
      : options(chosen), script(program, topology), steadyState(script, options) {}

  Options options;
  Script script;
  SteadyState steadyState;
};

Simulator::Simulator(const plans::Program& program, const models::Topology& topology, Options options)
    : state_(std::make_unique<State>(program, topology, options)) {}

Simulator::Simulator(Simulator&&) noexcept = default;
Simulator::~Simulator() = default;

Timing Simulator::run(Bytes size) {
  const Script& script = state_->script;
  const Census census = takeCensus(script, size);
  const auto skipped = state_->options.exact ? std::nullopt : state_->steadyState.extrapolate(size, census);
  const Duration time = skipped ? *skipped : timeLaunch(script, size, state_->options);
  const double bandwidth = static_cast<double>(size.count) / std::chrono::duration<double>(time).count();
  return {size, time, census.bound, Rate{bandwidth},
          Rate{bandwidth *
               busFactor(script.program.collective, script.program.ranks.size() / state_->options.groups)}};
}

std::vector<std::string> Simulator::warnings() const { return state_->script.warnings; }

}  // namespace planverify::sim
