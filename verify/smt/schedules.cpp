#include "verify/smt/schedules.h"

#include <algorithm>
#include <array>
#include <utility>

namespace planverify::verify::smt {
namespace {

using plans::CounterId;

bool isRelaxed(const Trace& trace, CounterUse use) {
  const auto& action = trace.primitiveOf(use.node).action;
  const auto* post = std::get_if<plans::Post>(&action);
  return post != nullptr ? post->relaxed : std::get<plans::Wait>(action).relaxed;
}

Bytes sizeOf(const Trace& trace) { return Bytes{trace.layout.size().value}; }

z3::expr atMost(const z3::expr_vector& terms, std::int64_t bound) {
  if (bound < 0 || std::ssize(terms) <= bound) return terms.ctx().bool_val(bound >= 0);
  return z3::atmost(terms, static_cast<unsigned>(bound));
}

}  // namespace

Schedules::Schedules(Session& session, std::set<CounterId> open)
    : session_(session), open_(std::move(open)), escapes_(session.newSolver()) {}

std::vector<Schedules::Round> Schedules::roundsOf(const Trace& trace, int launches) const {
  std::vector<Round> rounds;
  for (const CounterId counter : open_) {
    const std::size_t first = rounds.size();
    rounds.resize(first + launches, {counter, trace.program.counters[counter].initial});
    for (const CounterUse use : trace.counters[counter].posts) {
      if (trace.launchOf(use.node) < launches) rounds[first + trace.launchOf(use.node)].posts.push_back(use);
    }
    for (const CounterUse use : trace.counters[counter].waits) {
      if (trace.launchOf(use.node) < launches) rounds[first + trace.launchOf(use.node)].waits.push_back(use);
    }
  }
  return rounds;
}

Schedules::Marks Schedules::newMarks(const char* name, std::size_t nodes) {
  Marks marks;
  marks.reserve(nodes);
  while (marks.size() < nodes) marks.push_back(session_.fresh(name, session_.context.bool_sort()));
  return marks;
}

z3::expr Schedules::placeOf(const Trace& trace, CounterUse use) {
  const Turn turn = turnOf(trace.graph[use.node].step);
  if (!places_.contains(turn)) places_.emplace(turn, session_.fresh("place", session_.context.int_sort()));
  return places_.at(turn);
}

z3::expr Schedules::releases(const Trace& trace, const Round& round, CounterUse post, CounterUse wait) {
  return placeOf(trace, post) + session_.number(round.initial) <= placeOf(trace, wait);
}

std::optional<Schedule> Schedules::findStall(const Trace& trace) {
  const std::vector<Round> rounds = roundsOf(trace, 1);
  const Marks done = newMarks(
      "done", trace.boundaries.size() > 1 ? indexOf(trace.boundaries[1].front()) : trace.graph.size());
  z3::solver solver = session_.newSolver();
  std::set<NodeId> mayBlock;
  for (const Round& round : rounds) {
    for (const CounterUse wait : round.waits) mayBlock.insert(wait.node);
    requireStall(solver, trace, round, done);
  }
  z3::expr_vector undone(session_.context);
  for (std::size_t index = 0; index < done.size(); ++index) {
    trace.setting.deadline.tick();
    const auto node = idAt<NodeId>(index);
    z3::expr_vector doneOrHeld(session_.context);
    doneOrHeld.push_back(done[node]);
    for (const Edge& edge : trace.graph.edgesInto(node)) {
      if (edge.strength != Strength::Blocks) solver.add(!done[node] || done[edge.from]);
      doneOrHeld.push_back(!done[edge.from]);
    }
    if (!mayBlock.contains(node)) solver.add(z3::mk_or(doneOrHeld));
    undone.push_back(!done[node]);
  }
  solver.add(z3::mk_or(undone));

  bool found = session_.satisfiable(solver);
  if (found) {
    requireRealOrder(solver, trace, rounds, &done);
    found = session_.satisfiable(solver);
  }
  session_.record(solver, "no-deadlock", sizeOf(trace), found);
  return found ? std::optional(scheduleIn(solver.get_model(), trace, rounds, &done)) : std::nullopt;
}

// No more waits have passed than the posts allow, and a wait that is reached stands only for lack of a post.
void Schedules::requireStall(z3::solver& solver, const Trace& trace, const Round& round, const Marks& done) {
  z3::expr_vector used(session_.context);
  z3::expr_vector spare(session_.context);
  z3::expr_vector spareOrPassing(session_.context);
  z3::expr_vector blocked(session_.context);
  for (const CounterUse post : round.posts) {
    used.push_back(!done[post.node]);
    spare.push_back(done[post.node]);
    spareOrPassing.push_back(done[post.node]);
  }
  for (const CounterUse wait : round.waits) {
    z3::expr reached = session_.context.bool_val(true);
    for (const Edge& edge : trace.graph.edgesInto(wait.node)) reached = reached && done[edge.from];
    used.push_back(done[wait.node]);
    spare.push_back(!done[wait.node]);
    spareOrPassing.push_back(!reached && !done[wait.node]);
    blocked.push_back(reached && !done[wait.node]);
  }
  solver.add(atMost(used, std::ssize(round.posts) + round.initial));
  // Where wake-ups get lost, it is enough that the waiters outnumber the spare posts.
  const std::int64_t even = std::ssize(round.waits) - round.initial;
  solver.add(z3::implies(z3::mk_or(blocked), trace.program.counters[round.counter].losesWakeUps
                                                 ? atMost(spareOrPassing, even - 1)
                                                 : atMost(spare, even)));
}

// Gives the turns times that agree with the fixed edges, with their places, and with who releases whom.
void Schedules::requireRealOrder(z3::solver& solver, const Trace& trace, std::span<const Round> rounds,
                                 const Marks* done) {
  std::set<NodeId> timed;
  for (const Round& round : rounds) {
    for (const CounterUse post : round.posts) timed.insert({post.node, post.turn});
    for (const CounterUse wait : round.waits) timed.insert(wait.node);
  }
  // A node with one timed predecessor needs no time of its own.
  std::vector<z3::expr> times;
  Table<NodeId, std::optional<std::size_t>> timeOf;
  while (!timed.empty() && timeOf.size() <= indexOf(*timed.rbegin())) {
    const auto node = idAt<NodeId>(timeOf.size());
    std::set<std::size_t> before;
    for (const Edge& edge : trace.graph.edgesInto(node)) {
      if (edge.strength != Strength::Blocks && timeOf[edge.from]) before.insert(*timeOf[edge.from]);
    }
    if (before.size() < 2 && !timed.contains(node)) {
      timeOf.push_back(before.empty() ? std::nullopt : std::optional(*before.begin()));
      continue;
    }
    timeOf.push_back(times.size());
    times.push_back(session_.fresh("time", session_.context.int_sort()));
    for (const std::size_t earlier : before) solver.add(times[earlier] < times.back());
  }

  const auto time = [&](NodeId node) { return times[*timeOf[node]]; };
  const auto happens = [&](CounterUse use) {
    return done != nullptr ? (*done)[use.node] : session_.context.bool_val(true);
  };
  const auto lineUp = [&](const std::vector<CounterUse>& uses, NodeId CounterUse::*moment) {
    for (std::size_t i = 0; i < uses.size(); ++i) {
      trace.setting.deadline.left();
      solver.add(1 <= placeOf(trace, uses[i]) &&
                 placeOf(trace, uses[i]) <= session_.number(std::ssize(uses)));
      const auto ahead = [&](CounterUse a, CounterUse b) {
        return placeOf(trace, a) < placeOf(trace, b) && time(a.*moment) < time(b.*moment) &&
               (happens(a) || !happens(b));
      };
      for (std::size_t j = 0; j < i; ++j) solver.add(ahead(uses[i], uses[j]) || ahead(uses[j], uses[i]));
    }
  };
  for (const Round& round : rounds) {
    lineUp(round.posts, &CounterUse::turn);
    lineUp(round.waits, &CounterUse::node);
    for (const CounterUse wait : round.waits) {
      for (const CounterUse post : round.posts)
        solver.add(z3::implies(happens(wait) && releases(trace, round, post, wait),
                               time(post.node) < time(wait.node)));
    }
  }
}

// One demand is chosen. Marks spread from its causes as order does, and must miss its target.
std::optional<Schedule> Schedules::findEscape(const Trace& trace, std::span<const Demand> demands) {
  const std::size_t nodes = trace.graph.size();
  const std::array<Marks, 3> marks{newMarks("store", nodes), newMarks("load", nodes),
                                   newMarks("settled", nodes)};
  const Marks& settled = marks[indexOf(Effect::Settled)];
  const auto carries = [](Effect effect, bool publishes) { return publishes || effect == Effect::Settled; };
  constexpr std::array kEffects{Effect::Store, Effect::Load, Effect::Settled};

  for (std::size_t index = 0; index < nodes; ++index) {
    trace.setting.deadline.tick();
    const auto node = idAt<NodeId>(index);
    for (const Effect effect : kEffects) {
      const Marks& marked = marks[indexOf(effect)];
      for (const Edge& edge : trace.graph.edgesInto(node)) {
        if (edge.strength != Strength::Blocks && carries(effect, edge.strength == Strength::Publishes))
          escapes_.add(!marked[edge.from] || marked[node]);
      }
      if (effect != Effect::Settled && settles(trace.graph[node].role, effect))
        escapes_.add(!marked[node] || settled[node]);
    }
  }
  z3::expr_vector choices(session_.context);
  for (const Demand& demand : demands) {
    choices.push_back(session_.fresh("chosen", session_.context.bool_sort()));
    for (const Cause cause : demand.causes)
      escapes_.add(!choices.back() || marks[indexOf(cause.effect)][cause.node]);
    for (const Marks& marked : marks) escapes_.add(!choices.back() || !marked[demand.target]);
  }
  escapes_.add(z3::mk_or(choices));

  const std::vector<Round> rounds = roundsOf(trace, trace.setting.launches);
  for (const Round& round : rounds) {
    for (const Effect effect : kEffects) {
      // The unmarked waits need as many unmarked posts.
      z3::expr_vector used(session_.context);
      for (const CounterUse post : round.posts) {
        if (carries(effect, !isRelaxed(trace, post))) used.push_back(marks[indexOf(effect)][post.node]);
      }
      for (const CounterUse wait : round.waits) {
        if (carries(effect, !isRelaxed(trace, wait))) used.push_back(!marks[indexOf(effect)][wait.node]);
      }
      escapes_.add(atMost(used, std::ssize(round.posts) + round.initial));
    }
  }

  bool found = session_.satisfiable(escapes_);
  if (found) {
    if (!std::exchange(escapesAreExact_, true)) requireRealOrder(escapes_, trace, rounds, nullptr);
    for (const Round& round : rounds) {
      for (const CounterUse wait : round.waits) {
        for (const CounterUse post : round.posts) {
          for (const Effect effect : kEffects) {
            const Marks& marked = marks[indexOf(effect)];
            if (carries(effect, !isRelaxed(trace, post) && !isRelaxed(trace, wait)))
              escapes_.add(
                  z3::implies(releases(trace, round, post, wait) && marked[post.node], marked[wait.node]));
          }
        }
      }
    }
    found = session_.satisfiable(escapes_);
  }
  // Where counters are open, a schedule that escapes may still be harmless, and the question is no
  // obligation.
  if (!found || open_.empty()) session_.record(escapes_, "no-race", sizeOf(trace), found);
  return found ? std::optional(scheduleIn(escapes_.get_model(), trace, rounds, nullptr)) : std::nullopt;
}

Schedule Schedules::scheduleIn(const z3::model& model, const Trace& trace, std::span<const Round> rounds,
                               const Marks* done) {
  Schedule schedule;
  const auto append = [&](std::vector<Turn>& turns, std::vector<CounterUse> uses) {
    std::ranges::sort(
        uses, {}, [&](CounterUse use) { return model.eval(placeOf(trace, use), true).get_numeral_int64(); });
    for (const CounterUse use : uses) {
      if (done == nullptr || model.eval((*done)[use.node], true).is_true())
        turns.push_back(turnOf(trace.graph[use.node].step));
    }
  };
  for (const Round& round : rounds) {
    append(schedule[round.counter].posts, round.posts);
    append(schedule[round.counter].waits, round.waits);
  }
  return schedule;
}

}  // namespace planverify::verify::smt
