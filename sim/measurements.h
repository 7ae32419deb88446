// sim/measurements.h: reads measured times from a benchmark's log or from a table.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/units.h"
#include "plans/collective.h"

namespace planverify::sim {

/// What the file does not say is empty.
struct Measurement {
  std::size_t line = 0;
  Bytes size;
  Duration time{};
  std::string elementType;
  std::optional<plans::Placement> placement;
  bool wrong = false;  ///< The benchmark found wrong results.

  std::string plan;  ///< A file, relative to the table, or a kernel such as `ll-two-phase 56x512`.
  std::string collective;
  std::string certainty;
  std::string runtime;
  std::optional<std::size_t> ranks;
  std::optional<std::size_t> nodes;
};

struct Measurements {
  bool isLog = false;  ///< Of nccl-tests, rccl-tests or mscclpp-test. A log names no plan.
  std::vector<Measurement> rows;
};

/// A table has a header line, and tabs, commas or semicolons between its cells. Throws models::LineError.
[[nodiscard]] Measurements readMeasurements(std::string_view text);

}  // namespace planverify::sim
