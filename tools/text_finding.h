// tools/text_finding.h: one finding, laid out like a compiler's diagnostic.
#pragma once

#include <string>

#include "tools/report.h"

namespace planverify::tools {

/// Whole lines. The length is bounded however many ops and ranks the finding involves.
[[nodiscard]] std::string describeFinding(const plans::Finding& finding, const PlanReport& report);

/// `0-3, 8, 10 and 120 more`
[[nodiscard]] std::string listRanks(const std::vector<Rank>& ranks);
/// Where and how often: `first launch; smallest size 32 B; the same on ranks 0-1`.
[[nodiscard]] std::string describeSighting(const plans::Finding& finding);

}  // namespace planverify::tools
