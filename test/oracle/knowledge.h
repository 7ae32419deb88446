// test/oracle/knowledge.h: the vector clocks that say what lies before a point of a run.
#pragma once

#include <algorithm>
#include <vector>

namespace planverify::oracle {

/// The `time`-th step of a thread.
struct Moment {
  int thread = 0;
  int time = 0;
};

class Knowledge {
 public:
  enum Clock {
    Published,  ///< Reaches here in publishing order. A thread's own steps count once they have come back.
    Progress,   ///< Reaches here in progress order.
    Settled,    ///< Was published to a launch edge that reaches here in progress order.
    Complete,   ///< Was published to a join, barrier or acquiring wait that reaches here in progress order.
    ClockCount
  };

  explicit Knowledge(std::size_t threads) : threads_(threads), times_(threads * ClockCount) {}

  [[nodiscard]] bool has(Clock clock, Moment moment) const {
    return times_[clock * threads_ + moment.thread] >= moment.time;
  }

  void note(Clock clock, Moment moment) { times_[clock * threads_ + moment.thread] = moment.time; }

  /// Follows an edge from `other`. An edge that does not publish carries only the other three clocks.
  void learn(const Knowledge& other, bool publishes) {
    const std::size_t first = publishes ? 0 : threads_;
    raise(first, other.times_.data() + first, times_.size() - first);
  }

  /// Copies what has been published here to `clock`.
  void promote(Clock clock) { raise(clock * threads_, times_.data(), threads_); }

  void keepShared(const Knowledge& other) {
    for (std::size_t i = 0; i < times_.size(); ++i) times_[i] = std::min(times_[i], other.times_[i]);
  }

  void clear() { std::fill(times_.begin(), times_.end(), 0); }

 private:
  void raise(std::size_t first, const int* floor, std::size_t count) {
    int* times = times_.data() + first;
    for (std::size_t i = 0; i < count; ++i) times[i] = std::max(times[i], floor[i]);
  }

  std::size_t threads_;
  std::vector<int> times_;
};

}  // namespace planverify::oracle
