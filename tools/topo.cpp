// The topo command: lists the presets, or describes one machine.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "models/machine_file.h"
#include "models/presets.h"
#include "tools/commands.h"
#include "tools/json_document.h"
#include "tools/output.h"
#include "tools/text_report.h"
#include "tools/topo_drawing.h"

namespace planverify::tools {
namespace {

using models::Cluster;
using models::Parameter;
using models::PartKind;
using models::Topology;

/// A machine keeps values that only a different wiring would need. `node.devices` is always of interest.
std::vector<Parameter> parametersInUse(const Topology& topology) {
  std::vector<Parameter> used = topology.parameters();
  std::erase_if(used, [&](const Parameter& parameter) {
    return parameter.name != "node.devices" && whyUnused(topology.machine(), parameter.name);
  });
  return used;
}

std::map<PartKind, std::size_t> partCounts(const Cluster& cluster) {
  std::map<PartKind, std::size_t> counts;
  for (const Cluster::Member& member : cluster.members) ++counts[member.part.kind];
  return counts;
}

Json summaryOf(const Topology& topology) {
  return {{"name", topology.name()},
          {"description", topology.description()},
          {"nodes", topology.nodeCount()},
          {"devices", topology.deviceCount()}};
}

std::string asJson(const Topology& topology) {
  const models::Machine& machine = topology.machine();
  const Cluster& cluster = topology.cluster();
  Json json = summaryOf(topology);
  json["format"] = machine.format;
  json["wiring"] = nameOf(machine.wiring);
  json["fabric"] = machine.layout.isWholeCluster() ? "graph" : nameOf(machine.fabric);
  for (const auto& [kind, count] : partCounts(cluster)) json["parts"][nameOf(kind)] = count;
  json["filled_in"] = machine.filledIn;
  json["warnings"] = machine.warnings;
  for (const Parameter& parameter : parametersInUse(topology)) {
    json["parameters"].push_back({{"name", parameter.name},
                                  {"value", parameter.value},
                                  {"provenance", nameOf(parameter.provenance)},
                                  {"source", parameter.source}});
  }
  for (const Cluster::Link& link : cluster.links) {
    Json entry{{"between", Json::array({cluster.nameOf(link.a), cluster.nameOf(link.b)})},
               {"class", nameOf(link.linkClass)},
               {"count", link.count},
               {"latency_us", inMicroseconds(link.latency)}};
    if (link.forward) entry["bandwidth_gbps"] = inGigabytesPerSecond(link.nominal);
    json["links"].push_back(std::move(entry));
  }
  return document(json);
}

std::string asText(const Topology& topology) {
  const models::Machine& machine = topology.machine();
  std::vector<std::string> parts;
  for (const auto& [kind, count] : partCounts(topology.cluster()))
    parts.push_back(fmt::format("{} {}", count, nameOf(kind)));
  std::string text = fmt::format(
      "{}{}{}\n{} on {} ({})\n{}{}\n{}\n", printable(machine.name), machine.description.empty() ? "" : ": ",
      printable(machine.description), counted(topology.deviceCount(), "device"),
      counted(topology.nodeCount(), "node"), fmt::join(parts, ", "), labelled("warning", machine.warnings),
      labelled("filled in", machine.filledIn), drawAsText(topology.cluster()));
  const std::vector<Parameter> parameters = parametersInUse(topology);
  std::size_t nameWidth = 0;
  std::size_t valueWidth = 0;
  for (const Parameter& parameter : parameters) {
    nameWidth = std::max(nameWidth, parameter.name.size());
    valueWidth = std::max(valueWidth, parameter.value.size());
  }
  for (const Parameter& parameter : parameters) {
    text += fmt::format("{:{}}  {:{}}  {}: {}\n", parameter.name, nameWidth, printable(parameter.value),
                        valueWidth, nameOf(parameter.provenance), printable(parameter.source));
  }
  return text;
}

std::string listPresets(bool json) {
  Json list = Json::array();
  std::string text;
  for (const std::string& name : models::presetNames()) {
    const Topology preset = models::makePreset(name, 1);
    list.push_back(summaryOf(preset));
    text += fmt::format("{:12} {}\n", name, preset.description());
  }
  return json ? document({{"presets", list}}) : text;
}

std::string describe(const TopologyRequest& request) {
  if (!request.machine.topology) return listPresets(request.format == TopologyFormat::Json);
  const Topology topology = request.machine.topologyFor(1);
  if (request.format == TopologyFormat::Text) return asText(topology);
  if (request.format == TopologyFormat::Json) return asJson(topology);
  request.machine.printWarnings();
  if (request.format == TopologyFormat::Svg) return drawAsSvg(topology.cluster(), topology.name());
  return writeMachine(request.machine.machine());
}

}  // namespace

ExitStatus run(const TopologyRequest& request) {
  const std::string text = describe(request);
  writeFile(request.file.value_or("-"), [&](const Sink& sink) { sink(text); });
  return ExitStatus::Done;
}

}  // namespace planverify::tools
