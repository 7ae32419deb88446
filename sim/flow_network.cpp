#include "sim/flow_network.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace planverify::sim {
namespace {

/// Values this close, relatively, differ by rounding alone.
constexpr double kRounding = 1 + 1e-9;
/// Flows that end within this many ticks end together, so that rounding does not split an instant.
constexpr double kSameInstant = 2;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr std::int64_t kFreeVisits = 200'000;
constexpr std::int64_t kVisitsPerFlow = 16;
constexpr double kBatchShare = 0.006;
/// Releasing a resource that is nearly full would only have it overloaded again.
constexpr double kReleaseShare = 0.7;

}  // namespace

bool FlowNetwork::Resource::isOverloaded() const { return load > capacity * kRounding; }
bool FlowNetwork::Resource::isSlack() const { return load < capacity * kReleaseShare; }

FlowNetwork::FlowNetwork(const Table<models::ResourceId, Rate>& capacities, Sharing sharing)
    : sharing_(sharing), visitsLeft_(kFreeVisits) {
  resources_.reserve(capacities.size());
  for (const Rate capacity : capacities)
    resources_.push_back({{}, capacity.bytesPerSecond / kTicksPerSecond});
}

void FlowNetwork::start(Tag tag, Bytes bytes, Rate limit, std::span<const Use> uses) {
  if (unused_.empty()) unused_.push_back(flows_.add({}));
  const FlowId id = unused_.back();
  unused_.pop_back();
  started_.push_back(id);
  visitsLeft_ += kVisitsPerFlow;

  Flow& flow = flows_[id];
  flow.uses = uses;
  flow.tag = tag;
  flow.remaining = flow.bytes = static_cast<double>(bytes.count);
  flow.rate = 0;
  flow.rateAlone = limit.bytesPerSecond / kTicksPerSecond;
  for (const Use& use : uses) {
    flow.rateAlone = std::min(flow.rateAlone, resources_[use.resource].capacity / use.weight);
  }
  flow.seats.resize(uses.size());
  for (std::uint32_t i = 0; i < uses.size(); ++i) {
    Resource& resource = resources_[uses[i].resource];
    flow.seats[i] = resource.members.size();
    resource.members.push_back({id, i});
  }
}

std::optional<FlowNetwork::Tag> FlowNetwork::takeFinished(Duration now) {
  dropVoidFinishes();
  if (finishes_.nextTime() > now) return std::nullopt;
  const FlowId id = finishes_.take().flow;
  remove(id);
  return flows_[id].tag;
}

Duration FlowNetwork::settle(Duration now) {
  while (postponed_.nextTime() <= now) changed_.push_back(postponed_.take());
  // Only the first pass releases resources, so the passes end.
  for (bool isFirst = true; isFirst || !changed_.empty(); isFirst = false) {
    solveChanges(now);
    for (Resource* resource : doubted_) {
      const bool flips = resource->contended ? isFirst && resource->isSlack() : resource->isOverloaded();
      if (!flips) continue;
      // Either way its flows are solved again, since each group queues only its earliest finish.
      resource->contended = !resource->contended;
      resource->heldUntil = now;
      changed_.push_back(resource);
    }
    doubted_.clear();
  }
  dropVoidFinishes();
  return std::min(finishes_.nextTime(), postponed_.nextTime());
}

void FlowNetwork::solveChanges(Duration now) {
  const std::uint64_t solvedBefore = solveCount_;
  const auto solveAround = [&](FlowId seed) {
    if (flows_[seed].solvedIn > solvedBefore) return;
    gatherGroup(seed, now);
    shareRates();
    addLoads();
    queueEarliest(now, holdRates(now));
  };
  for (const FlowId id : started_) {
    if (flows_[id].solvedIn <= solvedBefore && !waitsForBatch(flows_[id], now)) solveAround(id);
  }
  for (Resource* resource : changed_) {
    if (resource->heldUntil > now && resource->solvedIn <= solvedBefore) {
      postponed_.add(resource->heldUntil, resource);
      continue;
    }
    resource->changed = false;
    if (resource->solvedIn > solvedBefore) continue;
    for (const Member& member : resource->members) solveAround(member.flow);
  }
  started_.clear();
  changed_.clear();
}

void FlowNetwork::addLoads() {
  for (const FlowId id : group_) {
    for (const Use& use : flows_[id].uses) {
      Resource& resource = resources_[use.resource];
      resource.load += use.weight * flows_[id].rate;
      if (!resource.contended && resource.isOverloaded()) doubted_.push_back(&resource);
    }
  }
  for (Resource* resource : shared_) {
    if (resource->isSlack()) doubted_.push_back(resource);
  }
}

Rate FlowNetwork::rateOn(models::ResourceId resource) const {
  return {resources_[resource].load * kTicksPerSecond};
}

void FlowNetwork::remove(FlowId id) {
  const Flow& flow = flows_[id];
  for (std::size_t i = 0; i < flow.uses.size(); ++i) {
    Resource& resource = resources_[flow.uses[i].resource];
    if (resource.contended) noteChange(resource);
    const Member moved = resource.members.back();
    resource.members[flow.seats[i]] = moved;
    flows_[moved.flow].seats[moved.use] = flow.seats[i];
    resource.members.pop_back();
    resource.load = resource.members.empty() ? 0 : resource.load - flow.uses[i].weight * flow.rate;
  }
  unused_.push_back(id);
}

void FlowNetwork::noteChange(Resource& resource) {
  if (!std::exchange(resource.changed, true)) changed_.push_back(&resource);
}

/// A newcomer waits only if that is as small a part of its own time as of the others'.
bool FlowNetwork::waitsForBatch(const Flow& flow, Duration now) {
  for (const Use& use : flow.uses) {
    Resource& resource = resources_[use.resource];
    if (resource.heldUntil <= now || !resource.contended) continue;
    const double ticks =
        flow.bytes * use.weight * static_cast<double>(resource.members.size()) / resource.capacity;
    if (static_cast<double>((resource.heldUntil - now).count()) > kBatchShare * ticks) continue;
    noteChange(resource);
    return true;
  }
  return false;
}

void FlowNetwork::dropVoidFinishes() {
  while (finishes_.nextTime() != kNever &&
         flows_[finishes_.next().flow].solvedIn != finishes_.next().solvedIn) {
    finishes_.take();
  }
}

/// Collects the flows tied to `seed`, credits their progress and takes their rates away.
void FlowNetwork::gatherGroup(FlowId seed, Duration now) {
  flows_[seed].solvedIn = ++solveCount_;
  group_.assign(1, seed);
  shared_.clear();
  for (std::size_t next = 0; next < group_.size(); ++next) {
    Flow& flow = flows_[group_[next]];
    flow.remaining =
        std::max(0.0, flow.remaining - flow.rate * static_cast<double>((now - flow.since).count()));
    flow.since = now;
    const double rate = std::exchange(flow.rate, 0);
    for (const Use& use : flow.uses) {
      Resource& resource = resources_[use.resource];
      resource.load -= use.weight * rate;
      if (resource.solvedIn != solveCount_) {
        if (!resource.contended) continue;
        resource.solvedIn = solveCount_;
        resource.spare = resource.capacity;
        resource.openWeight = 0;
        resource.heldUntil = now;
        shared_.push_back(&resource);
        for (const Member& member : resource.members) {
          if (std::exchange(flows_[member.flow].solvedIn, solveCount_) != solveCount_)
            group_.push_back(member.flow);
        }
      }
      resource.openWeight += use.weight;
    }
  }
}

/// Progressive filling: all rates rise together, and a flow's stops at its limit or when a resource fills.
void FlowNetwork::shareRates() {
  constexpr double kNoWeight = 1e-6;
  open_ = group_;
  unfilled_ = shared_;
  double lowestLimit = 0;
  for (std::size_t openCount = open_.size(); openCount > 0;) {
    std::erase_if(unfilled_, [](const Resource* resource) { return resource->openWeight < kNoWeight; });
    double level = kInfinity;
    for (const Resource* resource : unfilled_)
      level = std::min(level, resource->spare / resource->openWeight);

    if (lowestLimit <= level) {
      lowestLimit = kInfinity;
      std::erase_if(open_, [&](FlowId id) {
        Flow& flow = flows_[id];
        if (flow.rate == 0 && flow.rateAlone <= level) fixRate(flow, flow.rateAlone);
        if (flow.rate == 0) lowestLimit = std::min(lowestLimit, flow.rateAlone);
        return flow.rate != 0;
      });
      // Flows that stop below the level leave more for the others.
      if (std::exchange(openCount, open_.size()) != open_.size()) continue;
    }
    for (const Resource* resource : unfilled_) {
      if (resource->openWeight < kNoWeight || resource->spare / resource->openWeight > level * kRounding)
        continue;
      for (const Member& member : resource->members) {
        if (flows_[member.flow].rate != 0) continue;
        fixRate(flows_[member.flow], level);
        --openCount;
      }
    }
  }
}

void FlowNetwork::fixRate(Flow& flow, double rate) {
  flow.rate = rate;
  if (unfilled_.empty()) return;
  for (const Use& use : flow.uses) {
    Resource& resource = resources_[use.resource];
    resource.spare -= use.weight * rate;
    resource.openWeight -= use.weight;
  }
}

/// Returns for how long the group keeps the rates it has just been given.
Duration FlowNetwork::holdRates(Duration now) {
  visitsLeft_ -= std::ssize(group_);
  if (sharing_ == Sharing::Exact || visitsLeft_ >= 0 || group_.size() == 1) return {};
  double quickest = kInfinity;
  for (const FlowId id : group_) quickest = std::min(quickest, flows_[id].bytes / flows_[id].rate);
  const Duration hold = fromTicks(kBatchShare * quickest);
  for (Resource* resource : shared_) resource->heldUntil = now + hold;
  return hold;
}

void FlowNetwork::queueEarliest(Duration now, Duration hold) {
  const auto ticksLeft = [&](FlowId id) { return flows_[id].remaining / flows_[id].rate; };
  double earliest = kInfinity;
  for (const FlowId id : group_) earliest = std::min(earliest, ticksLeft(id));
  const double cutoff = earliest * kRounding + kSameInstant;
  std::erase_if(group_, [&](FlowId id) {
    const double left = ticksLeft(id);
    if (left > cutoff && left <= static_cast<double>(hold.count()))
      finishes_.add(now + fromTicks(left), {id, solveCount_});
    return left > cutoff;
  });
  double together = earliest;
  for (const FlowId id : group_) together = std::max(together, ticksLeft(id));
  const Duration finish = now + fromTicks(together);
  for (const FlowId id : group_) finishes_.add(finish, {id, solveCount_});
}

}  // namespace planverify::sim
