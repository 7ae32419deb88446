// tools/gate/ci_formats.h: reports for CI systems. docs/gate.md says what each holds.
#pragma once

#include <filesystem>
#include <memory>

#include "tools/gate/digest.h"
#include "tools/report.h"
#include "tools/request.h"

namespace planverify::tools {

/// For SARIF, JUnit, GitHub or Markdown.
[[nodiscard]] std::string render(ReportFormat format, const std::vector<Digest>& digests);
[[nodiscard]] std::unique_ptr<Reporter> makeCiReporter(const ReportTarget& target);

[[nodiscard]] std::string asSarif(const std::vector<Digest>& digests);

/// Relative to $GITHUB_WORKSPACE, or else to the working directory; absolute for a file outside that.
[[nodiscard]] std::filesystem::path pathInCheckout(const std::string& file);

}  // namespace planverify::tools
