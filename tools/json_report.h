// tools/json_report.h: reports for scripts. docs/commands.md lists the fields.
#pragma once

#include <memory>

#include "tools/report.h"

namespace planverify::tools {

[[nodiscard]] std::unique_ptr<Reporter> makeJsonReporter();

}  // namespace planverify::tools
