#include "verify/repair/gaps.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

namespace planverify::verify {
namespace {

constexpr std::array kEffects{Effect::Store, Effect::Load, Effect::Settled};
constexpr std::uint32_t kStates = kEffects.size();

// A nop is one more op, and a strong signal is not.
constexpr int kCostOfNop = 8;
constexpr int kCostOfStrength = 1;
constexpr int kHighestCost = 12 * kCostOfNop;
constexpr std::uint8_t kUnreached = 0xFF;

std::uint32_t stateOf(std::uint32_t vertex, Effect effect) { return vertex * kStates + indexOf(effect); }
Effect effectIn(std::uint32_t state) { return kEffects[state % kStates]; }

bool runsInBlock(const Node& node) {
  return node.role != Role::Boundary && node.role != Role::Proxy && node.role != Role::Count;
}

}  // namespace

Table<NodeId, std::uint32_t> depthsOf(const Trace& trace) {
  Table<NodeId, std::uint32_t> depths;
  Table<plans::BlockId, std::uint32_t> ofBlock(trace.program.blocks.size());
  while (depths.size() < trace.graph.size()) {
    const auto id = idAt<NodeId>(depths.size());
    const Node& node = trace.graph[id];
    std::uint32_t depth = node.role == Role::Boundary ? 0 : ofBlock[node.step.block];
    for (const Edge& edge : trace.graph.edgesInto(id)) depth = std::max(depth, depths[edge.from]);
    depth += node.role == Role::Data || node.role == Role::Proxy ? 1 : 0;
    if (node.role != Role::Boundary && node.role != Role::Proxy) ofBlock[node.step.block] = depth;
    depths.push_back(depth);
  }
  return depths;
}

GapGraph::GapGraph(const Trace& trace, const Slots& slots, const Table<NodeId, std::uint32_t>& depths)
    : trace_(trace),
      graph_(trace.graph),
      slots_(slots),
      depths_(depths),
      nodes_(static_cast<std::uint32_t>(graph_.size())),
      launches_(trace.program.blocks.size()),
      after_(nodes_, GapId::None) {
  addTraceArcs();
  Table<plans::BlockId, std::vector<NodeId>> byBlock(launches_.size());
  for (std::uint32_t index = 0; index < nodes_; ++index) {
    const Node& node = graph_[idAt<NodeId>(index)];
    if (runsInBlock(node)) byBlock[node.step.block].push_back(idAt<NodeId>(index));
  }
  for (std::vector<NodeId>& nodes : byBlock) {
    // Threads can overtake each other between two Joins.
    const auto position = [&](NodeId id) {
      const Step& step = graph_[id].step;
      return std::tuple(graph_[id].opening, graph_[id].role != Role::Join,
                        step.primitive == kNoPrimitive ? 0 : trace.siteOf(step).op, step.moment.iteration,
                        step.primitive);
    };
    // A barrier's meeting belongs to no block.
    std::erase_if(nodes, [&](NodeId id) { return graph_[id].opening == NodeId::None; });
    std::ranges::stable_sort(nodes, {}, position);
    addBlock(nodes);
  }
  addQueueArcs();
  out_ = index(&Arc::from);
  in_ = index(&Arc::to);
}

bool GapGraph::isRelaxed(NodeId node) const {
  if (graph_[node].role != Role::Sync) return false;
  const auto& action = trace_.primitiveOf(node).action;
  const auto* post = std::get_if<plans::Post>(&action);
  const auto* wait = std::get_if<plans::Wait>(&action);
  return (post != nullptr && post->relaxed) || (wait != nullptr && wait->relaxed);
}

void GapGraph::addTraceArcs() {
  for (std::uint32_t index = 0; index < nodes_; ++index) {
    const auto node = idAt<NodeId>(index);
    for (const Edge& edge : graph_.edgesInto(node)) {
      if (edge.strength == Strength::Blocks) continue;
      const Role from = graph_[edge.from].role;
      const bool isSignal = from != Role::Data && from != Role::Join && from != Role::Boundary &&
                            (isRelaxed(edge.from) || isRelaxed(node));
      arcs_.push_back({indexOf(edge.from), index,
                       edge.strength == Strength::Publishes ? Needs::Nothing
                       : isSignal                           ? Needs::Strength
                                                            : Needs::Settling,
                       GapId::None});
    }
  }
}

GapId GapGraph::addGap(Gap gap, bool chained) {
  const GapId id = gaps_.add(gap);
  if (!gap.withinOp) arcs_.push_back({pendingAt(id), joinedAt(id), Needs::Nop, id});
  if (chained) {
    arcs_.push_back({pendingAt(id) - 2, pendingAt(id), Needs::Nothing, id});
    arcs_.push_back({joinedAt(id) - 2, joinedAt(id), Needs::Nothing, id});
  }
  return id;
}

// At least one. A step without a primitive is the block's start or end.
void GapGraph::addGapsBetween(const Step& before, const Step& next) {
  const bool starts = before.primitive == kNoPrimitive;
  const bool ends = next.primitive == kNoPrimitive;
  const Slot from = starts ? Slot{before.block, -1} : slots_.of(trace_.siteOf(before));
  const Slot to = ends ? Slot{before.block, from.op + 1} : slots_.of(trace_.siteOf(next));
  const bool sameTrip = from.op == to.op && before.moment.iteration == next.moment.iteration;
  const auto nopAt = [&](const Slot& slot, bool absent) {
    return !absent && slots_.holds(slot, Code::Nop) ? std::optional(slot) : std::nullopt;
  };
  const std::optional<Slot> nopBefore = nopAt(from, starts);
  const std::optional<Slot> nopAfter = nopAt(to, ends);
  const auto touching = [&](const Slot& slot) -> std::optional<Slot> {
    if (nopAfter == slot) return nopAfter;
    return (slot.bodyOp < 0) == (from.bodyOp < 0) && slot.bodyOp != 0 ? nopBefore : std::nullopt;
  };

  bool chained = !starts;
  const auto add = [&](Slot slot, Moment moment) {
    addGap({slot, moment, sameTrip && from == to, touching(slot)}, std::exchange(chained, true));
  };
  if (from.bodyOp >= 0 && !sameTrip) add({from.block, from.op, from.bodyOp + 1}, before.moment);
  if (to.bodyOp >= 0 && from.op != to.op) add({to.block, to.op}, {0, next.moment.launch});
  add(to, next.moment);
}

void GapGraph::addBlock(std::span<const NodeId> nodes) {
  std::vector<GapId>& launches = launches_[graph_[nodes.front()].step.block];
  std::optional<Step> previous;
  for (auto visit = nodes.begin(); visit != nodes.end();) {
    const Step& step = graph_[*visit].step;
    const auto end = std::find_if(visit + 1, nodes.end(), [&](NodeId node) {
      return step.primitive == kNoPrimitive || turnOf(graph_[node].step) != turnOf(step);
    });
    const bool starts = !previous;
    const bool ends = previous && step.primitive == kNoPrimitive;
    starts ? launches.push_back(idAt<GapId>(gaps_.size())) : addGapsBetween(*previous, step);
    const auto before = idAt<GapId>(gaps_.size() - 1);
    const auto next = idAt<GapId>(gaps_.size());
    for (; visit != end; ++visit) {
      const std::uint32_t node = indexOf(*visit);
      const bool joins = graph_[*visit].role == Role::Join;
      if (!starts) arcs_.push_back({joinedAt(before), node, Needs::Nothing, before});
      if (!starts && joins) arcs_.push_back({pendingAt(before), node, Needs::Nothing, before});
      if (ends) continue;
      after_[*visit] = next;
      arcs_.push_back({node, pendingAt(next), Needs::Nothing, next});
      if (joins) arcs_.push_back({node, joinedAt(next), Needs::Nothing, next});
    }
    previous = ends ? std::nullopt : std::optional(step);
  }
  launches.push_back(idAt<GapId>(gaps_.size()));
}

// A nop between two requests of one block puts them in the proxy's queue in that order.
void GapGraph::addQueueArcs() {
  std::map<std::pair<plans::PortId, plans::BlockId>, std::vector<std::pair<GapId, std::uint32_t>>> queues;
  for (std::uint32_t index = 0; index < nodes_; ++index) {
    const auto node = idAt<NodeId>(index);
    if (graph_[node].role != Role::Proxy) continue;
    after_[node] = after_[graph_.edgesInto(node).back().from];
    queues[{trace_.primitiveOf(node).port, graph_[node].step.block}].emplace_back(after_[node], index);
  }
  for (auto& [queue, requests] : queues) {
    std::ranges::sort(requests);
    for (std::size_t i = 1; i < requests.size(); ++i) {
      const auto [from, earlier] = requests[i - 1];
      const auto [to, later] = requests[i];
      if (graph_[graph_.edgesInto(idAt<NodeId>(earlier)).back().from].opening !=
          graph_[graph_.edgesInto(idAt<NodeId>(later)).back().from].opening)
        continue;
      for (GapId gap = from; gap < to; gap = idAt<GapId>(indexOf(gap) + 1)) {
        if (!gaps_[gap].withinOp) arcs_.push_back({earlier, later, Needs::Nop, gap});
      }
    }
  }
}

GapGraph::Adjacency GapGraph::index(std::uint32_t Arc::*end) const {
  Adjacency lists{std::vector<std::uint32_t>(nodes_ + 2 * gaps_.size() + 2),
                  std::vector<std::uint32_t>(arcs_.size())};
  for (const Arc& arc : arcs_) ++lists.begin[arc.*end + 2];
  std::partial_sum(lists.begin.begin(), lists.begin.end(), lists.begin.begin());
  for (std::uint32_t arc = 0; arc < arcs_.size(); ++arc) lists.arcs[lists.begin[arcs_[arc].*end + 1]++] = arc;
  return lists;
}

// Keeps a search near its two ends, so that its cost does not grow with the plan. A block's gaps cost little.
bool GapGraph::liesBetween(std::uint32_t vertex, NodeId cause, NodeId target) const {
  const int launch = vertex < nodes_ ? trace_.launchOf(idAt<NodeId>(vertex))
                                     : gaps_[idAt<GapId>((vertex - nodes_) / 2)].moment.launch;
  if (launch < trace_.launchOf(cause) || launch > trace_.launchOf(target)) return false;
  const auto node = idAt<NodeId>(vertex);
  if (vertex >= nodes_ || graph_[node].role == Role::Boundary) return true;
  const auto sharesRank = [&](NodeId end) {
    return graph_[end].role != Role::Boundary && trace_.rankOf(end) == trace_.rankOf(node);
  };
  constexpr std::uint32_t kSlack = 2;
  const auto [lowest, highest] = std::minmax(depths_[cause], depths_[target]);
  return (depths_[node] + kSlack >= lowest && depths_[node] <= highest + kSlack) || sharesRank(cause) ||
         sharesRank(target);
}

std::optional<std::pair<GapGraph::State, int>> GapGraph::cross(const Arc& arc, Effect effect) const {
  if (arc.needs == Needs::Settling && effect != Effect::Settled) return std::nullopt;
  const int cost = arc.needs == Needs::Nop                                     ? kCostOfNop
                   : arc.needs == Needs::Strength && effect != Effect::Settled ? kCostOfStrength
                                                                               : 0;
  const Role role = arc.to < nodes_           ? graph_[idAt<NodeId>(arc.to)].role
                    : arc.needs == Needs::Nop ? Role::Join
                                              : Role::Sync;
  return std::pair(stateOf(arc.to, settles(role, effect) ? Effect::Settled : effect), cost);
}

void GapGraph::Search::restart(std::size_t states) {
  cost.resize(states, kUnreached);
  for (const State state : visited) cost[state] = kUnreached;
  visited.clear();
}

std::optional<std::vector<Edits>> GapGraph::connect(std::span<const Cause> causes, NodeId target) {
  trace_.setting.deadline.left();
  forward_.restart(kStates * out_.begin.size());
  std::vector<std::vector<State>> byCost(kHighestCost + 1);
  const auto offer = [&](State state, int cost) {
    if (cost > kHighestCost || cost >= forward_.cost[state]) return;
    if (forward_.cost[state] == kUnreached) forward_.visited.push_back(state);
    forward_.cost[state] = static_cast<std::uint8_t>(cost);
    byCost[cost].push_back(state);
  };
  for (const Cause cause : causes) {
    const bool spread = trace_.isSpread(cause.node);
    const Effect effect =
        !spread && settles(graph_[cause.node].role, cause.effect) ? Effect::Settled : cause.effect;
    offer(stateOf(spread ? pendingAt(after_[cause.node]) : indexOf(cause.node), effect), 0);
  }
  for (int cost = 0; cost <= kHighestCost; ++cost) {
    for (std::size_t i = 0; i < byCost[cost].size(); ++i) {
      const State state = byCost[cost][i];
      if (forward_.cost[state] != cost) continue;
      for (const std::uint32_t index : out_.of(state / kStates)) {
        if (!liesBetween(arcs_[index].to, causes.front().node, target)) continue;
        if (const auto next = cross(arcs_[index], effectIn(state))) offer(next->first, cost + next->second);
      }
    }
    for (const Effect effect : kEffects) {
      if (forward_.cost[stateOf(indexOf(target), effect)] == cost) return editsTo(target, cost);
    }
  }
  return std::nullopt;
}

bool GapGraph::reached(NodeId node) const {
  return std::ranges::any_of(
      kEffects, [&](Effect effect) { return forward_.cost[stateOf(indexOf(node), effect)] != kUnreached; });
}

// Every cheapest path passes each cost on its way, so the edits that pass one cost are alternatives.
std::vector<Edits> GapGraph::editsTo(NodeId target, int cost) {
  backward_.restart(forward_.cost.size());
  const auto keep = [&](State state) {
    if (std::exchange(backward_.cost[state], 0) == kUnreached) backward_.visited.push_back(state);
  };
  for (const Effect effect : kEffects) {
    if (forward_.cost[stateOf(indexOf(target), effect)] == cost) keep(stateOf(indexOf(target), effect));
  }
  std::vector<std::set<Edit>> passing(cost);
  for (std::size_t next = 0; next < backward_.visited.size();) {
    const State state = backward_.visited[next++];
    for (const std::uint32_t index : in_.of(state / kStates)) {
      for (const Effect effect : kEffects) {
        const State from = stateOf(arcs_[index].from, effect);
        if (forward_.cost[from] == kUnreached ||
            cross(arcs_[index], effect) != std::pair(state, forward_.cost[state] - forward_.cost[from]))
          continue;
        keep(from);
        for (int passed = forward_.cost[from]; passed < forward_.cost[state]; ++passed)
          passing[passed].insert(editOf(arcs_[index]));
      }
    }
  }
  passing.erase(std::unique(passing.begin(), passing.end()), passing.end());
  std::vector<Edits> lists;
  lists.reserve(passing.size());
  for (const std::set<Edit>& edits : passing) lists.emplace_back(edits.begin(), edits.end());
  return lists;
}

Edit GapGraph::editOf(const Arc& arc) const {
  if (arc.needs == Needs::Nop) return {EditKind::Nop, gaps_[arc.gap].slot.in(Phase::Lead)};
  const auto from = idAt<NodeId>(arc.from);
  const auto to = idAt<NodeId>(arc.to);
  Edit edit{EditKind::Strengthen, slots_.of(trace_.siteOf(isRelaxed(from) ? from : to))};
  if (isRelaxed(from) && isRelaxed(to)) edit.to = slots_.of(trace_.siteOf(to));
  return edit;
}

std::vector<Reach> GapGraph::leadingTo(NodeId target, NodeId cause) {
  backward_.restart(kStates * out_.begin.size());
  const auto keep = [&](State state) {
    if (std::exchange(backward_.cost[state], 0) == kUnreached) backward_.visited.push_back(state);
  };
  for (const Effect effect : kEffects) keep(stateOf(indexOf(target), effect));
  for (std::size_t next = 0; next < backward_.visited.size();) {
    const State state = backward_.visited[next++];
    for (const std::uint32_t index : in_.of(state / kStates)) {
      const Arc& arc = arcs_[index];
      if (!liesBetween(arc.from, cause, target)) continue;
      for (const Effect effect : kEffects) {
        if (cross(arc, effect) == std::pair(state, 0)) keep(stateOf(arc.from, effect));
      }
    }
  }
  return frontier(backward_, false);
}

std::vector<Reach> GapGraph::frontier(const Search& search, bool forward) const {
  std::vector<Reach> reaches;
  Table<plans::BlockId, std::uint32_t> places(launches_.size());
  for (const State state : search.visited) {
    const std::uint32_t vertex = state / kStates;
    if (vertex < nodes_ || search.cost[state] != 0 || (!forward && effectIn(state) != Effect::Store))
      continue;
    const auto gap = idAt<GapId>((vertex - nodes_) / 2);
    if (gaps_[gap].withinOp) continue;
    const plans::BlockId block = gaps_[gap].slot.block;
    if (places[block] == 0) {
      reaches.push_back({block});
      places[block] = static_cast<std::uint32_t>(reaches.size());
    }
    const auto bringNearer = [&](GapId& nearest) {
      if (nearest == GapId::None || (forward ? gap < nearest : gap > nearest)) nearest = gap;
    };
    Reach& reach = reaches[places[block] - 1];
    bringNearer(reach.loose);
    if ((vertex == joinedAt(gap)) == forward) bringNearer(reach.joined);
  }
  return reaches;
}

}  // namespace planverify::verify
