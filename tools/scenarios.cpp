#include "tools/scenarios.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <stdexcept>

#include "models/quantity.h"
#include "models/text.h"

namespace planverify::tools {
namespace {

using models::inQuotes;
using models::split;
using models::toNumber;
using models::trimmed;
using Devices = std::vector<std::size_t>;

constexpr std::size_t kMostScenarios = 100'000;
constexpr std::string_view kNone = "none";

[[noreturn]] void refuseCount() {
  throw std::invalid_argument(
      fmt::format("that makes over {} scenarios; sweep fewer values", kMostScenarios));
}

/// `10..100GB/s:10` is ten even steps. Without a count the step is 1.
void addRange(std::string_view item, std::vector<std::string>& values) {
  const std::size_t dots = item.find("..");
  const std::size_t colon = std::min(item.find(':', dots), item.size());
  const auto [first, firstUnit] = splitQuantity(item.substr(0, dots));
  const auto [last, unit] = splitQuantity(item.substr(dots + 2, colon - dots - 2));
  const double count = colon == item.size() ? std::abs(last - first) + 1
                                            : toNumber<double>(item.substr(colon + 1)).value_or(NAN);
  if (!std::isfinite(first + last) || !(count >= 2) || count != std::floor(count) ||
      (!firstUnit.empty() && firstUnit != unit)) {
    throw std::invalid_argument(fmt::format(
        "{} is not a range; write FIRST..LAST:COUNT in one unit, such as 10..100GB/s:10", inQuotes(item)));
  }
  if (count > kMostScenarios) refuseCount();
  for (std::int64_t i = 0; i < std::llround(count); ++i) {
    const double number = first + (last - first) * static_cast<double>(i) / (count - 1);
    values.push_back(number < 0.1 ? fmt::format("{:.4g}{}", number, unit)
                                  : fmt::format("{}{}", std::round(number * 1e4) / 1e4, unit));
  }
}

/// `NAME=A,B`.
std::pair<std::string, std::vector<std::string>> nameAndValues(std::string_view typed,
                                                               std::string_view example) {
  const std::size_t equals = typed.find('=');
  if (equals == std::string_view::npos || equals != typed.rfind('=')) {
    throw std::invalid_argument(fmt::format(
        "{} is not one NAME=VALUE, such as {}; repeat the option for more names", inQuotes(typed), example));
  }
  std::vector<std::string> values;
  for (const std::string_view item : split(typed.substr(equals + 1), ',')) {
    if (item.find("..") == std::string_view::npos) {
      values.emplace_back(trimmed(item));
    } else {
      addRange(item, values);
    }
  }
  return {models::lowerCase(trimmed(typed.substr(0, equals))), values};
}

void checkTarget(std::string_view target) {
  const std::size_t dash = target.find('-');
  (void)models::parseParts(target.substr(0, dash));
  if (dash != std::string_view::npos) (void)models::parseParts(target.substr(dash + 1));
}

/// `50%`, `0.5x` or `0.5`.
double parseShare(std::string_view text) {
  const auto [number, unit] = splitQuantity(text);
  const double share = unit == "%" ? number / 100 : unit.empty() || unit == "x" ? number : NAN;
  if (share >= 1e-6 && share <= 1) return share;
  throw std::invalid_argument(fmt::format(
      "{} is not the share of its rate that is left, such as 50% or 0.5; --fail takes all", inQuotes(text)));
}

std::size_t parseNodes(std::string_view text) {
  const std::size_t nodes = toNumber<std::size_t>(text).value_or(0);
  if (nodes == 0)
    throw std::invalid_argument(fmt::format("nodes: {} is not a count above 0", inQuotes(text)));
  return nodes;
}

void dealOverNodes(const models::Topology& topology, Devices& devices) {
  std::map<std::size_t, std::size_t> dealt;
  std::vector<std::pair<std::size_t, std::size_t>> byTurn;
  for (const std::size_t device : devices) {
    const models::Cluster& cluster = topology.cluster();
    byTurn.emplace_back(dealt[cluster.members[cluster.devices[device]].part.node]++, device);
  }
  std::ranges::sort(byTurn);
  std::ranges::transform(byTurn, devices.begin(), [](const auto& turn) { return turn.second; });
}

Placer parsePlacement(const std::string& typed) {
  using models::Topology;
  if (typed == "default") return [](const Topology&, Devices&) {};
  if (typed == "reverse") return [](const Topology&, Devices& devices) { std::ranges::reverse(devices); };
  if (typed == "round-robin") return dealOverNodes;
  if (const auto seed =
          typed.starts_with("random-") ? toNumber<std::uint32_t>(typed.substr(7)) : std::nullopt) {
    // std::shuffle differs between standard libraries.
    return [seed](const Topology&, Devices& devices) {
      std::mt19937 random(*seed);
      for (std::size_t left = devices.size(); left > 1; --left)
        std::swap(devices[left - 1], devices[random() % left]);
    };
  }
  Devices listed;
  for (const std::string_view item : split(typed, ',')) {
    const auto device = toNumber<std::size_t>(trimmed(item));
    if (!device) {
      throw std::invalid_argument(fmt::format(
          "{} is not default, reverse, round-robin, random:COUNT, or a device for each rank, such as 0,2,1,3",
          inQuotes(typed)));
    }
    listed.push_back(*device);
  }
  return [listed](const Topology&, Devices& devices) {
    if (listed.size() != devices.size()) {
      throw std::invalid_argument(fmt::format(
          "the placement lists {} devices for {} ranks; give one for each", listed.size(), devices.size()));
    }
    devices = listed;
  };
}

/// The first devices of each node.
Devices seatsWith(std::size_t perNode, const models::Machine& machine, std::size_t ranks) {
  const std::size_t devicesPerNode = machine.devicesPerNode;
  if (perNode > devicesPerNode) {
    throw std::invalid_argument(fmt::format("gpus_per_node is {} and a node of {} has {}; lower it", perNode,
                                            machine.name, devicesPerNode));
  }
  Devices devices;
  for (std::size_t rank = 0; rank < ranks; ++rank)
    devices.push_back(rank / perNode * devicesPerNode + rank % perNode);
  return devices;
}

}  // namespace

void WhatIf::addAxis(Axis axis) {
  if (std::ranges::find(axes_, axis.name, &Axis::name) != axes_.end())
    throw std::invalid_argument(
        fmt::format("{} is given twice; list its values once, with commas", axis.name));
  axes_.push_back(std::move(axis));
  checkCount();
}

void WhatIf::checkCount() const {
  if (count() > kMostScenarios) refuseCount();
}

void WhatIf::addSet(std::string_view typed) {
  auto [name, values] = nameAndValues(typed, "nic.bandwidth=25GB/s,50GB/s");
  const std::string target = name.substr(0, name.rfind('.'));
  const bool isBandwidth = name.ends_with(".bandwidth");
  Apply apply = [parameter = name](Scenario& scenario, const std::string& value) {
    setParameter(scenario.machine, {parameter, value, models::Provenance::Given, "--set"});
  };
  if (name == "nodes") {
    apply = [](Scenario& scenario, const std::string& value) { scenario.nodes = parseNodes(value); };
  } else if ((isBandwidth || name.ends_with(".latency")) &&
             target.find_first_of("0123456789") != std::string::npos) {
    checkTarget(target);
    apply = [=](Scenario& scenario, const std::string& value) {
      scenario.changes.push_back(isBandwidth
                                     ? models::Change{.target = target, .bandwidth = parseRate(value)}
                                     : models::Change{.target = target, .latency = parseDuration(value)});
    };
  }
  addAxis({name, values, apply});
}

void WhatIf::addFail(std::string_view typed) {
  const auto earlier =
      std::ranges::count_if(axes_, [](const Axis& axis) { return axis.name.starts_with("fail"); });
  Axis axis{earlier == 0 ? "fail" : fmt::format("fail{}", earlier + 1)};
  for (const std::string_view target : split(typed, ',')) {
    if (axis.values.emplace_back(trimmed(target)) != kNone) checkTarget(target);
  }
  axis.apply = [](Scenario& scenario, const std::string& target) {
    if (target != kNone) scenario.changes.push_back({target, 0});
  };
  addAxis(axis);
}

void WhatIf::addSlow(std::string_view typed) {
  const auto [name, values] = nameAndValues(typed, "gpu0-gpu1=50%");
  checkTarget(name);
  addAxis({"slow." + name, values, [target = name](Scenario& scenario, const std::string& value) {
             if (const double share = parseShare(value); share < 1)
               scenario.changes.push_back({target, share});
           }});
}

void WhatIf::addDelay(std::string_view typed) {
  const auto [name, values] = nameAndValues(typed, "3=20us");
  const auto rank = toNumber<std::size_t>(name.substr(name.starts_with("rank") ? 4 : 0));
  if (!rank) throw std::invalid_argument(fmt::format("{} is not a rank; write 3=20us", inQuotes(name)));
  addAxis({fmt::format("delay.rank{}", *rank), values, [rank](Scenario& scenario, const std::string& value) {
             scenario.delays[*rank] = value == "0" ? Duration{} : parseDuration(value);
           }});
}

void WhatIf::addPlacement(std::string_view typed) {
  constexpr std::string_view kRandom = "random:";
  if (std::ranges::find(axes_, "placement", &Axis::name) == axes_.end()) {
    axes_.push_back({"placement", {}, [](Scenario& scenario, const std::string& value) {
                       scenario.place = parsePlacement(value);
                     }});
  }
  std::vector<std::string>& values = std::ranges::find(axes_, "placement", &Axis::name)->values;
  const bool listsDevices = typed.find_first_not_of("0123456789, ") == std::string_view::npos;
  for (const std::string_view item : listsDevices ? std::vector{typed} : split(typed, ',')) {
    const std::size_t draws =
        item.starts_with(kRandom) ? toNumber<std::size_t>(item.substr(kRandom.size())).value_or(0) : 0;
    if (draws > kMostScenarios) refuseCount();
    for (std::size_t seed = 1; seed <= draws; ++seed) values.push_back(fmt::format("random-{}", seed));
    if (draws == 0) values.emplace_back(trimmed(item));
  }
  checkCount();
}

void WhatIf::check(const MachineChoice& choice) const {
  if (mapping && !group)
    throw std::invalid_argument("--mapping needs --group, to say which groups run the plan");
  if (group && !mapping) throw std::invalid_argument("--group needs --mapping, such as tp=2,pp=2,cp=4");
  for (const Axis& axis : axes_) {
    Scenario scenario{choice.machine()};
    for (const std::string& value : axis.values) {
      if (value.ends_with('x')) scenario.machine = choice.machine();  // Factors would pile up.
      axis.apply(scenario, value);
    }
    if (!scenario.changes.empty()) continue;
    std::optional<std::string> reason;
    for (std::size_t index = 0; index < count(); ++index) {
      reason = whyUnused(scenarioAt(index, choice).machine, axis.name);
      if (!reason) break;
    }
    if (reason) {
      throw std::invalid_argument(
          fmt::format("{} would change nothing on {}: {}", axis.name, choice.machine().name, *reason));
    }
  }
}

std::size_t WhatIf::count() const {
  std::size_t product = 1;
  for (const Axis& axis : axes_) product *= axis.values.size();
  return product;
}

std::vector<std::string> WhatIf::axisNames() const {
  std::vector<std::string> names(axes_.size());
  std::ranges::transform(axes_, names.begin(), &Axis::name);
  return names;
}

std::vector<std::string> WhatIf::valuesOf(std::size_t scenario) const {
  std::vector<std::string> values(axes_.size());
  for (std::size_t i = axes_.size(); i-- > 0; scenario /= axes_[i].values.size())
    values[i] = axes_[i].values[scenario % axes_[i].values.size()];
  return values;
}

std::string WhatIf::nameOf(std::size_t scenario) const {
  std::vector<std::string> pairs = valuesOf(scenario);
  for (std::size_t i = 0; i < pairs.size(); ++i) pairs[i] = fmt::format("{}={}", axes_[i].name, pairs[i]);
  return fmt::format("{}", fmt::join(pairs, " "));
}

Scenario WhatIf::scenarioAt(std::size_t index, const MachineChoice& choice) const {
  Scenario scenario{choice.machine(), choice.nodes};
  const std::vector<std::string> values = valuesOf(index);
  for (std::size_t i = 0; i < axes_.size(); ++i) axes_[i].apply(scenario, values[i]);
  return scenario;
}

models::Groups WhatIf::groupsFor(std::size_t ranks) const {
  if (!mapping) return {};
  models::Groups groups = groupsOf(*mapping, *group);
  if (groups.front().size() == ranks) return groups;
  throw std::invalid_argument(fmt::format("the plan has {} ranks and a {} group has {}; make them agree",
                                          ranks, models::nameOf(*group), groups.front().size()));
}

Setting WhatIf::settingOf(std::size_t index, const MachineChoice& choice, std::size_t ranks) const {
  Scenario scenario = scenarioAt(index, choice);
  const std::size_t world = mapping ? mapping->worldSize() : ranks;
  Devices devices;
  if (mapping && mapping->gpusPerNode) devices = seatsWith(*mapping->gpusPerNode, scenario.machine, world);
  Setting setting{{std::move(scenario.machine), devices.empty() ? world : devices.back() + 1, scenario.nodes,
                   scenario.changes}};
  for (std::size_t rank = devices.size(); rank < world; ++rank)
    devices.push_back(setting.topology.deviceOf(idAt<Rank>(rank)));
  if (scenario.place) {
    scenario.place(setting.topology, devices);
    setting.devices = devices;
  }
  if (!scenario.delays.empty() && scenario.delays.rbegin()->first >= world) {
    throw std::invalid_argument(fmt::format("--delay names rank {}, and the ranks are 0 to {}",
                                            scenario.delays.rbegin()->first, world - 1));
  }

  Devices inGroupOrder;
  const auto seat = [&](std::size_t rank) {
    inGroupOrder.push_back(devices[rank]);
    if (!scenario.delays.empty()) setting.delays.push_back(scenario.delays[rank]);
  };
  for (const std::vector<Rank>& members : groupsFor(ranks)) {
    for (const Rank rank : members) seat(indexOf(rank));
  }
  for (std::size_t rank = inGroupOrder.size(); rank < world; ++rank) seat(rank);
  if (mapping || scenario.place) setting.topology = setting.topology.placedOn(inGroupOrder);
  return setting;
}

}  // namespace planverify::tools
