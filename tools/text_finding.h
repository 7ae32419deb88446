// tools/text_finding.h: one finding, laid out like a compiler's diagnostic.
#pragma once

#include <string>

#include "tools/report.h"

namespace planverify::tools {

/// Whole lines. The length is bounded however many ops and ranks the finding involves.
[[nodiscard]] std::string describeFinding(const plans::Finding& finding, const PlanReport& report);

}  // namespace planverify::tools
