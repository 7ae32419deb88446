#include "models/import/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "models/add_once.h"
#include "models/machine_file.h"
#include "models/presets.h"

namespace planverify::models {
namespace {

/// Gives each part the lowest index among those that it is joined to, directly or not.
std::vector<std::size_t> groupsOf(std::size_t count,
                                  const std::function<bool(std::size_t, std::size_t)>& joins) {
  std::vector<std::size_t> group(count);
  std::iota(group.begin(), group.end(), 0);
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (group[i] == group[j] || !joins(j, i)) continue;
      const auto [kept, merged] = std::minmax({group[i], group[j]});
      std::ranges::replace(group, merged, kept);
    }
  }
  return group;
}

}  // namespace

Import::Import(std::string file, const std::optional<std::string>& chosenBase) : file_(std::move(file)) {
  if (chosenBase) chosenBase_ = presetMachine(lowerCase(*chosenBase));
}

void Import::start(std::string_view format, std::string_view guess, std::string_view reason) {
  machine = chosenBase_ ? *chosenBase_ : presetMachine(guess);
  machine.filledIn.clear();
  if (!chosenBase_) {
    assumeParameters(machine);
    fillIn(fmt::format("What the file leaves out is as on {}, since {}; --base names another preset", guess,
                       reason));
  }
  machine.format = format;
  machine.description = fmt::format("Read as {}, completed from {}", format, machine.name);
}

void Import::link(const Wire& wire) {
  const auto [place, isNew] = linked_.try_emplace(std::minmax(wire.a, wire.b), layout.wires.size());
  if (isNew) return layout.add(wire);
  Wire& known = layout.wires[place->second];
  if (known.bandwidth == wire.bandwidth) {
    known.count += wire.count;
  } else if (known.bandwidth < wire.bandwidth) {
    known = wire;
  }
}

void Import::warn(std::size_t line, std::string_view message) {
  if (!hasWarnedEnough()) machine.warnings.push_back(fmt::format("{}:{}: {}", file_, line, message));
}

void Import::fillIn(std::string note) { addOnce(machine.filledIn, std::move(note)); }

void Import::give(const std::string& parameter, const std::string& value) {
  setParameter(machine, {parameter, value, Provenance::Given, std::filesystem::path(file_).filename()});
}

void Import::adoptValues(const std::function<std::string(Rate)>& spell) {
  std::map<LinkClass, Wire> highest;
  for (const Wire& wire : layout.wires) {
    if (wire.bandwidth == kUnlimited) continue;
    Wire& top = highest[wire.linkClass()];
    top.bandwidth = std::max(top.bandwidth, wire.bandwidth);
    top.latency = std::max(top.latency, wire.latency);
  }
  for (Wire& wire : layout.wires) {
    const Wire& top = highest[wire.linkClass()];
    if (wire.bandwidth == top.bandwidth) wire.bandwidth.reset();
    if (wire.latency == top.latency) wire.latency.reset();
  }
  for (const auto& [linkClass, top] : highest) {
    if (top.bandwidth) give(fmt::format("{}.bandwidth", nameOf(linkClass)), spell(*top.bandwidth));
    if (top.latency) give(fmt::format("{}.latency", nameOf(linkClass)), toString(*top.latency));
  }
}

Machine Import::finish() && {
  // A preset's latency is of one hop, and a switch puts two hops between peers.
  const bool hasSwitch = !layout.partsOf(PartKind::Switch).empty();
  if (hasSwitch != (machine.wiring == Wiring::Switch) &&
      findParameter(machine, "link.latency")->provenance != Provenance::Given) {
    setParameter(machine, {"link.latency", hasSwitch ? "0.5x" : "2x", Provenance::Assumed,
                           "The same time between peers as on " + machine.name});
  }
  const std::filesystem::path file(file_);
  const std::int64_t devicesInBase = machine.devicesPerNode;
  setLayout(machine, std::move(layout), file.filename());
  if (machine.devicesPerNode != devicesInBase) setParameter(machine, {"nic.count", "none"});
  give("node.devices", std::to_string(machine.devicesPerNode));
  machine.name = file.stem();
  if (!whyUnused(machine, "nic.count"))
    fillIn("The file lists no NIC, so further nodes are reached over the preset's");
  return std::move(machine);
}

void addPcieTree(Import& import, std::span<const Part> parts,
                 const std::function<Reach(std::size_t, std::size_t)>& reachOf) {
  const auto within = [&](Reach reach) {
    return groupsOf(parts.size(), [&](std::size_t i, std::size_t j) { return reachOf(i, j) <= reach; });
  };
  std::vector<Part> tops(parts.begin(), parts.end());  // The highest part above each so far.
  std::uint32_t switches = 0;
  std::uint32_t cpus = 0;
  for (const Reach reach : {Reach::OneSwitch, Reach::Switches, Reach::Socket}) {
    const std::vector<std::size_t> group = within(reach);
    for (std::size_t first = 0; first < parts.size(); ++first) {
      std::map<Part, std::vector<std::size_t>> branches;
      for (std::size_t i = first; group[first] == first && i < parts.size(); ++i) {
        if (group[i] == first) branches[tops[i]].push_back(i);
      }
      if (branches.size() < (reach == Reach::Socket ? 1 : 2)) continue;
      const Part parent =
          reach == Reach::Socket ? Part{0, PartKind::Cpu, cpus++} : Part{0, PartKind::Pcie, switches++};
      for (const auto& [top, below] : branches) {
        import.link({top, parent});
        for (const std::size_t i : below) tops[i] = parent;
      }
    }
  }
  import.layout.addMesh(numberedParts(PartKind::Cpu, cpus));
}

}  // namespace planverify::models
