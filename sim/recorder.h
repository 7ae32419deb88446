// sim/recorder.h: notes what each actor does during a launch, and what ended each of its waits.
#pragma once

#include <optional>
#include <vector>

#include "sim/agenda.h"
#include "sim/explanation.h"
#include "sim/flow_network.h"
#include "sim/script.h"

namespace planverify::sim {

/// All notes are about the actor that was last resumed. Its spans follow one another without gaps.
class Recorder {
 public:
  /// A point on an actor's line of spans.
  struct Moment {
    ActorId actor = ActorId::None;
    plans::OpId op{};
    Duration time{};
  };
  struct Span {
    Duration end{};
    Moment cause;  ///< Of the end of a wait.
    plans::OpId op{};
    Cost cost{};
  };
  /// What can be waited for: a gauge or, numbered after them, packets in a rank's memory.
  using Topic = std::size_t;

  /// Follows the rates of the `watched` resources.
  Recorder(const Script& script, std::vector<models::ResourceId> watched);

  /// Accounts for the actor's time until `until`, by what it was last noted to do.
  void resume(ActorId id, Duration until);
  void spend(Duration until) { add(Cost::Latency, until); }
  void beginOp(plans::OpId op) { current().op = op; }
  void beginFlow(Duration roundTrip) { current().flowLatency = roundTrip; }
  void beginWait(Topic topic) { current().awaits = topic; }
  /// For a lane, which has waited for a request that was made at `cause`.
  void awaitRequest(ActorId lane, const Moment& cause) { actors_[lane].request = cause; }
  void send(Topic topic, Duration arrival) { underWay_.add(arrival, {topic, here()}); }
  /// The launch lasts at least until then.
  void reach(Duration time);
  void sampleRates(Duration now, const FlowNetwork& network);

  [[nodiscard]] Moment here() const { return {current_, actors_[current_].op, actors_[current_].now()}; }
  [[nodiscard]] Topic topicOf(Rank rank) const { return script_.gauges.size() + indexOf(rank); }

  /// Fills in the costs and the path, apart from the cost of the launch itself.
  void findCriticalPath(Explanation& explanation) const;
  [[nodiscard]] Timeline timeline(const models::Topology& topology) const;

 private:
  struct Line {
    std::vector<Span> spans;
    plans::OpId op{};
    std::optional<Duration> flowLatency;
    std::optional<Topic> awaits;
    std::optional<Moment> request;
    [[nodiscard]] Duration now() const { return spans.empty() ? Duration{} : spans.back().end; }
  };

  /// Calls `visit(span, actor, from, to)` for the part of each span that the critical path runs through.
  template <class Visit>
  void walkBack(Visit visit) const;

  /// Of what arrives at that instant, if anything does.
  [[nodiscard]] Moment senderOf(Topic topic, Duration now);
  Line& current() { return actors_[current_]; }
  void add(Cost cost, Duration until) { add(cost, until, Moment{}); }
  void add(Cost cost, Duration until, const Moment& cause);

  const Script& script_;
  Table<ActorId, Line> actors_;
  ActorId current_{};
  Agenda<std::pair<Topic, Moment>> underWay_;
  std::vector<std::pair<Duration, Moment>> arrived_;  ///< By topic: the latest, and when it was sent.
  Moment last_;
  Duration end_{};
  std::vector<models::ResourceId> watched_;
  std::vector<std::vector<std::pair<Duration, Rate>>> rates_;  ///< In the order of `watched_`.
};

}  // namespace planverify::sim
