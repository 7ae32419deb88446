// verify/affine.h: numbers that stand for a whole progression of message sizes at once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>

namespace planverify::verify {

/// `value + slope * k` at the k-th size of a progression, for every k from 0 to the thread's Horizon.
/// Each operation answers for k = 0 and pulls the horizon in until the answer holds up to it. So code that
/// looks at these numbers only through their operators takes one path for all the sizes that remain.
struct Affine {
  std::int64_t value = 0;
  std::int64_t slope = 0;
  constexpr Affine(std::int64_t atFirst = 0, std::int64_t perStep = 0) : value(atFirst), slope(perStep) {}
};

/// While it lives, the last k for which this thread's Affine arithmetic holds.
class Horizon {
 public:
  explicit Horizon(std::int64_t last) : outer_(current_), asked_(last), last_(last) { current_ = this; }
  Horizon(const Horizon&) = delete;
  ~Horizon() { current_ = outer_; }

  [[nodiscard]] static Horizon& current() { return *current_; }
  [[nodiscard]] std::int64_t last() const { return last_; }
  [[nodiscard]] bool hasNarrowed() const { return last_ < asked_; }
  void narrow(std::int64_t last) { last_ = std::min(last_, last); }

  /// Stops division from throwing Periodic: quotients are then held constant.
  bool holdsQuotients = false;

 private:
  static inline thread_local Horizon* current_ = nullptr;
  Horizon* outer_;
  std::int64_t asked_;
  std::int64_t last_;
};

/// Thrown where a quotient is affine only on every `period`-th size. The caller splits its progression.
struct Periodic {
  std::int64_t period;
};

constexpr Affine operator+(Affine a, Affine b) { return {a.value + b.value, a.slope + b.slope}; }
constexpr Affine operator-(Affine a, Affine b) { return {a.value - b.value, a.slope - b.slope}; }

inline Affine operator*(Affine a, Affine b) {
  if (a.slope != 0 && b.slope != 0) Horizon::current().narrow(0);
  return {a.value * b.value, a.slope != 0 ? a.slope * b.value : a.value * b.slope};
}

inline bool operator<(Affine a, Affine b) {
  const Affine gap = b - a;
  const bool less = gap.value > 0;
  if (less ? gap.slope < 0 : gap.slope > 0)
    Horizon::current().narrow((less ? gap.value - 1 : -gap.value) / std::abs(gap.slope));
  return less;
}

inline bool operator>(Affine a, Affine b) { return b < a; }
inline bool operator<=(Affine a, Affine b) { return !(b < a); }
inline bool operator>=(Affine a, Affine b) { return !(a < b); }
inline bool operator==(Affine a, Affine b) { return !(a < b) && !(b < a); }

/// The divisor is positive. May throw Periodic.
[[nodiscard]] Affine floorDiv(Affine dividend, Affine divisor);

/// The value, which then holds up to the horizon.
[[nodiscard]] inline std::int64_t fixed(Affine number) {
  if (number.slope != 0) Horizon::current().narrow(0);
  return number.value;
}

/// A yes holds up to the horizon; a no only for k = 0. Ask only where a no makes the proof harder.
[[nodiscard]] inline bool surelyMultiple(Affine number, std::int64_t factor) {
  if (number.value % factor != 0) return false;
  if (number.slope % factor != 0) Horizon::current().narrow(0);
  return true;
}

/// The bytes from `from` up to but not including `to`.
struct Span {
  Affine from;
  Affine to;
  [[nodiscard]] bool empty() const { return to <= from; }
  [[nodiscard]] Span within(Span other) const { return {std::max(from, other.from), std::min(to, other.to)}; }
};

}  // namespace planverify::verify
