// plans/msccl/read.h: reads MSCCL XML.
#pragma once

#include "plans/msccl/plan.h"
#include "plans/source.h"

namespace planverify::plans::msccl {

/// Throws InputError.
[[nodiscard]] Plan read(const Source& source);

}  // namespace planverify::plans::msccl
