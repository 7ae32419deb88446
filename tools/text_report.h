// tools/text_report.h: reports for people.
#pragma once

#include <memory>

#include "tools/report.h"

namespace planverify::tools {

[[nodiscard]] std::unique_ptr<Reporter> makeTextReporter();

[[nodiscard]] std::string presetsAsText(const std::vector<models::Topology>& presets);
[[nodiscard]] std::string topologyAsText(const models::Topology& topology);

}  // namespace planverify::tools
