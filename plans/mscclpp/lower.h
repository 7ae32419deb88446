// plans/mscclpp/lower.h: the meaning of each MSCCL++ op, as primitives.
#pragma once

#include "plans/lower.h"
#include "plans/mscclpp/plan.h"
#include "plans/program.h"

namespace planverify::plans::mscclpp {

void lower(const Plan& plan, const LowerOptions& options, Program& program);

}  // namespace planverify::plans::mscclpp
