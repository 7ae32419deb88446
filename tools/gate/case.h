// tools/gate/case.h: one plan in one entry of a suite's matrix.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/gate/digest.h"
#include "tools/gate/suite.h"
#include "tools/report.h"

namespace planverify::tools {

/// What a runtime goes by when it picks a plan for a call.
struct Selection {
  std::string name;
  Place namePlace;
  plans::SizeRange sizes;
  Place lowerPlace;  ///< Of the bounds.
  Place upperPlace;
  std::vector<plans::Placement> placements;
};

struct Case {
  std::string plan;  ///< The path from the suite's folder.
  std::size_t entry = 0;
  PlanReport report;
  Digest digest;
  std::optional<Selection> selection;
  Times times;
  Times earlierTimes;
  std::set<std::size_t> budgetsApplied;  ///< Their numbers.
};

/// For a forked process to hand cases to its parent. A report loses its source and what-if options.
[[nodiscard]] std::string pack(const std::vector<Case>& cases);
[[nodiscard]] std::vector<Case> unpack(const std::string& bytes);

}  // namespace planverify::tools
