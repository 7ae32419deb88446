// sim/steady_state.h: times a launch of very many rounds from short launches of the same plan.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "sim/census.h"
#include "sim/options.h"
#include "sim/script.h"

namespace planverify::sim {

/// A round is a tile or a trip of a pipeline. Once the pipeline is full, each further round adds the same
/// time, so time is a straight line in the bytes moved. This finds the line from probes: full runs at the
/// sizes that have 1, 2, 4, ... whole rounds. All sizes share the probes.
class SteadyState {
 public:
  SteadyState(const Script& script, Options options) : script_(script), options_(std::move(options)) {}

  /// Nothing if the size should be simulated in full: it has few rounds, or the probes find no line.
  /// Throws Stalled if the census shows that a long launch cannot end, or a long probe of a very long one
  /// does not.
  [[nodiscard]] std::optional<Duration> extrapolate(Bytes size, const Census& census);

  /// The largest size that loads and has at most so many rounds, up to `size`.
  [[nodiscard]] std::optional<Bytes> shortened(Bytes size, std::int64_t rounds) const;

 private:
  struct Probe {
    double work = 0;
    double ticks = 0;
  };

  [[nodiscard]] std::int64_t roundsAt(Bytes size) const;
  [[nodiscard]] std::optional<Probe> probe(std::int64_t rounds, Bytes below);

  const Script& script_;
  Options options_;
  std::map<std::int64_t, std::optional<Probe>> probes_;  ///< By rounds.
};

}  // namespace planverify::sim
