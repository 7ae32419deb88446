// tools/text_report.h: reports for people.
#pragma once

#include <memory>

#include "models/counted.h"
#include "tools/report.h"

namespace planverify::tools {

[[nodiscard]] std::unique_ptr<Reporter> makeTextReporter();

/// All that the text report says of a plan after its findings.
[[nodiscard]] std::string describeOutcome(const PlanReport& report);

/// An indented line for each remark.
[[nodiscard]] std::string labelled(std::string_view label, const std::vector<std::string>& remarks);

}  // namespace planverify::tools
