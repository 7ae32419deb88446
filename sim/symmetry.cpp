#include "sim/symmetry.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <unordered_map>
#include <utility>

namespace planverify::sim {
namespace {

/// A hash of all that is known to tell a block or a thing from others.
using Colour = std::uint64_t;

constexpr Colour mix(Colour colour, std::uint64_t value) {
  colour = (colour ^ value) * 0x9E3779B97F4A7C15;
  colour = (colour ^ colour >> 32) * 0xBF58476D1CE4E5B9;
  return (colour ^ colour >> 29) + value;
}

template <class... Values>
constexpr Colour colourOf(Values... values) {
  Colour colour = sizeof...(values);
  ((colour = mix(colour, static_cast<std::uint64_t>(values))), ...);
  return colour;
}

std::uint64_t bitsOf(double value) { return std::bit_cast<std::uint64_t>(value); }

/// What blocks share: a resource, gauge, connection, lane or proxy, numbered in that order.
enum class ThingId : std::uint32_t {};

enum class Role : std::uint8_t { Gives, Takes };

/// Colour refinement: blocks start with the colour of their own steps, and then blocks and things take on
/// each other's colours until no kind splits any more.
class Folder {
 public:
  explicit Folder(const Script& script) : script_(script), pathsSeen_(script.paths.size()) {
    for (std::size_t i = 0; i < script.capacities.size(); ++i) {
      const auto id = idAt<models::ResourceId>(i);
      things_.push_back(
          colourOf(0, script.topology.classOf(id), bitsOf(script.capacities[id].bytesPerSecond)));
    }
    firstGauge_ = things_.size();
    for (const Gauge& gauge : script.gauges)
      things_.push_back(colourOf(1, gauge.initial, gauge.latency.count()));
    firstConnection_ = things_.size();
    for (const Connection& each : script.connections) {
      things_.push_back(
          colourOf(2, things_[thingOf(each.landed)], things_[thingOf(each.room)], colourOfLane(each.lane)));
    }
    firstLane_ = things_.size();
    for (std::size_t i = 0; i < script.lanes.size(); ++i) things_.push_back(colourOfLane(idAt<LaneId>(i)));
    firstProxy_ = things_.size();
    things_.resize(firstProxy_ + script.program.ranks.size(), colourOf(4));
    thingsSeen_.resize(things_.size());
  }

  /// Whether the kinds are few enough to be worth it.
  bool findKinds() {
    // One odd link sets the ranks of a ring apart, but only a few more in each pass.
    constexpr int kMostPasses = 64;
    for (const Actor& block : script_.blocks) describe(block);
    std::size_t kinds = 0;
    for (int pass = 0; pass < kMostPasses; ++pass) {
      refine();
      std::vector<Colour> sorted = blocks_;
      std::ranges::sort(sorted);
      const std::size_t found = std::unique(sorted.begin(), sorted.end()) - sorted.begin();
      if (2 * found > blocks_.size()) return false;
      if (std::exchange(kinds, found) == found) return true;
    }
    return false;
  }

  Script fold() {
    for (std::size_t i = 0; i < firstGauge_; ++i) ++kindOf(idAt<ThingId>(i)).count;
    std::unordered_map<Colour, std::size_t> copies;
    for (const Colour colour : blocks_) ++copies[colour];
    Script folded{Scene(script_)};
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      const Actor& block = script_.blocks[idAt<ActorId>(i)];
      if (const std::size_t count = std::exchange(copies[blocks_[i]], 0)) addBlock(folded, block, count);
    }
    return folded;
  }

 private:
  struct Tie {
    Colour label;
    ThingId thing;
    bool affectsThing;
  };
  /// Slots number what a block deals with, in order of first use.
  struct Seen {
    ActorId by = ActorId::None;
    std::uint32_t slot = 0;
    std::uint32_t users = 0;
  };
  struct Kind {
    ThingId first;
    std::size_t count = 0;
  };

  [[nodiscard]] static ThingId thingOf(models::ResourceId id) { return idAt<ThingId>(indexOf(id)); }
  [[nodiscard]] ThingId thingOf(GaugeId id) const { return idAt<ThingId>(firstGauge_ + indexOf(id)); }
  [[nodiscard]] ThingId thingOf(plans::FifoId id) const {
    return idAt<ThingId>(firstConnection_ + indexOf(id));
  }
  [[nodiscard]] ThingId thingOf(LaneId id) const { return idAt<ThingId>(firstLane_ + indexOf(id)); }
  [[nodiscard]] ThingId thingOf(Rank proxy) const { return idAt<ThingId>(firstProxy_ + indexOf(proxy)); }

  [[nodiscard]] Colour colourOfLane(LaneId id) const {
    if (id == LaneId::None) return 0;
    return colourOf(3, script_.lanes[id].latency.count(), script_.lanes[id].startup.count());
  }

  void describe(const Actor& block) {
    colour_ = colourOf(block.start.count());
    slots_ = 0;
    for (const Step& step : script_.stepsOf(block)) {
      colour_ = mix(colour_, std::uint64_t{indexOf(step.amount)} << 32 | step.count);
      colour_ = mix(colour_, std::uint64_t{indexOf(step.verb)} << 32 | step.paysOp << 3 | step.paysMove << 2 |
                                 step.endsOp << 1 | step.fences << 0);
      if (step.verb == Verb::Move) note(step.path);
      // Waiting for a flag takes nothing from it.
      if (step.hasGauge())
        note(step.gauge, step.verb == Verb::Post ? Role::Gives : Role::Takes, step.verb != Verb::WaitFlag);
      if (step.in != kNoFifo) note(step.in, Role::Takes);
      if (step.out != kNoFifo) note(step.out, Role::Gives);
      if (step.lane != LaneId::None) note(step.lane, Role::Gives);
      const bool leavesNode = step.out != kNoFifo && script_.connections[step.out].lane != LaneId::None;
      if (leavesNode) note(script_.connections[step.out].network);
      if (leavesNode || step.lane != LaneId::None) note(block.rank, Role::Gives);
    }
    blocks_.push_back(colour_);
    tieEnds_.push_back(ties_.size());
  }

  /// Adds the slot to the block's colour.
  bool isNew(Seen& seen) {
    const auto block = idAt<ActorId>(blocks_.size());
    const bool wasUnseen = std::exchange(seen.by, block) != block;
    if (wasUnseen) seen.slot = ++slots_;
    colour_ = mix(colour_, seen.slot);
    return wasUnseen;
  }

  void note(PathId id) {
    if (!isNew(pathsSeen_[id])) return;
    const Path& path = script_.paths[id];
    colour_ =
        colourOf(colour_, bitsOf(path.limit.bytesPerSecond), path.roundTrip.count(), path.latency.count());
    for (const Use& use : path.uses)
      ties_.push_back({mix(slots_, bitsOf(use.weight)), thingOf(use.resource), true});
  }

  /// Blocks in the same role take turns, so each one's place in the line sets it apart.
  template <class Id>
  void note(Id id, Role role, bool affectsThing = true) {
    Seen& seen = thingsSeen_[thingOf(id)][indexOf(role)];
    if (isNew(seen))
      ties_.push_back({colourOf(slots_, role, affectsThing ? ++seen.users : 0), thingOf(id), affectsThing});
  }

  /// Sums leave out the order of the ties.
  void refine() {
    for (Colour& colour : things_) colour = mix(colour, 0);
    for (std::size_t block = 0, tie = 0; block < blocks_.size(); ++block) {
      for (; tie < tieEnds_[block]; ++tie) {
        if (ties_[tie].affectsThing) things_[ties_[tie].thing] += mix(blocks_[block], ties_[tie].label);
      }
    }
    for (std::size_t block = 0, tie = 0; block < blocks_.size(); ++block) {
      for (; tie < tieEnds_[block]; ++tie) blocks_[block] += mix(things_[ties_[tie].thing], ties_[tie].label);
    }
  }

  Kind& kindOf(ThingId thing) { return kinds_.try_emplace(things_[thing], Kind{thing}).first->second; }

  template <class Id>
  void replaceByFirstOfKind(Id& id) {
    id = idAt<Id>(indexOf(kindOf(thingOf(id)).first) - indexOf(thingOf(Id{})));
  }

  void addBlock(Script& folded, Actor block, std::size_t copies) {
    std::unordered_map<PathId, PathId> paths;
    const auto scaled = [&](PathId id) {
      const auto [entry, isFirstUse] = paths.try_emplace(id);
      if (isFirstUse) entry->second = folded.paths.add(forAllCopies(script_.paths[id], copies));
      return entry->second;
    };
    const std::span<const Step> steps = script_.stepsOf(block);
    block.firstStep = folded.steps.size();
    block.endStep = block.firstStep + steps.size();
    folded.blocks.push_back(block);
    for (Step step : steps) {
      if (step.verb == Verb::Move) step.path = scaled(step.path);
      if (step.hasGauge()) replaceByFirstOfKind(step.gauge);
      if (step.lane != LaneId::None) replaceByFirstOfKind(step.lane);
      if (step.in != kNoFifo) replaceByFirstOfKind(step.in);
      if (step.out != kNoFifo) {
        const Connection& own = script_.connections[step.out];
        replaceByFirstOfKind(step.out);
        folded.connections[step.out].lane = own.lane;
        if (own.lane != LaneId::None) folded.connections[step.out].network = scaled(own.network);
      }
      folded.steps.push_back(step);
    }
  }

  /// The copies of a flow load all resources of a kind evenly.
  Path forAllCopies(Path path, std::size_t copies) {
    for (Use use : std::exchange(path.uses, {})) {
      use.weight *= static_cast<float>(copies) / static_cast<float>(kindOf(thingOf(use.resource)).count);
      replaceByFirstOfKind(use.resource);
      path.add(use);
    }
    return path;
  }

  const Script& script_;
  std::size_t firstGauge_ = 0;
  std::size_t firstConnection_ = 0;
  std::size_t firstLane_ = 0;
  std::size_t firstProxy_ = 0;
  Table<ThingId, Colour> things_;
  std::vector<Colour> blocks_;
  std::vector<Tie> ties_;
  std::vector<std::size_t> tieEnds_;  ///< By block.
  std::unordered_map<Colour, Kind> kinds_;

  // Of the block being described.
  Colour colour_ = 0;
  std::uint32_t slots_ = 0;
  Table<ThingId, std::array<Seen, 2>> thingsSeen_;  ///< By Role.
  Table<PathId, Seen> pathsSeen_;
};

}  // namespace

std::optional<Script> foldSymmetry(const Script& script) {
  // Packets tie blocks by their addresses, which change with the size.
  if (script.hasPolls) return std::nullopt;
  Folder folder(script);
  return folder.findKinds() ? std::optional(folder.fold()) : std::nullopt;
}

}  // namespace planverify::sim
