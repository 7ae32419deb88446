// sim/explanation.h: why a launch takes as long as it does, as data for any report.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "models/units.h"
#include "plans/finding.h"

namespace planverify::sim {

/// What time is spent on.
enum class Cost : std::uint8_t {
  Launch,
  Latency,  ///< Fixed costs of ops, the round trip of a first load, fences, and the flight of the last store.
  Waiting,  ///< For a signal, a credit, packets or a proxy. On a critical path, from when that was sent.
  Bytes,    ///< Moving data, at whatever rate contention leaves.
};

inline constexpr std::array<std::string_view, 4> kCostNames{"launch", "latency", "waiting", "bytes"};

/// By Cost.
using Costs = std::array<Duration, kCostNames.size()>;

struct CriticalOp {
  plans::Site site;
  Costs costs{};  ///< Over all the times that the path runs through it.
};

struct Load {
  std::string resource;
  std::string_view resourceClass;
  double bytes = 0;  ///< With flags, and with what the link's protocol wastes.
  double share = 0;  ///< Of what its rate allows in the launch's time.
};

struct Gain {
  std::string_view resourceClass;  ///< Or `block`, for the rate at which a block moves data.
  Duration time{};                 ///< With every resource of the class twice as fast.
};

struct Explanation {
  Costs costs{};                 ///< Of the critical path. They add up to the time.
  std::vector<CriticalOp> path;  ///< In the order in which the path first meets them.
  /// Where the steady state is skipped, the path is that of this shorter launch, stretched to the time.
  Bytes recordedSize;
  std::vector<Load> loads;  ///< Of every resource that carries bytes, the busiest first.
  std::vector<Gain> gains;  ///< The largest first.
};

/// What each block, proxy lane and link does during one launch. Times count from the call.
struct Timeline {
  struct Span {
    Duration begin{};
    Duration end{};
    Cost cost{};
    plans::Site site;
  };
  struct Track {
    Rank rank{};
    std::string name;
    std::vector<Span> spans;  ///< In order, without gaps.
  };
  struct Link {
    std::string name;
    Rate capacity;
    std::vector<std::pair<Duration, Rate>> rates;  ///< Each holds until the next.
  };
  /// A stretch of time that the critical path spends on one track.
  struct Leg {
    std::size_t track = 0;
    Duration begin{};
    Duration end{};
  };

  Bytes size;  ///< Less than was asked for where the steady state is skipped.
  std::vector<Track> tracks;
  std::vector<Link> links;  ///< Those that carry bytes.
  std::vector<Leg> path;    ///< In order, from the end of the launch's own cost.
};

}  // namespace planverify::sim
