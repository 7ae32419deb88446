#include "sim/flow_network.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace planverify::sim {
namespace {

/// Values this close, relatively, differ by rounding alone.
constexpr double kRounding = 1 + 1e-9;
/// Flows that end within this many ticks end together, so that rounding does not split an instant.
constexpr double kSameInstant = 2;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// Left out of a solve, a resource this full would often be overloaded by it, and need a second one.
constexpr double kNearlyFull = 0.7;

constexpr std::int64_t kFreeVisits = 20'000;
constexpr std::int64_t kVisitsPerFlow = 4;
/// Rates are held for a share of the quickest flow's time, and while they are off by no more than a share.
constexpr double kHeldSharePerFlow = 0.0004;
constexpr double kLeastHeldShare = 0.005;
constexpr double kMostHeldShare = 0.025;
constexpr double kHeldShareOfRate = 0.05;

double ticksOf(Duration time) { return static_cast<double>(time.count()); }

}  // namespace

FlowNetwork::FlowNetwork(const Table<models::ResourceId, Rate>& capacities, Sharing sharing)
    : sharing_(sharing), visitsLeft_(kFreeVisits) {
  resources_.reserve(capacities.size());
  for (const Rate capacity : capacities) resources_.push_back({capacity.bytesPerSecond / kTicksPerSecond});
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
  flow.rateAlone = limit.bytesPerSecond / kTicksPerSecond;
  for (const Use& use : uses) {
    Resource& resource = resources_[use.resource];
    if (flow.rateAlone * use.weight > resource.capacity) flow.rateAlone = resource.capacity / use.weight;
    resource.weight += use.weight;
    if (resource.members.size() > 2 * ++resource.flowCount + 8)
      std::erase_if(resource.members,
                    [&](FlowRef member) { return flows_[member.flow].life != member.count; });
    resource.members.push_back({id, flow.life});
  }
}

std::optional<FlowNetwork::Tag> FlowNetwork::takeFinished(Duration now) {
  now_ = now;
  dropVoidFinishes();
  if (finishes_.nextTime() > now) return std::nullopt;
  const FlowId id = finishes_.take().flow;
  remove(id);
  return flows_[id].tag;
}

Duration FlowNetwork::settle(Duration now) {
  now_ = now;
  for (const FlowId id : started_) admit(id);
  for (const FlowId id : started_) {
    if (flows_[id].rate == 0) solve(id, nullptr);
  }
  started_.clear();
  while (due_.nextTime() <= now) {
    if (Resource* const resource = due_.take(); resource->dueAt <= now) solve(std::nullopt, resource);
  }
  dropVoidFinishes();
  return std::min(finishes_.nextTime(), due_.nextTime());
}

Rate FlowNetwork::rateOn(models::ResourceId resource) const {
  return {resources_[resource].load * kTicksPerSecond};
}

/// Lets a newcomer run at its limit if that takes nothing from others. If not, it needs a solve.
void FlowNetwork::admit(FlowId id) {
  Flow& flow = flows_[id];
  flow.since = now_;
  for (const Use& use : flow.uses) {
    const Resource& resource = resources_[use.resource];
    if (resource.level > 0 || resource.load + use.weight * flow.rateAlone > resource.capacity * kRounding)
      return;
  }
  flow.rate = flow.rateAlone;
  for (const Use& use : flow.uses) resources_[use.resource].load += use.weight * flow.rate;
  queueFinish(id, flow.remaining / flow.rate);
}

void FlowNetwork::remove(FlowId id) {
  Flow& flow = flows_[id];
  for (const Use& use : flow.uses) {
    Resource& resource = resources_[use.resource];
    if (--resource.flowCount == 0) {
      resource.members.clear();
      resource.load = resource.weight = resource.level = resource.excess = 0;
      resource.heldUntil = {};
    } else {
      resource.weight -= use.weight;
      shiftLoad(resource, -use.weight * flow.rate, resource.heldUntil);
    }
  }
  ++flow.life;
  flow.rate = 0;
  flow.bottleneck = nullptr;
  unused_.push_back(id);
}

/// A resource that binds no flow owes none its unused bytes.
void FlowNetwork::countExcess(Resource& resource) const {
  const double ticks = ticksOf(now_ - std::exchange(resource.excessAt, now_));
  if (resource.dueAt != kNever) resource.excess += (resource.load - resource.capacity) * ticks;
  if (resource.level == 0 && (resource.excess < 0 || resource.dueAt == kNever)) resource.excess = 0;
}

/// If its rates then no longer fit, it is solved when its hold ends, or by `latest`.
void FlowNetwork::shiftLoad(Resource& resource, double by, Duration latest) {
  countExcess(resource);
  resource.load += by;
  if (resource.level == 0 && resource.load <= resource.capacity * kRounding) return;
  const double tolerated = kHeldShareOfRate * (resource.level > 0 ? resource.poolLoad : resource.capacity);
  if (std::abs(resource.load - resource.capacity) > tolerated) latest = now_;
  resource.heldUntil = std::max(now_, std::min(resource.heldUntil, latest));
  if (resource.heldUntil == now_) resource.urgentAt = now_;
  if (resource.heldUntil >= resource.dueAt) return;
  resource.dueAt = resource.heldUntil;
  due_.add(resource.dueAt, &resource);
}

/// The more flows there are, the better their errors cancel, and the more a solve costs.
Duration FlowNetwork::holdEnd(const Resource& resource, double flowTicks) const {
  const double share = std::clamp(resource.flowCount * kHeldSharePerFlow, kLeastHeldShare, kMostHeldShare);
  return now_ + Duration(static_cast<std::int64_t>(std::min(share * flowTicks, ticksOf(kLongestRun))));
}

void FlowNetwork::dropVoidFinishes() {
  while (finishes_.nextTime() != kNever && flows_[finishes_.next().flow].ticket != finishes_.next().count)
    finishes_.take();
}

void FlowNetwork::solve(std::optional<FlowId> newcomer, Resource* changed) {
  ++solveCount_;
  group_.clear();
  shared_.clear();
  if (newcomer) addToGroup(*newcomer);
  if (changed != nullptr) share(*changed);
  gatherGroup();
  visitsLeft_ -= std::ssize(group_);
  holds_ = sharing_ == Sharing::Batched && visitsLeft_ < 0;
  shareRates();

  for (Resource* resource : shared_)
    resource->heldUntil = resource->quickest == kInfinity ? now_ : holdEnd(*resource, resource->quickest);
  std::size_t begin = 0;
  for (const auto [resource, end] : pools_) {
    queuePool(std::span(bound_).subspan(begin, end - begin), *resource);
    begin = end;
  }
}

void FlowNetwork::addToGroup(FlowId id) {
  if (std::exchange(flows_[id].solvedIn, solveCount_) != solveCount_) group_.push_back({id});
}

/// Lets a resource take part, with its flows. Those below an equal share cannot be bound by it.
void FlowNetwork::share(Resource& resource) {
  countExcess(resource);
  shared_.push_back(&resource);
  resource.solvedIn = solveCount_;
  resource.isShared = true;
  resource.level = resource.openWeight = 0;
  resource.quickest = kInfinity;
  resource.dueAt = kNever;
  const double equalShare = resource.capacity / resource.weight;
  std::erase_if(resource.members, [&](FlowRef member) {
    const Flow& flow = flows_[member.flow];
    if (flow.life != member.count) return true;
    if (flow.bottleneck == &resource || flow.rate > equalShare || flow.rate == 0) addToGroup(member.flow);
    return false;
  });
}

/// Completes the group, and takes its load off the resources that take part.
void FlowNetwork::gatherGroup() {
  for (std::size_t next = 0; next < group_.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows.
    Flow& flow = flows_[group_[next].flow];
    flow.isOpen = true;
    Candidate candidate{group_[next].flow, flow.rateAlone};
    const double coming = flow.rate == 0 ? flow.rateAlone : 0;
    for (const Use& use : flow.uses) {
      Resource& resource = resources_[use.resource];
      if (std::exchange(resource.solvedIn, solveCount_) != solveCount_) {
        resource.isShared = false;
        const bool matters =
            resource.level > 0 || resource.load + use.weight * coming > kNearlyFull * resource.capacity;
        if ((matters && resource.heldUntil <= now_) || resource.urgentAt == now_) share(resource);
      }
      if (resource.isShared) {
        resource.load -= use.weight * flow.rate;
        resource.openWeight += use.weight;
      } else if (resource.level > 0 && resource.level < candidate.limit) {
        candidate.limit = resource.level;
        candidate.limitedBy = &resource;
      }
    }
    group_[next] = candidate;
  }
}

/// Progressive filling: all rates rise together, and a flow's stops at its limit or when a resource fills.
void FlowNetwork::shareRates() {
  constexpr double kNoWeight = 1e-6;
  const auto levelOf = [](const Resource* resource) {
    return resource->openWeight < kNoWeight ? kInfinity
                                            : (resource->capacity - resource->load) / resource->openWeight;
  };
  unfilled_ = shared_;
  bound_.clear();
  pools_.clear();
  double lowestLimit = 0;
  for (std::size_t open = group_.size(); bound_.size() < open;) {
    double level = kInfinity;
    std::erase_if(unfilled_, [&](const Resource* resource) {
      level = std::min(level, levelOf(resource));
      return resource->openWeight < kNoWeight;
    });

    // Flows that stop below the level leave more for the others.
    if (lowestLimit <= level) {
      lowestLimit = kInfinity;
      std::erase_if(group_, [&](const Candidate& each) {
        if (each.limit > level) {
          lowestLimit = std::min(lowestLimit, each.limit);
          return false;
        }
        if (!flows_[each.flow].isOpen) return true;
        if (fixRate(each.flow, each.limit, each.limitedBy, 0)) {
          // A resource that has gained a flow is solved again when its hold ends.
          const double ticks = flows_[each.flow].remaining / each.limit;
          if (each.limitedBy == nullptr || ticks <= ticksOf(each.limitedBy->heldUntil - now_))
            queueFinish(each.flow, ticks);
        }
        --open;
        return true;
      });
      continue;
    }
    for (Resource* resource : unfilled_) {
      if (levelOf(resource) > level * kRounding) continue;
      const double credit = -resource->excess / resource->openWeight;
      resource->level = level;
      resource->poolLoad = level * resource->openWeight;
      for (const FlowRef member : resource->members) {
        if (!flows_[member.flow].isOpen) continue;
        fixRate(member.flow, level, resource, credit);
        ++flows_[member.flow].ticket;
        bound_.push_back(member.flow);
      }
      pools_.push_back({resource, bound_.size()});
    }
  }
}

/// Brings its progress up to date, with as much of `credit`, in bytes, as the new rate would have made up.
/// Returns whether anything has changed for it.
bool FlowNetwork::fixRate(FlowId id, double rate, Resource* bottleneck, double credit) {
  Flow& flow = flows_[id];
  flow.isOpen = false;
  const double gain = rate - flow.rate;
  const double elapsed = ticksOf(now_ - flow.since);
  const double most = std::abs(gain) * elapsed;
  credit = std::clamp(credit, -most, std::min(most, (flow.rateAlone - flow.rate) * elapsed));
  const bool changes = gain != 0 || credit != 0 || flow.bottleneck != bottleneck;
  if (changes) {
    ++flow.ticket;
    flow.since = now_;
    flow.remaining = std::max(0.0, flow.remaining - flow.rate * elapsed - credit);
    flow.rate = rate;
    flow.bottleneck = bottleneck;
  }
  const double ticks = holds_ ? flow.bytes / rate : 0;
  for (const Use& use : flow.uses) {
    Resource& resource = resources_[use.resource];
    if (resource.isShared) {
      resource.load += use.weight * rate;
      resource.openWeight -= use.weight;
      resource.quickest = std::min(resource.quickest, ticks);
    } else if (changes) {
      shiftLoad(resource, use.weight * gain, holdEnd(resource, ticks));
    }
    resource.excess += use.weight * credit;
  }
  return changes;
}

/// Queues the first flows to end, and all that end while the resource holds its rates.
void FlowNetwork::queuePool(std::span<const FlowId> pool, const Resource& resource) {
  ticksLeft_.clear();
  for (const FlowId id : pool)
    ticksLeft_.push_back(
        std::max(0.0, flows_[id].remaining / resource.level - ticksOf(now_ - flows_[id].since)));
  const double withFirst = std::ranges::min(ticksLeft_) * kRounding + kSameInstant;
  double together = 0;
  for (const double left : ticksLeft_) together = std::max(together, left <= withFirst ? left : 0);
  const double cutoff = std::max(together, ticksOf(resource.heldUntil - now_));
  for (std::size_t i = 0; i < pool.size(); ++i) {
    if (ticksLeft_[i] <= cutoff) queueFinish(pool[i], std::max(together, ticksLeft_[i]));
  }
}

void FlowNetwork::queueFinish(FlowId id, double ticks) {
  // A whole number of ticks must not gain one by rounding.
  finishes_.add(now_ + fromTicks(ticks * (1 - 1e-12)), {id, ++flows_[id].ticket});
}

}  // namespace planverify::sim
