// The flow engine against SimGrid: its finish times on a published benchmark, and itself on random flows.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <simgrid/s4u.hpp>

#include "sim/flow_network.h"

namespace planverify::sim {
namespace {

using namespace std::chrono_literals;
using models::ResourceId;
using Tag = FlowNetwork::Tag;

enum class Pattern : std::uint8_t { Ring, Cross, AllToAll };

struct Workload {
  const char* name;
  Pattern pattern;
  std::uint32_t ranks;
  bool uneven;
  double finish;  ///< In microseconds.
};

/// 8 ranks to a node, 32 to a leaf, and 4 spines oversubscribed 2:1. A transfer first waits for its route's
/// latency.
class Benchmark {
 public:
  explicit Benchmark(const Workload& workload)
      : workload_(workload),
        ranks_(workload.ranks),
        network_(capacities(), Sharing::Batched),
        sent_(ranks_) {}

  Duration run() {
    const bool isRing = workload_.pattern != Pattern::AllToAll;
    for (std::uint32_t from = 0; from < ranks_; ++from) {
      for (std::uint32_t hop = 1; hop < (isRing ? 2 : ranks_); ++hop) {
        const std::uint32_t to = (from + (workload_.pattern == Pattern::Cross ? 33 : hop)) % ranks_;
        routes_.push_back(routeOf(from, to));
        begin({}, routes_.size() - 1, isRing ? from * sends() : from * ranks_ + to);
      }
    }
    Duration end{};
    runToEnd([&](Duration now) {
      while (const auto tag = network_.takeFinished(now)) {
        end = now;
        if (isRing) passOn(now, *tag);
      }
      while (starts_.nextTime() <= now) {
        const Tag tag = starts_.take();
        network_.start(tag, routes_[tag].bytes, Rate{1e15}, {routes_[tag].uses.data(), routes_[tag].hops});
      }
      return std::min(network_.settle(now), starts_.nextTime());
    });
    return end;
  }

 private:
  struct Route {
    std::array<Use, 4> uses;
    std::uint32_t hops = 2;
    Duration latency{};
    Bytes bytes;
    bool busy = false;
  };

  [[nodiscard]] std::uint32_t sends() const { return 2 * (ranks_ - 1); }

  [[nodiscard]] Table<ResourceId, Rate> capacities() const {
    Table<ResourceId, Rate> rates(2 * std::size_t{ranks_}, Rate{450e9});
    rates.resize(4 * std::size_t{ranks_}, Rate{50e9});
    rates.resize(4 * std::size_t{ranks_} + ranks_ / 4, Rate{200e9});
    return rates;
  }

  [[nodiscard]] Route routeOf(std::uint32_t from, std::uint32_t to) const {
    const auto use = [](std::uint32_t index) { return Use{ResourceId{index}}; };
    if (from / 8 == to / 8) return {{use(from), use(ranks_ + to)}, 2, 1us};
    return {{use(2 * ranks_ + from), use(3 * ranks_ + to), use(4 * ranks_ + from / 32 * 8 + to % 4),
             use(4 * ranks_ + to / 32 * 8 + 4 + to % 4)},
            from / 32 == to / 32 ? 2U : 4U,
            2us};
  }

  /// Uneven sizes run from 0.5 to 1.5 MiB, by SplitMix64.
  void begin(Duration now, Tag tag, std::uint64_t index) {
    std::uint64_t hash = index + 0x9E3779B97F4A7C15;
    hash = (hash ^ hash >> 30) * 0xBF58476D1CE4E5B9;
    hash = (hash ^ hash >> 27) * 0x94D049BB133111EB;
    routes_[tag].bytes = {workload_.uneven ? kMiB / 2 + static_cast<std::int64_t>((hash ^ hash >> 31) % kMiB)
                                           : kMiB};
    routes_[tag].busy = true;
    starts_.add(now + routes_[tag].latency, tag);
  }

  /// A send starts once the rank's own last one and its predecessor's have ended.
  void passOn(Duration now, Tag rank) {
    const std::uint32_t stride = workload_.pattern == Pattern::Cross ? 33 : 1;
    ++sent_[rank];
    routes_[rank].busy = false;
    for (const Tag next : {rank, (rank + stride) % ranks_}) {
      if (!routes_[next].busy && sent_[next] < sends() &&
          sent_[(next + ranks_ - stride) % ranks_] >= sent_[next])
        begin(now, next, next * sends() + sent_[next]);
    }
  }

  Workload workload_;
  std::uint32_t ranks_;
  FlowNetwork network_;
  std::vector<Route> routes_;
  std::vector<std::uint32_t> sent_;
  Agenda<Tag> starts_;
};

class Published : public testing::TestWithParam<Workload> {};

TEST_P(Published, FinishesWithinThreeThousandths) {
  const double finish = Benchmark(GetParam()).run() / 1.0us;
  RecordProperty("finish_us", std::to_string(finish));
  EXPECT_NEAR(finish, GetParam().finish, 0.003 * GetParam().finish);
}

using enum Pattern;
INSTANTIATE_TEST_SUITE_P(Flows, Published,
                         testing::Values(Workload{"Ring64", Ring, 64, false, 2894.41},
                                         Workload{"Ring64Uneven", Ring, 64, true, 2944.01},
                                         Workload{"Ring256", Ring, 256, false, 11715.48},
                                         Workload{"Ring256Uneven", Ring, 256, true, 11969.7},
                                         Workload{"Ring1024", Ring, 1024, false, 46999.73},
                                         Workload{"Ring1024Uneven", Ring, 1024, true, 47853},
                                         Workload{"Cross256", Cross, 256, false, 22410.95},
                                         Workload{"Cross256Uneven", Cross, 256, true, 22404.5},
                                         Workload{"AllToAll64", AllToAll, 64, false, 1344.18},
                                         Workload{"AllToAll64Uneven", AllToAll, 64, true, 1367.63},
                                         Workload{"AllToAll256", AllToAll, 256, false, 9397.24},
                                         Workload{"AllToAll256Uneven", AllToAll, 256, true, 9539.20}),
                         [](const auto& each) { return each.param.name; });

/// In bytes and microseconds, which SimGrid takes for seconds.
struct FlowSet {
  struct Flow {
    std::int64_t start = 0;
    std::int64_t bytes = 0;
    double limit = 0;
    std::vector<Use> uses;
    double simGridFinish = -1;
  };
  std::vector<double> capacities;
  std::vector<Flow> flows;
};

FlowSet randomSet(std::uint32_t seed) {
  std::mt19937 random(seed);
  const auto upTo = [&](std::uint32_t most) { return static_cast<std::uint32_t>(1 + random() % most); };
  FlowSet set{std::vector<double>(upTo(12)), std::vector<FlowSet::Flow>(upTo(40))};
  for (double& capacity : set.capacities) capacity = 1e4 * upTo(40);
  for (FlowSet::Flow& flow : set.flows) {
    flow = {upTo(3) == 1 ? 0 : upTo(200), upTo(4'000'000), upTo(2) == 1 ? 1e9 : 1e3 * upTo(50)};
    for (std::uint32_t hop = upTo(4); hop > 0; --hop) {
      const ResourceId resource{upTo(set.capacities.size()) - 1};
      if (std::ranges::count(flow.uses, resource, &Use::resource) == 0) flow.uses.push_back({resource});
    }
  }
  return set;
}

/// SimGrid runs once in a process, so the sets lie side by side on one platform.
void runInSimGrid(std::vector<FlowSet>& sets) {
  namespace s4u = simgrid::s4u;
  s4u::Engine engine("peer");
  xbt_log_control_set("root.thres:warning");
  for (const char* setting : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0",
                              "network/optim:Full", "maxmin/precision:1e-9", "contexts/stack-size:64"}) {
    s4u::Engine::set_config(setting);
  }
  s4u::NetZone* const zone = s4u::create_full_zone("all");
  int parts = 0;
  const auto newName = [&] { return std::to_string(parts++); };
  const auto newLink = [&](double capacity) {
    return s4u::LinkInRoute(zone->create_link(newName(), capacity)->seal());
  };
  constexpr std::size_t kMostFlows = 64;
  std::vector<s4u::Host*> hosts(kMostFlows + sets.size());
  for (s4u::Host*& host : hosts) host = zone->create_host(newName(), 1)->seal();
  std::vector<std::function<void()>> senders;
  for (FlowSet& set : sets) {
    std::vector<s4u::LinkInRoute> links;
    for (const double capacity : set.capacities) links.push_back(newLink(capacity));
    for (FlowSet::Flow& flow : set.flows) {
      std::vector route{newLink(flow.limit)};
      for (const Use& use : flow.uses) route.push_back(links[indexOf(use.resource)]);
      s4u::Host* const from = hosts[&flow - set.flows.data()];
      s4u::Host* const to = hosts[kMostFlows + (&set - sets.data())];
      zone->add_route(from->get_netpoint(), to->get_netpoint(), nullptr, nullptr, route, false);
      senders.emplace_back([&flow, from, to] {
        s4u::this_actor::sleep_until(static_cast<double>(flow.start));
        s4u::Comm::sendto(from, to, flow.bytes);
        flow.simGridFinish = s4u::Engine::get_clock();
      });
    }
  }
  zone->seal();
  for (const auto& sender : senders) s4u::Actor::create(newName(), hosts[0], sender);
  engine.run();
}

TEST(Flows, AgreeWithSimGridOnRandomSetsAndNeverExceedALink) {
  std::vector<FlowSet> sets;
  for (std::uint32_t seed = 0; seed < 100; ++seed) sets.push_back(randomSet(seed));
  runInSimGrid(sets);
  for (const FlowSet& set : sets) {
    SCOPED_TRACE(testing::Message() << "seed " << &set - sets.data());
    Table<ResourceId, Rate> capacities;
    for (const double capacity : set.capacities) capacities.push_back({capacity * 1e6});
    FlowNetwork network(capacities, Sharing::Exact);
    Agenda<Tag> starts;
    for (Tag tag = 0; tag < set.flows.size(); ++tag) starts.add(set.flows[tag].start * 1us, tag);
    std::size_t finished = 0;
    runToEnd([&](Duration now) {
      for (; const auto tag = network.takeFinished(now); ++finished)
        EXPECT_NEAR(now / 1.0us, set.flows[*tag].simGridFinish, 1e-3);
      while (starts.nextTime() <= now) {
        const Tag tag = starts.take();
        network.start(tag, Bytes{set.flows[tag].bytes}, Rate{set.flows[tag].limit * 1e6},
                      set.flows[tag].uses);
      }
      const Duration next = std::min(network.settle(now), starts.nextTime());
      for (std::uint32_t i = 0; i < capacities.size(); ++i)
        EXPECT_LE(network.rateOn(ResourceId{i}).bytesPerSecond,
                  capacities[ResourceId{i}].bytesPerSecond * (1 + 1e-6));
      return next;
    });
    EXPECT_EQ(finished, set.flows.size());
  }
}

}  // namespace
}  // namespace planverify::sim
