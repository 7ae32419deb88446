// plans/mscclpp/read.h: reads MSCCL++ JSON.
#pragma once

#include "plans/mscclpp/plan.h"
#include "plans/source.h"

namespace planverify::plans::mscclpp {

/// Throws InputError.
[[nodiscard]] Plan read(const Source& source);

}  // namespace planverify::plans::mscclpp
