// tools/text_report.h: reports for people.
#pragma once

#include <memory>

#include "tools/report.h"

namespace planverify::tools {

[[nodiscard]] std::unique_ptr<Reporter> makeTextReporter();

/// `1 node`, `2 nodes`.
[[nodiscard]] std::string counted(std::size_t count, std::string_view noun);
/// An indented line for each remark.
[[nodiscard]] std::string labelled(std::string_view label, const std::vector<std::string>& remarks);

}  // namespace planverify::tools
