#include "tools/topo_drawing.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <pugixml.hpp>
#include <set>
#include <sstream>

#include "tools/output.h"
#include "tools/report.h"

namespace planverify::tools {
namespace {

using models::Cluster;
using models::LinkClass;
using models::Part;
using models::PartId;
using models::PartKind;

std::string rangeOf(std::uint32_t first, std::uint32_t last) {
  return first == last ? std::to_string(first) : fmt::format("{}..{}", first, last);
}

/// Sorted parts of one kind, as `node0..3.nic0..7`.
std::string foldedNames(const std::vector<Part>& parts, bool withNodes) {
  constexpr std::size_t kMostRuns = 8;
  struct Run {
    Part first;
    Part last;
  };
  std::vector<Run> inNodes;
  for (const Part part : parts) {
    if (inNodes.empty() || inNodes.back().last != Part{part.node, part.kind, part.number - 1})
      inNodes.push_back({part});
    inNodes.back().last = part;
  }
  std::vector<Run> runs;
  for (const Run& run : inNodes) {
    if (runs.empty() || runs.back().first.number != run.first.number ||
        runs.back().last != Part{run.last.node - 1, run.last.kind, run.last.number}) {
      runs.push_back(run);
    }
    runs.back().last = run.last;
  }
  std::vector<std::string> names;
  for (const auto& [first, last] : runs) {
    if (names.size() == kMostRuns)
      return fmt::format("{}, ... ({} in all)", fmt::join(names, ", "), parts.size());
    names.push_back(fmt::format(
        "{}{}{}",
        withNodes && !first.inNetwork() ? fmt::format("node{}.", rangeOf(first.node, last.node)) : "",
        nameOf(first.kind), rangeOf(first.number, last.number)));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

/// Draws each of the links that it is given once, under the end that is higher in the machine.
class Forest {
 public:
  Forest(const Cluster& cluster, bool withNodes) : cluster_(cluster), withNodes_(withNodes) {}

  void add(const Cluster::Link& link) {
    const auto [upper, lower] =
        std::minmax(link.a, link.b, [&](PartId a, PartId b) { return rankOf(a) < rankOf(b); });
    below_[rankOf(upper)].push_back({lower, labelOf(link)});
  }

  std::string draw() {
    constexpr std::size_t kMostTrees = 12;
    for (std::size_t trees = 0; !below_.empty(); ++trees) {
      if (trees == kMostTrees)
        return text_ + fmt::format("  ... and the links of {} more parts\n", below_.size());
      const PartId root = below_.begin()->first.second;
      text_ += fmt::format("  {}\n", nameOf(cluster_.members[root].part, withNodes_));
      drawBelow(root, "  ");
    }
    return text_;
  }

 private:
  using Order = std::pair<int, PartId>;

  [[nodiscard]] Order rankOf(PartId id) const {
    constexpr std::array kDepths{7, 0, 2, 1, 6, 5, 4, 3};  // By kind.
    return {kDepths.at(indexOf(cluster_.members[id].part.kind)), id};
  }

  void drawBelow(PartId parent, const std::string& indent) {
    constexpr std::size_t kDeepest = 200;
    struct Branch {
      std::vector<Part> parts;
      std::string label;
      std::optional<PartId> expands;
    };
    auto children = std::move(below_.extract(rankOf(parent)).mapped());
    std::ranges::sort(children);
    std::vector<Branch> branches;
    for (const auto& [id, label] : children) {
      const Part part = cluster_.members[id].part;
      const bool expands = part.kind == PartKind::Pcie && indent.size() < kDeepest;
      auto like = std::ranges::find_if(branches, [&, &text = label](const Branch& branch) {
        return !expands && branch.label == text && branch.parts.front().kind == part.kind;
      });
      if (like == branches.end())
        like = branches.insert(like, {{}, label, expands ? std::optional(id) : std::nullopt});
      like->parts.push_back(part);
    }
    for (const Branch& branch : branches) {
      const bool isLast = &branch == &branches.back();
      text_ += fmt::format("{}{} {}  ({})\n", indent, isLast ? "└─" : "├─",
                           foldedNames(branch.parts, withNodes_), branch.label);
      if (branch.expands && below_.contains(rankOf(*branch.expands)))
        drawBelow(*branch.expands, indent + (isLast ? "   " : "│  "));
    }
  }

  const Cluster& cluster_;
  bool withNodes_;
  std::map<Order, std::vector<std::pair<PartId, std::string>>> below_;
  std::string text_;
};

using Rates = std::map<std::pair<std::uint32_t, std::uint32_t>, Rate>;

std::string drawMatrix(const Rates& rates, std::uint32_t devices) {
  if (rates.empty()) return "";
  std::string text = "  GB/s  ";
  for (std::uint32_t to = 0; to < devices; ++to)
    text += fmt::format("{:>7}", nameOf(Part{.number = to}, false));
  for (std::uint32_t from = 0; from < devices; ++from) {
    text += fmt::format("\n  {:6}", nameOf(Part{.number = from}, false));
    for (std::uint32_t to = 0; to < devices; ++to) {
      const auto rate = rates.find(std::minmax(from, to));
      text += rate == rates.end() ? fmt::format("{:>7}", from == to ? "X" : ".")
                                  : fmt::format("{:7.4g}", inGigabytesPerSecond(rate->second));
    }
  }
  return text + '\n';
}

struct Point {
  double x = 0;
  double y = 0;
};

std::map<PartId, Point> placeInRows(const Cluster& cluster, Point& size) {
  constexpr std::size_t kMostDevices = 32;
  constexpr Point kStep{72, 90};
  const std::uint32_t lastNode =
      cluster.members[cluster.devices[std::min(cluster.devices.size(), kMostDevices) - 1]].part.node;
  const auto rows =
      partsInRows(cluster, [&](PartId id) { return cluster.members[id].part.node <= lastNode; });
  for (const std::vector<PartId>& row : rows)
    size.x = std::max(size.x, kStep.x * static_cast<double>(std::max<std::size_t>(row.size(), 8)));
  std::map<PartId, Point> places;
  for (const std::vector<PartId>& row : rows) {
    size.y += kStep.y;
    for (std::size_t i = 0; i < row.size(); ++i)
      places[row[i]] = {size.x * (static_cast<double>(i) + 0.5) / static_cast<double>(row.size()),
                        size.y - 20};
  }
  size.y += 2 * kStep.y;
  return places;
}

pugi::xml_node addElement(pugi::xml_node parent, const char* name,
                          std::initializer_list<std::pair<const char*, std::string>> attributes,
                          const std::string& text = "") {
  pugi::xml_node element = parent.append_child(name);
  for (const auto& [key, value] : attributes) element.append_attribute(key) = value.c_str();
  if (!text.empty()) element.text() = text.c_str();
  return element;
}

std::string pixels(double length) { return fmt::format("{:.1f}", length); }

}  // namespace

std::string labelOf(const Cluster::Link& link) {
  if (link.nominal == models::kUnlimited) return "no limit";
  const double each = inGigabytesPerSecond(link.nominal) / static_cast<double>(link.count);
  return fmt::format("{}{:.5g} GB/s, {}", link.count > 1 ? fmt::format("{} x ", link.count) : "", each,
                     toString(link.latency));
}

std::vector<std::vector<PartId>> partsInRows(const Cluster& cluster,
                                             const std::function<bool(PartId)>& isWanted) {
  constexpr std::size_t kMostInRow = 80;
  std::vector<std::vector<PartId>> rows;
  for (const PartKind kind : {PartKind::Spine, PartKind::Leaf, PartKind::Net, PartKind::Cpu, PartKind::Nic,
                              PartKind::Pcie, PartKind::Device, PartKind::Switch}) {
    std::vector<PartId> row;
    for (std::size_t i = 0; i < cluster.members.size() && row.size() < kMostInRow; ++i) {
      const auto id = idAt<PartId>(i);
      if (cluster.members[id].part.kind == kind && isWanted(id)) row.push_back(id);
    }
    if (!row.empty()) rows.push_back(row);
  }
  return rows;
}

std::string drawAsText(const Cluster& cluster) {
  constexpr std::uint32_t kWidestMatrix = 16;
  const auto devices = static_cast<std::uint32_t>(
      std::ranges::count(cluster.devices, 0U, [&](PartId id) { return cluster.members[id].part.node; }));
  Forest node(cluster, false);
  Forest network(cluster, cluster.nodes > 1);
  Rates direct;
  std::map<Part, std::vector<Part>> users;
  for (const Cluster::Link& link : cluster.links) {
    const auto [a, b] = std::minmax({cluster.members[link.a].part, cluster.members[link.b].part});
    if (link.linkClass >= LinkClass::Nic) {
      network.add(link);
    } else if (a.node > 0) {
      continue;
    } else if (b.kind == PartKind::Device && devices <= kWidestMatrix) {
      direct[{a.number, b.number}] = link.nominal;
    } else if (a.kind == PartKind::Device && b.kind == PartKind::Nic && !link.forward) {
      users[b].push_back(a);
    } else {
      node.add(link);
    }
  }
  std::string text = (cluster.nodes > 1 ? "Node 0\n" : "Node\n") + drawMatrix(direct, devices) + node.draw();
  std::vector<std::string> nics;
  for (const auto& [nic, served] : users) {
    if (nics.size() < 4)
      nics.push_back(fmt::format("{} serves {}", nameOf(nic, false), foldedNames(served, false)));
  }
  if (!nics.empty())
    text += fmt::format("  {}{}\n", fmt::join(nics, "; "), users.size() > nics.size() ? "; and so on" : "");
  const std::string between = network.draw();
  return between.empty() ? text : text + "\nNetwork\n" + between;
}

std::string drawAsSvg(const Cluster& cluster, std::string_view title) {
  constexpr std::array kColours{"#1b7837", "#777777", "#762a83", "#2166ac", "#b35806"};  // By class of link.
  constexpr std::size_t kMostInLegend = 4;
  Point size;
  const std::map<PartId, Point> places = placeInRows(cluster, size);
  pugi::xml_document document;
  const pugi::xml_node svg = addElement(document, "svg",
                                        {{"xmlns", "http://www.w3.org/2000/svg"},
                                         {"width", pixels(size.x)},
                                         {"height", pixels(size.y)},
                                         {"font-family", "sans-serif"},
                                         {"font-size", "11"}});
  addElement(svg, "rect", {{"width", "100%"}, {"height", "100%"}, {"fill", "white"}});
  const std::string omitted = places.size() < cluster.members.size()
                                  ? fmt::format(" ({} of {} parts)", places.size(), cluster.members.size())
                                  : "";
  addElement(svg, "text", {{"x", "8"}, {"y", "22"}, {"font-size", "15"}}, printable(title) + omitted);
  std::map<LinkClass, std::set<std::string>> legend;
  for (const Cluster::Link& link : cluster.links) {
    if (!places.contains(link.a) || !places.contains(link.b)) continue;
    const Point a = places.at(link.a);
    const Point b = places.at(link.b);
    const double sag = a.y == b.y ? std::min(20 + std::abs(a.x - b.x) / 2.5, 240.0) : 0;
    const pugi::xml_node path =
        addElement(svg, "path",
                   {{"d", fmt::format("M{:.1f} {:.1f} Q{:.1f} {:.1f} {:.1f} {:.1f}", a.x, a.y,
                                      (a.x + b.x) / 2, (a.y + b.y) / 2 + sag, b.x, b.y)},
                    {"fill", "none"},
                    {"stroke", kColours.at(indexOf(link.linkClass))},
                    {"stroke-width", std::to_string(std::min<std::int64_t>(link.count, 4))}});
    addElement(path, "title", {},
               fmt::format("{}-{}: {}", cluster.nameOf(link.a), cluster.nameOf(link.b), labelOf(link)));
    if (link.forward && legend[link.linkClass].size() < kMostInLegend)
      legend[link.linkClass].insert(labelOf(link));
  }
  for (const auto& [id, at] : places) {
    const Part part = cluster.members[id].part;
    const pugi::xml_node box =
        addElement(svg, "g", {{"transform", fmt::format("translate({:.1f} {:.1f})", at.x, at.y)}});
    addElement(box, "rect",
               {{"x", "-27"},
                {"y", "-12"},
                {"width", "54"},
                {"height", "24"},
                {"rx", "4"},
                {"fill", part.kind == PartKind::Device ? "#d9f0d3" : "#f2f2f2"},
                {"stroke", "#333333"}});
    addElement(box, "text", {{"y", "4"}, {"text-anchor", "middle"}}, nameOf(part, false));
    addElement(box, "title", {}, cluster.nameOf(id));
  }
  double y = size.y - 14 * static_cast<double>(legend.size());
  for (const auto& [linkClass, labels] : legend) {
    addElement(svg, "text", {{"x", "8"}, {"y", pixels(y)}, {"fill", kColours.at(indexOf(linkClass))}},
               fmt::format("{}: {}", nameOf(linkClass), fmt::join(labels, "; ")));
    y += 14;
  }
  std::ostringstream text;
  document.save(text, " ");
  return text.str();
}

}  // namespace planverify::tools
