// tools/gate/excuses.h: matches notices with the findings that a team has accepted.
#pragma once

#include "tools/gate/case.h"

namespace planverify::tools {

/// Gives each accepted notice its reason, and each other one the line that would accept it in `file`.
/// Returns what matched nothing, unless its plan may have faults that the proof did not reach.
[[nodiscard]] std::vector<const AcceptedFinding*> excuse(std::vector<Case>& cases,
                                                         const std::vector<AcceptedFinding>& accepted,
                                                         const std::string& file);

}  // namespace planverify::tools
