// plans/place.h: names an op by its position, for changing a plan.
#pragma once

#include <compare>
#include <cstdint>

#include "models/units.h"

namespace planverify::plans {

/// Op `op` of a block, or op `bodyOp` inside that pipeline. One past the last stands for the end of the list.
struct Place {
  Rank rank{};
  std::uint32_t block = 0;
  std::int32_t op = 0;
  std::int32_t bodyOp = -1;
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the 0 in a defaulted comparison.
  friend auto operator<=>(const Place&, const Place&) = default;
};

}  // namespace planverify::plans
