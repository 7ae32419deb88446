// sim/proxies.h: the host threads that carry out requests for blocks, with copy engines and NICs.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "sim/flow_network.h"
#include "sim/script.h"
#include "sim/signals.h"

namespace planverify::sim {

/// Each part is optional; they happen in this order.
struct Request {
  Bytes bytes;
  PathId path{};
  std::optional<Region> packets;  ///< Where the bytes may satisfy polls.
  std::optional<GaugeId> raises;
  std::int64_t amount = 1;
  std::optional<GaugeId> alsoRaises;
  bool isFlush = false;  ///< Raises its gauge only when the transfers before it are acknowledged.
};

/// A rank's proxy takes one request at a time off its queue; each lane then carries its own out in order.
class Proxies {
 public:
  Proxies(const Script& script, Signals& signals, FlowNetwork& network, Recorder* recorder);

  /// `handedOver` is not in the past.
  void submit(ActorId block, Duration handedOver, LaneId lane, const Request& request);

  /// Ends an instant. The proxies take its requests in the order of their blocks.
  void acceptRequests();

  /// Goes on with a lane that was woken, or whose flow has ended.
  void resume(Duration now, ActorId actor);

  /// When the last transfer landed.
  [[nodiscard]] Duration end() const { return end_; }

 private:
  enum class EntryId : std::uint32_t { None = 0xFFFFFFFF };
  struct Entry {
    Request request;
    Duration due;
    Recorder::Moment madeAt;
    EntryId next = EntryId::None;
  };
  struct Submitted {
    ActorId block;
    std::uint32_t turn;
    LaneId lane;
    EntryId entry;
  };
  struct Queue {
    EntryId first = EntryId::None;
    EntryId last = EntryId::None;
    bool isFlowing = false;
    Duration acknowledged{};
  };

  [[nodiscard]] ActorId actorOf(LaneId lane) const { return idAt<ActorId>(firstActor_ + indexOf(lane)); }
  void startNext(Duration now, LaneId lane);

  const Script& script_;
  Signals& signals_;
  FlowNetwork& network_;
  Recorder* recorder_;
  std::size_t firstActor_;
  Table<EntryId, Entry> entries_;
  std::vector<EntryId> unused_;
  std::vector<Submitted> submitted_;
  Table<LaneId, Queue> queues_;
  Table<Rank, Duration> freeAt_;
  Duration end_{};
};

}  // namespace planverify::sim
