#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>

#include "plans/side_by_side.h"
#include "tools/page/pictures.h"
#include "tools/topo_drawing.h"

namespace planverify::tools {
namespace {

using models::Cluster;
using models::PartId;
using sim::Timeline;

std::int64_t nanoseconds(Duration time) { return std::chrono::round<std::chrono::nanoseconds>(time).count(); }
int permille(double share) { return static_cast<int>(std::ceil(1000 * share - 1e-6)); }
Duration totalOf(const sim::Costs& costs) { return std::accumulate(costs.begin(), costs.end(), Duration{}); }

Json inNanoseconds(const sim::Costs& costs) {
  Json json;
  for (const Duration cost : costs) json.push_back(nanoseconds(cost));
  return json;
}

/// Each span of each track if `mostSpans` allows. Otherwise a row stands for several ranks, and says how many
/// of their tracks are at each cost, on average over equal slices of time.
class TimelinePicture {
 public:
  TimelinePicture(const Timeline& timeline, const plans::Program& program, std::size_t mostSpans)
      : timeline_(timeline), program_(program), mostSpans_(mostSpans) {
    for (const Timeline::Track& track : timeline.tracks) {
      spanCount_ += track.spans.size();
      end_ = std::max(end_, track.spans.back().end);
    }
  }

  Json draw() && {
    constexpr std::size_t kMostTracks = 256;
    json_ = {{"end", nanoseconds(end_)}, {"tracks", timeline_.tracks.size()}, {"ops", Json::array()}};
    spanCount_ <= mostSpans_&& timeline_.tracks.size() <= kMostTracks ? addTracks() : addBands();
    addPath();
    return std::move(json_);
  }

 private:
  void addTracks() {
    std::vector<std::size_t> order(timeline_.tracks.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t track) { return timeline_.tracks[track].rank; });
    rowOf_.resize(order.size());
    std::map<std::tuple<std::int32_t, std::int32_t, plans::Offset>, std::size_t> ops;
    for (const std::size_t index : order) {
      const Timeline::Track& track = timeline_.tracks[index];
      rowOf_[index] = json_["rows"].size();
      Json spans = Json::array();
      for (const auto& [begin, end, cost, site] : track.spans) {
        const auto [op, isNew] = ops.try_emplace({site.op, site.bodyOp, site.offset}, ops.size());
        if (isNew) json_["ops"].push_back({site.name, site.op, program_.source->position(site.offset).line});
        spans.push_back({nanoseconds(end), indexOf(cost), op->second});
      }
      json_["rows"].push_back({{"group", fmt::format("rank {}", indexOf(track.rank))},
                               {"name", track.name},
                               {"spans", std::move(spans)}});
    }
  }

  void addBands() {
    const std::size_t ranks = program_.ranks.size();
    const std::size_t mostBands = std::clamp<std::size_t>(mostSpans_ / 100, 8, 32);
    const std::size_t ranksPerBand = (ranks + mostBands - 1) / mostBands;
    const std::size_t bands = (ranks + ranksPerBand - 1) / ranksPerBand;
    const auto slices = static_cast<std::int64_t>(std::clamp<std::size_t>(mostSpans_ / bands, 40, 240));
    const Duration slice = end_ / slices + Duration(1);
    std::vector<std::vector<sim::Costs>> spent(bands, std::vector<sim::Costs>(slices));
    for (const Timeline::Track& track : timeline_.tracks) {
      const std::size_t band = rowOf_.emplace_back(indexOf(track.rank) / ranksPerBand);
      for (const Timeline::Span& span : track.spans) {
        for (std::int64_t i = span.begin / slice; i * slice < span.end; ++i) {
          spent[band][i].at(indexOf(span.cost)) +=
              std::min(span.end, (i + 1) * slice) - std::max(span.begin, i * slice);
        }
      }
    }
    for (std::size_t band = 0; band < bands; ++band) {
      const std::size_t first = band * ranksPerBand;
      const std::size_t last = std::min(first + ranksPerBand, ranks) - 1;
      Json hundredths = Json::array();
      for (const sim::Costs& costs : spent[band]) {
        for (const Duration cost : costs)
          hundredths.push_back(std::lround(100 * inMicroseconds(cost) / inMicroseconds(slice)));
      }
      json_["rows"].push_back(
          {{"group", first == last ? fmt::format("rank {}", first) : fmt::format("ranks {}-{}", first, last)},
           {"hundredths", std::move(hundredths)}});
    }
  }

  // A leg that would be too short to see goes to the row before it.
  void addPath() {
    const auto mostLegs = static_cast<std::int64_t>(mostSpans_ / 8);
    const Duration shortest = std::ssize(timeline_.path) > mostLegs ? end_ / mostLegs : Duration{};
    std::vector<Timeline::Leg> legs;
    for (const auto& [track, begin, end] : timeline_.path) {
      if (legs.empty() || (legs.back().track != rowOf_[track] && begin - legs.back().begin >= shortest))
        legs.push_back({rowOf_[track], begin});
      legs.back().end = end;
    }
    json_["path"] = Json::array();
    for (const auto& [row, begin, end] : legs)
      json_["path"].push_back({row, nanoseconds(begin), nanoseconds(end)});
  }

  const Timeline& timeline_;
  const plans::Program& program_;
  std::size_t mostSpans_;
  std::size_t spanCount_ = 0;
  Duration end_{};
  std::vector<std::size_t> rowOf_;  ///< By track.
  Json json_;
};

/// One or two nodes are drawn whole. Of more, the busiest is drawn, and each gets a cell for each class of
/// resource. Loads are in thousandths.
class MachinePicture {
 public:
  MachinePicture(const models::Topology& topology, const std::vector<sim::Load>& loads)
      : cluster_(topology.cluster()), loads_(cluster_.resources.size()) {
    std::unordered_map<std::string_view, double> shares;
    for (const sim::Load& load : loads) shares.emplace(load.resource, load.share);
    for (std::size_t i = 0; i < loads_.size(); ++i) {
      const auto id = idAt<models::ResourceId>(i);
      if (const auto share = shares.find(topology.nameOf(id)); share != shares.end())
        loads_[id] = permille(share->second);
    }
  }

  [[nodiscard]] Json draw() const {
    constexpr std::size_t kMostDevices = 16;
    Json json{{"nodes", cluster_.nodes}};
    std::optional<std::uint32_t> onlyNode;
    if (cluster_.nodes > 2 || (cluster_.nodes == 2 && cluster_.devices.size() > kMostDevices)) {
      json["only_node"] = *(onlyNode = busiestNode());
      addHeat(json);
    }
    const Table<PartId, char> isWanted = partsAround(onlyNode);
    std::map<PartId, std::size_t> numbers;
    for (const std::vector<PartId>& row :
         partsInRows(cluster_, [&](PartId id) { return isWanted[id] != 0; })) {
      Json& parts = json["rows"].emplace_back(Json::array());
      for (const PartId id : row) {
        numbers.emplace(id, numbers.size());
        const Cluster::Member& member = cluster_.members[id];
        Json& part = parts.emplace_back(Json{{"name", cluster_.nameOf(id)}, {"loads", Json::object()}});
        for (const auto& resource : {member.memory, member.copyEngines, member.transit, member.reducer}) {
          if (resource && loads_[*resource] > 0)
            part["loads"][std::string(nameOf(cluster_.resources[*resource].resourceClass))] =
                loads_[*resource];
        }
      }
    }
    json["omitted_parts"] = std::ranges::count(isWanted, 1) - std::ssize(numbers);
    json["links"] = Json::array();
    for (const Cluster::Link& link : cluster_.links) {
      if (!numbers.contains(link.a) || !numbers.contains(link.b)) continue;
      const auto load = [&](std::uint32_t direction) {
        return link.forward ? loads_[idAt<models::ResourceId>(indexOf(*link.forward) + direction)] : 0;
      };
      json["links"].push_back(
          {numbers.at(link.a), numbers.at(link.b), load(0), load(1), link.failed ? "failed" : labelOf(link)});
    }
    return json;
  }

 private:
  [[nodiscard]] std::optional<std::uint32_t> nodeOf(std::size_t resource) const {
    const Cluster::Resource& ends = cluster_.resources[idAt<models::ResourceId>(resource)];
    for (const PartId id : {ends.from, ends.to}) {
      if (!cluster_.members[id].part.inNetwork()) return cluster_.members[id].part.node;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::uint32_t busiestNode() const {
    std::vector<int> highest(cluster_.nodes);
    for (std::size_t i = 0; i < loads_.size(); ++i) {
      if (const auto node = nodeOf(i)) highest[*node] = std::max(highest[*node], loads_.at(i));
    }
    return std::ranges::max_element(highest) - highest.begin();
  }

  void addHeat(Json& json) const {
    constexpr std::size_t kMostCells = 128;
    const std::size_t nodesPerCell = (cluster_.nodes + kMostCells - 1) / kMostCells;
    std::map<std::string_view, std::vector<int>> heat;
    for (std::size_t i = 0; i < loads_.size(); ++i) {
      const auto node = nodeOf(i);
      if (!node || loads_.at(i) == 0) continue;
      std::vector<int>& cells = heat[nameOf(cluster_.resources.at(i).resourceClass)];
      cells.resize((cluster_.nodes + nodesPerCell - 1) / nodesPerCell);
      cells[*node / nodesPerCell] = std::max(cells[*node / nodesPerCell], loads_.at(i));
    }
    json["nodes_per_cell"] = nodesPerCell;
    json["heat"] = Json::array();
    for (const auto& [name, cells] : heat) json["heat"].push_back({name, cells});
  }

  /// The parts of the node or of all nodes, and two tiers of the network above them.
  [[nodiscard]] Table<PartId, char> partsAround(std::optional<std::uint32_t> node) const {
    Table<PartId, char> isWanted;
    for (const Cluster::Member& member : cluster_.members)
      isWanted.push_back(!member.part.inNetwork() && member.part.node == node.value_or(member.part.node) ? 1
                                                                                                         : 0);
    for (int tier = 0; tier < (cluster_.nodes > 1 ? 2 : 0); ++tier) {
      const Table<PartId, char> below = isWanted;
      for (const Cluster::Link& link : cluster_.links) {
        if (below[link.a] != 0 && cluster_.members[link.b].part.inNetwork()) isWanted[link.b] = 1;
        if (below[link.b] != 0 && cluster_.members[link.a].part.inNetwork()) isWanted[link.a] = 1;
      }
    }
    return isWanted;
  }

  const Cluster& cluster_;
  Table<models::ResourceId, int> loads_;
};

Json summaryOf(sim::Explanation why, const plans::Source& source) {
  constexpr std::size_t kMostOps = 8;
  Json json{{"costs", inNanoseconds(why.costs)},
            {"recorded_bytes", why.recordedSize.count},
            {"path_ops", why.path.size()}};
  for (const char* list : {"longest", "gains", "busiest"}) json[list] = Json::array();
  std::ranges::stable_sort(why.path, std::greater{},
                           [](const sim::CriticalOp& op) { return totalOf(op.costs); });
  for (const auto& [site, costs] : std::span(why.path).first(std::min(why.path.size(), kMostOps)))
    json["longest"].emplace_back(placeInPlan(site, source))["costs"] = inNanoseconds(costs);
  for (const auto& [resourceClass, time] : why.gains)
    json["gains"].push_back({resourceClass, inMicroseconds(time)});
  std::set<std::string_view> classes;
  for (const sim::Load& load : why.loads) {
    if (classes.insert(load.resourceClass).second)
      json["busiest"].push_back({load.resourceClass, load.resource, permille(load.share)});
  }
  return json;
}

/// The first scenario, and the one that differs most from it at the last size.
std::set<std::size_t> scenariosToExplain(const std::vector<TimingRow>& rows, bool wantsTwo) {
  std::map<std::size_t, Duration> lastTimes;
  for (const TimingRow& row : rows) lastTimes[row.scenario] = row.timing.time;
  const auto first = lastTimes.begin();
  const auto difference = [&](const auto& other) { return std::chrono::abs(other.second - first->second); };
  return {first->first, (wantsTwo ? std::ranges::max_element(lastTimes, {}, difference) : first)->first};
}

/// A size that takes about one round.
double handySize(const plans::Program& plan) {
  constexpr Bytes kChunk{256 * kKiB};
  return static_cast<double>(std::min(plan.tiling ? plan.tiling->tile : kChunk, kChunk).count *
                             std::ssize(plan.ranks));
}

/// Halves the size until a record of all its rounds is sure to fit in memory.
Bytes sizeToRecord(Bytes size, const plans::Program& program, double handy) {
  constexpr double kPrimitivesRun = 2e6;
  constexpr double kMostRounds = 32;  // The simulator records no more.
  const double rounds = std::max(1.0, kPrimitivesRun / static_cast<double>(program.primitives.size() + 1));
  while (rounds<kMostRounds&& static_cast<double>(size.count)> rounds * handy) {
    const Bytes half{size.count / 2 / program.sizes.step.count * program.sizes.step.count};
    if (half.count == 0 || !program.loadsAt(half)) break;
    size = half;
  }
  return size;
}

/// The scenario's rows, spread evenly from end to end. One alone is the nearest to `handy`.
std::set<const TimingRow*> rowsToExplain(const Prediction& prediction, std::size_t scenario,
                                         std::size_t wanted, double handy) {
  const std::span rows(std::ranges::lower_bound(prediction.rows, scenario, {}, &TimingRow::scenario),
                       std::ranges::upper_bound(prediction.rows, scenario, {}, &TimingRow::scenario));
  const auto distance = [&](const TimingRow& row) {
    return std::abs(std::log(static_cast<double>(row.timing.size.count) / handy));
  };
  if (wanted == 1) return {&*std::ranges::min_element(rows, {}, distance)};
  std::set<const TimingRow*> chosen;
  for (std::size_t i = 0; i < wanted; ++i) chosen.insert(&rows[i * (rows.size() - 1) / (wanted - 1)]);
  return chosen;
}

}  // namespace

Json picturesOfTimes(const plans::Program& plan, const Examination& examination,
                     const Prediction& prediction) {
  constexpr std::size_t kSpansOnPage = 100'000;
  constexpr std::size_t kPicturesOnPage = 24;
  constexpr std::size_t kPrimitivesRecorded = 60'000;
  std::optional<plans::Program> copies;
  if (prediction.groups.size() > 1) copies = sideBySide(plan, prediction.groups.size());
  const plans::Program& program = copies ? *copies : plan;

  const std::size_t allowed =
      std::clamp<std::size_t>(std::min(kPicturesOnPage / examination.plansOnPage,
                                       kPrimitivesRecorded / (program.primitives.size() + 1)),
                              1, 6);
  const std::set<std::size_t> scenarios = scenariosToExplain(prediction.rows, allowed > 1);
  const std::size_t mostSpans =
      std::clamp<std::size_t>(kSpansOnPage / (allowed * examination.plansOnPage), 320, 12'000);
  Json pictures = Json::array();
  for (const std::size_t scenario : scenarios) {
    const Setting setting = prediction.whatIf->settingOf(scenario, examination.machine, plan.ranks.size());
    sim::Simulator simulator(program, setting.topology,
                             {.elementBytes = examination.timing->element.size,
                              .delays = setting.delays,
                              .groups = std::max<std::size_t>(prediction.groups.size(), 1)});
    for (const TimingRow* row :
         rowsToExplain(prediction, scenario, allowed / scenarios.size(), handySize(plan))) {
      const Bytes size = sizeToRecord(row->timing.size, program, handySize(plan));
      const sim::Timing timing = size == row->timing.size ? row->timing : simulator.run(size);
      const sim::Explanation why = simulator.explain(timing);
      Json& picture = pictures.emplace_back(summaryOf(why, *plan.source));
      picture.update({{"bytes", timing.size.count},
                      {"asked_bytes", row->timing.size.count},
                      {"time_us", inMicroseconds(timing.time)},
                      {"scenario", prediction.whatIf->nameOf(scenario)}});
      picture["timeline"] =
          TimelinePicture(simulator.trace(timing.size, sim::Simulator::Links::Skip), program, mostSpans)
              .draw();
      picture["machine"] = MachinePicture(setting.topology, why.loads).draw();
    }
  }
  return pictures;
}

}  // namespace planverify::tools
