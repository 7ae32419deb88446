// verify/smt/schedules.h: all schedules of a trace's events, as a formula.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>

#include "verify/smt/session.h"
#include "verify/trace.h"

namespace planverify::verify::smt {

/// The turns of the open counters are the unknowns; all other edges are fixed. Each question is first put
/// with counting alone, which allows some impossible schedules but is quick, and then exactly if that finds
/// one.
class Schedules {
 public:
  Schedules(Session& session, std::set<plans::CounterId> open);

  [[nodiscard]] std::optional<Schedule> findStall(const Trace& trace);
  [[nodiscard]] std::optional<Schedule> findEscape(const Trace& trace, std::span<const Demand> demands);

 private:
  /// The uses of one open counter in one launch. Launches are balanced, so each has its own turns.
  struct Round {
    plans::CounterId counter;
    std::int64_t initial = 0;
    std::vector<CounterUse> posts;
    std::vector<CounterUse> waits;
  };

  /// One truth value for each of the first few nodes.
  using Marks = Table<NodeId, z3::expr>;

  [[nodiscard]] std::vector<Round> roundsOf(const Trace& trace, int launches) const;
  [[nodiscard]] Marks newMarks(const char* name, std::size_t nodes);
  [[nodiscard]] z3::expr placeOf(const Trace& trace, CounterUse use);
  [[nodiscard]] z3::expr releases(const Trace& trace, const Round& round, CounterUse post, CounterUse wait);
  void requireStall(z3::solver& solver, const Trace& trace, const Round& round, const Marks& done);
  void requireRealOrder(z3::solver& solver, const Trace& trace, std::span<const Round> rounds,
                        const Marks* done);
  [[nodiscard]] Schedule scheduleIn(const z3::model& model, const Trace& trace, std::span<const Round> rounds,
                                    const Marks* done);

  Session& session_;
  std::set<plans::CounterId> open_;
  std::map<Turn, z3::expr> places_;  ///< From 1, among the posts or the waits of its round.
  z3::solver escapes_;
  bool escapesAreExact_ = false;
};

}  // namespace planverify::verify::smt
