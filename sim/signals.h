// sim/signals.h: all that a block can wait for: a time, a gauge's count, or packets.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "sim/agenda.h"
#include "sim/packet_board.h"
#include "sim/recorder.h"
#include "sim/script.h"

namespace planverify::sim {

/// A reader of packets may start once their stream has begun, and end once it has landed.
enum class Stage : std::uint8_t { Begun, Landed };

/// A test that fails puts the actor to sleep; takeWoken() hands it back when the test is worth repeating.
class Signals {
 public:
  /// `recorder` may be null.
  Signals(const Script& script, Recorder* recorder);

  /// Begins an instant.
  void advanceTo(Duration now) { now_ = now; }

  void wakeAt(Duration time, ActorId actor) { agenda_.add(time, {Kind::Wake, 0, indexOf(actor)}); }
  /// For a post that is made at `time`; the gauge's latency comes on top.
  void raise(Duration time, GaugeId gauge, std::int64_t by = 1);
  void mark(Duration time, Stage stage, const Region& region);

  /// Claims the next `count` of a gauge, and returns the value at which they are there.
  [[nodiscard]] std::int64_t claim(GaugeId gauge, std::int64_t count = 1) {
    return levels_[gauge].claimed += count;
  }
  [[nodiscard]] bool reached(GaugeId gauge, std::int64_t value, ActorId sleeper);
  [[nodiscard]] bool arrived(Stage stage, const Region& region, ActorId sleeper) {
    if (boards_.at(indexOf(stage)).poll(region, sleeper)) return true;
    if (recorder_ != nullptr) recorder_->beginWait(recorder_->topicOf(region.rank));
    return false;
  }

  [[nodiscard]] std::optional<ActorId> takeWoken();
  [[nodiscard]] Duration nextTime() const { return agenda_.nextTime(); }

 private:
  enum class Kind : std::uint8_t { Wake, Raise, Mark };
  struct Event {
    Kind kind;
    std::uint8_t detail;  ///< The amount or the stage.
    std::uint32_t subject;
  };
  struct Level {
    std::int64_t value = 0;
    std::int64_t claimed = 0;
    ActorId firstSleeper = ActorId::None;
    /// A post on its way that nobody waits for, which therefore needs no event. Most credits are such.
    std::uint8_t unawaited = 0;
    Duration arrival{};

    void catchUp(Duration now) {
      if (arrival <= now) value += std::exchange(unawaited, 0);
    }
  };
  struct Sleeper {
    std::int64_t awaits = 0;
    ActorId next = ActorId::None;
  };

  void raiseNow(Level& level, std::int64_t by);

  const Script& script_;
  Recorder* recorder_;
  Duration now_{};
  Agenda<Event> agenda_;
  Table<GaugeId, Level> levels_;
  Table<ActorId, Sleeper> sleepers_;
  std::array<PacketBoard, 2> boards_;  ///< By Stage.
  std::vector<Region> marks_;
  std::vector<ActorId> woken_;
};

}  // namespace planverify::sim
