// tools/evidence.h: pairs the timings in logs and tables with the plans that ran.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plans/runtime.h"
#include "sim/calibration.h"

namespace planverify::tools {

struct TimingFiles {
  std::vector<std::string> paths;
  std::vector<std::string> plans;         ///< For the files that name none: one for all of them, or one each.
  std::optional<std::size_t> nodes;       ///< Where a row does not say.
  std::optional<plans::Runtime> runtime;  ///< For the plans of its format.
  std::optional<plans::Placement> placement;  ///< Which half of a log; by default the plan's own.
  std::vector<std::string> certainties{"plan",
                                       "kernel"};  ///< The rows to take from a table that has the column.
};

struct GatheredEvidence {
  sim::Evidence evidence;
  std::vector<std::string> groups;  ///< By benchmark: its file and certainty, by which errors are summed up.
  std::vector<std::string> notes;   ///< What was left out, and why.
};

/// Throws std::invalid_argument, with the file and line.
[[nodiscard]] GatheredEvidence gatherEvidence(const TimingFiles& files, const models::Machine& machine);

}  // namespace planverify::tools
