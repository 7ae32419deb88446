#include "planverify/planverify.h"

#include <fmt/format.h>

#include "models/load.h"
#include "plans/lower.h"
#include "plans/read.h"
#include "sim/simulate.h"
#include "verify/prove.h"

namespace planverify {
namespace {

plans::LowerOptions loweringOf(const ReadOptions& options) {
  plans::LowerOptions lowering;
  if (!options.runtime.empty()) lowering.runtime = plans::runtimeNamed(options.runtime);
  if (!options.collective.empty()) lowering.collective = plans::collectiveNamed(options.collective);
  if (lowering.collective == plans::Collective::Unknown) {
    throw std::invalid_argument(fmt::format("{} is no collective; choose one of {}",
                                            plans::quote(options.collective),
                                            fmt::join(plans::collectiveNames(), ", ")));
  }
  return lowering;
}

Bytes checkedSize(std::int64_t bytes) {
  if (bytes > 0 && Bytes{bytes} <= kLargestMessage) return {bytes};
  throw std::invalid_argument(
      fmt::format("{} is not a size from 1 B to {}", bytes, toString(kLargestMessage)));
}

Finding published(const plans::Finding& finding, const plans::Source& source) {
  Finding result{std::string(nameOf(finding.kind)), finding.severity == plans::Severity::Error,
                 finding.message, finding.why, finding.help};
  if (finding.minBytes) result.minBytes = finding.minBytes->count;
  for (const auto& [site, note] : finding.locations) {
    const auto [line, column] = source.position(site.offset);
    result.locations.push_back({line, column, site.rank, site.block, site.op, note});
  }
  return result;
}

}  // namespace

struct Plan::State {
  template <class Load>
  static std::shared_ptr<const State> make(const std::string& name, Load load, const ReadOptions& options) {
    try {
      const auto state = std::make_shared<State>(State{plans::readPlan(load())});
      state->program = plans::lower(state->plan, loweringOf(options));
      return state;
    } catch (const plans::InputError& error) {
      throw InvalidPlan(
          fmt::format("{}:{}:{}: {}", name, error.position.line, error.position.column, error.what()));
    }
  }

  plans::Plan plan;
  plans::Program program;
};

Plan::Plan(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Plan Plan::read(const std::filesystem::path& file, const ReadOptions& options) {
  const auto load = [&] { return plans::Source::load(file); };
  return Plan(State::make(file, load, options));
}

Plan Plan::parse(std::string text, const ReadOptions& options) {
  const auto load = [&] { return std::make_shared<const plans::Source>("plan", std::move(text)); };
  return Plan(State::make("plan", load, options));
}

std::size_t Plan::ranks() const { return state_->program.ranks.size(); }
std::string Plan::collective() const { return std::string(nameOf(state_->program.collective)); }
std::string Plan::runtime() const { return std::string(state_->program.runtime.name); }

Proof Plan::prove(const ProofOptions& options) const {
  verify::Options chosen{.allow = {options.allowWeakOrder, options.allowLaunch}, .timeout = options.timeout};
  for (const std::int64_t bytes : options.bytes) chosen.sizes.push_back(checkedSize(bytes));
  const verify::Proof proof = verify::prove(state_->plan, state_->program, chosen);
  const Verdict verdict = proof.verdict == verify::Verdict::Proved   ? Verdict::Proved
                          : proof.verdict == verify::Verdict::Faulty ? Verdict::Faulty
                                                                     : Verdict::Undecided;
  Proof result{verdict, proof.goal, proof.sizesInWords, proof.assumes, proof.undecided, proof.notes};
  for (const plans::Finding& finding : proof.findings)
    result.findings.push_back(published(finding, *state_->plan.source));
  return result;
}

Prediction Plan::predict(const std::string& machine, const std::vector<std::int64_t>& bytes,
                         const TimingOptions& options) const {
  const plans::Program& program = state_->program;
  if (!program.hasMeaning)
    throw std::invalid_argument("faults leave open what the plan does; prove() lists them");
  const models::Topology topology(models::loadMachine(machine), ranks(), options.nodes);
  sim::Simulator simulator(program, topology, {.elementBytes = checkedSize(options.elementBytes)});
  Prediction prediction;
  for (const plans::Finding& finding : program.findings) prediction.warnings.push_back(finding.message);
  for (const std::int64_t count : bytes) {
    const Bytes size = checkedSize(count);
    if (size.count % program.sizes.step.count != 0 || !program.loadsAt(size)) {
      throw std::invalid_argument(fmt::format("the plan does not load at {}; its sizes are multiples of {}",
                                              toString(size), toString(program.sizes.step)));
    }
    if (!program.sizes.contains(size) || size > program.largestAddressable)
      prediction.warnings.push_back(
          fmt::format("{} would not run the plan at {}", runtime(), toString(size)));
    const sim::Timing timing = simulator.run(size);
    prediction.timings.push_back({count, timing.time, timing.algorithmBandwidth.bytesPerSecond / 1e9,
                                  timing.busBandwidth.bytesPerSecond / 1e9, timing.bottleneck});
  }
  for (std::string& warning : simulator.warnings()) prediction.warnings.push_back(std::move(warning));
  return prediction;
}

}  // namespace planverify
