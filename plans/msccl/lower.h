// plans/msccl/lower.h: the meaning of each MSCCL XML step, as primitives.
#pragma once

#include "plans/lower.h"
#include "plans/msccl/plan.h"
#include "plans/program.h"

namespace planverify::plans::msccl {

void lower(const Plan& plan, const LowerOptions& options, Program& program);

}  // namespace planverify::plans::msccl
