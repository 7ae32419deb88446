// tools/examine.h: takes one plan file through the libraries.
#pragma once

#include "tools/plan_files.h"
#include "tools/report.h"
#include "tools/request.h"

namespace planverify::tools {

/// Whatever is wrong with the file is in the report. Throws std::system_error if an obligation cannot be
/// written.
[[nodiscard]] PlanReport examine(const PlanFile& file, const Examination& examination);

}  // namespace planverify::tools
