// sim/flow_network.h: flows that share resources max-min fairly. It knows nothing of plans or of SystemC.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "models/node_graph.h"
#include "sim/agenda.h"

namespace planverify::sim {

/// A flow takes `weight` bytes of the resource for each byte of its own.
struct Use {
  models::ResourceId resource{};
  float weight = 1;
};

/// At each instant, take the finished flows and start new ones in any order; then call settle() once.
///
/// A resource is contended while its flows, each at the rate it would reach alone, want more than it has.
/// Only contended resources tie flows together, and a change re-solves only the group that it is tied to.
class FlowNetwork {
 public:
  using Tag = std::uint32_t;

  explicit FlowNetwork(const Table<models::ResourceId, Rate>& capacities);

  /// `uses` names each resource once and must outlive the flow. `limit` is the flow's own highest rate.
  void start(Tag tag, Bytes bytes, Rate limit, std::span<const Use> uses);

  /// Removes one flow that is finished by `now`.
  [[nodiscard]] std::optional<Tag> takeFinished(Duration now);

  /// Applies the changes of this instant. Returns when the next flow finishes, or kNever.
  [[nodiscard]] Duration settle(Duration now);

 private:
  enum class FlowId : std::uint32_t {};

  // Rates are in bytes per tick.
  struct Flow {
    std::span<const Use> uses;
    std::vector<std::uint32_t> seats;  ///< By use: its position among that resource's members.
    double remaining = 0;              ///< As of `since`.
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
    double demand = 0;
    double spare = 0;       ///< While solving: what the flows with a rate leave over.
    double openWeight = 0;  ///< While solving: of the flows still without one.
    std::uint64_t solvedIn = 0;
    bool changed = false;
    [[nodiscard]] bool contended() const;
  };
  /// Void once the flow has been solved again.
  struct Finish {
    FlowId flow;
    std::uint64_t solvedIn;
  };

  void remove(FlowId id);
  void dropVoidFinishes();
  void gatherGroup(FlowId seed, Duration now);
  void shareRates();
  void fixRate(Flow& flow, double rate);
  void queueEarliest(Duration now);

  Table<FlowId, Flow> flows_;
  Table<models::ResourceId, Resource> resources_;
  std::vector<FlowId> unused_;
  std::vector<FlowId> started_;
  std::vector<Resource*> relieved_;
  Agenda<Finish> finishes_;  ///< Only the earliest of each group, since that one re-solves the rest.
  std::uint64_t solveCount_ = 0;

  std::vector<FlowId> group_;
  std::vector<FlowId> open_;
  std::vector<Resource*> shared_;
};

}  // namespace planverify::sim
