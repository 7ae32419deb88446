// tools/commands.h: carries out each kind of request.
#pragma once

#include "tools/exit_status.h"
#include "tools/request.h"

namespace planverify::tools {

/// Each throws std::invalid_argument for a request that cannot be met, and std::system_error if output fails.
[[nodiscard]] ExitStatus run(const PlanRequest& request);
[[nodiscard]] ExitStatus run(const TopologyRequest& request);
[[nodiscard]] ExitStatus run(const GenerateRequest& request);
[[nodiscard]] ExitStatus run(const TextRequest& request);

}  // namespace planverify::tools
