// tools/replay.h: the commands that run things on this machine.
#pragma once

#include "tools/exit_status.h"
#include "tools/plan_files.h"
#include "tools/report.h"
#include "tools/request.h"

namespace planverify::tools {

/// Under mpirun every process calls it, and only the first prints or fails.
[[nodiscard]] ExitStatus run(const ReplayRequest& request);
[[nodiscard]] ExitStatus run(const MeasureRequest& request);

/// In this process, whether or not mpirun started it. Throws std::invalid_argument if the backend is missing.
[[nodiscard]] PlanReport replayAlone(const PlanFile& file, const ReplayRequest& request);

}  // namespace planverify::tools
