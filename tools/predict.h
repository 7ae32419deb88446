// tools/predict.h: chooses the sizes to time, and says where a prediction should not be trusted.
#pragma once

#include "tools/report.h"
#include "tools/request.h"

namespace planverify::tools {

/// Follows the proof, if there is one, and leaves out the sizes at which that found a hang.
/// A hang that the simulation meets becomes a finding. Throws std::invalid_argument if no size loads.
void addPrediction(const plans::Program& program, const models::Topology& topology,
                   const Examination& examination, PlanReport& report);

}  // namespace planverify::tools
