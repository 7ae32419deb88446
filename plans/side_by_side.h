// plans/side_by_side.h: one program that runs several copies of another at once.
#pragma once

#include "plans/program.h"

namespace planverify::plans {

/// Copy c has the ranks from c x the program's count on. The copies share their ops' places in the file and
/// nothing else, so the result can be timed but computes no one collective.
/// Throws std::invalid_argument beyond the limit on ops.
[[nodiscard]] Program sideBySide(const Program& program, std::size_t copies);

}  // namespace planverify::plans
