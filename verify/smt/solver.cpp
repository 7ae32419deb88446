#include "verify/solver.h"

#include <fmt/core.h>

#include <limits>
#include <map>
#include <tuple>

#include "verify/smt/schedules.h"

namespace planverify::verify {
namespace smt {

z3::expr Session::fresh(const char* prefix, const z3::sort& sort) {
  return context.constant(fmt::format("{}{}", prefix, variables_++).c_str(), sort);
}

bool Session::satisfiable(z3::solver& solver) {
  z3::params limits(context);
  limits.set("timeout", static_cast<unsigned>(std::min<std::int64_t>(deadline_.left().count(),
                                                                     std::numeric_limits<int>::max())));
  limits.set("ctrl_c", false);  // Z3 would take the signal for itself, and the proof would seem timed out.
  solver.set(limits);
  const z3::check_result answer = solver.check();
  if (answer != z3::unknown) return answer == z3::sat;
  const std::string reason = solver.reason_unknown();
  if (reason == "timeout" || reason == "canceled") Deadline::expire();
  throw GaveUp("Z3 gave no answer: " + reason);
}

void Session::record(z3::solver& solver, std::string_view property, Bytes size, bool satisfiable) {
  if (!onObligation_) return;
  onObligation_(
      {fmt::format("{}-from-{}-bytes", property, size.count), solver.to_smt2(satisfiable ? "sat" : "unsat")});
}

namespace {

/// The program's expressions over a symbolic size, for one launch and iteration.
class Translation {
 public:
  Translation(Session& session, const plans::ExprPool& pool, z3::expr size, Moment moment)
      : session_(session), pool_(pool), size_(std::move(size)), moment_(moment) {}

  z3::expr operator()(plans::ExprId id) {
    if (!known_.contains(id)) known_.emplace(id, translate(pool_[id]));
    return known_.at(id);
  }

 private:
  z3::expr translate(const plans::ExprNode& node) {
    using enum plans::ExprKind;
    const auto arg = [&](std::size_t i) { return (*this)(node.args[i]); };
    switch (node.kind) {
      case Constant: return session_.number(node.constant);
      case Size: return size_;
      case Iteration: return session_.number(moment_.iteration);
      case EvenLaunch: return session_.number(moment_.launch % 2);
      case Add: return arg(0) + arg(1);
      case Subtract: return arg(0) - arg(1);
      case Multiply: return arg(0) * arg(1);
      case Divide: return arg(0) / arg(1);
      case Modulo: return z3::mod(arg(0), arg(1));
      case IfLess: break;
    }
    return z3::ite(arg(0) < arg(1), arg(2), arg(3));
  }

  Session& session_;
  const plans::ExprPool& pool_;
  z3::expr size_;
  Moment moment_;
  std::map<plans::ExprId, z3::expr> known_;
};

/// Terms as sums of unknown functions from position to value, one function for each leaf.
class Sums {
 public:
  Sums(Session& session, const Terms& terms) : session_(session), terms_(terms) {}

  z3::expr at(TermId id, const z3::expr& position, const z3::expr& step) {
    const std::pair key(id, position.id());
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    const Term& term = terms_[id];
    const z3::sort integer = session_.context.int_sort();
    const z3::expr sum = term.kind == TermKind::Sum
                             ? at(term.left, position, step) +
                                   at(term.right, (position + number(term.skew, step)).simplify(), step)
                             : session_.context.function(fmt::format("data{}", indexOf(id)).c_str(), integer,
                                                         integer)(position);
    return known_.emplace(key, sum).first->second;
  }

  z3::expr number(Affine value, const z3::expr& step) {
    return session_.number(value.value) + session_.number(value.slope) * step;
  }

 private:
  Session& session_;
  const Terms& terms_;
  std::map<std::pair<TermId, unsigned>, z3::expr> known_;
};

}  // namespace
}  // namespace smt

struct Solver::State {
  smt::Session session;
  std::optional<smt::Schedules> schedules;

  // The position k of a size in its progression.
  z3::expr stepIn(z3::solver& solver) {
    z3::expr step = session.context.int_const("k");
    solver.add(0 <= step && step <= session.number(Horizon::current().last()));
    return step;
  }

  bool refutes(z3::solver& solver, const z3::expr_vector& failures, std::string_view property,
               const Layout& layout) {
    solver.add(z3::mk_or(failures));
    const bool found = session.satisfiable(solver);
    session.record(solver, property, Bytes{layout.size().value}, found);
    return !found;
  }
};

Solver::Solver(const Deadline& deadline, std::function<void(const Obligation&)> onObligation)
    : deadline_(deadline), onObligation_(std::move(onObligation)) {}

Solver::~Solver() = default;

Solver::State& Solver::state() {
  if (state_) return *state_;
  // Z3 crashes if it has no room for its context, where this throws. The pages are never touched.
  ::operator delete(::operator new(64 * kMiB));
  state_.reset(new State{{deadline_, onObligation_}});  // NOLINT(modernize-make-unique): an aggregate
  return *state_;
}

void Solver::open(std::set<plans::CounterId> counters) {
  state().schedules.emplace(state().session, std::move(counters));
}

std::optional<Schedule> Solver::findStall(const Trace& trace) { return state().schedules->findStall(trace); }

std::optional<Schedule> Solver::findEscape(const Trace& trace, std::span<const Demand> demands) {
  return state().schedules->findEscape(trace, demands);
}

bool Solver::confirmsRace(const Trace& trace, std::span<const Demand> demands) {
  return smt::Schedules(state().session, {}).findEscape(trace, demands).has_value();
}

bool Solver::confirmsStall(const Trace& trace) {
  smt::Session& session = state().session;
  z3::solver solver = session.newSolver();
  for (const Stall& stall : trace.stalls) {
    if (stall.obstacle != Obstacle::Counter) continue;
    const auto& wait = std::get<plans::Wait>(trace.primitiveOf(stall.step).action);
    const plans::Counter& counter = trace.program.counters[wait.counter];
    const CounterLog& log = trace.counters[wait.counter];
    const std::int64_t ticket =
        counter.kind == plans::CounterKind::Flag ? wait.reach : std::ssize(log.waits) + 1;
    if (!counter.losesWakeUps)
      solver.add(session.number(counter.initial) + session.number(std::ssize(log.posts)) <
                 session.number(ticket));
  }
  const bool stuck = session.satisfiable(solver);
  session.record(solver, "no-deadlock", Bytes{trace.layout.size().value}, stuck);
  return stuck;
}

bool Solver::proves(const Trace& trace, std::span<const Claim> claims) {
  smt::Session& session = state().session;
  z3::solver solver = session.newSolver();
  const z3::expr step = state().stepIn(solver);
  const z3::expr position = session.context.int_const("position");
  smt::Sums sums(session, trace.terms);
  z3::expr everyInput = session.number(0);
  for (std::size_t rank = 0; rank < trace.program.ranks.size(); ++rank)
    everyInput = everyInput + sums.at(Terms::input(idAt<Rank>(rank)), position, step);

  z3::expr_vector failures(session.context);
  std::set<std::tuple<TermId, std::optional<Rank>, std::int64_t, std::int64_t>> asked;
  for (const Claim& claim : claims) {
    const Affine skew = claim.value.shift - claim.shift;
    const TermId term = claim.value.packets ? Terms::kGarbled : claim.value.term;
    if (!asked.emplace(term, claim.source, skew.value, skew.slope).second) continue;
    failures.push_back(sums.at(term, (position + sums.number(skew, step)).simplify(), step) !=
                       (claim.source ? sums.at(Terms::input(*claim.source), position, step) : everyInput));
  }
  return state().refutes(solver, failures, "right-result", trace.layout);
}

bool Solver::confirms(const plans::Program& program, const Layout& layout) {
  smt::Session& session = state().session;
  std::map<std::pair<std::uint32_t, std::uint8_t>, std::map<plans::ExprId, Affine>> values;
  const auto note = [&](plans::ExprId id, std::uint32_t iteration) {
    if (!program.exprs[id].perIteration) iteration = 0;
    for (const std::uint8_t launch : {0, program.lockstep ? 0 : 1})
      values[{iteration, launch}].emplace(id, layout.value(id, {iteration, launch}));
  };
  for (const plans::RankLayout& rank : program.ranks) {
    for (const plans::ExprId bytes : rank.bufferBytes) note(bytes, 0);
  }
  std::int64_t trips = 1;
  std::size_t loopEnd = 0;
  for (std::size_t index = 0; index < program.primitives.size(); ++index) {
    const auto& action = program.primitives[index].action;
    if (const auto* repeat = std::get_if<plans::Repeat>(&action)) {
      trips = layout.trips(*repeat);
      loopEnd = index + 1 + repeat->length;
      if (!program.loopsCollapsed) note(repeat->trips, 0);
    }
    const auto* move = std::get_if<plans::Move>(&action);
    for (std::uint32_t iteration = 0; move != nullptr && iteration < (index < loopEnd ? trips : 1);
         ++iteration) {
      note(move->length, iteration);
      for (const plans::Operand& operand : program.operandsOf(*move)) {
        if (operand.encoding != plans::Encoding::Message) note(operand.offset, iteration);
      }
    }
  }

  z3::solver solver = session.newSolver();
  const z3::expr step = state().stepIn(solver);
  const auto number = [&](Affine value) {
    return session.number(value.value) + session.number(value.slope) * step;
  };
  z3::expr_vector failures(session.context);
  for (const auto& [moment, known] : values) {
    smt::Translation translate(session, program.exprs, number(layout.size()), {moment.first, moment.second});
    for (const auto& [id, value] : known) failures.push_back(translate(id) != number(value));
  }
  return state().refutes(solver, failures, "ranges", layout);
}

}  // namespace planverify::verify
