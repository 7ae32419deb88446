// verify/solver.h: the questions that go to Z3, whose header stays behind this one.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "verify/goal.h"
#include "verify/trace.h"

namespace planverify::verify {

/// Creates its Z3 context at the first question. Every question throws GaveUp unless Z3 answers it.
class Solver {
 public:
  Solver(const Deadline& deadline, std::function<void(const Obligation&)> onObligation);
  ~Solver();

  /// Starts on the schedules of one program and size, in which the waits of the `open` counters may take any
  /// post. The traces that follow must have left those counters unmatched.
  void open(std::set<plans::CounterId> counters);

  /// A schedule that stops short of the end of the first launch.
  [[nodiscard]] std::optional<Schedule> findStall(const Trace& trace);

  /// A schedule that breaks one of these demands, and one of those of each earlier call since open().
  [[nodiscard]] std::optional<Schedule> findEscape(const Trace& trace, std::span<const Demand> demands);

  /// Whether the trace's own schedule breaks one of the demands.
  [[nodiscard]] bool confirmsRace(const Trace& trace, std::span<const Demand> demands);

  /// Whether, by the counts of posts and waits so far, the trace's stalled waits cannot pass.
  [[nodiscard]] bool confirmsStall(const Trace& trace);

  /// Whether the claims hold for all inputs, as identities over the integers.
  [[nodiscard]] bool proves(const Trace& trace, std::span<const Claim> claims);

  /// Whether the expressions have the values that the layout gives them, at every size up to the horizon.
  [[nodiscard]] bool confirms(const plans::Program& program, const Layout& layout);

 private:
  struct State;
  State& state();

  const Deadline& deadline_;
  std::function<void(const Obligation&)> onObligation_;
  std::unique_ptr<State> state_;
};

}  // namespace planverify::verify
