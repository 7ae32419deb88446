#include "sim/calibration.h"

#include <cminpack.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <exception>
#include <map>
#include <numeric>

#include "models/text.h"
#include "sim/simulate.h"

namespace planverify::sim {
namespace {

/// Errors well above this count by their size, not its square, so that one odd timing cannot steer the fit.
constexpr double kNoise = 0.03;
/// Changing a value by a factor of e weighs like an error of this much in one timing. It settles what the
/// timings leave open.
constexpr double kPull = 0.04;
constexpr double kWidestFactor = 100;
/// Relative; well above the simulator's own approximations.
constexpr double kDifferenceStep = 0.04;
/// A parameter is fitted if some time follows it by at least this share.
constexpr double kLeastInfluence = 0.01;
constexpr int kMostSteps = 24;

/// Levenberg-Marquardt over the logarithms of the factors by which the starting values change.
class Fitter {
 public:
  Fitter(const models::Machine& start, const Evidence& evidence, const FitOptions& options)
      : start_(start), evidence_(evidence), options_(options) {}

  models::Machine run() {
    keepInfluential();
    std::vector<double> logs(names_.size());
    if (names_.empty()) return start_;
    const auto unknowns = static_cast<int>(names_.size());
    const auto rows = static_cast<int>(evidence_.samples.size()) + unknowns;
    std::vector<double> residuals(rows);
    std::vector<double> jacobian(residuals.size() * names_.size());
    std::vector<double> scales(unknowns, 1);
    std::vector<double> work(4 * names_.size() + residuals.size());
    std::vector<int> pivots(unknowns);
    const auto part = [&](std::size_t index) { return work.data() + index * names_.size(); };
    int evaluations = 0;
    int differences = 0;
    constexpr int kOwnScales = 2;
    constexpr double kFirstStride = 0.5;
    lmder(&Fitter::evaluate, this, rows, unknowns, logs.data(), residuals.data(), jacobian.data(), rows, 2e-3,
          1e-3, 0, kMostSteps, scales.data(), kOwnScales, kFirstStride, 0, &evaluations, &differences,
          pivots.data(), part(0), part(1), part(2), part(3), part(4));
    if (failure_) std::rethrow_exception(failure_);
    return machineAt(logs, 3);
  }

 private:
  void keepInfluential() {
    const std::vector<std::string> fittable = fittableParameters(start_);
    const std::vector<double> base = logErrors(start_);
    std::vector<std::string> kept;
    for (const std::string& name : options_.parameters) {
      for (const std::string_view tied : models::split(name, '+')) {
        if (std::ranges::count(fittable, tied) == 0)
          throw std::invalid_argument(fmt::format("{} cannot be fitted; choose from {}",
                                                  models::inQuotes(tied), fmt::join(fittable, ", ")));
      }
      names_ = {name};
      // Slower is the direction in which a rate starts to matter.
      const double step = name.ends_with("bandwidth") || name.ends_with("reduction") ? -0.2 : 0.2;
      if (std::ranges::count(kept, name) == 0 &&
          !std::ranges::equal(base, logErrors(machineAt({&step, 1}, 9)), [&](double a, double b) {
            return std::abs(a - b) < kLeastInfluence * std::abs(step);
          })) {
        kept.push_back(name);
      }
    }
    names_ = std::move(kept);
  }

  [[nodiscard]] models::Machine machineAt(std::span<const double> logs, int digits) const {
    models::Machine machine = start_;
    for (std::size_t i = 0; i < names_.size(); ++i) {
      for (const std::string_view name : models::split(names_[i], '+'))
        scale(machine, std::string(name), std::clamp(std::exp(logs[i]), 1 / kWidestFactor, kWidestFactor),
              digits);
    }
    return machine;
  }

  void scale(models::Machine& machine, const std::string& name, double factor, int digits) const {
    const std::string& value = findParameter(start_, name)->value;
    double number = NAN;
    std::from_chars(value.data(), value.data() + value.size(), number);
    double scaled = std::stod(fmt::format("{:.{}g}", number * factor, digits));
    if (name.ends_with("_cost"))
      scaled = std::max(scaled, 1.0);  // Nothing takes less of a link than its bytes.
    // As a factor, it also scales the links that have a value of their own.
    setParameter(machine, {name, fmt::format("{}x", number > 0 ? scaled / number : 1)});
    auto& parameter = *std::ranges::find(machine.parameters, name, &models::Parameter::name);
    parameter.provenance = models::Provenance::Fitted;
    parameter.source = options_.source;
  }

  [[nodiscard]] std::vector<double> logErrors(const models::Machine& machine) const {
    const std::vector<Duration> times = predict(machine, evidence_);
    std::vector<double> errors;
    for (std::size_t i = 0; i < times.size(); ++i)
      errors.push_back(std::log(std::chrono::duration<double>(times[i]) / evidence_.samples[i].time));
    options_.onStep();
    return errors;
  }

  /// Its square is the pseudo-Huber loss.
  static double softened(double error) { return error * std::sqrt(2 / (1 + std::hypot(1, error / kNoise))); }

  void fillResiduals(std::span<const double> logs, double* residuals) {
    errors_ = logErrors(machineAt(logs, 9));
    erringAt_.assign(logs.begin(), logs.end());
    residuals = std::ranges::transform(errors_, residuals, softened).out;
    std::ranges::transform(logs, residuals, [](double log) { return kPull * log; });
  }

  void fillJacobian(std::vector<double> logs, double* jacobian, std::size_t rows) {
    if (logs != erringAt_) errors_ = logErrors(machineAt(logs, 9));
    constexpr double kTiny = 1e-6;
    for (std::size_t j = 0; j < logs.size(); ++j, jacobian += rows) {
      logs[j] += kDifferenceStep;
      const std::vector<double> moved = logErrors(machineAt(logs, 9));
      logs[j] -= kDifferenceStep;
      std::fill_n(jacobian, rows, 0);
      for (std::size_t i = 0; i < moved.size(); ++i)
        jacobian[i] = (moved[i] - errors_[i]) / kDifferenceStep *
                      (softened(errors_[i] + kTiny) - softened(errors_[i])) / kTiny;
      jacobian[moved.size() + j] = kPull;
    }
  }

  static int evaluate(void* self, int rows, int unknowns, const double* logs, double* residuals,
                      double* jacobian, int /*stride*/, int wanted) {
    auto& fitter = *static_cast<Fitter*>(self);
    try {
      wanted == 1 ? fitter.fillResiduals({logs, logs + unknowns}, residuals)
                  : fitter.fillJacobian({logs, logs + unknowns}, jacobian, rows);
      return 0;
    } catch (...) {
      fitter.failure_ = std::current_exception();  // It must not pass through C.
      return -1;
    }
  }

  const models::Machine& start_;
  const Evidence& evidence_;
  const FitOptions& options_;
  std::vector<std::string> names_;
  std::vector<double> erringAt_;
  std::vector<double> errors_;
  std::exception_ptr failure_;
};

/// For each sample, the number of its key among all keys in order.
template <class KeyOf>
std::vector<std::size_t> numbered(const Evidence& evidence, KeyOf keyOf) {
  std::map<decltype(keyOf(Sample{})), std::size_t> numbers;
  for (const Sample& sample : evidence.samples) numbers[keyOf(sample)];
  std::size_t next = 0;
  for (auto& [key, number] : numbers) number = next++;
  std::vector<std::size_t> result(evidence.samples.size());
  std::ranges::transform(evidence.samples, result.begin(),
                         [&](const Sample& sample) { return numbers[keyOf(sample)]; });
  return result;
}

}  // namespace

std::vector<Duration> predict(const models::Machine& machine, const Evidence& evidence) {
  std::vector<std::size_t> order(evidence.samples.size());
  std::iota(order.begin(), order.end(), 0);
  const auto keyOf = [&](std::size_t i) {
    return std::pair{evidence.samples[i].benchmark, evidence.samples[i].size};
  };
  std::ranges::sort(order, {}, keyOf);

  std::vector<Duration> times(order.size());
  std::map<std::pair<std::size_t, std::optional<std::size_t>>, models::Topology> topologies;
  std::optional<Simulator> simulator;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const Sample& sample = evidence.samples[order[i]];
    if (i == 0 || sample.benchmark != evidence.samples[order[i - 1]].benchmark) {
      const Benchmark& benchmark = evidence.benchmarks[sample.benchmark];
      const std::size_t ranks = benchmark.program->ranks.size();
      simulator.emplace(
          *benchmark.program,
          topologies.try_emplace({ranks, benchmark.nodes}, machine, ranks, benchmark.nodes).first->second,
          Options{benchmark.elementBytes});
    }
    times[order[i]] = i > 0 && keyOf(order[i]) == keyOf(order[i - 1]) ? times[order[i - 1]]
                                                                      : simulator->run(sample.size).time;
  }
  return times;
}

std::vector<std::string> fittableParameters(const models::Machine& machine) {
  std::vector<std::string> names;
  for (const models::Parameter& parameter : machine.parameters) {
    const std::string_view last = std::string_view(parameter.name).substr(parameter.name.rfind('.') + 1);
    for (const std::string_view kind :
         {"bandwidth", "latency", "reduction", "fence", "request", "launch", "op", "move", "step", "message",
          "in_flight", "packet_cost", "fan_cost", "launch_interval"}) {
      if (last == kind) names.push_back(parameter.name);
    }
  }
  return names;
}

models::Machine fit(const models::Machine& start, const Evidence& evidence, const FitOptions& options) {
  return Fitter(start, evidence, options).run();
}

std::vector<Duration> predictHeldOut(const models::Machine& start, const Evidence& evidence,
                                     const FitOptions& options, std::size_t folds) {
  std::vector<std::size_t> units =
      numbered(evidence, [&](const Sample& sample) { return evidence.benchmarks[sample.benchmark].family; });
  if (std::ranges::max(units) == 0)
    units = numbered(evidence, [](const Sample& sample) { return sample.size; });
  folds = std::min(folds, std::ranges::max(units) + 1);
  if (folds < 2) throw std::invalid_argument("holding timings out needs at least two plans or two sizes");

  std::vector<Duration> times(units.size());
  for (std::size_t fold = 0; fold < folds; ++fold) {
    Evidence seen{evidence.benchmarks};
    Evidence unseen{evidence.benchmarks};
    for (std::size_t i = 0; i < units.size(); ++i)
      (units[i] % folds == fold ? unseen : seen).samples.push_back(evidence.samples[i]);
    const std::vector<Duration> predicted = predict(fit(start, seen, options), unseen);
    for (std::size_t i = 0, next = 0; i < units.size(); ++i) {
      if (units[i] % folds == fold) times[i] = predicted[next++];
    }
  }
  return times;
}

}  // namespace planverify::sim
