#include "sim/proxies.h"

#include <algorithm>
#include <utility>

namespace planverify::sim {

Proxies::Proxies(const Script& script, Signals& signals, FlowNetwork& network, Recorder* recorder)
    : script_(script),
      signals_(signals),
      network_(network),
      recorder_(recorder),
      firstActor_(script.blocks.size()),
      queues_(script.lanes.size()),
      freeAt_(script.program.ranks.size()) {}

void Proxies::submit(ActorId block, Duration handedOver, LaneId lane, const Request& request) {
  if (unused_.empty()) unused_.push_back(entries_.add({}));
  submitted_.push_back({block, static_cast<std::uint32_t>(submitted_.size()), lane, unused_.back()});
  entries_[unused_.back()] = {request, handedOver,
                              recorder_ != nullptr ? recorder_->here() : Recorder::Moment{}};
  unused_.pop_back();
}

void Proxies::acceptRequests() {
  if (submitted_.size() > 1)
    std::ranges::sort(submitted_, {}, [](const Submitted& each) { return std::pair(each.block, each.turn); });
  for (const auto& [block, turn, lane, id] : submitted_) {
    Duration& freeAt = freeAt_[script_.lanes[lane].rank];
    freeAt = std::max(freeAt, entries_[id].due + script_.machine.proxyLatency) + script_.machine.proxyRequest;
    entries_[id].due = freeAt;
    Queue& queue = queues_[lane];
    (queue.first == EntryId::None ? queue.first : entries_[queue.last].next) = id;
    queue.last = id;
    if (queue.first == id) startNext(freeAt, lane);
  }
  submitted_.clear();
}

void Proxies::startNext(Duration now, LaneId lane) {
  const auto& [request, due, madeAt, next] = entries_[queues_[lane].first];
  if (recorder_ != nullptr) recorder_->awaitRequest(actorOf(lane), madeAt);
  const Duration start = std::max(now, due);
  signals_.wakeAt(request.isFlush ? start : start + script_.lanes[lane].startup, actorOf(lane));
}

void Proxies::resume(Duration now, ActorId actor) {
  const auto lane = idAt<LaneId>(indexOf(actor) - firstActor_);
  Queue& queue = queues_[lane];
  const Request& request = entries_[queue.first].request;
  const Duration latency = script_.lanes[lane].latency;

  if (!queue.isFlowing && request.bytes > Bytes{}) {
    const Path& path = script_.paths[request.path];
    network_.start(indexOf(actor), request.bytes, path.limit, path.allUses());
    if (request.packets) signals_.mark(now + latency, Stage::Begun, *request.packets);
    if (recorder_ != nullptr) recorder_->beginFlow({});
    queue.isFlowing = true;
    return;
  }

  if (request.packets)
    signals_.mark(now + latency + script_.machine.memory.latency, Stage::Landed, *request.packets);
  if (!request.isFlush) {
    end_ = std::max(end_, now + latency);
    if (recorder_ != nullptr) recorder_->reach(end_);
    queue.acknowledged = now + 2 * latency;
  }
  for (const auto& gauge : {request.raises, request.alsoRaises}) {
    if (gauge)
      signals_.raise(request.isFlush ? std::max(now, queue.acknowledged) : now, *gauge, request.amount);
  }
  queue.isFlowing = false;
  unused_.push_back(std::exchange(queue.first, entries_[queue.first].next));
  if (queue.first != EntryId::None) startNext(now, lane);
}

}  // namespace planverify::sim
