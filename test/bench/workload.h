// test/bench/workload.h: transfers on a fixed fabric, for any flow simulator to carry out.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "sim/flow_network.h"

namespace planverify::bench {

enum class Pattern : std::uint8_t { Ring, Cross, AllToAll };

struct Workload {
  std::string_view name;
  Pattern pattern;
  std::uint32_t ranks;
  bool uneven;
  double finish;  ///< In microseconds, under max-min fair sharing.
};

inline constexpr std::array<Workload, 12> kWorkloads{{
    {"ring_64", Pattern::Ring, 64, false, 2894.41},
    {"ring_64_uneven", Pattern::Ring, 64, true, 2944.01},
    {"ring_256", Pattern::Ring, 256, false, 11715.48},
    {"ring_256_uneven", Pattern::Ring, 256, true, 11969.7},
    {"ring_1024", Pattern::Ring, 1024, false, 46999.73},
    {"ring_1024_uneven", Pattern::Ring, 1024, true, 47853},
    {"cross_256", Pattern::Cross, 256, false, 22410.95},
    {"cross_256_uneven", Pattern::Cross, 256, true, 22404.5},
    {"alltoall_64", Pattern::AllToAll, 64, false, 1344.18},
    {"alltoall_64_uneven", Pattern::AllToAll, 64, true, 1367.63},
    {"alltoall_256", Pattern::AllToAll, 256, false, 9397.24},
    {"alltoall_256_uneven", Pattern::AllToAll, 256, true, 9539.20},
}};

/// Relative. An uneven workload's finish moves with rounding.
inline constexpr double kFinishTolerance = 0.003;

inline const Workload& workloadNamed(std::string_view name) {
  const auto* const found = std::ranges::find(kWorkloads, name, &Workload::name);
  if (found == kWorkloads.end()) throw std::invalid_argument("no workload is called " + std::string(name));
  return *found;
}

/// 8 ranks to a node, 32 to a leaf, and 4 spines oversubscribed 2:1. In a ring a rank makes 2 (N - 1) sends
/// to the next rank, or across to the 33rd next. In an all-to-all it makes one to each rank, all at once.
class Traffic {
 public:
  using Tag = sim::FlowNetwork::Tag;

  /// One direction.
  struct Link {
    Rate capacity;
    Duration latency{};
  };
  /// Carries one transfer at a time, which first waits for the latency.
  struct Route {
    std::uint32_t from = 0;
    std::uint32_t to = 0;
    std::array<sim::Use, 4> hops{};
    std::uint32_t hopCount = 0;
    Duration latency{};
    Bytes bytes;  ///< Of the current transfer.
    bool busy = false;
    [[nodiscard]] std::span<const sim::Use> uses() const { return {hops.data(), hopCount}; }
  };

  explicit Traffic(const Workload& workload)
      : workload_(workload),
        ranks_(workload.ranks),
        stride_(workload.pattern == Pattern::Cross ? 33 : 1),
        sent_(ranks_) {
    using namespace std::chrono_literals;
    links.resize(2 * std::size_t{ranks_}, {Rate{450e9}, 500ns});
    links.resize(4 * std::size_t{ranks_}, {Rate{50e9}, 1us});
    links.resize(4 * std::size_t{ranks_} + ranks_ / 4, {Rate{200e9}});
    const std::uint32_t peers = isRing() ? 1 : ranks_ - 1;
    routes.reserve(std::size_t{ranks_} * peers);
    for (std::uint32_t from = 0; from < ranks_; ++from) {
      for (std::uint32_t peer = 0; peer < peers; ++peer) addRoute(from, (from + stride_ + peer) % ranks_);
    }
  }

  /// Calls `begin` with the tag, which is the route's index, of each transfer that starts at time 0.
  void start(const auto& begin) {
    for (Tag tag = 0; tag < routes.size(); ++tag) begin(loaded(tag));
  }

  /// Likewise for those that waited for this one. A send follows the rank's own last one and its
  /// predecessor's.
  void finish(Tag tag, const auto& begin) {
    if (!isRing()) return;
    ++sent_[tag];
    routes[tag].busy = false;
    for (const Tag next : {tag, routes[tag].to}) {
      const Tag before = next >= stride_ ? next - stride_ : next + ranks_ - stride_;
      if (!routes[next].busy && sent_[next] < sends() && sent_[before] >= sent_[next]) begin(loaded(next));
    }
  }

  [[nodiscard]] Table<models::ResourceId, Rate> capacities() const {
    Table<models::ResourceId, Rate> rates;
    for (const Link& link : links) rates.push_back(link.capacity);
    return rates;
  }

  Table<models::ResourceId, Link> links;
  std::vector<Route> routes;

 private:
  [[nodiscard]] bool isRing() const { return workload_.pattern != Pattern::AllToAll; }
  [[nodiscard]] std::uint32_t sends() const { return 2 * (ranks_ - 1); }

  void addRoute(std::uint32_t from, std::uint32_t to) {
    Route& route = routes.emplace_back(Route{from, to});
    const auto cross = [&](std::uint32_t link) {
      route.hops.at(route.hopCount++) = {models::ResourceId{link}};
      route.latency += links[models::ResourceId{link}].latency;
    };
    const std::uint32_t firstEdge = from / 8 == to / 8 ? 0 : 2 * ranks_;
    cross(firstEdge + from);
    cross(firstEdge + ranks_ + to);
    if (from / 32 == to / 32) return;
    cross(4 * ranks_ + from / 32 * 8 + to % 4);
    cross(4 * ranks_ + to / 32 * 8 + 4 + to % 4);
  }

  /// Uneven sizes run from 0.5 to 1.5 MiB, by SplitMix64 of the transfer's number.
  Tag loaded(Tag tag) {
    Route& route = routes[tag];
    std::uint64_t hash = isRing() ? tag * sends() + sent_[tag] : route.from * ranks_ + route.to;
    hash += 0x9E3779B97F4A7C15;
    hash = (hash ^ hash >> 30) * 0xBF58476D1CE4E5B9;
    hash = (hash ^ hash >> 27) * 0x94D049BB133111EB;
    route.bytes = {workload_.uneven ? kMiB / 2 + static_cast<std::int64_t>((hash ^ hash >> 31) % kMiB)
                                    : kMiB};
    route.busy = true;
    return tag;
  }

  Workload workload_;
  std::uint32_t ranks_;
  std::uint32_t stride_;
  std::vector<std::uint32_t> sent_;
};

/// The finish time on planverify's flow engine.
inline Duration runOnEngine(const Workload& workload) {
  Traffic traffic(workload);
  sim::FlowNetwork network(traffic.capacities(), sim::Sharing::Batched);
  sim::Agenda<Traffic::Tag> starts;
  Duration end{};
  const auto begin = [&](Traffic::Tag tag) { starts.add(end + traffic.routes[tag].latency, tag); };
  traffic.start(begin);
  sim::runToEnd([&](Duration now) {
    while (const auto tag = network.takeFinished(now)) {
      end = now;
      traffic.finish(*tag, begin);
    }
    while (starts.nextTime() <= now) {
      const Traffic::Tag tag = starts.take();
      network.start(tag, traffic.routes[tag].bytes, Rate{1e15}, traffic.routes[tag].uses());
    }
    return std::min(network.settle(now), starts.nextTime());
  });
  return end;
}

}  // namespace planverify::bench
