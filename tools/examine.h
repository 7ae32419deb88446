// tools/examine.h: takes one plan file through the libraries.
#pragma once

#include <functional>

#include "tools/plan_files.h"
#include "tools/report.h"
#include "tools/request.h"

namespace planverify::tools {

/// More to do with a plan that could be read. What it throws is handled as for the examination itself.
using Sequel = std::function<void(const plans::Plan&, const plans::Program&, PlanReport&)>;

[[nodiscard]] verify::MachineLimits limitsOf(const models::Topology& topology, const plans::Program& program);
[[nodiscard]] verify::Options proofOptions(const plans::Program& program, const Examination& examination);

void addProof(const plans::Plan& plan, const plans::Program& program, const Examination& examination,
              PlanReport& report);

/// Whatever is wrong with the file is in the report. Throws std::system_error if an obligation cannot be
/// written.
[[nodiscard]] PlanReport examine(const PlanFile& file, const Examination& examination,
                                 const Sequel& sequel = {});

}  // namespace planverify::tools
