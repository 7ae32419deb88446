#include "models/machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>

#include "models/quantity.h"
#include "models/text.h"

namespace planverify::models {
namespace {

constexpr std::array<std::string_view, 4> kProvenances{"sourced", "fitted", "assumed", "given"};
constexpr std::array<std::string_view, 5> kWirings{"switch", "mesh", "torus", "shared", "graph"};
constexpr std::array<std::string_view, 5> kFabrics{"flat", "fat-tree", "rail", "rail-only", "torus"};
constexpr std::array kLinkClasses{LinkClass::Link, LinkClass::Pcie, LinkClass::Cpu, LinkClass::Nic,
                                  LinkClass::Fabric};
constexpr std::int64_t kLargestCount = 65'536;

void parseInto(Rate& field, std::string_view text) { field = parseRate(text); }
void parseInto(Duration& field, std::string_view text) { field = parseDuration(text); }
void parseInto(MeanBytes& field, std::string_view text) {
  const auto [number, unit] = splitQuantity(text);
  field.count = unit.empty() || unit == "B" ? number : NAN;
  if (!(field.count >= 0.01 && field.count <= kLargestCount))
    field.count = static_cast<double>(parseBytes(text).count);
}
void parseInto(std::int64_t& field, std::string_view text) {
  field = toNumber<std::int64_t>(text).value_or(0);
  if (field < 1 || field > kLargestCount)
    throw std::invalid_argument(fmt::format("{} is not a count from 1 to {}", inQuotes(text), kLargestCount));
}
void parseInto(Copier& field, std::string_view text) {
  field = idAt<Copier>(positionAmong(std::array<std::string_view, 2>{"threads", "engine"}, text));
}
void parseInto(Shape& field, std::string_view text) {
  field.clear();
  std::int64_t product = 1;
  for (const std::string_view length : split(text, 'x')) {
    field.push_back(toNumber<std::int32_t>(trimmed(length)).value_or(0));
    product *= field.back();
    if (product < 1 || product > kLargestCount) {
      throw std::invalid_argument(fmt::format("{} is not a shape such as 4x4x2, of at most {} in all",
                                              inQuotes(text), kLargestCount));
    }
  }
}
void parseInto(Ratio& field, std::string_view text) {
  const std::vector<std::string_view> sides = split(text, ':');
  field.value = toNumber<double>(sides[0]).value_or(NAN) /
                (sides.size() == 1 ? 1 : toNumber<double>(sides[1]).value_or(NAN));
  if (sides.size() > 2 || !(field.value >= 1e-3 && field.value <= 1e3))
    throw std::invalid_argument(fmt::format("{} is not a ratio such as 2, 2:1 or 3:2", inQuotes(text)));
}

/// The one list of parameter names. `visitOptional` gets those that a machine can do without.
template <class Visit, class VisitOptional>
void forEachField(Machine& machine, Visit visit, VisitOptional visitOptional) {
  const auto visitLink = [&](const std::string& name, Link& link) {
    visit(name + ".bandwidth", link.bandwidth);
    visit(name + ".latency", link.latency);
  };
  const auto visitProtocol = [&](const std::string& name, ProtocolCosts& costs) {
    visit(name + ".message", costs.message);
    visit(name + ".in_flight", costs.inFlight);
  };
  visit("node.devices", machine.devicesPerNode);
  visit("device.multiprocessors", machine.multiprocessors);
  visit("multiprocessor.threads", machine.threadsPerMultiprocessor);
  visit("multiprocessor.blocks", machine.blocksPerMultiprocessor);
  visit("block.bandwidth", machine.blockBandwidth);
  visitOptional("block.copies", machine.copier);
  visit("block.join", machine.join);
  visit("block.fence", machine.fence);
  visitLink("memory", machine.memory);
  visitLink("link", machine.link);
  visitOptional("link.fan_cost", machine.fanCost);
  visitOptional("switch.bandwidth", machine.switchBandwidth);
  visitOptional("switch.reduction", machine.switchReduction);
  visitOptional("pcie.bandwidth", machine.pcie.bandwidth);
  visitOptional("pcie.latency", machine.pcie.latency);
  visitOptional("cpu.bandwidth", machine.cpu.bandwidth);
  visitOptional("cpu.latency", machine.cpu.latency);
  visitOptional("node.shape", machine.nodeShape);
  visitOptional("nic.count", machine.nicsPerNode);
  visitLink("nic", machine.nic);
  visitOptional("fabric.leaf_nodes", machine.nodesPerLeaf);
  visitOptional("fabric.spines", machine.spines);
  visitOptional("fabric.oversubscription", machine.oversubscription);
  visitOptional("fabric.shape", machine.fabricShape);
  visitOptional("fabric.bandwidth", machine.uplink.bandwidth);
  visitOptional("fabric.latency", machine.uplink.latency);
  visit("copy_engine.count", machine.copyEngines);
  visitLink("copy_engine", machine.copyEngine);
  visit("proxy.latency", machine.proxyLatency);
  visit("proxy.request", machine.proxyRequest);
  visit("mscclpp.launch", machine.mscclppLaunch);
  visit("mscclpp.op", machine.mscclppOp);
  visitOptional("mscclpp.move", machine.mscclppMove);
  visit("msccl.launch", machine.mscclLaunch);
  visitOptional("msccl.launch_interval", machine.launchInterval);
  visit("msccl.step", machine.mscclStep);
  visit("msccl.threads", machine.mscclThreads);
  visitOptional("msccl.posting_threads", machine.postingThreads);
  visitOptional("msccl.packet_cost", machine.packetCost);
  visitProtocol("msccl.simple", machine.simple);
  visitProtocol("msccl.ll", machine.ll);
  visitProtocol("msccl.ll128", machine.ll128);
}

/// `0.5x`.
std::optional<double> factorIn(std::string_view value) {
  return value.ends_with('x') ? toNumber<double>(value.substr(0, value.size() - 1)) : std::nullopt;
}

/// The number that starts `value`, times the factor, with the same unit.
std::string scaled(const std::string& value, double factor) {
  const auto [number, unit] = splitQuantity(value);
  return fmt::format("{:.12g}{}{}", number * factor, value.find(' ') == std::string::npos ? "" : " ", unit);
}

void overrideWires(Layout& layout, std::string_view name, std::optional<double> factor) {
  const auto change = [&](auto& own) {
    if (own && factor) {
      parseInto(*own, scaled(toString(*own), *factor));
    } else {
      own.reset();
    }
  };
  const std::vector<std::string_view> path = split(name, '.');
  for (Wire& wire : layout.wires) {
    if (nameOf(wire.linkClass()) != path.front() || wire.bandwidth == kUnlimited) continue;
    if (path.back() == "bandwidth") change(wire.bandwidth);
    if (path.back() == "latency") change(wire.latency);
  }
}

[[noreturn]] void refuseName(std::string_view name) {
  std::vector<std::string> related = parameterNames();
  const std::string_view group = name.substr(0, name.find('.'));
  std::erase_if(related, [&](const std::string& other) { return split(other, '.').front() != group; });
  throw std::invalid_argument(fmt::format("there is no such parameter; choose from {}",
                                          fmt::join(related.empty() ? parameterNames() : related, ", ")));
}

void setField(Machine& machine, Parameter parameter) {
  const std::optional<double> factor = factorIn(parameter.value);
  if (factor) {
    const Parameter* const present = findParameter(machine, parameter.name);
    if (present == nullptr) throw std::invalid_argument("the machine gives it no value to scale");
    parameter.value = scaled(present->value, *factor);
    if (present->provenance == Provenance::Assumed) parameter.provenance = Provenance::Assumed;
  }
  std::vector<Parameter>& listed = machine.parameters;
  auto place = listed.begin();  // The list keeps the order of the fields.
  bool found = false;
  const auto visit = [&](bool isOptional, const std::string& name, auto& field) {
    if (found) return;
    const bool isListed = place != listed.end() && place->name == name;
    found = name == parameter.name;
    if (!found) {
      place += isListed ? 1 : 0;
      return;
    }
    const bool removes = isOptional && parameter.value == "none";
    std::remove_reference_t<decltype(field)> value{};
    if (!removes) parseInto(value, parameter.value);
    field = value;
    if (isListed) place = listed.erase(place);
    if (!removes) listed.insert(place, parameter);
  };
  forEachField(
      machine, [&](const std::string& name, auto& field) { visit(false, name, field); },
      [&](const std::string& name, auto& field) { visit(true, name, field); });
  if (!found) refuseName(parameter.name);
  overrideWires(machine.layout, parameter.name, factor);
}

void setWiring(Machine& machine, std::string_view typed) {
  machine.wiring = idAt<Wiring>(positionAmong(kWirings, typed));
  if (machine.wiring != Wiring::Graph) {
    machine.layout = {};
  } else if (machine.layout.wires.empty()) {
    throw std::invalid_argument("a graph needs a machine file that lists its links");
  }
}

bool hasSwitch(const Machine& machine) {
  return machine.wiring == Wiring::Switch || !machine.layout.partsOf(PartKind::Switch).empty();
}

std::optional<std::string> whyUnusedByFabric(const Machine& machine, std::string_view name) {
  if (machine.layout.isWholeCluster()) {
    if ((name == "fabric.bandwidth" || name == "fabric.latency") && machine.layout.has(LinkClass::Fabric))
      return std::nullopt;
    return "the machine's file lists its whole network";
  }
  const bool hasSpines = machine.fabric == Fabric::FatTree || machine.fabric == Fabric::Rail;
  const bool isTorus = machine.fabric == Fabric::Torus;
  bool isUsed = name == "fabric" || hasSpines || isTorus;
  if (name == "fabric.shape") isUsed = isTorus;
  if (name == "fabric.leaf_nodes" || name == "fabric.spines") isUsed = hasSpines;
  if (!isUsed) return fmt::format("the fabric is {}; set fabric too", nameOf(machine.fabric));
  if (name == "fabric.oversubscription" && machine.uplink.bandwidth > Rate{})
    return "fabric.bandwidth sets the rate between switches";
  return std::nullopt;
}

}  // namespace

std::string_view nameOf(Provenance provenance) { return kProvenances.at(indexOf(provenance)); }
std::string_view nameOf(Wiring wiring) { return kWirings.at(indexOf(wiring)); }
std::string_view nameOf(Fabric fabric) { return kFabrics.at(indexOf(fabric)); }

Provenance parseProvenance(std::string_view text) {
  return idAt<Provenance>(positionAmong(kProvenances, text));
}

std::vector<std::string> parameterNames() {
  std::vector<std::string> names;
  Machine machine;
  const auto note = [&](const std::string& name, const auto& /*field*/) { names.push_back(name); };
  forEachField(machine, note, note);
  return names;
}

const Parameter* findParameter(const Machine& machine, std::string_view name) {
  const auto found = std::ranges::find(machine.parameters, name, &Parameter::name);
  return found == machine.parameters.end() ? nullptr : &*found;
}

void setParameter(Machine& machine, Parameter parameter) {
  parameter.value = std::string(trimmed(parameter.value));
  try {
    if (parameter.name == "wiring") {
      setWiring(machine, parameter.value);
    } else if (parameter.name == "fabric") {
      machine.fabric = idAt<Fabric>(positionAmong(kFabrics, parameter.value));
    } else {
      setField(machine, parameter);
    }
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", parameter.name, error.what()));
  }
}

void assumeParameters(Machine& machine) {
  for (Parameter& parameter : machine.parameters) {
    parameter.provenance = Provenance::Assumed;
    if (!parameter.source.starts_with("As on ")) parameter.source = "As on " + machine.name;
  }
}

void fillInDefaults(Machine& machine) {
  const auto assume = [&](const std::string& name, const std::string& value, const std::string& reason) {
    if (findParameter(machine, name) != nullptr || whyUnused(machine, name)) return;
    Layout layout = std::move(machine.layout);  // Links keep their own values.
    machine.layout = {};
    setParameter(machine, {name, value, Provenance::Assumed, reason});
    machine.layout = std::move(layout);
  };
  assume("pcie.bandwidth", "24 GB/s", "PCIe 4 x16, as NCCL plans with it");
  assume("pcie.latency", "250 ns", "One PCIe hop");
  assume("cpu.bandwidth", "16 GB/s", "Between AMD sockets, as NCCL plans with it");
  assume("cpu.latency", "250 ns", "One hop between sockets");
  assume("fabric.leaf_nodes", machine.fabric == Fabric::Rail ? "32" : "4", "Half of a 64-port switch");
  assume("fabric.spines", "1", "Traffic is spread evenly over all spines, which then act as one");
  assume("fabric.oversubscription", "1", "A switch has as much bandwidth upwards as to its nodes");
  assume("fabric.latency", "300 ns", "One more switch and cable");
  if (machine.layout.has(LinkClass::Fabric))
    assume("fabric.bandwidth", toString(machine.nic.bandwidth), "As nic.bandwidth");
}

std::optional<std::string> whyUnused(const Machine& machine, std::string_view name) {
  const std::string_view group = name.substr(0, name.find('.'));
  const Layout& layout = machine.layout;
  const bool isGraph = machine.wiring == Wiring::Graph;
  if (group == "fabric") return whyUnusedByFabric(machine, name);
  if (name == "node.devices" && isGraph) return "the machine's links say how many devices it has";
  if (name == "node.shape" && machine.wiring != Wiring::Torus) return "the wiring is not torus";
  if (name == "nic.count" && (layout.has(LinkClass::Nic) || !layout.partsOf(PartKind::Nic).empty()))
    return "the machine's links say how many NICs it has";
  if (group == "switch" && !hasSwitch(machine)) return "the machine's devices share no switch";
  for (const LinkClass linkClass : kLinkClasses) {
    const bool isImplied =
        linkClass == LinkClass::Nic ? !layout.isWholeCluster() : linkClass == LinkClass::Link && !isGraph;
    if (group == nameOf(linkClass) && !isImplied && !layout.has(linkClass))
      return "the machine has no link of that class";
  }
  return std::nullopt;
}

const Link& linkOf(const Machine& machine, LinkClass linkClass) {
  return *std::array{&machine.link, &machine.pcie, &machine.cpu, &machine.nic, &machine.uplink}.at(
      indexOf(linkClass));
}

}  // namespace planverify::models
