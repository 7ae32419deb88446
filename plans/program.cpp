#include "plans/program.h"

#include <algorithm>

namespace planverify::plans {

SizeRange SizeRange::within(Bytes lowest, Bytes highest, Bytes step) {
  const std::int64_t low = std::clamp<std::int64_t>(lowest.count, 1, kLargestMessage.count + 1);
  const std::int64_t high = std::min(highest, kLargestMessage).count;
  return {Bytes{(low + step.count - 1) / step.count * step.count}, Bytes{high / step.count * step.count},
          step};
}

bool Program::loadsAt(Bytes size) const {
  if (size.count % sizes.step.count != 0) return false;
  Evaluator<std::int64_t> value(exprs, size.count);
  return std::ranges::all_of(equalAtLoad, [&](const auto& pair) { return value(pair[0]) == value(pair[1]); });
}

bool Program::deviates(Deviation deviation) {
  if (!runtime.deviations.has(deviation)) return false;
  deviationsUsed.add(deviation);
  return true;
}

Move Program::makeMove(ExprId length, std::span<const Operand> from, std::span<const Operand> to,
                       std::uint8_t unit) {
  const Move move{length, static_cast<std::uint32_t>(operands.size()),
                  static_cast<std::uint32_t>(from.size()), static_cast<std::uint32_t>(to.size()), unit};
  operands.insert(operands.end(), from.begin(), from.end());
  operands.insert(operands.end(), to.begin(), to.end());
  return move;
}

}  // namespace planverify::plans
