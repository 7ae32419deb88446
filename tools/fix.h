// tools/fix.h: the fix command, and what it reports.
#pragma once

#include <filesystem>
#include <optional>

#include "tools/report.h"
#include "tools/request.h"
#include "verify/repair/repair.h"

namespace planverify::tools {

struct Gain {
  Bytes size;
  Duration before{};
  Duration after{};
};

/// With a repair, the rest of the PlanReport is of the repaired plan; without one, of the input.
struct FixReport {
  verify::Repair repair;
  std::string input;
  std::shared_ptr<const plans::Source> source;  ///< The input's, which the changes point into.
  std::optional<std::string> written;
  std::size_t opsBefore = 0;
  std::size_t opsAfter = 0;
  std::string topology;
  std::vector<Gain> gains;
};

[[nodiscard]] std::vector<OptionSpec> optionsOf(FixRequest& request);
[[nodiscard]] ExitStatus run(const FixRequest& request);

/// What stands before a plan's verdict line, and after the rest.
[[nodiscard]] std::string describeChanges(const FixReport& fix);
[[nodiscard]] std::string describeRepair(const FixReport& fix);

}  // namespace planverify::tools
