// Units, machine files, topologies and the sharing of their resources.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "models/presets.h"
#include "sim/flow_network.h"
#include "test/bench/workload.h"
#include "test/refusal.h"

namespace planverify::sim {
namespace {

using namespace std::chrono_literals;
using models::makePreset;
using models::ResourceId;
using planverify::test::refusal;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Units, RatesTellBitsFromBytes) {
  EXPECT_EQ(parseRate("50 GB/s"), Rate{50e9});
  EXPECT_EQ(parseRate("400Gb/s"), Rate{50e9});
  EXPECT_EQ(parseRate("1.5 KiB/s"), Rate{1536});
  for (const char* text : {"", "50", "0 GB/s", "-1 GB/s", "fast", "50 GB"})
    EXPECT_THAT(refusal([&] { (void)parseRate(text); }), HasSubstr("not a rate")) << text;
}

TEST(Units, DurationsNeedAUnit) {
  EXPECT_EQ(parseDuration("1.5us"), 1500ns);
  EXPECT_EQ(parseDuration("0 ns"), 0ns);
  for (const char* text : {"", "5", "-1 us", "4000 s"})
    EXPECT_THAT(refusal([&] { (void)parseDuration(text); }), HasSubstr("not a duration")) << text;
}

TEST(Presets, EveryValueSaysWhereItComesFrom) {
  EXPECT_THAT(models::presetNames(), testing::IsSupersetOf({"h100-ndv5", "mi300x"}));
  for (const std::string& name : models::presetNames()) {
    const models::Topology topology = makePreset(name, 8);
    EXPECT_EQ(topology.name(), name);
    EXPECT_FALSE(topology.parameters().empty());
    for (const models::Parameter& parameter : topology.parameters())
      EXPECT_NE(parameter.source, "") << name << ' ' << parameter.name;
  }
}

TEST(Presets, RefuseWhatTheyCannotBe) {
  EXPECT_THAT(refusal([] { (void)makePreset("h101", 8); }), HasSubstr("h100-ndv5, h200"));
  EXPECT_THAT(refusal([] { (void)makePreset("mi300x", 17, 2); }), HasSubstr("at least 3"));
  EXPECT_THAT(refusal([] { (void)makePreset("mi300x", 8, 100'000); }), HasSubstr("limit"));
}

TEST(Topology, RanksFillNodesUnlessMoreAreGiven) {
  const models::Topology packed = makePreset("h100-ndv5", 12);
  EXPECT_EQ(packed.nodeCount(), 2);
  EXPECT_TRUE(packed.canMap(Rank{0}, Rank{7}));
  EXPECT_FALSE(packed.canMap(Rank{7}, Rank{8}));
  const models::Topology spread = makePreset("h100-ndv5", 8, 4);
  EXPECT_EQ(spread.deviceCount(), 32);
  EXPECT_TRUE(spread.canMap(Rank{2}, Rank{3}));
  EXPECT_FALSE(spread.canMap(Rank{1}, Rank{2}));
}

TEST(Topology, RoutesFollowTheWiring) {
  const auto ratesOn = [](const models::Topology& topology, Rank to) {
    const auto capacities = topology.capacities();
    std::vector<Rate> rates;
    for (const ResourceId resource : topology.route(Rank{0}, to).resources)
      rates.push_back(capacities[resource]);
    return rates;
  };
  const models::Topology switched = makePreset("h100-ndv5", 16);
  const models::Machine& h100 = switched.machine();
  EXPECT_THAT(ratesOn(switched, Rank{0}), ElementsAre());
  EXPECT_THAT(ratesOn(switched, Rank{1}), ElementsAre(h100.link.bandwidth, h100.link.bandwidth));
  EXPECT_THAT(ratesOn(switched, Rank{9}), ElementsAre(h100.nic.bandwidth, h100.nic.bandwidth));
  EXPECT_EQ(switched.route(Rank{0}, Rank{9}).latency, 2 * h100.nic.latency);
  const models::Topology mesh = makePreset("mi300x", 8);
  EXPECT_THAT(ratesOn(mesh, Rank{1}), ElementsAre(mesh.machine().link.bandwidth));
  EXPECT_NE(mesh.route(Rank{0}, Rank{1}).resources, mesh.route(Rank{1}, Rank{0}).resources);
}

struct Transfer {
  double megabytes = 0;
  std::vector<Use> uses;
  Rate limit{1e15};
  Duration start{};
};

/// In microseconds.
std::vector<double> finishTimes(const Table<ResourceId, Rate>& capacities,
                                const std::vector<Transfer>& transfers, Sharing sharing = Sharing::Exact) {
  FlowNetwork network(capacities, sharing);
  Agenda<FlowNetwork::Tag> starts;
  for (FlowNetwork::Tag tag = 0; tag < transfers.size(); ++tag) starts.add(transfers[tag].start, tag);
  std::vector<double> times(transfers.size(), -1);
  runToEnd([&](Duration now) {
    while (const auto tag = network.takeFinished(now)) times[*tag] = now / 1.0us;
    while (starts.nextTime() <= now) {
      const FlowNetwork::Tag tag = starts.take();
      const Transfer& transfer = transfers[tag];
      network.start(tag, Bytes{std::llround(transfer.megabytes * 1e6)}, transfer.limit, transfer.uses);
    }
    return std::min(network.settle(now), starts.nextTime());
  });
  return times;
}

auto areAbout(const std::vector<double>& microseconds) {
  return testing::Pointwise(DoubleNear(1e-4), microseconds);
}

constexpr ResourceId kFirst{0};
constexpr ResourceId kSecond{1};

TEST(Flows, ShareEquallyAndTakeOverWhatFallsFree) {
  EXPECT_THAT(finishTimes({Rate{10e9}}, {{1, {{kFirst}}}, {3, {{kFirst}}}}), areAbout({200, 400}));
}

TEST(Flows, ANewcomerSlowsThoseUnderWay) {
  EXPECT_THAT(finishTimes({Rate{10e9}}, {{3, {{kFirst}}}, {1, {{kFirst}}, Rate{1e15}, 100us}}),
              areAbout({400, 300}));
}

TEST(Flows, WhatOneCannotUseGoesToTheOthers) {
  // By its own limit, and by a narrower resource that it shares with a third flow.
  EXPECT_THAT(finishTimes({Rate{10e9}}, {{2, {{kFirst}}, Rate{2e9}}, {4, {{kFirst}}}}),
              areAbout({1000, 500}));
  EXPECT_THAT(
      finishTimes({Rate{10e9}, Rate{4e9}}, {{4, {{kFirst}}}, {2, {{kFirst}, {kSecond}}}, {2, {{kSecond}}}}),
      areAbout({500, 1000, 1000}));
}

TEST(Flows, AWeightMultipliesTheLoad) {
  EXPECT_THAT(finishTimes({Rate{9e9}}, {{3, {{kFirst, 2}}}, {3, {{kFirst}}}}), areAbout({1000, 1000}));
}

std::vector<double> unevenAllToAll(Sharing sharing) {
  bench::Traffic traffic(bench::workloadNamed("alltoall_64_uneven"));
  std::vector<Transfer> transfers;
  traffic.start([&](FlowNetwork::Tag tag) {
    const bench::Traffic::Route& route = traffic.routes[tag];
    transfers.push_back({.megabytes = static_cast<double>(route.bytes.count) / 1e6,
                         .uses = {route.uses().begin(), route.uses().end()},
                         .start = route.latency});
  });
  return finishTimes(traffic.capacities(), transfers, sharing);
}

TEST(Flows, MatchSimGridExactlyAndBatchedWithinOnePercent) {
  constexpr double kSimGrid = 1367.63;
  const std::vector<double> exact = unevenAllToAll(Sharing::Exact);
  const std::vector<double> batched = unevenAllToAll(Sharing::Batched);
  EXPECT_NEAR(*std::ranges::max_element(exact), kSimGrid, 0.01);
  EXPECT_NE(batched, exact);
  for (std::size_t i = 0; i < exact.size(); ++i) ASSERT_NEAR(batched[i], exact[i], 0.01 * exact[i]) << i;
}

TEST(Flows, HeldRatesLoseNoFlowAndKeepTheEndOfRandomCrowds) {
  for (std::uint32_t seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const auto upTo = [&](std::uint32_t most) { return static_cast<std::uint32_t>(1 + random() % most); };
    Table<ResourceId, Rate> capacities(upTo(30));
    for (Rate& capacity : capacities) capacity = {1e9 * upTo(100)};
    std::vector<Transfer> transfers(1000);
    for (Transfer& transfer : transfers) {
      transfer = {1e-3 * upTo(30) * upTo(30), {}, Rate{1e7 * upTo(100) * upTo(100)}, upTo(100) * 1us};
      for (std::uint32_t hop = upTo(4); hop > 0; --hop) {
        const ResourceId resource{upTo(capacities.size()) - 1};
        if (std::ranges::count(transfer.uses, resource, &Use::resource) == 0)
          transfer.uses.push_back({resource, 0.5F * static_cast<float>(upTo(4))});
      }
    }
    const double exact = std::ranges::max(finishTimes(capacities, transfers));
    const auto [first, last] = std::ranges::minmax(finishTimes(capacities, transfers, Sharing::Batched));
    EXPECT_GT(first, 0) << seed;
    EXPECT_NEAR(last, exact, 0.005 * exact) << seed;
  }
}

TEST(Clock, SurvivesAFailedRun) {
  EXPECT_THROW(runToEnd([](Duration) { return kLongestRun + 1ns; }), std::range_error);
  std::vector<Duration> instants;
  runToEnd([&](Duration now) {
    instants.push_back(now);
    return now < 5ns ? now + 3ns : kNever;
  });
  EXPECT_THAT(instants, ElementsAre(0ns, 3ns, 6ns));
}

}  // namespace
}  // namespace planverify::sim
