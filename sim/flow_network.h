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
  /// Exact while that is cheap. Once solving costs too much per flow, a group keeps its rates for 0.6% of the
  /// time its quickest flow takes: until then newcomers wait, and bandwidth that falls free stays unused.
  Batched,
};

/// At each instant, take the finished flows and start new ones in any order; then call settle() once.
///
/// A resource is contended from when its flows' rates exceed it until a solution leaves it well short of
/// full. Only contended resources tie flows together, and a change re-solves only the group that it is tied
/// to.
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

  /// What its flows take of it, as of the last settle().
  [[nodiscard]] Rate rateOn(models::ResourceId resource) const;

 private:
  enum class FlowId : std::uint32_t {};

  // Rates are in bytes per tick.
  struct Flow {
    std::span<const Use> uses;
    std::vector<std::uint32_t> seats;  ///< By use: its position among that resource's members.
    double bytes = 0;
    double remaining = 0;  ///< As of `since`.
    double rate = 0;
    double rateAlone = 0;
    Duration since{};
    std::uint64_t solvedIn = 0;
    Tag tag = 0;
  };
  struct Member {
    FlowId flow;
    std::uint32_t use;
  };
  struct Resource {
    std::vector<Member> members;
    double capacity = 0;
    double load = 0;
    double spare = 0;       ///< While solving: what the flows with a rate leave over.
    double openWeight = 0;  ///< While solving: of the flows still without one.
    std::uint64_t solvedIn = 0;
    Duration heldUntil{};
    bool changed = false;  ///< Is in `changed_` or in `postponed_`.
    bool contended = false;
    [[nodiscard]] bool isOverloaded() const;
    [[nodiscard]] bool isSlack() const;
  };
  /// Void once the flow has been solved again.
  struct Finish {
    FlowId flow;
    std::uint64_t solvedIn;
  };

  void solveChanges(Duration now);
  void addLoads();
  void remove(FlowId id);
  void noteChange(Resource& resource);
  [[nodiscard]] bool waitsForBatch(const Flow& flow, Duration now);
  void dropVoidFinishes();
  void gatherGroup(FlowId seed, Duration now);
  void shareRates();
  void fixRate(Flow& flow, double rate);
  [[nodiscard]] Duration holdRates(Duration now);
  void queueEarliest(Duration now, Duration hold);

  Sharing sharing_;
  Table<FlowId, Flow> flows_;
  Table<models::ResourceId, Resource> resources_;
  std::vector<FlowId> unused_;
  std::vector<FlowId> started_;
  std::vector<Resource*> changed_;
  std::vector<Resource*> doubted_;  ///< Their loads may have changed whether they are contended.
  Agenda<Resource*> postponed_;
  Agenda<Finish> finishes_;  ///< Of each group, only those that come before it is solved again.
  std::uint64_t solveCount_ = 0;
  std::int64_t
      visitsLeft_;  ///< Solving spends one for each flow of the group, and starting a flow earns some.

  std::vector<FlowId> group_;
  std::vector<FlowId> open_;
  std::vector<Resource*> shared_;
  std::vector<Resource*> unfilled_;
};

}  // namespace planverify::sim
