// The flow engine against SimGrid: its finish times on a published benchmark, and itself on random flows.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "sim/flow_network.h"
#include "test/bench/simgrid.h"
#include "test/bench/workload.h"

namespace planverify::sim {
namespace {

using namespace std::chrono_literals;
using models::ResourceId;
using Tag = FlowNetwork::Tag;

class Published : public testing::TestWithParam<bench::Workload> {};

TEST_P(Published, FinishesWithinThreeThousandths) {
  const double finish = bench::runOnEngine(GetParam()) / 1.0us;
  RecordProperty("finish_us", std::to_string(finish));
  EXPECT_NEAR(finish, GetParam().finish, bench::kFinishTolerance * GetParam().finish);
}

INSTANTIATE_TEST_SUITE_P(Flows, Published, testing::ValuesIn(bench::kWorkloads),
                         [](const auto& each) { return std::string(each.param.name); });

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
  s4u::NetZone* const zone = bench::makeMaxMinZone("Full");
  for (const char* setting : {"maxmin/precision:1e-9", "contexts/stack-size:64"})
    s4u::Engine::set_config(setting);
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
