// plans/read.h: reads a plan of either format, told apart by its content.
#pragma once

#include <memory>

#include "plans/plan.h"
#include "plans/source.h"

namespace planverify::plans {

/// Throws InputError at the first thing that makes the text no plan.
[[nodiscard]] Plan readPlan(const std::shared_ptr<const Source>& source);

}  // namespace planverify::plans
