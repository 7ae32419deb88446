// tools/why_report.h: says why a plan takes its time, as text, as JSON and as a Perfetto trace.
#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "tools/report.h"

namespace planverify::tools {

/// The bottlenecks, and the explanation of each row that has one.
[[nodiscard]] std::string describeWhy(const Prediction& prediction, const Subject& subject);
/// Adds the same to the report's timings, which are in the order of the rows.
void addWhy(nlohmann::ordered_json& timings, const Prediction& prediction, const Subject& subject);

/// In the Trace Event format, which ui.perfetto.dev opens.
void writeTrace(const std::filesystem::path& file, const sim::Timeline& timeline, const Subject& subject);

}  // namespace planverify::tools
