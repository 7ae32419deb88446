// sim/calibration.h: fits a machine's parameters to measured times of known plans.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/machine.h"
#include "plans/program.h"

namespace planverify::sim {

/// A plan as it was run.
struct Benchmark {
  std::string name;
  std::shared_ptr<const plans::Program> program;
  std::optional<std::size_t> nodes;
  Bytes elementBytes{4};
  std::string family;  ///< Benchmarks of one family are left out of a fit together.
};

struct Sample {
  std::size_t benchmark = 0;
  Bytes size;  ///< The plan loads at it, and ends.
  Duration time{};
};

struct Evidence {
  std::vector<Benchmark> benchmarks;
  std::vector<Sample> samples;
};

/// One time for each sample.
[[nodiscard]] std::vector<Duration> predict(const models::Machine& machine, const Evidence& evidence);

/// The costs, rates and latencies that the machine has and that timings can tell something about.
[[nodiscard]] std::vector<std::string> fittableParameters(const models::Machine& machine);

struct FitOptions {
  std::vector<std::string> parameters;  ///< Those joined by `+` change by the same factor.
  std::string source;                   ///< Recorded with each fitted value.
  std::function<void()> onStep = [] {};
};

/// Minimises the mean relative error, with a weak pull towards the values of `start`. A parameter on which no
/// sample depends is left as it is. Throws std::invalid_argument for one that cannot be fitted.
[[nodiscard]] models::Machine fit(const models::Machine& start, const Evidence& evidence,
                                  const FitOptions& options);

/// Predicts each sample from a fit that did not see it. Families are dealt to the folds in turn; if there is
/// only one, its sizes are.
[[nodiscard]] std::vector<Duration> predictHeldOut(const models::Machine& start, const Evidence& evidence,
                                                   const FitOptions& options, std::size_t folds);

}  // namespace planverify::sim
