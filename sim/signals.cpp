#include "sim/signals.h"

#include <utility>

namespace planverify::sim {

Signals::Signals(const Script& script, Recorder* recorder)
    : script_(script),
      recorder_(recorder),
      sleepers_(script.blocks.size()),
      boards_{PacketBoard(script), PacketBoard(script)} {
  levels_.reserve(script.gauges.size());
  for (const Gauge& gauge : script.gauges) levels_.push_back({gauge.initial});
}

void Signals::raise(Duration time, GaugeId gauge, std::int64_t by) {
  const Duration arrival = time + script_.gauges[gauge].latency;
  if (recorder_ != nullptr) recorder_->send(indexOf(gauge), arrival);
  Level& level = levels_[gauge];
  level.catchUp(now_);
  if (level.firstSleeper == ActorId::None && level.unawaited == 0) {
    level.unawaited = by;
    level.arrival = arrival;
  } else {
    agenda_.add(arrival, {Kind::Raise, static_cast<std::uint8_t>(by), indexOf(gauge)});
  }
}

void Signals::mark(Duration time, Stage stage, const Region& region) {
  if (recorder_ != nullptr) recorder_->send(recorder_->topicOf(region.rank), time);
  agenda_.add(time,
              {Kind::Mark, static_cast<std::uint8_t>(stage), static_cast<std::uint32_t>(marks_.size())});
  marks_.push_back(region);
}

bool Signals::reached(GaugeId gauge, std::int64_t value, ActorId sleeper) {
  Level& level = levels_[gauge];
  level.catchUp(now_);
  if (level.value >= value) return true;
  if (level.unawaited > 0)
    agenda_.add(level.arrival, {Kind::Raise, std::exchange(level.unawaited, 0), indexOf(gauge)});
  if (recorder_ != nullptr) recorder_->beginWait(indexOf(gauge));
  sleepers_[sleeper] = {value, std::exchange(level.firstSleeper, sleeper)};
  return false;
}

std::optional<ActorId> Signals::takeWoken() {
  while (woken_.empty()) {
    if (agenda_.nextTime() > now_) return std::nullopt;
    const Event event = agenda_.take();
    switch (event.kind) {
      case Kind::Wake: return idAt<ActorId>(event.subject);
      case Kind::Raise: raiseNow(levels_[idAt<GaugeId>(event.subject)], event.detail); break;
      case Kind::Mark: boards_.at(event.detail).mark(marks_[event.subject], woken_); break;
    }
  }
  const ActorId actor = woken_.back();
  woken_.pop_back();
  return actor;
}

void Signals::raiseNow(Level& level, std::int64_t by) {
  level.value += by;
  for (ActorId* link = &level.firstSleeper; *link != ActorId::None;) {
    Sleeper& sleeper = sleepers_[*link];
    if (sleeper.awaits <= level.value) {
      woken_.push_back(std::exchange(*link, sleeper.next));
    } else {
      link = &sleeper.next;
    }
  }
}

}  // namespace planverify::sim
