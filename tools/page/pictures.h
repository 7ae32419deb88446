// tools/page/pictures.h: the data of the page's pictures, cut down to what a reader can take in.
#pragma once

#include <nlohmann/json.hpp>

#include "tools/report.h"
#include "tools/request.h"

namespace planverify::tools {

using Json = nlohmann::ordered_json;

/// An op, a block or a rank, with its line.
[[nodiscard]] Json placeInPlan(const plans::Site& site, const plans::Source& source);

/// The finding's ops among their neighbours with the arrows between them, or its wrong byte's family tree.
/// Null if it names no op.
[[nodiscard]] Json pictureOf(const plans::Finding& finding, const plans::Program& program);

/// For a few of the prediction's rows: the critical path, the timeline and the machine's load. The more plans
/// share the page, the fewer and coarser they are.
[[nodiscard]] Json picturesOfTimes(const plans::Program& plan, const Examination& examination,
                                   const Prediction& prediction);

}  // namespace planverify::tools
