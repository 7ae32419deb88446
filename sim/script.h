// sim/script.h: a program bound to a machine, with all that does not depend on the message size worked out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/topology.h"
#include "plans/program.h"
#include "sim/paths.h"

namespace planverify::sim {

/// A count that only rises. Counters, flags, barriers and connections all come down to these.
enum class GaugeId : std::uint32_t {};

/// An in-order queue of requests to a proxy: a port, or a connection between nodes.
enum class LaneId : std::uint32_t { None = 0xFFFFFFFF };

/// A block or, numbered after them, a lane.
enum class ActorId : std::uint32_t { None = 0xFFFFFFFF };

inline constexpr plans::FifoId kNoFifo{0xFFFFFFFF};

enum class Verb : std::uint8_t { Move, Post, Wait, WaitFlag, Join, Barrier, Flush, Repeat };

/// The simulator's view of the primitive at the same index.
struct Step {
  Verb verb = Verb::Join;
  bool paysOp = false;    ///< The op's fixed cost falls here.
  bool paysMove = false;  ///< It is the first of its op in which MSCCL++'s threads move data.
  bool endsOp = false;
  bool viaPort = false;
  bool polls = false;       ///< Has a source of packets.
  bool feedsPolls = false;  ///< Stores what a poll may wait for.
  PathId path{};
  GaugeId gauge{};
  plans::FifoId in = kNoFifo;
  plans::FifoId out = kNoFifo;
};

struct Gauge {
  std::int64_t initial = 0;
  Duration latency{};             ///< From a post until waiters see it.
  bool fenced = false;            ///< A post that publishes data needs a system-wide fence first.
  std::int64_t postsPerTile = 0;  ///< Of a flag.
};

/// A Fifo. Its gauges count slices.
struct Connection {
  GaugeId begun{};  ///< The first bytes are there; for protocols that stream.
  GaugeId landed{};
  GaugeId room{};
  LaneId lane = LaneId::None;
  PathId network{};  ///< With a lane: from the sender's staging buffer to the receiver.
};

struct Lane {
  Rank rank{};
  Rank peer{};
  Duration latency{};
  Duration startup{};  ///< Of each request on a copy engine.
};

/// A Simple message travels in this many slices, so that the receiver copies one while the next is sent.
inline constexpr std::int64_t kSlicesPerMessage = 2;

struct Script {
  Script(const plans::Program& source, const models::Topology& topology);

  const plans::Program& program;
  models::Machine machine;
  Table<models::ResourceId, Rate> capacities;
  Duration launchCost;
  Duration launchInterval;  ///< A loop of quicker launches runs at the host's pace.
  Duration opCost;
  Duration messageCost;

  std::vector<Step> steps;
  Table<PathId, Path> paths;
  Table<GaugeId, Gauge> gauges;  ///< The program's counters come first, under their own numbers.
  GaugeId firstFlushGauge{};     ///< From here on, one per block counts its completed flushes.
  Table<plans::FifoId, Connection> connections;
  Table<LaneId, Lane> lanes;              ///< The program's ports come first, under their own numbers.
  std::vector<plans::ExprId> tripCounts;  ///< Of every Repeat, each once.
  std::vector<std::string> warnings;
};

}  // namespace planverify::sim
