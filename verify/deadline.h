// verify/deadline.h: ends a proof that takes too long, so that it is undecided and never a guess.
#pragma once

#include <chrono>
#include <stdexcept>

namespace planverify::verify {

/// The proof cannot go on. The text says why, as a clause.
class GaveUp : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Deadline {
 public:
  explicit Deadline(std::chrono::milliseconds allowed) : end_(Clock::now() + allowed) {}

  /// Throws GaveUp if nothing is left.
  std::chrono::milliseconds left() const {
    const auto rest = std::chrono::ceil<std::chrono::milliseconds>(end_ - Clock::now());
    if (rest.count() <= 0) expire();
    return rest;
  }

  /// Cheap enough for inner loops.
  void tick() const {
    if (++ticks_ % 1024 == 0) left();
  }

  [[noreturn]] static void expire() { throw GaveUp("the time ran out; raise --timeout"); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point end_;
  mutable unsigned ticks_ = 0;
};

}  // namespace planverify::verify
