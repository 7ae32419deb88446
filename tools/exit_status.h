// tools/exit_status.h: what the process tells a script.
#pragma once

#include <algorithm>
#include <array>

namespace planverify::tools {

enum class ExitStatus : int { Done = 0, Fault = 1, BadInput = 2, Undecided = 3 };

/// The status of a run that had both outcomes.
[[nodiscard]] constexpr ExitStatus worse(ExitStatus a, ExitStatus b) {
  constexpr std::array kWorstFirst{ExitStatus::BadInput, ExitStatus::Fault, ExitStatus::Undecided,
                                   ExitStatus::Done};
  return std::ranges::find(kWorstFirst, a) < std::ranges::find(kWorstFirst, b) ? a : b;
}

}  // namespace planverify::tools
