// tools/gate/check.h: `planverify check`, the gate before a merge.
#pragma once

#include "tools/exit_status.h"
#include "tools/request.h"

namespace planverify::tools {

[[nodiscard]] std::vector<OptionSpec> optionsOf(CheckRequest& request);

/// Throws std::invalid_argument for a request that cannot be met, and std::system_error if output fails.
[[nodiscard]] ExitStatus run(const CheckRequest& request);

}  // namespace planverify::tools
