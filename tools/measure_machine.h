// tools/measure_machine.h: times single primitives on a backend, and fits a machine's parameters to them.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hwexec/replay.h"
#include "models/machine.h"
#include "tools/replay_request.h"

namespace planverify::tools {

struct PrimitiveTiming {
  std::string_view name;
  std::string_view parameter;  ///< The one fitted to it, if any.
  double measured = 0;         ///< Microseconds for one, or GB/s of payload; the launch is left out.
  std::optional<double> modelled;
  double spread = 0;
  bool isRate = false;
};

struct MeasuredMachine {
  models::Machine machine;
  std::vector<PrimitiveTiming> timings;
};

/// `processesHere` share the host's cores. Throws std::invalid_argument if the backend is missing.
[[nodiscard]] std::unique_ptr<hwexec::Backend> openBackend(const BackendChoice& choice,
                                                           std::uint32_t processesHere = 1);

/// With several GPUs, the machine has a device for each. Otherwise its devices are ranks that share one
/// memory.
[[nodiscard]] MeasuredMachine measureMachine(hwexec::Backend& backend, const BackendChoice& choice,
                                             bool severalGpus, bool brief);

}  // namespace planverify::tools
