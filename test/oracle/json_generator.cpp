// Routes each parcel along a random tree of MSCCL++ data ops.
#include <algorithm>

#include "test/oracle/generators.h"
#include "test/oracle/json_hazards.h"

namespace planverify::oracle {
namespace {

using Holdings = std::vector<Holding>;

struct Features {
  bool ports;
  bool switches;
  bool pipelines;
  int unitsPerChunk;  ///< Of the plan's alignment; uneven chunks may have one more.
};

class JsonRouter {
 public:
  JsonRouter(JsonPlan& plan, Shipment& shipment, Dice& dice, const Features& features, int lapsePercent)
      : plan_(plan),
        shipment_(shipment),
        dice_(dice),
        features_(features),
        old_(plan.firstGeneration),
        blocks_(plan, dice, features.ports),
        hazards_(plan, shipment, blocks_, dice, lapsePercent) {}

  void route() {
    for (Parcel& parcel : shipment_.parcels())
      parcel.travelsAsPackets = plan_.lowLatency && dice_.percent(80);
    while ((parcel_ = shipment_.pickUndelivered()) != nullptr) {
      if (!features_.pipelines || parcel_->travelsAsPackets || dice_.percent(50)) {
        advance();
        continue;
      }
      const int unitsPerIteration = dice_.between((units() + 2) / 3, units() + 1);
      blocks_.beginPipelines(unitsPerIteration * plan_.alignment, parcel_->chunks);
      for (int steps = dice_.between(1, 4); steps > 0 && !parcel_->missing.empty(); --steps) advance();
      blocks_.endPipelines();
    }
    hazards_.finish();
    for (JsonRank& rank : plan_.ranks) rank.scratchChunks = shipment_.scratchChunks();
  }

 private:
  [[nodiscard]] int units() const { return features_.unitsPerChunk * parcel_->chunks; }
  bool wantsPort() { return features_.ports && dice_.percent(60); }
  bool wantsSwitch() { return features_.switches && dice_.percent(60); }
  Holding slotOn(int rank) { return shipment_.freshScratchOn(*parcel_, rank, true); }

  void advance() {
    if (parcel_->parts.empty()) return spread();
    dice_.shuffle(parcel_->parts);
    if (!wantsSwitch() || !sumInSwitch()) sumOnRank();
  }

  void emit(int rank, const char* name, Link link, const Holdings& sources, const Holdings& targets) {
    JsonOp op{name, link};
    for (const Holding& source : sources) op.sources.push_back({source, parcel_->chunks});
    for (const Holding& target : targets) op.targets.push_back({target, parcel_->chunks});
    if (op.hasEntries() && (old_ || !op.is("rppkt")))
      op.sources.resize(targets.size(), Operand(op.sources.front()));
    if (link == Link::Switch) {
      std::vector<int> group;
      for (const Holding& target : targets) group.push_back(target.rank);
      std::sort(group.begin(), group.end());
      op.sources.resize(1);
      op.targets.resize(1);
      op.sources.front().first.rank = op.targets.front().first.rank = rank;
      op.targets.front().group = group;
      if (op.is("glres")) op.sources.front().group = group;
    }
    hazards_.add(rank, op, old_ || blocks_.pipelineId() != 0 ? 1 : std::min(3, units()));
  }

  /// The targets are one local holding, or remote ones of the same form.
  void move(const Holding& source, const Holdings& targets) {
    const Holding& target = targets.front();
    if (target.rank == source.rank) {
      const char* fromPlain = target.packets ? "cpkt" : "copy";
      emit(source.rank, source.packets ? "upkt" : fromPlain, Link::None, {source}, targets);
    } else if (source.packets) {
      const bool byPort = wantsPort();
      emit(source.rank, byPort && dice_.percent(40) ? "ppkt" : "rppkt", byPort ? Link::Port : Link::Memory,
           {source}, targets);
    } else if (target.packets && wantsPort()) {
      const Holding packed = slotOn(source.rank);
      move(source, {packed});
      move(packed, targets);
    } else if (target.packets) {
      emit(source.rank, "ppkt", Link::Memory, {source}, targets);
    } else if (wantsPort()) {
      emit(source.rank, dice_.pick({"put", "put", "pws", "pwsf"}), Link::Port, {source}, targets);
    } else if (targets.size() == 1 && dice_.percent(35)) {
      emit(target.rank, "get", Link::Memory, {source}, targets);
    } else {
      emit(source.rank, "put", Link::Memory, {source}, targets);
    }
  }

  /// Some of the other ranks that need the total and have no copy.
  std::vector<int> pickReceivers(int sender) {
    std::vector<int> ranks;
    for (const Holding& output : parcel_->missing) {
      if (output.rank != sender && !parcel_->copyOn(output.rank)) ranks.push_back(output.rank);
    }
    dice_.shuffle(ranks);
    if (!ranks.empty())
      ranks.resize(std::min(dice_.between(1, static_cast<int>(ranks.size())), plan_.threads));
    return ranks;
  }

  Holdings placeTotalOn(const std::vector<int>& ranks, bool packets) {
    Holdings places;
    for (const int rank : ranks) {
      const Holding place = packets ? slotOn(rank) : shipment_.placeTotalOn(*parcel_, rank);
      if (!old_ || places.empty() || place.buffer == places.front().buffer) places.push_back(place);
    }
    return places;
  }

  /// A multicast writes the same chunks on every member.
  Holdings placeAlikeOn(const std::vector<int>& ranks, bool isTotal, bool packets) {
    Holdings places;
    for (const int rank : ranks) {
      const std::optional<Holding> output = shipment_.freeOutputOn(*parcel_, rank);
      if (output && (places.empty() || output->index == places.front().index)) places.push_back(*output);
    }
    if (isTotal && !packets && places.size() == ranks.size()) return places;
    places.assign(ranks.size(), shipment_.freshScratchOn(*parcel_, 0, packets));
    for (std::size_t member = 0; member < ranks.size(); ++member) places[member].rank = ranks[member];
    return places;
  }

  void keep(const Holdings& copies) {
    for (const Holding& copy : copies) shipment_.addCopy(*parcel_, copy);
  }

  bool sumInSwitch() {
    const Holding first = parcel_->parts.front();
    Holdings terms;
    std::vector<int> ranks;
    for (const Holding& part : parcel_->parts) {
      if (part.packets || part.buffer != first.buffer || part.index != first.index) continue;
      terms.push_back(part);
      ranks.push_back(part.rank);
    }
    if (terms.size() < 2) return false;
    for (const Holding& term : terms) std::erase(parcel_->parts, term);
    const Holdings sums = placeAlikeOn(ranks, parcel_->parts.empty(), false);
    emit(dice_.pick(ranks), "glres", Link::Switch, terms, sums);
    if (parcel_->parts.empty()) {
      keep(sums);
    } else {
      parcel_->parts.push_back(sums.front());
    }
    return true;
  }

  Holding takePart() {
    const Holding part = parcel_->parts.back();
    parcel_->parts.pop_back();
    return part;
  }

  /// Takes further parts, and brings them where an op on `rank` can read them.
  void gatherTerms(Holdings& terms, int rank, bool readsPeers) {
    const bool packets = parcel_->travelsAsPackets;
    for (int count = dice_.between(1, static_cast<int>(parcel_->parts.size())); count > 0; --count) {
      const Holding part = parcel_->parts.back();
      const bool stays = readsPeers || (part.rank == rank && !packets);
      const bool otherBuffer = terms.size() > 1 && terms[1].buffer != (stays ? part.buffer : Buffer::Scratch);
      if ((readsPeers && part.rank == rank) || (old_ && otherBuffer)) return;
      takePart();
      terms.push_back(stays ? part : packets ? slotOn(rank) : shipment_.scratchOn(*parcel_, rank));
      if (!stays) move(part, {terms.back()});
    }
  }

  void sumOnRank() {
    Holdings terms{takePart()};
    const int rank = terms.front().rank;
    const bool packets = parcel_->travelsAsPackets;
    const bool readsPeers = !packets && parcel_->parts.back().rank != rank && dice_.percent(45);
    gatherTerms(terms, rank, readsPeers);

    const bool isTotal = parcel_->parts.empty();
    const bool packsCopy = packets && isTotal && !old_ && dice_.percent(50);
    const Holdings sent =
        isTotal && dice_.percent(65) ? placeTotalOn(pickReceivers(rank), packets) : Holdings{};
    Holdings sums{shipment_.placeSumOver(*parcel_, terms.front())};
    if (packsCopy) sums.push_back(slotOn(rank));
    sums.insert(sums.end(), sent.begin(), sent.end());

    static constexpr std::array<std::array<const char*, 2>, 4> kKeepingAndSending{
        {{"re", "res"}, {"rre", "rres"}, {"repkt", "respkt"}, {"recpkt", "recspkt"}}};
    const int family = packets ? 2 + static_cast<int>(packsCopy) : static_cast<int>(readsPeers);
    emit(rank, kKeepingAndSending[family][sent.empty() ? 0 : 1],
         readsPeers || !sent.empty() ? Link::Memory : Link::None, terms, sums);
    for (const Holding& sum : sums) shipment_.addSum(*parcel_, sum);
    for (const Holding& term : terms) {
      if (term != sums.front()) shipment_.recycle(term);
    }
  }

  void multicast(Holding source, std::vector<int> ranks) {
    const bool packets = parcel_->travelsAsPackets;
    if (packets && !source.packets) {
      const Holding packed = slotOn(source.rank);
      move(source, {packed});
      source = packed;
    }
    ranks.push_back(source.rank);
    const Holdings targets = placeAlikeOn(ranks, true, packets);
    emit(source.rank, packets ? "gstorepkt" : "gstore", Link::Switch, {source}, targets);
    // The sender's own copy comes first, because a parcel may keep only its latest.
    keep({targets.rbegin(), targets.rend()});
  }

  void spread() {
    const int rank = dice_.pick(parcel_->missing).rank;
    dice_.shuffle(parcel_->copies);
    if (const std::optional<Holding> local = parcel_->copyOn(rank)) {
      const std::optional<Holding> output = shipment_.freeOutputOn(*parcel_, rank);
      if (!output) return;
      move(*local, {*output});
      return keep({*output});
    }
    const Holding source = parcel_->copies.front();
    std::vector<int> receivers = pickReceivers(source.rank);
    const int detour = dice_.below(plan_.ranks.size());
    if (!parcel_->copyOn(detour) && dice_.percent(20)) receivers = {detour};
    if (!old_ && wantsSwitch()) return multicast(source, receivers);
    const Holdings targets = placeTotalOn(receivers, parcel_->travelsAsPackets);
    move(source, targets);
    keep(targets);
  }

  JsonPlan& plan_;
  Shipment& shipment_;
  Dice& dice_;
  Features features_;
  bool old_;
  JsonBlocks blocks_;
  JsonHazards hazards_;
  Parcel* parcel_ = nullptr;
};

}  // namespace

Case randomJsonCase(Dice& dice, bool firstGeneration, const Recipe& recipe) {
  using enum Collective;
  JsonPlan plan{firstGeneration,
                dice.pick({AllReduce, AllReduce, AllReduce, AllReduce, ReduceScatter, ReduceScatter,
                           AllGather, AllToAll, Broadcast, SendRecv}),
                dice.percent(50),
                dice.percent(45),
                !firstGeneration && dice.percent(35),
                dice.between(2, 4),
                !firstGeneration && dice.percent(10) ? 32 : 16,
                R"("name": "random", )"};
  Shipment shipment(dice, plan.collective, plan.inPlace ? Placement::InPlace : Placement::OutOfPlace, 2);
  const Call& call = shipment.call();
  const int row = shipment.rowChunks();

  JsonRank rank{call.size(Buffer::Input), call.size(Buffer::Output)};
  if (firstGeneration) rank = {shipment.namedChunks(Buffer::Input), shipment.namedChunks(Buffer::Output)};
  rank.chunkGroups = (rank.inputChunks != 0 ? rank.inputChunks : rank.outputChunks) / row;
  rank.blocks.resize(dice.pick({1, 1, 2, 2, 3}));
  plan.ranks.assign(call.ranks, rank);

  const Features features{dice.percent(40), dice.percent(25), !firstGeneration && dice.percent(30),
                          dice.pick({1, 2, 2, 3, 3, 4, 5})};
  JsonRouter(plan, shipment, dice, features, recipe.lapsePercent).route();
  const int unitsPerRow =
      features.unitsPerChunk * row + (firstGeneration && !recipe.evenChunks ? dice.below(row) : 0);
  return {writeJsonPlan(plan), std::int64_t{plan.alignment} * unitsPerRow * (call.elements / row)};
}

}  // namespace planverify::oracle
