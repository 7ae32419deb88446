// tools/gate/check_report.h: writes what `check` found, in each format that was asked for.
#pragma once

#include "tools/gate/judge.h"

namespace planverify::tools {

/// `suite` holds the notices that concern no single case. Returns the status of it all.
[[nodiscard]] ExitStatus reportCheck(const CheckRequest& request, const Gate& gate,
                                     const std::vector<Case>& cases, const Digest& suite);

}  // namespace planverify::tools
