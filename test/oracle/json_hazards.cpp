#include "test/oracle/json_hazards.h"

#include <algorithm>

namespace planverify::oracle {

JsonHazards::JsonHazards(const JsonPlan& plan, const Shipment& shipment, JsonBlocks& blocks, Dice& dice,
                         int lapsePercent)
    : plan_(plan), shipment_(shipment), blocks_(blocks), dice_(dice), lapsePercent_(lapsePercent) {
  for (int rank = 0; rank < shipment.call().ranks; ++rank) lastBlocks_.push_back(blocks.pickBlock(rank));
}

std::vector<JsonHazards::Touch> JsonHazards::touchesOf(const JsonOp& op) {
  std::vector<Touch> touches;
  const auto touch = [&](const Operand& operand, bool packets, std::size_t entry, bool writes, bool polls) {
    for (const int rank : operand.group.empty() ? std::vector{operand.first.rank} : operand.group) {
      const Holding holding{{rank, operand.first.buffer, operand.first.index}, packets};
      touches.push_back({holding, entry, writes, polls, !operand.group.empty()});
    }
  };
  const bool sharedSource = op.hasEntries() && op.sources.size() == 1;
  for (std::size_t entry = 0; entry < (sharedSource ? op.targets : op.sources).size(); ++entry) {
    touch(op.sources[sharedSource ? 0 : entry], op.sourceHoldsPackets(entry), entry, false,
          op.pollsSource(entry));
  }
  for (std::size_t entry = 0; entry < op.targets.size(); ++entry) {
    touch(op.targets[entry], op.packsTarget(entry), entry, true, false);
  }
  return touches;
}

JsonHazards::Access JsonHazards::accessOf(const JsonOp& op, const Touch& touch, Event event) const {
  const bool byPacket = op.pollsSource(1) || op.packsTarget(1);
  event.mustPublish = touch.writes;
  return {event, move_, op.slice, op.slices,
          blocks_.pipelineId() * 4 + (byPacket ? 2 : 0) + (touch.multicast ? 1 : 0)};
}

void JsonHazards::add(int rank, JsonOp op, int mostSlices) {
  ++move_;
  const bool sendsPlainData = op.is("ppkt") && op.link == Link::Memory;
  const int copies = sendsPlainData && dice_.percent(6) ? 2 : 1;
  op.slices = mostSlices > 1 && dice_.percent(20) ? dice_.between(2, mostSlices) : 1;
  const std::vector<Touch> touches = touchesOf(op);
  std::set<int> derivation;
  for (const Touch& touch : touches) {
    if (!touch.writes) derivation.insert(placeOf(touch).derivation.begin(), placeOf(touch).derivation.end());
  }
  for (int copy = 0; copy < copies; ++copy) {
    for (op.slice = 0; op.slice < op.slices; ++op.slice) addSlice(rank, op, derivation);
  }
  // Each entry and each copy loads the source anew, and a packet vouches only for its own load.
  if (!sendsPlainData || (copies == 1 && op.targets.size() == 1)) derivation.insert(move_);
  for (const Touch& touch : touches) {
    if (!touch.writes || !touch.holding.packets) continue;
    Place& slot = placeOf(touch);
    slot.derivation = derivation;
    slot.storedTwice = copies > 1;
    if (slot.storedTwice || op.slices > 1) slot.shown = {};
  }
}

void JsonHazards::addSlice(int rank, const JsonOp& op, const std::set<int>& derivation) {
  if (op.slices > 1 || dice_.percent(40)) lastBlocks_[rank] = blocks_.pickBlock(rank);
  const int block = lastBlocks_[rank];
  const bool byPort = op.link == Link::Port;
  std::vector<int> proxies;
  for (std::size_t entry = 0; byPort && entry < op.targets.size(); ++entry) {
    proxies.push_back(blocks_.pickProxy(block, op.sources.front().first.buffer, op.targets[entry].first));
  }
  const std::vector<Touch> touches = touchesOf(op);
  for (const Touch& touch : touches) {
    orderAfterLaunch(touch, rank, block);
    if (touch.polls || (touch.writes && touch.holding.packets)) continue;
    orderAfterConflicts(touch, accessOf(op, touch, {byPort ? proxies[touch.entry] : block}), block,
                        derivation);
  }

  const std::vector<Event> events =
      byPort ? blocks_.addTransfer(block, op, proxies) : std::vector{blocks_.add(block, op)};
  for (const Touch& touch : touches) {
    Place& place = placeOf(touch);
    place.accesses.push_front(accessOf(op, touch, events[byPort ? touch.entry : 0]));
    if (touch.writes && touch.holding.packets) place.shown = blocks_.commonTo(block);
    if (!touch.polls) continue;
    place.polled = true;
    blocks_.notePoll(block, place.shown);
  }
}

void JsonHazards::orderAfterLaunch(const Touch& touch, int rank, int block) {
  const Holding& holding = touch.holding;
  if (holding.rank == rank) return;
  if (holding.buffer == Buffer::Scratch && (plan_.firstGeneration ? holding.packets : plan_.doubleScratch)) {
    if (touch.writes) mustNotOutrun_.emplace(rank, holding.rank);
  } else if (!lapses()) {
    blocks_.orderBefore(JsonBlocks::launchOf(holding.rank), block);
  }
}

void JsonHazards::orderAfterConflicts(const Touch& touch, const Access& access, int block,
                                      const std::set<int>& derivation) {
  for (const Access& earlier : placeOf(touch).accesses) {
    const bool earlierWrites = earlier.event.mustPublish;
    if (!earlierWrites && (!touch.writes || derivation.contains(earlier.move))) continue;
    const bool cutAlike = earlier.slices == access.slices;
    if (cutAlike && earlier.slice != access.slice) continue;
    const bool byProxy = access.event.agent != block;
    const bool sameThread = byProxy || (cutAlike && earlier.dealing == access.dealing);
    if (earlier.event.agent == access.event.agent && sameThread) continue;
    if (!lapses()) blocks_.orderBefore(earlier.event, block);
  }
}

void JsonHazards::finish() {
  for (const auto& [address, place] : places_) {
    for (const Access& access : place.accesses) {
      const bool seenToArrive = access.event.mustPublish && place.polled && !place.storedTwice;
      if (!seenToArrive && !lapses()) blocks_.orderBeforeEnd(access.event, address.front());
    }
  }
  for (const auto& [writer, owner] : mustNotOutrun_) {
    if (!lapses()) blocks_.orderBeforeEnd(JsonBlocks::launchOf(owner), writer);
  }
}

}  // namespace planverify::oracle
