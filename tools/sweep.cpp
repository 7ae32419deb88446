#include "tools/sweep.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "models/add_once.h"
#include "plans/side_by_side.h"
#include "tools/predict.h"
#include "tools/workers.h"

namespace planverify::tools {
namespace {

using models::ResourceClass;

/// The classes of link that the plan's channels and connections cross.
std::set<ResourceClass> classesCrossed(const plans::Program& program, const models::Topology& topology) {
  std::set<ResourceClass> crossed;
  // Without PCIe in the machine, the nodes of the two ranks tell enough, and far sooner than their route.
  const bool hasHostLinks = topology.machine().layout.has(models::LinkClass::Pcie);
  const auto note = [&](Rank from, Rank to) {
    if (!topology.canMap(from, to)) crossed.insert(ResourceClass::Nic);
    if (!hasHostLinks) return;
    for (const models::ResourceId id : topology.route(from, to).resources)
      crossed.insert(topology.classOf(id));
  };
  for (const plans::Counter& counter : program.counters) note(counter.poster, counter.waiter);
  for (const plans::Fifo& fifo : program.fifos) note(fifo.sender, fifo.receiver);
  for (const plans::Port& port : program.ports) {
    note(port.rank, port.peer);
    if (topology.canMap(port.rank, port.peer)) crossed.insert(ResourceClass::CopyEngine);
  }
  if (hasHostLinks && !topology.machine().layout.has(models::LinkClass::Link))
    crossed.insert(ResourceClass::Pcie);
  return crossed;
}

/// Leaves out the parameters of what the plan does not use.
std::vector<std::string> assumedValues(const plans::Program& program, const models::Topology& topology) {
  const std::set<ResourceClass> crossed = classesCrossed(program, topology);
  const bool leavesNode = crossed.contains(ResourceClass::Nic);
  const std::initializer_list<std::pair<std::string_view, bool>> matters{
      {"device.", false},
      {"multiprocessor.", false},
      {"node.devices", leavesNode},
      {"nic.", leavesNode},
      {"fabric.", leavesNode},
      {"pcie.", crossed.contains(ResourceClass::Pcie)},
      {"cpu.", crossed.contains(ResourceClass::Cpu)},
      {"copy_engine.",
       crossed.contains(ResourceClass::CopyEngine) || topology.machine().copier == models::Copier::Engine},
      {"proxy.", leavesNode || !program.ports.empty()},
      {"switch.reduction", std::ranges::any_of(program.operands, &plans::Operand::multicast)},
      {"mscclpp.", !program.lockstep},
      {"msccl.", program.lockstep},
      {"msccl.ll.", program.protocol == plans::Protocol::LL},
      {"msccl.ll128.", program.protocol == plans::Protocol::LL128}};
  std::vector<std::string> names;
  for (const models::Parameter& parameter : topology.parameters()) {
    const auto rulesOut = [&](const auto& rule) {
      return parameter.name.starts_with(rule.first) && !rule.second;
    };
    if (parameter.provenance == models::Provenance::Assumed && std::ranges::none_of(matters, rulesOut) &&
        !whyUnused(topology.machine(), parameter.name)) {
      names.push_back(parameter.name);
    }
  }
  return names;
}

struct Outcome {
  Prediction prediction;
  std::vector<std::size_t> devices;
  std::string error;
  bool stalled = false;
};

/// What a worker hands back.
std::string packed(const Outcome& outcome) {
  nlohmann::json rows = nlohmann::json::array();
  for (const TimingRow& row : outcome.prediction.rows) {
    const sim::Timing& timing = row.timing;
    rows.push_back({row.asked.count, timing.size.count, timing.time.count(), timing.bound.count(),
                    timing.algorithmBandwidth.bytesPerSecond, timing.busBandwidth.bytesPerSecond,
                    timing.bottleneck});
  }
  std::string bytes;
  nlohmann::json::to_cbor(
      nlohmann::json::array({rows, outcome.prediction.nodes, outcome.prediction.warnings,
                             outcome.prediction.assumed, outcome.devices, outcome.error, outcome.stalled}),
      bytes);
  return bytes;
}

Outcome unpacked(const std::string& bytes) {
  const nlohmann::json json = nlohmann::json::from_cbor(bytes);
  Outcome outcome{{.nodes = json[1], .warnings = json[2], .assumed = json[3]}, json[4], json[5], json[6]};
  for (const nlohmann::json& fields : json[0]) {
    sim::Timing& timing = outcome.prediction.rows.emplace_back(TimingRow{Bytes{fields[0]}}).timing;
    timing.size = Bytes{fields[1]};
    timing.time = Duration(fields[2].get<std::int64_t>());
    timing.bound = Duration(fields[3].get<std::int64_t>());
    timing.algorithmBandwidth = Rate{fields[4]};
    timing.busBandwidth = Rate{fields[5]};
    timing.bottleneck = fields[6];
  }
  return outcome;
}

/// Findings go to `report`. With a mapping, the program holds one copy of the plan for each group.
Outcome timeScenario(const plans::Program& program, Examination examination, std::size_t index,
                     PlanReport& report) {
  Outcome outcome;
  try {
    TimingRequest& timing = *examination.timing;
    Setting setting = timing.whatIf->settingOf(index, examination.machine, report.subject.ranks);
    timing.delays = std::move(setting.delays);
    timing.groups = program.ranks.size() / std::max<std::size_t>(report.subject.ranks, 1);
    addPrediction(program, setting.topology, examination, report);
    outcome.prediction = std::move(*report.prediction);
    if (!outcome.prediction.rows.empty())
      outcome.prediction.assumed = assumedValues(program, setting.topology);
    if (!setting.topology.failed().empty()) {
      outcome.prediction.warnings.emplace_back(
          "traffic is routed round what has failed, through other devices if need be; a runtime that cannot "
          "do so would hang");
    }
    outcome.devices = std::move(setting.devices);
    outcome.stalled = std::ranges::count(report.findings, plans::Kind::Deadlock, &plans::Finding::kind) > 0;
  } catch (const std::invalid_argument& error) {
    outcome.error = error.what();
  }
  return outcome;
}

Retimer retimerOf(std::shared_ptr<const plans::Program> program, const Examination& examination,
                  const Subject& subject) {
  Examination plain{.machine = examination.machine, .timing = TimingRequest{}};
  plain.timing->element = examination.timing->element;
  plain.timing->exact = examination.timing->exact;
  plain.timing->whatIf = examination.timing->whatIf;
  return [program = std::move(program), plain, subject](std::size_t scenario,
                                                        Bytes size) -> std::optional<Duration> {
    Examination atSize = plain;
    atSize.sizes = {size};
    PlanReport scratch{.subject = subject};
    const std::vector<TimingRow> rows = timeScenario(*program, atSize, scenario, scratch).prediction.rows;
    return rows.empty() ? std::nullopt : std::optional(rows.front().timing.time);
  };
}

}  // namespace

void addPredictions(const plans::Program& program, const Examination& examination, PlanReport& report) {
  const WhatIf& whatIf = *examination.timing->whatIf;
  models::Groups groups = whatIf.groupsFor(program.ranks.size());
  std::shared_ptr<const plans::Program> copy;
  if (groups.size() > 1 || examination.timing->compares)
    copy = std::make_shared<plans::Program>(sideBySide(program, groups.size()));
  const plans::Program& timed = copy ? *copy : program;

  Outcome first;
  (void)examination.machine.machine();
  const std::vector<std::string> results =
      runOnAllCores(whatIf.count(), whatIf.jobs, "scenarios", [&](std::size_t index) {
        PlanReport scratch{.subject = report.subject};
        const Outcome outcome = timeScenario(timed, examination, index, index == 0 ? report : scratch);
        if (index == 0) first = outcome;
        return packed(outcome);
      });

  Prediction all{examination.machine.machine().name, 0, examination.timing->element.name};
  bool hasFindings = first.error.empty();
  bool hasStall = first.stalled;
  for (std::size_t index = 0; index < results.size(); ++index) {
    // A lone scenario is kept whole. Those of a sweep are cut down alike, whichever process ran them.
    Outcome outcome = results.size() == 1 ? first : unpacked(results[index]);
    if (outcome.error.empty() && (!hasFindings || (outcome.stalled && !hasStall))) {
      report.findings.clear();
      hasStall = timeScenario(timed, examination, index, report).stalled;
      hasFindings = true;
    }
    if (all.nodes == 0) all.nodes = outcome.prediction.nodes;
    for (TimingRow& row : outcome.prediction.rows) {
      row.scenario = index;
      all.rows.push_back(row);
    }
    for (const std::string& warning : outcome.prediction.warnings) addOnce(all.warnings, warning);
    for (const std::string& name : outcome.prediction.assumed) addOnce(all.assumed, name);
    all.scenarios.push_back({std::move(outcome.devices), std::move(outcome.error)});
  }
  if (!hasFindings) {
    const std::string& error = all.scenarios.front().error;
    throw std::invalid_argument(whatIf.hasScenarios() ? fmt::format("with {}, {}", whatIf.nameOf(0), error)
                                                      : error);
  }
  all.filledIn = examination.machine.machine().filledIn;
  all.whatIf = examination.timing->whatIf;
  all.groups = std::move(groups);
  all.hasDefaultSizes = examination.sizes.empty();
  if (examination.timing->compares) all.retime = retimerOf(copy, examination, report.subject);
  report.prediction = std::move(all);
}

}  // namespace planverify::tools
