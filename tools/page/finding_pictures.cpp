#include <algorithm>
#include <boost/dynamic_bitset.hpp>
#include <limits>
#include <map>
#include <set>

#include "tools/page/pictures.h"
#include "tools/text_finding.h"

namespace planverify::tools {
namespace {

using plans::Ancestor;
using plans::Site;
using Origin = Ancestor::Origin;

/// Ops on the timelines of their blocks. Blocks beyond the first few share one stand-in.
class Lanes {
 public:
  Lanes(const plans::Finding& finding, const plans::Program& program) : finding_(finding), program_(program) {
    seatCaller();
    // The two sides of a conflict get their lanes before the chain between them does.
    for (const plans::Arrow& arrow : finding.diagram.arrows) {
      if (arrow.relation == plans::Relation::Conflicts) add(arrow);
    }
    for (const plans::Arrow& arrow : finding.diagram.arrows) add(arrow);
    for (const auto& [site, note] : finding.locations) {
      Stop* stop = add(site);
      if (stop != nullptr && stop->note.empty()) stop->note = note;
    }
    for (const Lane& lane : lanes_) addNeighbours(lane);
  }

  [[nodiscard]] Json draw() const {
    if (std::ranges::none_of(stops_, [](const auto& stop) { return stop.second.site.op >= 0; })) return {};
    Json json{{"stops", Json::array()}, {"arrows", Json::array()}, {"other_blocks", otherLanes_.size()}};
    for (const auto& [key, stop] : stops_) {
      Json& entry = json["stops"].emplace_back(placeInPlan(stop.site, *program_.source));
      entry["lane"] = std::ranges::find(lanes_, laneOf(stop.site)) - lanes_.begin();
      if (stop.isInvolved) entry["note"] = stop.note;
    }
    // The stand-in comes after the last stop.
    const auto numberOf = [&](const Site& site) {
      return std::distance(stops_.begin(), stops_.find(keyOf(site)));
    };
    std::set<std::tuple<std::ptrdiff_t, std::ptrdiff_t, plans::Relation>> drawn;
    constexpr std::array kRelations{"conflicts", "lacks", "orders", "weak", "awaits"};
    for (const auto& [from, to, relation] : finding_.diagram.arrows) {
      const bool isShown = stops_.contains(keyOf(from)) || stops_.contains(keyOf(to));
      if (isShown && drawn.emplace(numberOf(from), numberOf(to), relation).second)
        json["arrows"].push_back({numberOf(from), numberOf(to), kRelations.at(indexOf(relation))});
    }
    return json;
  }

 private:
  using Lane = std::pair<std::int32_t, std::int32_t>;
  using Key = std::array<std::int32_t, 4>;
  struct Stop {
    Site site;
    bool isInvolved = false;
    std::string note;
  };

  [[nodiscard]] Key keyOf(const Site& site) const {
    return site.block < 0 && caller_ ? *caller_ : Key{site.rank, site.block, site.op, site.bodyOp};
  }
  [[nodiscard]] Lane laneOf(const Site& site) const { return {site.rank, keyOf(site)[1]}; }

  // A rank's caller goes before or after the ops of that rank's block at which the chain starts or ends.
  void seatCaller() {
    const std::vector<plans::Arrow>& arrows = finding_.diagram.arrows;
    const auto conflict = std::ranges::find(arrows, plans::Relation::Conflicts, &plans::Arrow::relation);
    if (conflict == arrows.end()) return;
    for (const auto& [from, to, relation] : arrows) {
      if (conflict->from.block < 0 && from.rank == conflict->from.rank && from.block >= 0 && !caller_)
        caller_ = {from.rank, from.block, -1};
      if (conflict->to.block < 0 && to.rank == conflict->to.rank && to.block >= 0)
        caller_ = {to.rank, to.block, std::numeric_limits<std::int32_t>::max()};
    }
  }

  void add(const plans::Arrow& arrow) {
    add(arrow.from);
    add(arrow.to);
  }

  Stop* add(const Site& site) {
    constexpr std::size_t kMostLanes = 4;
    constexpr std::size_t kMostStops = 16;
    if (site.rank < 0) return nullptr;
    if (std::ranges::count(lanes_, laneOf(site)) == 0) {
      if (lanes_.size() == kMostLanes) {
        otherLanes_.insert(laneOf(site));
        return nullptr;
      }
      lanes_.push_back(laneOf(site));
    }
    if (stops_.size() >= kMostStops && !stops_.contains(keyOf(site))) return nullptr;
    return &stops_.try_emplace(keyOf(site), Stop{site, true}).first->second;
  }

  void addNeighbours(const Lane& lane) {
    const auto laneOfBlock = [](const plans::Block& block) {
      return Lane(indexOf(block.rank), block.number);
    };
    const auto block = std::ranges::lower_bound(program_.blocks, lane, {}, laneOfBlock);
    if (block == program_.blocks.end() || laneOfBlock(*block) != lane) return;
    const auto isInvolved = [&](const Site& site) {
      const auto stop = stops_.find(keyOf(site));
      return stop != stops_.end() && stop->second.isInvolved;
    };
    const Site* before = nullptr;
    for (const plans::Primitive& primitive : program_.primitivesOf(*block)) {
      const Site& site = program_.ops[primitive.op];
      if (site.op < 0) continue;
      if (before != nullptr && isInvolved(site)) stops_.try_emplace(keyOf(*before), Stop{*before});
      if (before != nullptr && isInvolved(*before)) stops_.try_emplace(keyOf(site), Stop{site});
      before = &site;
    }
  }

  const plans::Finding& finding_;
  const plans::Program& program_;
  std::optional<Key> caller_;
  std::vector<Lane> lanes_;
  std::set<Lane> otherLanes_;
  std::map<Key, Stop> stops_;
};

/// The lineage of a wrong byte as a tree. A large one is cut down to the branch on which it went wrong.
class FamilyTree {
 public:
  FamilyTree(const plans::Diagram& diagram, const plans::Program& program)
      : lineage_(diagram.lineage), rightful_(diagram.rightful), program_(program), values_(lineage_.size()) {
    for (std::size_t i = lineage_.size(); i-- > 0;) values_[i] = valueOf(lineage_[i]);
  }

  [[nodiscard]] Json draw() const {
    constexpr std::size_t kMostInWholeTree = 14;
    constexpr std::size_t kMostTallied = 1024;
    Json json{{"tree", values_[0].ancestors <= kMostInWholeTree ? drawWhole(0) : drawBranch()}};
    if (rightful_) json["rightful"] = indexOf(*rightful_);
    for (std::size_t rank = 0; rank < std::min(program_.ranks.size(), kMostTallied); ++rank)
      json["tally"].push_back(values_[0].repeated[rank] ? 2 : values_[0].inputs[rank] ? 1 : 0);
    return json;
  }

 private:
  using RankSet = boost::dynamic_bitset<>;
  struct Value {
    RankSet inputs;
    RankSet repeated;
    bool isTainted = false;     ///< No further op could make it right.
    std::size_t ancestors = 1;  ///< With itself, and as often as the tree has them. Saturates.
  };

  [[nodiscard]] Value valueOf(const Ancestor& ancestor) const {
    constexpr std::size_t kCountless = 1 << 30;
    Value value{RankSet(program_.ranks.size()), RankSet(program_.ranks.size())};
    if (ancestor.origin != Origin::Op) {
      const auto rank = idAt<Rank>(ancestor.location.site.rank);
      value.inputs[indexOf(rank)] = ancestor.origin != Origin::Undefined;
      value.isTainted = ancestor.origin != Origin::Input || rightful_.value_or(rank) != rank;
    }
    for (const std::uint32_t index : ancestor.sources) {
      const Value& source = values_[index];
      value.repeated |= source.repeated | (value.inputs & source.inputs);
      value.inputs |= source.inputs;
      value.isTainted |= source.isTainted || value.repeated.any();
      value.ancestors = std::min(value.ancestors + source.ancestors, kCountless);
    }
    return value;
  }

  /// An op that had the sum on a rank whose input never gets into it.
  [[nodiscard]] bool missesItsChance(std::uint32_t index) const {
    return !values_[0].isTainted && lineage_[index].origin == Origin::Op &&
           !values_[0].inputs[lineage_[index].location.site.rank];
  }

  static std::string listed(const RankSet& set) {
    std::vector<Rank> ranks;
    for (std::size_t rank = set.find_first(); rank != RankSet::npos; rank = set.find_next(rank))
      ranks.push_back(idAt<Rank>(rank));
    return listRanks(ranks);
  }

  [[nodiscard]] Json drawOne(std::uint32_t index) const {
    constexpr std::array kOrigins{"op", "input", "misplaced", "undefined"};
    const Ancestor& ancestor = lineage_[index];
    const Value& value = values_[index];
    const auto isTainted = [&](std::uint32_t source) { return values_[source].isTainted; };
    Json json = placeInPlan(ancestor.location.site, *program_.source);
    json.update({{"note", ancestor.location.note},
                 {"origin", kOrigins.at(indexOf(ancestor.origin))},
                 {"inputs", listed(value.inputs)},
                 {"repeated", listed(value.repeated)},
                 {"tainted", value.isTainted},
                 {"culprit", value.isTainted && std::ranges::none_of(ancestor.sources, isTainted)},
                 {"misses", missesItsChance(index)},
                 {"sources", Json::array()}});
    return json;
  }

  [[nodiscard]] Json drawWhole(std::uint32_t index) const {
    Json json = drawOne(index);
    for (const std::uint32_t source : lineage_[index].sources) json["sources"].push_back(drawWhole(source));
    return json;
  }

  /// From the result to where the fault came in, or else as far back as it goes.
  [[nodiscard]] std::vector<std::uint32_t> findBranch() const {
    const auto weight = [&](std::uint32_t index) {
      return std::pair(values_[index].isTainted, values_[index].ancestors);
    };
    std::vector<std::uint32_t> branch{0};
    while (!lineage_[branch.back()].sources.empty()) {
      const std::uint32_t next = std::ranges::max(lineage_[branch.back()].sources, {}, weight);
      if (values_[branch.back()].isTainted && !values_[next].isTainted) break;
      branch.push_back(next);
    }
    const auto missed =
        std::find_if(branch.rbegin(), branch.rend(), [&](auto each) { return missesItsChance(each); });
    if (missed != branch.rend()) branch.erase(missed.base(), branch.end());
    return branch;
  }

  [[nodiscard]] Json drawBranch() const {
    constexpr std::size_t kNearResult = 2;
    constexpr std::size_t kNearFault = 3;
    constexpr std::size_t kMostSources = 4;
    const std::vector<std::uint32_t> branch = findBranch();
    const std::size_t skipped =
        branch.size() > kNearResult + kNearFault + 1 ? branch.size() - kNearResult - kNearFault : 0;
    Json above;
    for (std::size_t i = branch.size(); i-- > 0;) {
      if (i >= kNearResult && i < kNearResult + skipped) continue;
      Json json = drawOne(branch[i]);
      std::vector<std::uint32_t> others = lineage_[branch[i]].sources;
      if (!above.is_null()) {
        if (i + 1 == kNearResult && skipped > 0)
          above = {{"skipped", skipped}, {"sources", Json::array({above})}};
        json["sources"].push_back(std::move(above));
        others.erase(std::ranges::find(others, branch[i + 1]));
      }
      std::stable_partition(others.begin(), others.end(), [&](std::uint32_t other) {
        return values_[other].inputs.intersects(values_[branch[i]].repeated);
      });
      const std::size_t shown = std::min(others.size(), kMostSources - json["sources"].size());
      for (const std::uint32_t other : std::span(others).first(shown))
        json["sources"].emplace_back(drawOne(other))["folded"] = !lineage_[other].sources.empty();
      if (shown < others.size()) json["sources"].push_back({{"operands", others.size() - shown}});
      above = std::move(json);
    }
    return above;
  }

  const std::vector<Ancestor>& lineage_;
  std::optional<Rank> rightful_;
  const plans::Program& program_;
  std::vector<Value> values_;
};

}  // namespace

Json placeInPlan(const Site& site, const plans::Source& source) {
  Json json{{"line", source.position(site.offset).line}, {"name", site.name}};
  for (const auto& [key, number] :
       {std::pair{"rank", site.rank}, {"block", site.block}, {"op", site.op}, {"body_op", site.bodyOp}}) {
    if (number >= 0) json[key] = number;
  }
  return json;
}

Json pictureOf(const plans::Finding& finding, const plans::Program& program) {
  return finding.diagram.lineage.empty() ? Lanes(finding, program).draw()
                                         : FamilyTree(finding.diagram, program).draw();
}

}  // namespace planverify::tools
