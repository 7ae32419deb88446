#include "sim/recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

namespace planverify::sim {

Recorder::Recorder(const Script& script, std::vector<models::ResourceId> watched)
    : script_(script),
      actors_(script.program.blocks.size() + script.lanes.size()),
      arrived_(script.gauges.size() + script.program.ranks.size(), {kNever, {}}),
      watched_(std::move(watched)),
      rates_(watched_.size()) {}

void Recorder::add(Cost cost, Duration until, const Moment& cause) {
  Line& actor = current();
  if (until <= actor.now()) return;
  const bool continues = cost == Cost::Latency && !actor.spans.empty() && actor.spans.back().cost == cost &&
                         actor.spans.back().op == actor.op;
  if (continues) actor.spans.pop_back();
  actor.spans.push_back({until, cause, actor.op, cost});
  reach(until);
}

void Recorder::resume(ActorId id, Duration until) {
  current_ = id;
  Line& actor = current();
  if (const auto roundTrip = std::exchange(actor.flowLatency, {})) {
    // A flow that one round trip carries may be rounded up by a tick or two.
    const bool isShort = until - actor.now() <= *roundTrip + Duration(4);
    add(Cost::Latency, isShort ? until : actor.now() + *roundTrip);
    add(Cost::Bytes, until);
  } else if (const auto topic = std::exchange(actor.awaits, {})) {
    // A block whose clock runs ahead has lost no time.
    if (until > actor.now()) add(Cost::Waiting, until, senderOf(*topic, until));
  } else if (const auto request = std::exchange(actor.request, {})) {
    actor.op = request->op;
    add(Cost::Waiting, until, request->time >= actor.now() ? *request : Moment{});
  } else {
    add(Cost::Launch, until);  // A late start.
  }
}

Recorder::Moment Recorder::senderOf(Topic topic, Duration now) {
  while (underWay_.nextTime() <= now) {
    const Duration arrival = underWay_.nextTime();
    const auto [its, sent] = underWay_.take();
    if (arrived_[its].first != arrival) arrived_[its] = {arrival, sent};
  }
  return arrived_[topic].first == now ? arrived_[topic].second : Moment{};
}

void Recorder::reach(Duration time) {
  if (time <= end_) return;
  end_ = time;
  last_ = here();
}

void Recorder::sampleRates(Duration now, const FlowNetwork& network) {
  for (std::size_t i = 0; i < watched_.size(); ++i) {
    const Rate rate = std::min(network.rateOn(watched_[i]), script_.capacities[watched_[i]]);
    const double before = rates_[i].empty() ? 0 : rates_[i].back().second.bytesPerSecond;
    if (std::abs(rate.bytesPerSecond - before) > 1e-6 * before)
      rates_[i].emplace_back(script_.launchCost + now, rate);
  }
}

// Walks back from the end, and at each wait goes over to whoever ended it.
template <class Visit>
void Recorder::walkBack(Visit visit) const {
  for (Moment at = last_; at.time > Duration{};) {
    const std::vector<Span>& spans = actors_[at.actor].spans;
    const auto span = std::ranges::lower_bound(spans, at.time, {}, &Span::end);
    const bool crosses = span->cause.actor != ActorId::None && span->cause.time < at.time;
    const Moment before =
        crosses ? span->cause
                : Moment{at.actor, {}, span == spans.begin() ? Duration{} : std::prev(span)->end};
    visit(*span, at.actor, before.time, at.time);
    at = before;
  }
}

void Recorder::findCriticalPath(Explanation& explanation) const {
  struct Met {
    Costs costs{};
    Duration first{};
  };
  std::unordered_map<plans::OpId, Met> ops;
  const auto charge = [&](plans::OpId op, Cost cost, Duration from, Duration to) {
    explanation.costs.at(indexOf(cost)) += to - from;
    if (to == from || cost == Cost::Launch) return;
    ops[op].costs.at(indexOf(cost)) += to - from;
    ops[op].first = from;
  };
  charge(last_.op, Cost::Latency, last_.time, end_);
  walkBack(
      [&](const Span& span, ActorId, Duration from, Duration to) { charge(span.op, span.cost, from, to); });
  std::vector<std::pair<plans::OpId, Met>> inOrder(ops.begin(), ops.end());
  std::ranges::sort(inOrder, {}, [](const auto& entry) { return entry.second.first; });
  for (const auto& [op, met] : inOrder) explanation.path.push_back({script_.program.ops[op], met.costs});
}

Timeline Recorder::timeline(const models::Topology& topology) const {
  const plans::Program& program = script_.program;
  Timeline timeline;
  for (const plans::Block& block : program.blocks)
    timeline.tracks.push_back({block.rank, fmt::format("block {}", block.number)});
  for (const Lane& lane : script_.lanes)
    timeline.tracks.push_back({lane.rank, fmt::format("proxy to rank {}", indexOf(lane.peer))});
  for (std::size_t i = 0; i < actors_.size(); ++i) {
    std::vector<Timeline::Span>& spans = timeline.tracks[i].spans;
    spans.push_back({{}, script_.launchCost, Cost::Launch});
    for (const Span& span : actors_[idAt<ActorId>(i)].spans)
      spans.push_back({spans.back().end, script_.launchCost + span.end, span.cost,
                       span.cost == Cost::Launch ? plans::Site{} : program.ops[span.op]});
  }
  for (std::size_t i = 0; i < watched_.size(); ++i)
    timeline.links.push_back({topology.nameOf(watched_[i]), script_.capacities[watched_[i]], rates_[i]});
  std::vector<Timeline::Leg>& path = timeline.path;
  walkBack([&](const Span&, ActorId actor, Duration from, Duration to) {
    if (path.empty() || path.back().track != indexOf(actor))
      path.push_back({indexOf(actor), {}, script_.launchCost + to});
    path.back().begin = script_.launchCost + from;
  });
  std::ranges::reverse(path);
  return timeline;
}

}  // namespace planverify::sim
