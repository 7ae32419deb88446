#include "models/router.h"

#include <algorithm>
#include <array>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/dijkstra_shortest_paths_no_color_map.hpp>
#include <boost/range/iterator_range_core.hpp>
#include <mutex>
#include <unordered_map>

#include "models/add_once.h"

namespace planverify::models {
namespace {

using Cost = std::int64_t;

constexpr Cost kNoWay = std::numeric_limits<Cost>::max() / 4;
constexpr Cost kHop = Cost{1} << 24;

/// Between peers, several hops of the devices' own links beat one over PCIe. On the way out of a node they
/// come last, so that a device uses another's NIC only if it must.
enum class Purpose : std::uint8_t { Peer, Exit };

/// Among routes of like hops, the faster links win.
Cost costOf(const Cluster::Link& link, Purpose purpose) {
  constexpr std::array<Cost, 5> kHops{1, 16, 48, 16, 16};
  const bool relays = link.linkClass == LinkClass::Link && purpose == Purpose::Exit;
  return (relays ? 4096 : kHops.at(indexOf(link.linkClass))) * kHop +
         static_cast<Cost>(std::min(1e14 / link.nominal.bytesPerSecond, 1e5));
}

void addHop(Route& route, const Cluster::Link& link, PartId from) {
  if (link.forward)
    route.resources.push_back(idAt<ResourceId>(indexOf(*link.forward) + (link.a == from ? 0 : 1)));
  route.latency += link.latency;
}

/// Shortest paths over some of a cluster's links.
class Region {
 public:
  Region(const Cluster& cluster, const std::vector<LinkId>& links, Purpose purpose) : cluster_(cluster) {
    std::vector<std::pair<std::size_t, std::size_t>> ends;
    std::vector<Arc> arcs;
    for (const LinkId id : links) {
      const Cluster::Link& link = cluster.links[id];
      const std::size_t a = vertices_.try_emplace(link.a, vertices_.size()).first->second;
      const std::size_t b = vertices_.try_emplace(link.b, vertices_.size()).first->second;
      ends.insert(ends.end(), {{a, b}, {b, a}});
      arcs.insert(arcs.end(), 2, {id, costOf(link, purpose)});
    }
    graph_ =
        Graph(boost::edges_are_unsorted_multi_pass, ends.begin(), ends.end(), arcs.begin(), vertices_.size());
    costs_.resize(vertices_.size());
  }

  Cost cost(PartId from, PartId to) {
    if (from == to) return 0;
    const auto origin = vertices_.find(from);
    const auto goal = vertices_.find(to);
    return origin == vertices_.end() || goal == vertices_.end() ? kNoWay
                                                                : costsTo(goal->second)[origin->second];
  }

  /// Needs a way. Where several next hops are as good, the digits of `choice` pick one; 0 picks the link
  /// listed first, which on a torus finishes one dimension before the next.
  void walk(PartId from, PartId to, std::size_t choice, Route& route) {
    if (from == to) return;
    const std::vector<Cost>& costs = costsTo(vertices_.at(to));
    for (PartId at = from; at != to;) {
      const std::size_t vertex = vertices_.at(at);
      best_.clear();
      for (const auto edge : boost::make_iterator_range(boost::out_edges(vertex, graph_))) {
        if (costs[boost::target(edge, graph_)] + graph_[edge].cost == costs[vertex])
          best_.push_back(graph_[edge].link);
      }
      const Cluster::Link& link = cluster_.links[best_[choice % best_.size()]];
      choice /= best_.size();
      if (const auto transit = cluster_.members[at].transit; transit && at != from)
        route.resources.push_back(*transit);
      addHop(route, link, at);
      at = link.a == at ? link.b : link.a;
    }
  }

 private:
  struct Arc {
    LinkId link{};
    Cost cost = 0;
  };
  using Graph = boost::compressed_sparse_row_graph<boost::directedS, boost::no_property, Arc>;

  const std::vector<Cost>& costsTo(std::size_t goal) {
    constexpr std::size_t kMostKept = std::size_t{1} << 25;
    if (!costs_[goal].empty()) return costs_[goal];
    if (++searches_ * costs_.size() > kMostKept) {
      costs_ = std::vector<std::vector<Cost>>(costs_.size());
      searches_ = 1;
    }
    costs_[goal].resize(costs_.size());
    boost::dijkstra_shortest_paths_no_color_map(graph_, goal,
                                                boost::weight_map(boost::get(&Arc::cost, graph_))
                                                    .distance_map(costs_[goal].data())
                                                    .distance_inf(kNoWay));
    return costs_[goal];
  }

  const Cluster& cluster_;
  std::unordered_map<PartId, std::size_t> vertices_;
  Graph graph_;
  std::vector<std::vector<Cost>> costs_;  ///< By goal, then origin; empty until asked for.
  std::size_t searches_ = 0;
  std::vector<LinkId> best_;
};

/// Where a node meets the network.
struct Gate {
  PartId inside{};
  PartId outside{};  ///< The same part, if that forwards traffic itself.
  std::optional<LinkId> link;
  std::size_t ordinal = 0;  ///< Among the gates to the same switch.
};

struct Exit {
  Cost cost = 0;
  const Gate* gate = nullptr;
  std::optional<Route> out;  ///< From the device to the network, once it has been needed.
  std::optional<Route> in;
};

}  // namespace

class Router::Search {
 public:
  explicit Search(const Cluster& cluster) : cluster_(cluster), nodes_(cluster.nodes) {
    Table<PartId, std::uint8_t> forwards(cluster.members.size());
    for (const Cluster::Link& link : cluster.links) {
      if (link.linkClass < LinkClass::Nic) continue;
      const bool isDirect = !partOf(link.a).inNetwork() && !partOf(link.b).inNetwork();
      for (const PartId end : {link.a, link.b}) {
        if (partOf(end).inNetwork()) {
          forwards[end] = 1;
        } else if ((isDirect || cluster.devicesForward) && std::exchange(forwards[end], 1) == 0) {
          nodeOf(end).gates.push_back({end, end});
        }
      }
    }
    Table<PartId, std::size_t> gatesAt(cluster.members.size());
    for (std::size_t i = 0; i < cluster.links.size(); ++i) {
      const auto id = idAt<LinkId>(i);
      const Cluster::Link& link = cluster.links[id];
      if (link.failed) continue;
      if (link.linkClass < LinkClass::Nic) {
        nodeOf(link.a).links.push_back(id);
      } else if (forwards[link.a] != 0 && forwards[link.b] != 0) {
        networkLinks_.push_back(id);
      } else {
        const auto [inside, outside] =
            forwards[link.a] != 0 ? std::pair(link.b, link.a) : std::pair(link.a, link.b);
        nodeOf(inside).gates.push_back({inside, outside, id, gatesAt[outside]++});
      }
    }
  }

  std::optional<Route> route(PartId from, PartId to) {
    const std::scoped_lock lock(mutex_);
    if (partOf(from).node != partOf(to).node) return acrossNetwork(from, to);
    Region& region = regionOf(from, Purpose::Peer);
    if (region.cost(from, to) == kNoWay) return std::nullopt;
    Route route;
    region.walk(from, to, 0, route);
    return route;
  }

 private:
  struct Node {
    std::vector<LinkId> links;
    std::vector<Gate> gates;
    std::array<std::unique_ptr<Region>, 2> regions;  ///< By purpose.
  };

  [[nodiscard]] Part partOf(PartId id) const { return cluster_.members[id].part; }
  Node& nodeOf(PartId id) { return nodes_[partOf(id).node]; }

  Region& regionOf(PartId id, Purpose purpose) {
    std::unique_ptr<Region>& region = nodeOf(id).regions.at(indexOf(purpose));
    if (!region) region = std::make_unique<Region>(cluster_, nodeOf(id).links, purpose);
    return *region;
  }

  /// Cheapest first.
  std::vector<Exit>& exitsOf(PartId device) {
    const auto [entry, isNew] = exits_.try_emplace(device);
    if (!isNew) return entry->second;
    for (const Gate& gate : nodeOf(device).gates) {
      const Cost inside = regionOf(device, Purpose::Exit).cost(gate.inside, device);
      if (inside == kNoWay) continue;
      entry->second.push_back(
          {inside + (gate.link ? costOf(cluster_.links[*gate.link], Purpose::Exit) : 0), &gate});
    }
    std::ranges::stable_sort(entry->second, {}, &Exit::cost);
    return entry->second;
  }

  Exit& withRoutes(Exit& exit, PartId device) {
    if (exit.out) return exit;
    const Gate& gate = *exit.gate;
    Region& region = regionOf(device, Purpose::Exit);
    region.walk(device, gate.inside, 0, exit.out.emplace());
    exit.in.emplace();
    if (gate.link) {
      addHop(*exit.out, cluster_.links[*gate.link], gate.inside);
      addHop(*exit.in, cluster_.links[*gate.link], gate.outside);
    }
    region.walk(gate.inside, device, 0, *exit.in);
    return exit;
  }

  void findCheapestExits(PartId from, PartId to) {
    if (!network_) network_.emplace(cluster_, networkLinks_, Purpose::Peer);
    std::vector<Exit>& ins = exitsOf(to);
    Cost best = kNoWay - 1;
    cheapest_.clear();
    for (Exit& out : exitsOf(from)) {
      if (ins.empty() || out.cost + ins.front().cost > best) break;
      for (Exit& in : ins) {
        // Of two like detours, the sender takes it.
        const Cost ends = out.cost + in.cost + (in.cost > ins.front().cost ? 1 : 0);
        if (ends > best) break;
        const Cost cost = ends + network_->cost(out.gate->outside, in.gate->outside);
        if (cost < best) cheapest_.clear();
        best = std::min(best, cost);
        if (cost == best) cheapest_.push_back({&out, &in});
      }
    }
  }

  /// Devices that share like NICs take one each; a device with several of its own spreads its peers over
  /// them.
  void keepOneExit(std::size_t side, PartId device, PartId peer) {
    if (cheapest_.size() == 1) return;
    std::vector<Exit*> exits;
    for (const auto& pair : cheapest_) addOnce(exits, pair.at(side));
    const bool areOwn = withRoutes(*exits.front(), device).out->resources.size() <= 1;
    const std::size_t turn = partOf(device).number + (areOwn ? partOf(peer).number + partOf(peer).node : 0);
    std::erase_if(cheapest_, [&](const auto& pair) { return pair.at(side) != exits[turn % exits.size()]; });
  }

  std::optional<Route> acrossNetwork(PartId from, PartId to) {
    findCheapestExits(from, to);
    if (cheapest_.empty()) return std::nullopt;
    keepOneExit(0, from, to);
    keepOneExit(1, to, from);
    const auto [out, in] = cheapest_.front();
    Route route = *withRoutes(*out, from).out;
    // The receiver's port picks among like paths, so the ports of a switch share its links evenly.
    network_->walk(out->gate->outside, in->gate->outside, in->gate->ordinal, route);
    route.append(*withRoutes(*in, to).in);
    return route;
  }

  const Cluster& cluster_;
  std::mutex mutex_;
  std::vector<Node> nodes_;
  std::vector<LinkId> networkLinks_;
  std::optional<Region> network_;
  std::unordered_map<PartId, std::vector<Exit>> exits_;
  std::vector<std::array<Exit*, 2>> cheapest_;  ///< The sender's and the receiver's, of each best route.
};

Router::Router(const Cluster& cluster) : search_(std::make_unique<Search>(cluster)) {}
Router::~Router() = default;

std::optional<Route> Router::route(PartId from, PartId to) const { return search_->route(from, to); }

}  // namespace planverify::models
