// plans/mscclpp/load_checks.h: whether an MSCCL++ release can load a plan and set up its channels.
#pragma once

#include "plans/mscclpp/plan.h"
#include "plans/program.h"

namespace planverify::plans::mscclpp {

/// Adds to the program's findings, assumptions and unmodelled features, for its runtime.
void checkLoading(const Plan& plan, Program& program);

}  // namespace planverify::plans::mscclpp
