// Routes each parcel along random relays of MSCCL steps. Steps are only ever appended, each after all that it
// waits for. That order is a schedule, so no plan hangs.
#include <algorithm>
#include <map>

#include "test/oracle/generators.h"
#include "test/oracle/shipment.h"
#include "test/oracle/xml_plan.h"

namespace planverify::oracle {
namespace {

/// A rank and one of its blocks.
using BlockId = std::pair<int, int>;
/// How many steps of each block are known to be done.
using Progress = std::map<BlockId, int>;

void learn(Progress& progress, const Progress& other) {
  for (const auto& [block, steps] : other) progress[block] = std::max(progress[block], steps);
}

struct Hop {
  int rank;
  const char* type;
  std::optional<Holding> source;
  std::optional<Holding> target;
  int block = 0;
};

/// Steps on a path of ranks, each of which receives what the one before sends.
struct Relay {
  const Parcel* parcel;
  std::vector<Hop> hops;
  std::size_t done = 0;
  Progress carried;
};

class XmlRouter {
 public:
  XmlRouter(XmlPlan& plan, Shipment& shipment, Dice& dice, std::int64_t chunkBytes, int lapsePercent)
      : plan_(plan),
        shipment_(shipment),
        dice_(dice),
        fifoChunks_(plan.fifoDepth() * plan.chunksPerMessage(chunkBytes)),
        lapsePercent_(lapsePercent) {}

  void route() {
    while ((parcel_ = shipment_.pickUndelivered()) != nullptr) {
      const auto isOurs = [&](const Relay& relay) { return relay.parcel == parcel_; };
      if (std::any_of(inFlight_.begin(), inFlight_.end(), isOurs)) landAll();
      if (parcel_->parts.empty()) {
        spread();
      } else {
        sum();
      }
    }
    landAll();
    for (XmlRank& rank : plan_.ranks) {
      rank.scratchChunks = shipment_.scratchChunks();
      if (rank.blocks.empty()) rank.blocks.emplace_back();
    }
  }

 private:
  struct Access {
    int block;
    int position;
    bool writes;
  };

  /// Gives a block of `blocks` these ends of `channel`, of which -1 is none. Returns it, or -1 if they are
  /// taken.
  int claim(std::vector<XmlBlock>& blocks, int receivePeer, int sendPeer, int channel) {
    const auto agree = [](int has, int wants) { return has < 0 || wants < 0 || has == wants; };
    std::vector<int> owners;
    std::vector<int> willing;
    for (int id = 0; id < static_cast<int>(blocks.size()); ++id) {
      const XmlBlock& block = blocks[id];
      if (block.channel != channel) continue;
      if ((receivePeer >= 0 && block.receivePeer == receivePeer) ||
          (sendPeer >= 0 && block.sendPeer == sendPeer)) {
        owners.push_back(id);
      }
      if (agree(block.receivePeer, receivePeer) && agree(block.sendPeer, sendPeer)) willing.push_back(id);
    }
    int id = static_cast<int>(blocks.size());
    if (!owners.empty()) {
      id = owners.front();
      if (owners.size() > 1 || std::find(willing.begin(), willing.end(), id) == willing.end()) return -1;
    } else if (!willing.empty() && dice_.percent(65)) {
      id = dice_.pick(willing);
    } else {
      blocks.push_back({-1, -1, channel});
    }
    blocks[id].receivePeer = std::max(blocks[id].receivePeer, receivePeer);
    blocks[id].sendPeer = std::max(blocks[id].sendPeer, sendPeer);
    return id;
  }

  bool claimPath(std::vector<Hop>& hops, int channel) {
    std::vector<XmlRank> ranks = plan_.ranks;
    for (std::size_t at = 0; at < hops.size(); ++at) {
      hops[at].block = claim(ranks[hops[at].rank].blocks, at == 0 ? -1 : hops[at - 1].rank,
                             at + 1 == hops.size() ? -1 : hops[at + 1].rank, channel);
      if (hops[at].block < 0) return false;
    }
    plan_.ranks = std::move(ranks);
    plan_.channels = std::max(plan_.channels, channel + 1);
    return true;
  }

  /// The last step that `hop` must wait for in each other block, given what its block knows.
  std::map<int, int> waitsOf(const Hop& hop, Progress& known) {
    std::map<int, int> waits;
    const auto check = [&](const Holding& holding, bool writes) {
      for (const Access& earlier : accesses_[shipment_.addressOf(holding)]) {
        if (!(writes || earlier.writes) || known[{hop.rank, earlier.block}] > earlier.position) continue;
        if (!dice_.percent(lapsePercent_))
          waits[earlier.block] = std::max(waits[earlier.block], earlier.position);
      }
    };
    if (hop.source) check(*hop.source, false);
    if (hop.target) check(*hop.target, true);
    return waits;
  }

  void addNextHop(Relay& relay) {
    const Hop& hop = relay.hops[relay.done++];
    std::vector<XmlBlock>& blocks = plan_.ranks[hop.rank].blocks;
    std::vector<XmlStep>& steps = blocks[hop.block].steps;
    const BlockId self{hop.rank, hop.block};
    Progress& known = known_[self];
    const std::map<int, int> waits = waitsOf(hop, known);
    for (const auto& [block, position] : waits) {
      steps.push_back({"nop", Buffer::Input, -1, Buffer::Output, -1, 0, block, position});
      blocks[block].steps[position].publishes = true;
      learn(known, knownAfter_[{{hop.rank, block}, position}]);
    }
    if (waits.empty()) steps.emplace_back();
    XmlStep& step = steps.back();
    const int position = static_cast<int>(steps.size()) - 1;
    step.type = hop.type;
    step.chunks = relay.parcel->chunks;
    if (hop.source) {
      step.sourceBuffer = hop.source->buffer;
      step.source = hop.source->index;
      accesses_[shipment_.addressOf(*hop.source)].push_back({hop.block, position, false});
    }
    if (hop.target) {
      step.targetBuffer = hop.target->buffer;
      step.target = hop.target->index;
      accesses_[shipment_.addressOf(*hop.target)].push_back({hop.block, position, true});
    }
    learn(known, relay.carried);
    known[self] = position + 1;
    knownAfter_[{self, position}] = relay.carried = known;
    if (plan_.protocol == "LL" && hop.target) relay.carried[self] = position;
  }

  void land(Relay& relay) {
    while (relay.done < relay.hops.size()) addNextHop(relay);
  }

  void landAll() {
    for (Relay& relay : inFlight_) land(relay);
    inFlight_.clear();
  }

  /// Whether a relay in flight has yet to use a sending end that `hops` needs.
  [[nodiscard]] bool overtakes(const std::vector<Hop>& hops) const {
    for (const Relay& relay : inFlight_) {
      for (std::size_t theirs = 0; theirs + 1 < relay.hops.size(); ++theirs) {
        for (std::size_t ours = 0; ours + 1 < hops.size(); ++ours) {
          if (hops[ours].rank == relay.hops[theirs].rank && hops[ours].block == relay.hops[theirs].block)
            return true;
        }
      }
    }
    return false;
  }

  /// Whether a send may count on room in the FIFO for the whole parcel.
  bool fitsFifo() { return parcel_->chunks <= fifoChunks_ || dice_.percent(4 * lapsePercent_); }

  void send(std::vector<Hop> hops) {
    int channel = dice_.percent(80) ? 0 : 1;
    while (!claimPath(hops, channel)) ++channel;
    if (overtakes(hops)) landAll();
    Relay relay{parcel_, std::move(hops)};
    addNextHop(relay);
    if (relay.hops.size() > 1 && fitsFifo() && dice_.percent(60)) {
      inFlight_.push_back(std::move(relay));
    } else {
      land(relay);
    }
  }

  Holding takePart() {
    const Holding part = parcel_->parts.back();
    parcel_->parts.pop_back();
    return part;
  }

  void sumLocally() {
    Holding term = takePart();
    Holding sum = takePart();
    if (!shipment_.mayOverwrite(sum)) {
      const Holding copy = shipment_.scratchOn(*parcel_, sum.rank);
      send({{sum.rank, "cpy", sum, copy}});
      sum = copy;
    }
    const Holding received = shipment_.scratchOn(*parcel_, sum.rank);
    send({{term.rank, "s", term}, {sum.rank, "r", {}, received}});
    landAll();
    send({{sum.rank, "re", received, sum}});
    shipment_.recycle(received);
    shipment_.addSum(*parcel_, sum);
  }

  // No two parts ever lie on one rank.
  void sum() {
    dice_.shuffle(parcel_->parts);
    if (dice_.percent(30)) return sumLocally();
    Holding part = takePart();
    std::vector<Hop> hops{{part.rank, "s", part}};
    while (parcel_->parts.size() > 1 && dice_.percent(65)) {
      part = takePart();
      hops.push_back({part.rank, "rrs", part});
    }
    part = takePart();
    const Holding sum = shipment_.placeSumOver(*parcel_, part);
    hops.push_back({part.rank, "rrc", part, sum});
    shipment_.addSum(*parcel_, sum);
    if (parcel_->parts.empty() && !parcel_->missing.empty() && fitsFifo()) {
      const int next = dice_.pick(parcel_->missing).rank;
      if (next != part.rank) {
        hops.back().type = "rrcs";
        hops.push_back(receiveTotalOn(next));
      }
    }
    send(hops);
  }

  Hop receiveTotalOn(int rank) {
    const Holding copy = shipment_.placeTotalOn(*parcel_, rank);
    shipment_.addCopy(*parcel_, copy);
    return {rank, "r", {}, copy};
  }

  void spread() {
    const int rank = dice_.pick(parcel_->missing).rank;
    if (const std::optional<Holding> local = parcel_->copyOn(rank)) {
      const std::optional<Holding> output = shipment_.freeOutputOn(*parcel_, rank);
      if (!output) return;
      send({{rank, "cpy", local, output}});
      return shipment_.addCopy(*parcel_, *output);
    }
    const Holding source = dice_.pick(parcel_->copies);
    std::vector<int> path;
    for (int other = 0; other < shipment_.call().ranks; ++other) {
      if (other != rank && !parcel_->copyOn(other) && dice_.percent(45)) path.push_back(other);
    }
    dice_.shuffle(path);
    std::vector<Hop> hops{{source.rank, "s", source}};
    for (const int other : path) hops.emplace_back(receiveTotalOn(other)).type = "rcs";
    hops.push_back(receiveTotalOn(rank));
    send(hops);
  }

  XmlPlan& plan_;
  Shipment& shipment_;
  Dice& dice_;
  int fifoChunks_;
  int lapsePercent_;
  Parcel* parcel_ = nullptr;
  std::vector<Relay> inFlight_;  ///< Only their first hop is in the plan so far.
  std::map<BlockId, Progress> known_;
  std::map<std::pair<BlockId, int>, Progress> knownAfter_;
  std::map<std::array<int, 3>, std::vector<Access>> accesses_;
};

}  // namespace

Case randomXmlCase(Dice& dice, const Recipe& recipe) {
  using enum Collective;
  const Collective collective =
      dice.pick({AllReduce, AllReduce, AllReduce, AllReduce, ReduceScatter, ReduceScatter, AllGather,
                 AllGather, AllToAll, AllToAll, Broadcast, Reduce, Gather, Scatter});
  const Placement placement = dice.pick({Placement::InPlace, Placement::InPlace, Placement::OutOfPlace,
                                         Placement::OutOfPlace, Placement::Both});
  Shipment shipment(dice, collective, placement, dice.pick({1, 2, 3, 5, 10}));
  XmlPlan plan{nameOf(collective),
               dice.pick({"Simple", "Simple", "LL", "LL", "LL128"}),
               1,
               shipment.call().elements,
               placement != Placement::OutOfPlace,
               placement != Placement::InPlace,
               R"( name="random" minBytes="0" maxBytes="0")"};
  plan.ranks.assign(shipment.call().ranks,
                    {shipment.namedChunks(Buffer::Input), shipment.namedChunks(Buffer::Output)});
  // Sizes on both sides of where a step splits into more messages, and of where tiles begin.
  const std::int64_t most = plan.messageBytes();
  const auto chunkBytes =
      dice.pick<std::int64_t>({64, 1024, most / 4, most / 2, most / 2 + 16, most, most + 16, 3 * most});
  XmlRouter(plan, shipment, dice, chunkBytes, recipe.lapsePercent).route();
  return {writeXmlPlan(plan), chunkBytes * plan.chunks};
}

}  // namespace planverify::oracle
