// plans/msccl/instructions.h: a block's steps as a loader leaves them: nops folded away and reduces fused.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plans/msccl/plan.h"
#include "plans/runtime.h"

namespace planverify::plans::msccl {

struct Instruction {
  std::span<const Step> waits;  ///< It first performs the waits among these steps.
  std::span<const Step>
      steps;  ///< One step, or fused reduces and any nops between them; empty for waits that end a block.
  std::int64_t number = 0;   ///< What it publishes, if its last step does.
  std::int64_t members = 0;  ///< The steps that are not nops.
};

/// Adds to `used` each of the runtime's `deviations` that changes the outcome.
[[nodiscard]] std::vector<Instruction> instructionsOf(const ThreadBlock& block, Deviations deviations,
                                                      Deviations& used);

}  // namespace planverify::plans::msccl
