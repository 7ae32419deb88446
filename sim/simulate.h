// sim/simulate.h: predicts how long a plan takes on a machine.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "models/topology.h"
#include "plans/program.h"
#include "sim/explanation.h"
#include "sim/options.h"
#include "sim/stalled.h"

namespace planverify::sim {

struct Timing {
  Bytes size;
  Duration time{};
  Duration bound{};  ///< The launch, plus the busiest resource's or block's bytes over its rate.
  Rate algorithmBandwidth;
  Rate busBandwidth;       ///< As nccl-tests defines it.
  std::string bottleneck;  ///< That resource or block; empty if the plan moves no bytes.
};

/// The program must outlive the simulator. Runs of all simulators take turns, since SystemC has one kernel.
class Simulator {
 public:
  /// Throws std::invalid_argument if the topology places fewer ranks than the program has.
  Simulator(const plans::Program& program, const models::Topology& topology, Options options = {});
  Simulator(Simulator&&) noexcept;
  ~Simulator();

  /// Needs program.loadsAt(size). Throws Stalled, or std::range_error for a time of more than a day.
  [[nodiscard]] Timing run(Bytes size);

  /// For a timing that run() gave. Each costs some more runs.
  [[nodiscard]] Explanation explain(const Timing& timing);
  enum class Links : bool { Skip, Follow };
  [[nodiscard]] Timeline trace(Bytes size, Links wanted = Links::Follow);

  /// What the machine cannot do as the plan asks, and how that was timed.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace planverify::sim
