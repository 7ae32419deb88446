// plans/msccl/load_checks.h: whether a runtime loads an XML plan, and for which calls it selects it.
#pragma once

#include <vector>

#include "plans/msccl/plan.h"
#include "plans/program.h"

namespace planverify::plans::msccl {

enum class Wanted : bool { All, First };

/// Why the runtime would not run the plan; empty if it would.
[[nodiscard]] std::vector<Finding> refusals(const Plan& plan, const Source& source, const Runtime& runtime,
                                            Wanted wanted = Wanted::All);

/// How many chunks the whole message has.
[[nodiscard]] std::int64_t chunksPerMessage(const Plan& plan, Collective collective, const Runtime& runtime);

[[nodiscard]] SizeRange selectedSizes(const Plan& plan, Collective collective, const Runtime& runtime);

[[nodiscard]] std::vector<Placement> selectedPlacements(const Plan& plan, const Runtime& runtime);

}  // namespace planverify::plans::msccl
