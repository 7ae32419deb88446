#include "verify/signals.h"

#include <algorithm>

namespace planverify::verify {

using plans::CounterId;
using plans::CounterKind;

bool plainlyInOrder(const Graph& graph, NodeId earlier, NodeId later) {
  const Node& first = graph[earlier];
  const Node& second = graph[later];
  if (earlier > later) return false;
  if (first.chain == second.chain || first.step.moment.launch != second.step.moment.launch) return true;
  return first.step.block == second.step.block && first.opening != second.opening;
}

Signals::Signals(Trace& trace, Agenda& agenda)
    : trace_(trace),
      graph_(trace.graph),
      agenda_(agenda),
      counters_(trace.program.counters.size()),
      ports_(trace.program.ports.size()) {}

bool Signals::isItsTurn(const Step& step, CounterId counter, bool posts) const {
  const auto order = trace_.setting.schedule.find(counter);
  if (order == trace_.setting.schedule.end()) return true;
  const std::vector<Turn>& turns = posts ? order->second.posts : order->second.waits;
  const std::size_t taken = (posts ? trace_.counters[counter].posts : trace_.counters[counter].waits).size();
  return taken < turns.size() && turns[taken] == turnOf(step);
}

bool Signals::mayPost(const Step& step, const plans::Post& post) {
  if (isItsTurn(step, post.counter, true)) return true;
  counters_[post.counter].sleepers.add(step.block);
  return false;
}

void Signals::post(const plans::Post& post, CounterUse use) {
  CounterState& state = counters_[post.counter];
  Edge value{use.node, post.relaxed ? Strength::Progress : Strength::Publishes};
  // A wait acquires from all earlier posts, also where the latest does not carry them.
  if (trace_.program.counters[post.counter].kind != CounterKind::Flag && !state.values.empty() &&
      (post.relaxed || graph_[state.values.back().from].chain != graph_[use.node].chain)) {
    graph_.link(value.from, value.strength);
    graph_.link(state.values.back().from, state.values.back().strength);
    value = {graph_.add({graph_[use.node].step, Role::Count}), Strength::Publishes};
  }
  state.values.push_back(value);
  trace_.counters[post.counter].posts.push_back(use);
  agenda_.wake(state.sleepers);
}

std::int64_t Signals::postNeeded(const plans::Wait& wait) const {
  const plans::Counter& counter = trace_.program.counters[wait.counter];
  if (counter.kind == CounterKind::Flag) return wait.reach;
  return std::ssize(trace_.counters[wait.counter].waits) + 1 - counter.initial;
}

bool Signals::mayPass(const Step& step, const plans::Wait& wait) {
  CounterState& state = counters_[wait.counter];
  if (postNeeded(wait) <= std::ssize(state.values) && isItsTurn(step, wait.counter, false)) return true;
  state.sleepers.add(step.block);
  return false;
}

void Signals::linkRelease(const plans::Wait& wait) {
  const std::int64_t needed = postNeeded(wait);
  if (needed <= 0 || trace_.setting.unmatched.contains(wait.counter)) return;
  const Edge& value = counters_[wait.counter].values[needed - 1];
  graph_.link(value.from, wait.relaxed ? Strength::Progress : value.strength);
}

void Signals::pass(const plans::Wait& wait, CounterUse use) {
  trace_.counters[wait.counter].waits.push_back(use);
  if (!trace_.setting.schedule.empty()) agenda_.wake(counters_[wait.counter].sleepers);
}

std::size_t Signals::arrive(const plans::Barrier& barrier, NodeId arrival) {
  BarrierState& state = barriers_[{trace_.rankOf(arrival), barrier.id}];
  if (!state.openRound) {
    state.openRound = meetings_.size();
    state.expected = barrier.blocks;
    meetings_.push_back(NodeId::None);
    trace_.barrierRounds.push_back({{}, state.lastMeeting});
  }
  const std::size_t round = *state.openRound;
  std::vector<NodeId>& arrivals = trace_.barrierRounds[round].arrivals;
  arrivals.push_back(arrival);
  state.sleepers.add(graph_[arrival].step.block);
  if (barrier.blocks != state.expected) state.expected = 0;
  if (arrivals.size() == state.expected) {
    for (const NodeId each : arrivals) graph_.link(each, Strength::Publishes);
    state.lastMeeting = meetings_[round] = graph_.add({graph_[arrival].step, Role::Join, graph_.addChain()});
    state.openRound.reset();
    agenda_.wake(state.sleepers);
  }
  return round;
}

bool Signals::queuedBefore(NodeId earlier, NodeId later) {
  if (plainlyInOrder(graph_, earlier, later)) return true;
  if (!trace_.ordering.precedes({earlier}, later)) return false;
  trace_.queueOrders.push_back({{{earlier}}, later});
  return true;
}

NodeId Signals::carryOut(plans::PortId port, NodeId handOver) {
  PortState& state = ports_[port];
  const ChainId issuer = graph_[handOver].chain;
  auto own = std::ranges::find(state.queues, issuer, &Queue::issuer);
  if (own == state.queues.end()) own = state.queues.insert(own, {issuer, graph_.addChain()});

  state.isInOneOrder = state.isInOneOrder && (!state.latest || queuedBefore(state.latest->turn, handOver));
  if (state.isInOneOrder && state.latest) graph_.link(state.latest->node, Strength::Publishes);
  std::vector<NodeId> before;
  for (const Queue& queue : state.isInOneOrder ? std::span<const Queue>{} : state.queues) {
    const auto after = std::ranges::partition_point(
        queue.requests, [&](const CounterUse& request) { return queuedBefore(request.turn, handOver); });
    if (after != queue.requests.begin()) before.push_back(std::prev(after)->node);
  }
  for (const NodeId node : before) graph_.link(node, Strength::Publishes);
  graph_.link(handOver, trace_.program.ports[port].relaxedQueue ? Strength::Progress : Strength::Publishes);
  const NodeId node = graph_.add({graph_[handOver].step, Role::Proxy, own->chain});
  state.latest = own->requests.emplace_back(CounterUse{node, handOver});
  return node;
}

}  // namespace planverify::verify
