// hwexec/abreast.h: lets the threads of a warp do one op's entries at the same time, as real runtimes do.
// Met one after another, seven signals would cost seven fences.
#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include "hwexec/code.h"

namespace planverify::hwexec {

/// Keeps each thread's own instructions in order.
inline void setAbreast(std::span<Instruction> code) {
  const auto endsOp = [](const Instruction& a, const Instruction& b) {
    return a.op != b.op || b.thread == kAllThreads ||
           std::pair(a.thread, a.verb) >= std::pair(b.thread, b.verb);
  };
  for (auto first = code.begin(); first != code.end();) {
    auto last = std::adjacent_find(first, code.end(), endsOp);
    if (last != code.end()) ++last;
    // A put with a signal alternates between the two.
    if (first->verb == Verb::Send && last[-1].verb > Verb::Send)
      std::ranges::stable_sort(first, last, {}, &Instruction::verb);
    for (auto at = last - 1; at != first; --at) {
      if (at[-1].verb == at->verb && at[-1].thread + 1 == at->thread) at[-1].abreast = at->abreast + 1;
    }
    first = last;
  }
}

}  // namespace planverify::hwexec
