// tools/json_report.h: reports for scripts. docs/commands.md lists the fields.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>

#include "tools/report.h"
#include "tools/request.h"

namespace planverify::tools {

[[nodiscard]] std::unique_ptr<Reporter> makeJsonReporter(const ReportTarget& target);

/// One item of `plans`.
[[nodiscard]] nlohmann::ordered_json planAsJson(const PlanReport& report);

}  // namespace planverify::tools
