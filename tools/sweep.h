// tools/sweep.h: times one plan in every scenario.
#pragma once

#include "tools/report.h"
#include "tools/request.h"

namespace planverify::tools {

/// With no what-if option there is one scenario, the machine as it is. A scenario that cannot be timed, as
/// when a failure cuts a route, is listed in the report. Throws std::invalid_argument if none can.
void addPredictions(const plans::Program& program, const Examination& examination, PlanReport& report);

}  // namespace planverify::tools
