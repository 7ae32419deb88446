#include "models/node_graph.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/breadth_first_search.hpp>
#include <optional>

namespace planverify::models {
namespace {

struct Place {
  std::optional<ResourceId> transit;  ///< What passing through costs.
};

struct Hop {
  ResourceId resource{};
  Duration latency{};
};

using Graph = boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, Place, Hop>;
using Vertex = Graph::vertex_descriptor;

/// The routes of fewest hops from `origin`, by vertex.
std::vector<Route> routesFrom(const Graph& graph, Vertex origin) {
  struct Extender : boost::default_bfs_visitor {
    std::vector<Route>* routes = nullptr;
    void tree_edge(Graph::edge_descriptor edge, const Graph& in) const {
      const Vertex from = boost::source(edge, in);
      Route route = (*routes)[from];
      if (in[from].transit && !route.resources.empty()) route.resources.push_back(*in[from].transit);
      route.resources.push_back(in[edge].resource);
      route.latency += in[edge].latency;
      (*routes)[boost::target(edge, in)] = std::move(route);
    }
  };
  std::vector<Route> routes(boost::num_vertices(graph));
  boost::breadth_first_search(graph, origin, boost::visitor(Extender{{}, &routes}));
  return routes;
}

}  // namespace

NodeGraph::NodeGraph(const Machine& machine) : devices(machine.devicesPerNode) {
  // The network is two vertices, a sink and a source, so that no route inside the node passes through it.
  const Vertex hub = devices.size();
  const Vertex networkOut = hub + 1;
  const Vertex networkIn = hub + 2;
  Graph graph(networkIn + 1);
  const auto connect = [&](Vertex from, Vertex to, const Link& link) {
    boost::add_edge(from, to, Hop{capacities.add(link.bandwidth), link.latency}, graph);
  };

  if (machine.wiring == Wiring::Switch) graph[hub].transit = capacities.add(machine.switchBandwidth);
  if (machine.switchReduction > Rate{}) reducer = capacities.add(machine.switchReduction);
  for (Vertex device = 0; device < hub; ++device) {
    devices[device].memory = capacities.add(machine.memory.bandwidth);
    devices[device].copyEngines = capacities.add(
        Rate{machine.copyEngine.bandwidth.bytesPerSecond * static_cast<double>(machine.copyEngines)});
    connect(device, networkOut, machine.nic);
    connect(networkIn, device, machine.nic);
    if (machine.wiring == Wiring::Switch) {
      connect(device, hub, machine.link);
      connect(hub, device, machine.link);
      continue;
    }
    for (Vertex peer = 0; peer < hub; ++peer) {
      if (peer != device) connect(device, peer, machine.link);
    }
  }

  const std::vector<Route> fromHub = routesFrom(graph, hub);
  const std::vector<Route> fromNetwork = routesFrom(graph, networkIn);
  for (Vertex vertex = 0; vertex < hub; ++vertex) {
    Device& device = devices[vertex];
    device.toPeer = routesFrom(graph, vertex);
    device.toSwitch = device.toPeer[hub];
    device.toNetwork = device.toPeer[networkOut];
    device.toPeer.resize(hub);
    device.fromSwitch = fromHub[vertex];
    device.fromNetwork = fromNetwork[vertex];
  }
}

}  // namespace planverify::models
