// tools/replay.h: the commands that run things on this machine.
#pragma once

#include "tools/exit_status.h"
#include "tools/request.h"

namespace planverify::tools {

/// Under mpirun every process calls it, and only the first prints or fails.
[[nodiscard]] ExitStatus run(const ReplayRequest& request);
[[nodiscard]] ExitStatus run(const MeasureRequest& request);

}  // namespace planverify::tools
