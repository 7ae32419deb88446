#include "models/cluster.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <stdexcept>

#include "models/fabric.h"
#include "models/text.h"

namespace planverify::models {
namespace {

Rate times(Rate rate, double factor) { return {rate.bytesPerSecond * factor}; }

std::optional<PartId> idOf(const Cluster& cluster, Part part) {
  const auto found = std::ranges::lower_bound(cluster.members, part, {}, &Cluster::Member::part);
  if (found == cluster.members.end() || found->part != part) return std::nullopt;
  return idAt<PartId>(found - cluster.members.begin());
}

ResourceId addResource(Cluster& cluster, Cluster::Resource resource, Rate capacity) {
  cluster.resources.add(resource);
  return cluster.capacities.add(capacity);
}

void addMember(Cluster& cluster, const Machine& machine, Part part) {
  const PartId id = cluster.members.add({part});
  Cluster::Member& member = cluster.members[id];
  const auto add = [&](ResourceClass resourceClass, Rate capacity) -> std::optional<ResourceId> {
    if (capacity == Rate{}) return std::nullopt;
    return addResource(cluster, {resourceClass, id, id}, capacity);
  };
  if (part.kind == PartKind::Switch && machine.wiring != Wiring::Shared) {
    member.transit = add(ResourceClass::Switch, machine.switchBandwidth);
    member.reducer = add(ResourceClass::Reduction, machine.switchReduction);
  }
  if (part.kind != PartKind::Device) return;
  if (machine.wiring == Wiring::Shared && part.number > 0) {
    member.memory = cluster.members[cluster.devices.back()].memory;
    member.copyEngines = cluster.members[cluster.devices.back()].copyEngines;
  } else {
    member.memory = add(ResourceClass::Memory, machine.memory.bandwidth);
    member.copyEngines = add(ResourceClass::CopyEngine,
                             times(machine.copyEngine.bandwidth, static_cast<double>(machine.copyEngines)));
  }
  cluster.devices.push_back(id);
}

void setRate(Cluster& cluster, Cluster::Link& link, Rate rate) {
  if (!link.forward) {
    const auto resourceClass = idAt<ResourceClass>(indexOf(link.linkClass));
    link.forward = addResource(cluster, {resourceClass, link.a, link.b}, rate);
    addResource(cluster, {resourceClass, link.b, link.a}, rate);
  }
  cluster.capacities[*link.forward] = cluster.capacities[idAt<ResourceId>(indexOf(*link.forward) + 1)] = rate;
}

void addLink(Cluster& cluster, const Machine& machine, const Wire& wire) {
  const Link& ofClass = linkOf(machine, wire.linkClass());
  Cluster::Link link{*idOf(cluster, wire.a),
                     *idOf(cluster, wire.b),
                     wire.linkClass(),
                     wire.count,
                     times(wire.bandwidth.value_or(ofClass.bandwidth), static_cast<double>(wire.count)),
                     wire.latency.value_or(ofClass.latency)};
  if (link.nominal != kUnlimited) setRate(cluster, link, link.nominal);
  cluster.links.add(link);
}

std::set<PartId> partsNamed(const Cluster& cluster, std::string_view name) {
  const std::vector<Part> parts = parseParts(name);
  std::vector<PartId> ofKind;
  for (std::size_t i = 0; i < cluster.members.size(); ++i) {
    if (cluster.members[idAt<PartId>(i)].part.kind == parts.front().kind) ofKind.push_back(idAt<PartId>(i));
  }
  const bool namesNode = lowerCase(trimmed(name)).starts_with("node");
  std::set<PartId> ids;
  for (const Part part : parts) {
    std::optional<PartId> id = idOf(cluster, part);
    if (!id && !namesNode && !part.inNetwork() && part.number < ofKind.size()) id = ofKind[part.number];
    if (!id) {
      throw std::invalid_argument(
          fmt::format("the machine has no {}; {}", nameOf(part, namesNode),
                      ofKind.empty() ? "planverify topo show lists its parts"
                                     : fmt::format("it has {} to {}", cluster.nameOf(ofKind.front()),
                                                   cluster.nameOf(ofKind.back()))));
    }
    ids.insert(*id);
  }
  return ids;
}

void changeLink(Cluster& cluster, Cluster::Link& link, const Change& change) {
  link.failed |= change.speed == 0;
  link.latency = change.latency.value_or(link.latency);
  if (change.bandwidth) setRate(cluster, link, times(*change.bandwidth, static_cast<double>(link.count)));
  if (link.forward && !link.failed)
    setRate(cluster, link, times(cluster.capacities[*link.forward], change.speed));
}

void changeParts(Cluster& cluster, const std::set<PartId>& parts, const Change& change) {
  std::set<ResourceId> slowed;
  for (const PartId id : parts) {
    Cluster::Member& member = cluster.members[id];
    member.speed *= change.speed;
    for (const auto& resource : {member.memory, member.copyEngines, member.transit, member.reducer}) {
      if (resource && change.speed > 0) slowed.insert(*resource);
    }
  }
  for (const ResourceId id : slowed) cluster.capacities[id] = times(cluster.capacities[id], change.speed);

  const PartKind kind = cluster.members[*parts.begin()].part.kind;
  for (Cluster::Link& link : cluster.links) {
    if (!parts.contains(link.a) && !parts.contains(link.b)) continue;
    // A slow device keeps its links, and a slow NIC its link to the host.
    const bool isAffected = kind == PartKind::Nic      ? link.linkClass == LinkClass::Nic
                            : kind == PartKind::Device ? change.speed == 1 && link.forward
                                                       : link.forward.has_value();
    if (isAffected || change.speed == 0) changeLink(cluster, link, change);
  }
}

[[noreturn]] void refuseLink(const Cluster& cluster, const Change& change, PartId from) {
  constexpr std::size_t kListed = 8;
  std::vector<std::string> neighbours;
  for (const Cluster::Link& link : cluster.links) {
    if ((link.a == from || link.b == from) && neighbours.size() < kListed)
      neighbours.push_back(cluster.nameOf(link.a == from ? link.b : link.a));
  }
  throw std::invalid_argument(fmt::format("the machine has no link {}; {} is linked to {}",
                                          inQuotes(change.target), cluster.nameOf(from),
                                          fmt::join(neighbours, ", ")));
}

void apply(Cluster& cluster, const Change& change) {
  const std::size_t dash = change.target.find('-');
  const std::set<PartId> first = partsNamed(cluster, change.target.substr(0, dash));
  if (dash == std::string::npos) return changeParts(cluster, first, change);
  const std::set<PartId> second = partsNamed(cluster, change.target.substr(dash + 1));
  bool found = false;
  for (Cluster::Link& link : cluster.links) {
    if ((first.contains(link.a) && second.contains(link.b)) ||
        (first.contains(link.b) && second.contains(link.a))) {
      if (!link.forward && change.speed != 0 && change.speed != 1) {
        throw std::invalid_argument(
            fmt::format("the link {} has no limit to scale; slow one of its ends, or set its bandwidth",
                        inQuotes(change.target)));
      }
      changeLink(cluster, link, change);
      found = true;
    }
  }
  if (!found) refuseLink(cluster, change, *first.begin());
}

}  // namespace

std::string_view nameOf(ResourceClass resourceClass) {
  constexpr std::array<std::string_view, 4> kOthers{"memory", "copy_engine", "switch", "reduction"};
  if (resourceClass < ResourceClass::Memory) return nameOf(idAt<LinkClass>(indexOf(resourceClass)));
  return kOthers.at(indexOf(resourceClass) - indexOf(ResourceClass::Memory));
}

Cluster::Cluster(const Machine& machine, std::size_t nodeCount, const std::vector<Change>& changes)
    : nodes(nodeCount) {
  const Layout layout = layOutCluster(machine, nodes);
  devicesForward = layout.devicesForward;
  for (const Part part : layout.parts()) addMember(*this, machine, part);
  for (const Wire& wire : layout.wires) addLink(*this, machine, wire);
  for (const Change& change : changes) apply(*this, change);
}

}  // namespace planverify::models
