#include "sim/census.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "sim/extents.h"

namespace planverify::sim {
namespace {

/// Doubles, since a faulty plan's totals can pass 63 bits.
struct Traffic {
  double moves = 0;
  double bytes = 0;
};

class CensusTaker {
 public:
  CensusTaker(const Script& script, Bytes size)
      : script_(script),
        extents_(script.program, size),
        pathBytes_(script.paths.size()),
        surplus_(script.gauges.size()) {}

  Census take() {
    for (const Actor& block : script_.blocks) countBlock(block);
    Table<models::ResourceId, double>& busySeconds = census_.busySeconds;
    busySeconds.resize(script_.capacities.size());
    for (std::size_t i = 0; i < pathBytes_.size(); ++i) {
      for (const Use& use : script_.paths[idAt<PathId>(i)].uses) {
        busySeconds[use.resource] +=
            pathBytes_[idAt<PathId>(i)] * use.weight / script_.capacities[use.resource].bytesPerSecond;
        noteBusy(use.resource, busySeconds[use.resource]);
      }
    }
    // Less the rounding that the flow network allows itself.
    census_.bound = script_.launchCost + fromTicks(std::floor(longest_ * kTicksPerSecond * (1 - 2e-9)));
    findStarved();
    return census_;
  }

 private:
  void countBlock(const Actor& block) {
    double busySeconds = 0;
    std::int64_t trips = 1;
    std::size_t bodyEnd = 0;
    for (std::size_t i = block.firstStep; i < block.endStep; ++i) {
      if (i == bodyEnd) trips = 1;
      const Step& step = script_.steps[i];
      const double runs = static_cast<double>(trips) * static_cast<double>(extents_.tileCount());
      if (step.verb == Verb::Post) surplus_[step.gauge] += runs;
      if (step.verb == Verb::Wait) surplus_[step.gauge] -= runs;
      if (step.verb == Verb::Repeat) {
        trips = extents_.trips(step.amount);
        bodyEnd = i + 1 + step.count;
      } else if (step.verb == Verb::Move) {
        const Traffic traffic = trafficOf(step.amount, trips);
        countMove(step, traffic);
        if (step.lane == LaneId::None)
          busySeconds += traffic.bytes / script_.paths[step.path].limit.bytesPerSecond;
      }
    }
    noteBusy(block.block, busySeconds);
  }

  /// Of those that differ only by rounding, the first is named.
  void noteBusy(Bottleneck candidate, double seconds) {
    if (seconds > longest_ * (1 + 1e-9)) census_.bottleneck = candidate;
    longest_ = std::max(longest_, seconds);
  }

  void countMove(const Step& step, Traffic traffic) {
    census_.bytes += traffic.bytes;
    pathBytes_[step.path] += traffic.bytes;
    const double slices = traffic.moves * kSlicesPerMessage;
    if (step.in != kNoFifo) {
      surplus_[script_.connections[step.in].landed] -= slices;
      surplus_[script_.connections[step.in].room] += slices;
    }
    if (step.out != kNoFifo) {
      const Connection& out = script_.connections[step.out];
      surplus_[out.landed] += slices;
      surplus_[out.room] -= slices;
      if (out.lane != LaneId::None) pathBytes_[out.network] += traffic.bytes;
    }
  }

  Traffic trafficOf(plans::ExprId length, std::int64_t trips) {
    Traffic traffic;
    if (trips == 1) {
      addTrips(traffic, length, 0, 0);
      return traffic;
    }
    const auto [entry, isNew] = repeated_.try_emplace({length, trips});
    if (isNew && trips > 0) addTrips(entry->second, length, 0, trips - 1);
    return entry->second;
  }

  /// A length changes at few trips, so a long stretch with equal ends is taken to be level.
  void addTrips(Traffic& traffic, plans::ExprId length, std::int64_t first, std::int64_t last) {
    constexpr std::int64_t kLongStretch = 256;
    const std::int64_t bytes = extents_.length(length, first);
    if (first == last || (last - first > kLongStretch && bytes == extents_.length(length, last))) {
      const auto [tiles, tiledBytes] = extents_.tilesAndBytes(bytes);
      traffic.moves += static_cast<double>(last - first + 1) * static_cast<double>(tiles);
      traffic.bytes += static_cast<double>(last - first + 1) * static_cast<double>(tiledBytes);
      return;
    }
    const std::int64_t middle = first + (last - first) / 2;
    addTrips(traffic, length, first, middle);
    addTrips(traffic, length, middle + 1, last);
  }

  void findStarved() {
    const auto isShort = [&](GaugeId gauge) {
      return surplus_[gauge] + static_cast<double>(script_.gauges[gauge].initial) < 0;
    };
    if (std::ranges::none_of(surplus_, [](double surplus) { return surplus < 0; })) return;
    for (const Actor& block : script_.blocks) {
      for (std::size_t i = block.firstStep; i < block.endStep; ++i) {
        const Step& step = script_.steps[i];
        if ((step.verb == Verb::Wait && surplus_[step.gauge] < 0 && isShort(step.gauge)) ||
            (step.in != kNoFifo && isShort(script_.connections[step.in].landed)) ||
            (step.out != kNoFifo && isShort(script_.connections[step.out].room))) {
          census_.starved.push_back(script_.primitiveOf(block, i).op);
        }
      }
    }
  }

  const Script& script_;
  Extents extents_;
  Table<PathId, double> pathBytes_;
  Table<GaugeId, double> surplus_;  ///< What is given, less what is taken.
  std::map<std::pair<plans::ExprId, std::int64_t>, Traffic> repeated_;
  double longest_ = 0;  ///< In seconds.
  Census census_;
};

}  // namespace

Census takeCensus(const Script& script, Bytes size) { return CensusTaker(script, size).take(); }

}  // namespace planverify::sim
