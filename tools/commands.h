// tools/commands.h: carries out each kind of request.
#pragma once

#include <functional>

#include "tools/exit_status.h"
#include "tools/report.h"
#include "tools/request.h"

namespace planverify::tools {

/// Runs the command that a request is for.
[[nodiscard]] ExitStatus carryOut(const Request& request);

/// Each throws std::invalid_argument for a request that cannot be met, and std::system_error if output fails.
[[nodiscard]] ExitStatus run(const PlanRequest& request);
[[nodiscard]] ExitStatus run(const TopologyRequest& request);
[[nodiscard]] ExitStatus run(const GenerateRequest& request);
[[nodiscard]] ExitStatus run(const TextRequest& request);

/// Prints the report that `make` gives for each index below `count`, and returns the status of them all.
[[nodiscard]] ExitStatus reportEach(std::size_t count, const PlanRequest& request,
                                    const std::function<PlanReport(std::size_t)>& make);

}  // namespace planverify::tools
