// plans/mscclpp/columns.h: recognises pipelines whose iterations work on separate columns of the buffers.
#pragma once

#include <optional>

#include "plans/mscclpp/geometry.h"

namespace planverify::plans::mscclpp {

inline constexpr std::int64_t kPipelineTripsWrapAt = 65'536;

/// None if the plan has no pipeline, or one that breaks the rule of plans::Columns.
[[nodiscard]] std::optional<Columns> findColumns(const Plan& plan, const Program& program,
                                                 const Geometry& geometry);

[[nodiscard]] std::optional<Sweeps> findSweeps(const Plan& plan, const Program& program,
                                               const Geometry& geometry);

}  // namespace planverify::plans::mscclpp
