// plans/lower.h: turns a plan into the primitives that a runtime would execute.
#pragma once

#include <optional>

#include "plans/plan.h"
#include "plans/program.h"

namespace planverify::plans {

struct LowerOptions {
  std::optional<Runtime> runtime;  ///< By default the one that the plan's dialect or attributes point to.
  std::optional<Collective> collective;  ///< In place of the one the file names.
  bool collapsesLoops = false;           ///< See Program::loopsCollapsed.
};

/// A runtime that would refuse the plan gives Program::findings, and primitives all the same.
/// Throws std::invalid_argument if the runtime is for the other format.
[[nodiscard]] Program lower(const Plan& plan, const LowerOptions& options = {});

}  // namespace planverify::plans
