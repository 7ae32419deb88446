// Runs one workload and checks its finish time: on the flow engine or, built with ON_SIMGRID, on that peer.
// The two are separate programs so that neither pays for loading the other's libraries.
#include <fmt/core.h>

#include <cmath>

#include "test/bench/workload.h"

#ifdef ON_SIMGRID
#include "test/bench/simgrid.h"
#endif

namespace planverify::bench {
namespace {

using namespace std::chrono_literals;

#ifdef ON_SIMGRID
/// Driven by completion callbacks, which are quicker than actors.
double finishOf(const Workload& workload, const std::string& updates) {
  namespace s4u = simgrid::s4u;
  const s4u::Engine engine("peer");
  s4u::NetZone* const zone = makeMaxMinZone(updates);
  Traffic traffic(workload);
  std::vector<s4u::Host*> hosts;
  while (hosts.size() < workload.ranks)
    hosts.push_back(zone->create_host(std::to_string(hosts.size()), 1)->seal());
  Table<models::ResourceId, s4u::Link*> links;
  for (const auto& [capacity, latency] : traffic.links) {
    links.push_back(zone->create_link(std::to_string(links.size()), capacity.bytesPerSecond)
                        ->set_latency(latency / 1.0s)
                        ->seal());
  }
  for (const Traffic::Route& route : traffic.routes) {
    std::vector<s4u::LinkInRoute> hops;
    for (const sim::Use& use : route.uses()) hops.emplace_back(links[use.resource]);
    zone->add_route(hosts[route.from]->get_netpoint(), hosts[route.to]->get_netpoint(), nullptr, nullptr,
                    hops, false);
  }
  zone->seal();

  // Two for each route, since a transfer must outlive the callback that starts the next.
  std::vector<std::array<s4u::CommPtr, 2>> transfers(traffic.routes.size());
  const auto begin = [&](Traffic::Tag tag) {
    Traffic::Route& route = traffic.routes[tag];
    auto& [current, last] = transfers[tag];
    last = std::exchange(current,
                         s4u::Comm::sendto_async(hosts[route.from], hosts[route.to], route.bytes.count));
    current->set_data(&route);
  };
  s4u::Activity::on_completion_cb([&](const s4u::Activity& ended) {
    traffic.finish(static_cast<const s4u::Comm&>(ended).get_data<Traffic::Route>() - traffic.routes.data(),
                   begin);
  });
  traffic.start(begin);
  engine.run();
  return s4u::Engine::get_clock() * 1e6;
}
#else
double finishOf(const Workload& workload, const std::string& /*updates*/) {
  return runOnEngine(workload) / 1.0us;
}
#endif

}  // namespace
}  // namespace planverify::bench

int main(int argc, char** argv) try {
  using namespace planverify::bench;
  if (argc < 2) throw std::invalid_argument("give a workload and, for SimGrid, Lazy or Full");
  const Workload& workload = workloadNamed(argv[1]);
  const double finish = finishOf(workload, argc > 2 ? argv[2] : "Lazy");
  fmt::print("{:.2f} us, and {:.2f} us is right\n", finish, workload.finish);
  return std::abs(finish / workload.finish - 1) <= kFinishTolerance ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
