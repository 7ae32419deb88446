// sim/script.h: a program bound to a machine, with all that does not depend on the message size worked out.
#pragma once

#include <cstdint>
#include <span>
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

/// The simulator's view of a primitive.
struct Step {
  Verb verb = Verb::Join;
  bool paysOp = false;    ///< The op's fixed cost falls here.
  bool paysMove = false;  ///< It is the first of its op in which MSCCL++'s threads move data.
  bool endsOp = false;
  bool fences = false;      ///< A post that publishes data needs a system-wide fence first.
  bool polls = false;       ///< Has a source of packets.
  bool feedsPolls = false;  ///< Stores what a poll may wait for.
  plans::ExprId amount{};   ///< A Move's length, or a Repeat's trips.
  std::uint32_t count = 0;  ///< A flag's reach, a Barrier's blocks, or the steps of a Repeat.
  PathId path{};
  GaugeId gauge{};
  plans::FifoId in = kNoFifo;
  plans::FifoId out = kNoFifo;
  LaneId lane = LaneId::None;  ///< The port that it is handed to.

  [[nodiscard]] bool hasGauge() const {
    return verb == Verb::Post || verb == Verb::Wait || verb == Verb::WaitFlag || verb == Verb::Barrier;
  }
};

/// A block that is simulated.
struct Actor {
  plans::BlockId block{};
  Rank rank{};
  std::uint32_t firstStep = 0;
  std::uint32_t endStep = 0;
  Duration start{};
};

struct Gauge {
  std::int64_t initial = 0;
  Duration latency{};             ///< From a post until waiters see it.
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

/// The part of a Script that its blocks act upon. The program and the topology must outlive it.
struct Scene {
  const plans::Program& program;
  const models::Topology& topology;
  const models::Machine& machine;
  Table<models::ResourceId, Rate> capacities;
  Duration launchCost;
  Duration launchInterval;  ///< A loop of quicker launches runs at the host's pace.
  Duration opCost;
  Duration messageCost;

  Table<GaugeId, Gauge> gauges;  ///< The program's counters come first, under their own numbers.
  GaugeId firstFlushGauge{};     ///< From here on, one per block counts its completed flushes.
  Table<plans::FifoId, Connection> connections;
  Table<LaneId, Lane> lanes;              ///< The program's ports come first, under their own numbers.
  std::vector<plans::ExprId> tripCounts;  ///< Of every Repeat, each once.
  bool hasPolls = false;
  std::vector<std::string> warnings;
};

struct Script : Scene {
  Table<ActorId, Actor> blocks;
  std::vector<Step> steps;
  Table<PathId, Path> paths;

  [[nodiscard]] std::span<const Step> stepsOf(const Actor& actor) const {
    return std::span(steps).subspan(actor.firstStep, actor.endStep - actor.firstStep);
  }
  [[nodiscard]] const plans::Primitive& primitiveOf(const Actor& actor, std::size_t step) const {
    return program.primitives[program.blocks[actor.block].firstPrimitive + (step - actor.firstStep)];
  }
};

/// `delays` says how late each rank starts, or is empty. Throws std::invalid_argument if the topology places
/// too few ranks, or lacks a route.
[[nodiscard]] Script writeScript(const plans::Program& program, const models::Topology& topology,
                                 const Table<Rank, Duration>& delays);

}  // namespace planverify::sim
