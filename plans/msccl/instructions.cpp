#include "plans/msccl/instructions.h"

#include <algorithm>

namespace planverify::plans::msccl {
namespace {

// The loader ends a group when the block's running total of reduces reaches this, and never again.
constexpr std::int64_t kFusionCut = 16;

bool fuses(const Step& before, const Step& step) {
  return before.type->readsTarget && step.type->readsTarget && !before.publishes && step.waitBlock == -1 &&
         before.target == step.target && before.source.buffer == step.source.buffer;
}

}  // namespace

std::vector<Instruction> instructionsOf(const ThreadBlock& block, Deviations deviations, Deviations& used) {
  std::vector<Instruction> instructions;
  instructions.reserve(block.steps.size());
  const Step* const end = block.steps.data() + block.steps.size();
  const Step* unwaited = block.steps.data();
  std::int64_t reduces = 0;
  std::int64_t counted = 0;
  for (const Step& step : block.steps) {
    if (step.type->isNop()) continue;
    if (step.type->isUnimplemented()) return instructions;
    if (deviations.has(Deviation::ReducesFused) && !instructions.empty() && reduces != kFusionCut &&
        fuses(instructions.back().steps.back(), step)) {
      used.add(Deviation::ReducesFused);
      instructions.back().steps = {instructions.back().steps.data(), &step + 1};
      ++counted;
    } else {
      instructions.push_back({{unwaited, &step + 1}, {&step, 1}});
      counted += std::max<std::int64_t>(
          1, std::count_if(unwaited, &step + 1, [](const Step& each) { return each.waitBlock >= 0; }));
      unwaited = &step + 1;
    }
    reduces += step.type->readsTarget ? 1 : 0;
    Instruction& instruction = instructions.back();
    ++instruction.members;
    instruction.number = &step - block.steps.data();
    if (instruction.number != counted - 1 && deviations.has(Deviation::StepsRenumbered)) {
      used.add(Deviation::StepsRenumbered);
      instruction.number = counted - 1;
    }
  }
  if (std::any_of(unwaited, end, [](const Step& step) { return step.waitBlock >= 0; })) {
    if (deviations.has(Deviation::StepsRenumbered)) {
      used.add(Deviation::StepsRenumbered);
    } else {
      instructions.push_back({{unwaited, end}});
    }
  }
  return instructions;
}

}  // namespace planverify::plans::msccl
