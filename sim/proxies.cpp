#include "sim/proxies.h"

#include <algorithm>

namespace planverify::sim {

Proxies::Proxies(const Script& script, Signals& signals, FlowNetwork& network, Recorder* recorder)
    : script_(script),
      signals_(signals),
      network_(network),
      recorder_(recorder),
      firstActor_(script.program.blocks.size()),
      queues_(script.lanes.size()),
      freeAt_(script.program.ranks.size()) {}

void Proxies::submit(Duration handedOver, LaneId lane, const Request& request) {
  Duration& freeAt = freeAt_[script_.lanes[lane].rank];
  freeAt = std::max(freeAt, handedOver + script_.machine.proxyLatency) + script_.machine.proxyRequest;
  queues_[lane].entries.push_back(
      {request, freeAt, recorder_ != nullptr ? recorder_->here() : Recorder::Moment{}});
  if (queues_[lane].phase == Phase::Idle) startNext(handedOver, lane);
}

void Proxies::startNext(Duration now, LaneId lane) {
  Queue& queue = queues_[lane];
  if (queue.next == queue.entries.size()) {
    queue.entries.clear();
    queue.next = 0;
    queue.phase = Phase::Idle;
    return;
  }
  const auto& [request, due, madeAt] = queue.entries[queue.next];
  if (recorder_ != nullptr) recorder_->awaitRequest(actorOf(lane), madeAt);
  queue.phase = Phase::Starting;
  const Duration start = std::max(now, due);
  signals_.wakeAt(request.isFlush ? start : start + script_.lanes[lane].startup, actorOf(lane));
}

void Proxies::resume(Duration now, ActorId actor) {
  const auto lane = idAt<LaneId>(indexOf(actor) - firstActor_);
  Queue& queue = queues_[lane];
  const Request& request = queue.entries[queue.next].request;
  const Duration latency = script_.lanes[lane].latency;

  if (queue.phase == Phase::Starting && request.bytes > Bytes{}) {
    const Path& path = script_.paths[request.path];
    network_.start(indexOf(actor), request.bytes, path.limit, path.uses);
    if (request.packets) signals_.mark(now + latency, Stage::Begun, *request.packets);
    if (recorder_ != nullptr) recorder_->beginFlow({});
    queue.phase = Phase::Flowing;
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
  ++queue.next;
  startNext(now, lane);
}

}  // namespace planverify::sim
