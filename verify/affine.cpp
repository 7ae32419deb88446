#include "verify/affine.h"

#include <numeric>

#include "plans/expr.h"

namespace planverify::verify {

Affine floorDiv(Affine dividend, Affine divisor) {
  const std::int64_t quotient = plans::floorDiv(dividend.value, divisor.value);
  if (divisor.slope == 0 && dividend.slope % divisor.value == 0)
    return {quotient, dividend.slope / divisor.value};

  // Either each residue or each quotient needs a run of its own; take whichever are fewer.
  const Horizon& horizon = Horizon::current();
  if (divisor.slope == 0 && !horizon.holdsQuotients) {
    const std::int64_t period = divisor.value / std::gcd(dividend.slope, divisor.value);
    const double quotients = static_cast<double>(std::abs(dividend.slope)) * horizon.last() / divisor.value;
    if (period < horizon.last() && static_cast<double>(period) < quotients) throw Periodic{period};
  }
  static_cast<void>(dividend < divisor * quotient);
  static_cast<void>(dividend < divisor * (quotient + 1));
  return quotient;
}

}  // namespace planverify::verify
