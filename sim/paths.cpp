#include "sim/paths.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace planverify::sim {
namespace {

using plans::Encoding;
using plans::Protocol;

constexpr std::int64_t kVectorBytes = 16;
constexpr std::int64_t kMscclppThreads = 1024;

Duration addRoute(Path& path, const models::Route& route, float weight) {
  for (const models::ResourceId resource : route.resources) path.add({resource, weight});
  return route.latency;
}

}  // namespace

void Path::add(Use use) {
  const auto known =
      std::find_if(uses.begin(), uses.end(), [&](const Use& each) { return each.resource == use.resource; });
  if (known == uses.end()) {
    uses.push_back(use);
  } else {
    known->weight += use.weight;
  }
}

const models::ProtocolCosts& costsOf(Protocol protocol, const models::Machine& machine) {
  if (protocol == Protocol::Simple) return machine.simple;
  return protocol == Protocol::LL ? machine.ll : machine.ll128;
}

Paths::Paths(const plans::Program& program, const models::Topology& topology)
    : program_(program), topology_(topology), fansOut_(program.ranks.size()) {
  const models::Machine& machine = topology.machine();
  const bool hasSwitch =
      machine.wiring == models::Wiring::Switch || !machine.layout.partsOf(models::PartKind::Switch).empty();
  if (machine.fanCost.value == 1 || !hasSwitch) return;
  // A ring's two neighbours are not yet many.
  constexpr std::size_t kManyPeers = 3;
  Table<Rank, std::vector<Rank>> peers(program.ranks.size());
  for (const plans::Block& block : program.blocks) {
    std::vector<Rank>& known = peers[block.rank];
    for (const plans::Primitive& primitive : program.primitivesOf(block)) {
      const auto* const move = std::get_if<plans::Move>(&primitive.action);
      if (move == nullptr || primitive.port != plans::PortId::None || known.size() >= kManyPeers) continue;
      for (const plans::Operand& operand : program.operandsOf(*move)) {
        if (operand.rank != block.rank && std::ranges::count(known, operand.rank) == 0 &&
            topology.canMap(block.rank, operand.rank))
          known.push_back(operand.rank);
      }
    }
    fansOut_[block.rank] = known.size() >= kManyPeers ? 1 : 0;
  }
}

std::size_t Paths::KeyHash::operator()(const Key& key) const noexcept {
  std::size_t hash = 0;
  for (const std::uint64_t word : key) hash = hash * 0x9E3779B97F4A7C15 + word;
  return hash;
}

const models::Route& Paths::route(Rank from, Rank to) {
  KnownRoute& known = routes_[indexOf(from) % 8 * 8 + indexOf(to) % 8];
  if (known.ends != std::pair(from, to)) known = {std::pair(from, to), topology_.route(from, to)};
  return known.route;
}

template <class Make>
PathId Paths::intern(std::uint64_t mover, Make make) {
  key_.assign(1, mover);
  for (const End& end : ends_) {
    key_.push_back(std::uint64_t{indexOf(end.rank)} << 4 | indexOf(end.encoding) << 2 |
                   (end.multicast ? 2 : 0) | (end.isSource ? 1 : 0));
  }
  const auto [entry, isNew] = ids_.try_emplace(key_);
  if (isNew) entry->second = paths_.add(make());
  return entry->second;
}

PathId Paths::byBlock(Rank rank, const plans::Move& move) {
  ends_.clear();
  for (const plans::Operand& operand : program_.operandsOf(move)) {
    const bool isSource = ends_.size() < move.sourceCount;
    // A connection's buffer is in the receiver's memory.
    const bool isLocal =
        operand.encoding == Encoding::Message && (isSource || !topology_.canMap(rank, operand.rank));
    ends_.push_back({isLocal ? rank : operand.rank, operand.encoding, operand.multicast, isSource});
  }
  const std::int64_t inFlight = bytesInFlight(move);
  return intern(static_cast<std::uint64_t>(inFlight) << 32 | indexOf(rank),
                [&] { return blockPath(rank, inFlight); });
}

PathId Paths::byProxy(Rank from, Rank to, Encoding encoding) {
  ends_ = {{to, encoding}};
  return intern(indexOf(from), [&] {
    const models::Machine& machine = topology_.machine();
    const float weight = expansion(encoding);
    Path path{{}, machine.memory.bandwidth};  // Between nodes, the route sets the pace.
    path.add({topology_.memoryOf(from), weight});
    path.add({topology_.memoryOf(to), weight});
    path.latency = addRoute(path, route(from, to), weight);
    if (topology_.canMap(from, to)) {
      path.add({topology_.copyEnginesOf(from), weight});
      path.limit = Rate{machine.copyEngine.bandwidth.bytesPerSecond * topology_.speedOf(from)};
    }
    return path;
  });
}

Path Paths::blockPath(Rank rank, std::int64_t bytesInFlight) {
  const models::Machine& machine = topology_.machine();
  Path path{{}, {}, machine.memory.latency};
  struct Side {
    float bytes = 0;  ///< Through the block itself.
    bool usesSwitch = false;
  } loads, stores;
  Duration loadTime{};
  // Packets have only just arrived, so after the first a thread finds them in the cache.
  const bool polls = !ends_.empty() && ends_.front().encoding == Encoding::Packets;

  for (const End& end : ends_) {
    const float weight = expansion(end.encoding);
    const bool mapped = topology_.canMap(rank, end.rank);
    const bool switched = end.multicast && mapped && topology_.hasSwitchReduction();
    if (!mapped && !unmappable_) unmappable_ = {rank, end.rank};
    lacksSwitch_ |= end.multicast && !topology_.hasSwitchReduction();

    path.add({topology_.memoryOf(end.rank), weight});
    Side& side = end.isSource ? loads : stores;
    Duration latency{};
    if (switched) {
      // Every member has its own leg to the switch; the group shares one leg between switch and block.
      const auto leg = [&](Rank at, bool up) {
        return up ? topology_.routeToSwitch(at) : topology_.routeFromSwitch(at);
      };
      latency = addRoute(path, leg(end.rank, end.isSource), weight);
      if (end.isSource) path.add({topology_.reducerOf(rank), weight});
      if (std::exchange(side.usesSwitch, true)) continue;
      latency += addRoute(path, leg(rank, !end.isSource), weight);
    } else {
      const double cost = (weight > 1 && program_.lockstep ? machine.packetCost.value : 1) *
                          (fansOut_[rank] != 0 ? machine.fanCost.value : 1);
      latency = addRoute(path, end.isSource ? route(end.rank, rank) : route(rank, end.rank),
                         mapped ? weight * static_cast<float>(cost) : weight);
    }

    side.bytes += weight;
    if (end.isSource) {
      const Duration roundTrip = machine.memory.latency + 2 * latency;
      if (!polls || loadTime == Duration{}) loadTime += roundTrip;
      path.roundTrip = std::max(path.roundTrip, roundTrip);
    } else {
      path.latency = std::max(path.latency, latency);
    }
  }

  // Threads wait for each source in turn, but not for their stores.
  const double latencyBound = static_cast<double>(bytesInFlight) * kTicksPerSecond /
                              static_cast<double>(std::max(loadTime, Duration(1)).count());
  path.limit.bytesPerSecond = std::min(
      latencyBound, machine.blockBandwidth.bytesPerSecond / std::max({loads.bytes, stores.bytes, 1.0F}));
  // An engine neither adds nor polls.
  if (machine.copier == models::Copier::Engine && loads.bytes == 1 && stores.bytes >= 1 &&
      std::ranges::all_of(ends_,
                          [&](const End& end) { return expansion(end.encoding) == 1 && !end.multicast; })) {
    path.add({topology_.copyEnginesOf(rank), stores.bytes});
    path.roundTrip += machine.copyEngine.latency;
    path.limit.bytesPerSecond = machine.copyEngine.bandwidth.bytesPerSecond / stores.bytes;
  }
  path.limit.bytesPerSecond *= topology_.speedOf(rank);
  return path;
}

float Paths::expansion(Encoding encoding) const {
  if (encoding == Encoding::Plain) return 1;
  if (encoding == Encoding::Packets || program_.protocol == Protocol::LL) return 2;
  return program_.protocol == Protocol::LL128 ? 128.0F / 120 : 1;
}

/// The payload that the whole block loads per round trip.
std::int64_t Paths::bytesInFlight(const plans::Move& move) const {
  const models::Machine& machine = topology_.machine();
  std::int64_t threads = program_.threadsPerBlock;
  if (threads == 0) threads = program_.lockstep ? machine.mscclThreads : kMscclppThreads;
  if (!program_.lockstep) return threads * (move.unit == 0 ? kVectorBytes : move.unit);
  const bool hasMessage =
      std::ranges::any_of(ends_, [](const End& end) { return end.encoding == Encoding::Message; });
  return std::llround(
      std::max(1.0, static_cast<double>(threads) *
                        costsOf(hasMessage ? program_.protocol : Protocol::Simple, machine).inFlight.count));
}

std::vector<std::string> Paths::warnings() const {
  std::vector<std::string> all;
  if (unmappable_) {
    all.push_back(fmt::format(
        "rank {} accesses the memory of rank {}, which is on another node of {}; such accesses are timed "
        "as if threads could load and store through the NICs",
        indexOf(unmappable_->first), indexOf(unmappable_->second), topology_.name()));
  }
  if (lacksSwitch_) {
    all.push_back(fmt::format(
        "{} has no in-switch reduction; switch ops are timed as a separate load or store for each member",
        topology_.name()));
  }
  return all;
}

}  // namespace planverify::sim
