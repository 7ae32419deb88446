// tools/json_report.h: reports for scripts. docs/commands.md lists the fields.
#pragma once

#include <memory>

#include "tools/report.h"

namespace planverify::tools {

[[nodiscard]] std::unique_ptr<Reporter> makeJsonReporter();

[[nodiscard]] std::string presetsAsJson(const std::vector<models::Topology>& presets);
[[nodiscard]] std::string topologyAsJson(const models::Topology& topology);

}  // namespace planverify::tools
