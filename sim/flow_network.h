// sim/flow_network.h: flows that share resources max-min fairly. It knows nothing of plans or of SystemC.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "models/resource.h"
#include "sim/agenda.h"

namespace planverify::sim {

/// A flow takes `weight` bytes of the resource for each byte of its own.
struct Use {
  models::ResourceId resource{};
  float weight = 1;
};

enum class Sharing : std::uint8_t {
  Exact,
  /// Exact while that is cheap. Once solving costs too much per flow, a solved resource holds its rates for a
  /// small part of its flows' time, unless its load strays far. Meanwhile newcomers get the rate of the
  /// others, and no solve spreads through it. What it carried too much or too little is then settled with its
  /// flows.
  Batched,
};

/// At each instant, take the finished flows and start new ones in any order; then call settle() once.
///
/// A flow runs at its own limit, or is bound by one full resource. A change is solved only for the group of
/// flows that it can reach: through a nearly full resource, to the flows which that binds or might bind.
class FlowNetwork {
 public:
  using Tag = std::uint32_t;

  FlowNetwork(const Table<models::ResourceId, Rate>& capacities, Sharing sharing);

  /// `uses` names each resource once and must outlive the flow. `limit` is the flow's own highest rate.
  void start(Tag tag, Bytes bytes, Rate limit, std::span<const Use> uses);

  /// Removes one flow that is finished by `now`.
  [[nodiscard]] std::optional<Tag> takeFinished(Duration now);

  /// Applies the changes of this instant. Returns the next instant to come back at, or kNever.
  [[nodiscard]] Duration settle(Duration now);

  /// What its flows take of it, as of the last settle(). While it holds its rates, that may be too much.
  [[nodiscard]] Rate rateOn(models::ResourceId resource) const;

 private:
  enum class FlowId : std::uint32_t {};
  struct Resource;

  // Rates are in bytes per tick.
  struct Flow {
    double rate = 0;
    Resource* bottleneck = nullptr;
    std::uint64_t solvedIn = 0;
    std::uint32_t life = 0;    ///< How many flows have had this place.
    std::uint32_t ticket = 0;  ///< Of its valid entry in `finishes_`.
    std::span<const Use> uses;
    double rateAlone = 0;
    double remaining = 0;  ///< As of `since`.
    Duration since{};
    double bytes = 0;
    Tag tag = 0;
    bool isOpen = false;  ///< While solving: it has no new rate yet.
  };
  /// Void once the flow's own count, of lives or of tickets, has moved on.
  struct FlowRef {
    FlowId flow;
    std::uint32_t count;
  };
  struct Resource {
    double capacity = 0;
    double load = 0;
    double weight = 0;      ///< Of all its flows.
    double openWeight = 0;  ///< While solving: of the flows still without a rate.
    std::uint64_t solvedIn = 0;
    std::uint32_t flowCount = 0;
    bool isShared = false;  ///< While solving: it takes part.
    double level = 0;       ///< The rate of the flows that it binds; 0 if there are none.
    double poolLoad = 0;    ///< What they took of it when it was solved.
    double quickest = 0;    ///< While solving: the least ticks that one of its flows takes in all.
    Duration heldUntil{};
    Duration dueAt = kNever;     ///< Its next solve.
    Duration urgentAt = kNever;  ///< In that instant it takes part in every solve that reaches it.
    double excess = 0;  ///< The bytes that it carried beyond its capacity, or if negative left unused.
    Duration excessAt{};
    std::vector<FlowRef> members;
  };
  /// A flow of the group, and the most that it can get without the resources that take part.
  struct Candidate {
    FlowId flow;
    double limit = 0;
    Resource* limitedBy = nullptr;
  };
  /// The flows that one resource binds: those of `bound_` up to `end`.
  struct Pool {
    Resource* resource;
    std::size_t end;
  };

  void admit(FlowId id);
  void remove(FlowId id);
  void countExcess(Resource& resource) const;
  void shiftLoad(Resource& resource, double by, Duration latest);
  [[nodiscard]] Duration holdEnd(const Resource& resource, double flowTicks) const;
  void dropVoidFinishes();

  void solve(std::optional<FlowId> newcomer, Resource* changed);
  void addToGroup(FlowId id);
  void share(Resource& resource);
  void gatherGroup();
  void shareRates();
  bool fixRate(FlowId id, double rate, Resource* bottleneck, double credit);
  void queuePool(std::span<const FlowId> pool, const Resource& resource);
  void queueFinish(FlowId id, double ticks);

  Sharing sharing_;
  Duration now_{};
  Table<FlowId, Flow> flows_;
  Table<models::ResourceId, Resource> resources_;
  std::vector<FlowId> unused_;
  std::vector<FlowId> started_;
  Agenda<Resource*> due_;
  Agenda<FlowRef> finishes_;  ///< Of each pool, only those that come before it is solved again.
  std::uint64_t solveCount_ = 0;
  std::int64_t visitsLeft_;  ///< Solving spends one for each flow of the group; starting a flow earns some.

  // Of the solve in progress.
  std::vector<Candidate> group_;
  std::vector<Resource*> shared_;
  bool holds_ = false;
  std::vector<Resource*> unfilled_;
  std::vector<FlowId> bound_;
  std::vector<Pool> pools_;
  std::vector<double> ticksLeft_;
};

}  // namespace planverify::sim
