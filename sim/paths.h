// sim/paths.h: what a Move costs on a machine: the resources it crosses, its own rate and its latencies.
#pragma once

#include <array>
#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "models/topology.h"
#include "plans/program.h"
#include "sim/flow_network.h"

namespace planverify::sim {

enum class PathId : std::uint32_t {};

/// Rates and weights are per byte of payload.
// NOLINTNEXTLINE(bugprone-exception-escape): a small_vector's move allocates nothing.
struct Path {
  boost::container::small_vector<Use, 4> uses;
  Rate limit;            ///< Of the block or engine that moves the bytes.
  Duration roundTrip{};  ///< Of the slowest load. However few its bytes, a Move takes this long.
  Duration latency{};    ///< From the last store until it has landed.

  /// Keeps each resource once.
  void add(Use use);
  [[nodiscard]] std::span<const Use> allUses() const { return {uses.data(), uses.size()}; }
};

/// Moves between the same places share one Path.
class Paths {
 public:
  Paths(const plans::Program& program, const models::Topology& topology);

  /// A Move that threads of `rank` carry out. A message for another node is only staged in local memory.
  [[nodiscard]] PathId byBlock(Rank rank, const plans::Move& move);
  /// A transfer by a copy engine or, between nodes, a NIC.
  [[nodiscard]] PathId byProxy(Rank from, Rank to, plans::Encoding encoding);

  [[nodiscard]] Duration latency(Rank from, Rank to) { return route(from, to).latency; }

  [[nodiscard]] Table<PathId, Path> release() && { return std::move(paths_); }
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  /// An operand, reduced to what decides its cost.
  struct End {
    Rank rank{};
    plans::Encoding encoding{};
    bool multicast = false;
    bool isSource = false;
  };
  using Key = boost::container::small_vector<std::uint64_t, 4>;
  struct KeyHash {
    std::size_t operator()(const Key& key) const noexcept;
  };
  struct KnownRoute {
    std::optional<std::pair<Rank, Rank>> ends;
    models::Route route;
  };

  template <class Make>
  PathId intern(std::uint64_t mover, Make make);
  /// Valid until the next call.
  [[nodiscard]] const models::Route& route(Rank from, Rank to);
  [[nodiscard]] Path blockPath(Rank rank, std::int64_t bytesInFlight);
  [[nodiscard]] float expansion(plans::Encoding encoding) const;
  [[nodiscard]] std::int64_t bytesInFlight(const plans::Move& move) const;

  const plans::Program& program_;
  const models::Topology& topology_;
  Table<Rank, std::uint8_t> fansOut_;  ///< Whether its blocks deal with many peers of their node.
  Table<PathId, Path> paths_;
  std::unordered_map<Key, PathId, KeyHash> ids_;
  std::vector<End> ends_;  ///< Of the Move being looked up.
  Key key_;
  std::array<KnownRoute, 64> routes_;  ///< A cache, with a place for each pair of 8 ranks.
  std::optional<std::pair<Rank, Rank>> unmappable_;
  bool lacksSwitch_ = false;
};

[[nodiscard]] const models::ProtocolCosts& costsOf(plans::Protocol protocol, const models::Machine& machine);

}  // namespace planverify::sim
