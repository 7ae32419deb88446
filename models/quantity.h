// models/quantity.h: a typed number and its unit, for the options whose units models/units.h does not fix.
#pragma once

#include <string>
#include <string_view>

namespace planverify {

struct Quantity {
  double number;     ///< NaN if the text starts with none.
  std::string unit;  ///< As typed, without blanks.
};

[[nodiscard]] Quantity splitQuantity(std::string_view text);

/// NaN unless the unit is one of time, from `ps` to `h`.
[[nodiscard]] double inPicoseconds(const Quantity& time);

}  // namespace planverify
