#include "tools/replay_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tools/json_document.h"
#include "tools/measure_machine.h"
#include "tools/output.h"

namespace planverify::tools {
namespace {

std::optional<double> microseconds(std::optional<hwexec::Elapsed> time) {
  return time ? std::optional(time->count() * 1e6) : std::nullopt;
}

std::optional<hwexec::Elapsed> measured(const ReplayRow& row) {
  return row.outcome.time ? std::optional(row.outcome.time->median) : std::nullopt;
}

std::optional<double> spreadPercent(const ReplayRow& row) {
  return row.outcome.time ? std::optional(row.outcome.time->spread * 100) : std::nullopt;
}

std::optional<double> gigabytesPerSecond(const ReplayRow& row, std::optional<hwexec::Elapsed> time,
                                         std::optional<double> factor) {
  if (!factor || !time || time->count() <= 0) return std::nullopt;
  return static_cast<double>(row.what.call.size.count) * *factor / time->count() / 1e9;
}

std::optional<double> meanErrorPercent(const ReplayReport& report) {
  double sum = 0;
  int count = 0;
  for (const ReplayRow& row : report.rows) {
    sum += std::abs(row.errorPercent().value_or(0));
    count += row.errorPercent() ? 1 : 0;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

std::string cell(std::optional<double> value, int decimals) {
  return value ? fmt::format("{:.{}f}", *value, decimals) : "-";
}

std::string describeSetting(const ReplayReport& report, const ReplayRow& row) {
  const hwexec::Call& call = row.what.call;
  const std::optional<std::uint32_t> sharing = row.what.ranksPerGpu;
  return fmt::format("\n# Replayed {}{}{} on {} ({}{}); {}\n", nameOf(call.element),
                     report.reduces ? fmt::format(" {}", nameOf(call.op)) : "", call.bias ? " with bias" : "",
                     report.backend, printable(fmt::format("{}", fmt::join(row.outcome.devices, "; "))),
                     sharing ? fmt::format("; ranks on each: {}", *sharing) : "",
                     printable(row.outcome.transport));
}

}  // namespace

std::optional<double> ReplayRow::errorPercent() const {
  if (!predicted || !outcome.time || outcome.time->median.count() <= 0) return std::nullopt;
  return (*predicted / outcome.time->median - 1) * 100;
}

std::string describeReplay(const ReplayReport& report) {
  constexpr auto kColumns = "{:>13}{:>13}{:>13}{:>8}{:>8}{:>10}{:>10}\n";
  if (report.refused) return fmt::format("  not replayed: {}\n", *report.refused);
  std::string text;
  const ReplayRow* previous = nullptr;
  for (const ReplayRow& row : report.rows) {
    if (previous == nullptr || previous->what.scenario != row.what.scenario)
      text += describeSetting(report, row);
    if (previous == nullptr) {
      text += "#" + fmt::format(fmt::runtime(kColumns), "size", "predicted", "measured", "spread", "error",
                                "busbw", "wrong");
      text += "#" + fmt::format(fmt::runtime(kColumns), "(B)", "(us)", "(us)", "(%)", "(%)", "(GB/s)", "");
    }
    text += " " + fmt::format(fmt::runtime(kColumns), row.what.call.size.count,
                              cell(microseconds(row.predicted), 2),
                              row.outcome.hung ? "hang" : cell(microseconds(measured(row)), 2),
                              cell(spreadPercent(row), 1), cell(row.errorPercent(), 1),
                              cell(gigabytesPerSecond(row, measured(row), row.busFactor), 2),
                              report.isChecked ? fmt::to_string(row.outcome.wrong) : "-");
    previous = &row;
  }
  if (const auto mean = meanErrorPercent(report)) {
    text += fmt::format(
        "# Mean error {:.1f}% against {}. The times are of planverify's interpreter, not of MSCCL++ or "
        "RCCL.\n",
        *mean, printable(report.topology));
  }
  for (const auto& [label, remarks] : {std::pair{"warning", &report.warnings},
                                       {"not run", &report.impossible},
                                       {"failed", &report.failures}}) {
    for (const std::string& remark : *remarks) text += fmt::format("  {}: {}\n", label, printable(remark));
  }
  return text;
}

void addReplay(Json& plan, const ReplayReport& report) {
  plan["backend"] = report.backend;
  if (report.refused) {
    plan["refused"] = *report.refused;
    return;
  }
  const auto addNumber = [](Json& to, const char* key, std::optional<double> value) {
    if (value) to[key] = *value;
  };
  if (!report.rows.empty()) {
    plan["devices"] = report.rows.front().outcome.devices;
    plan["transport"] = report.rows.front().outcome.transport;
  }
  if (!report.topology.empty()) plan["topology"] = report.topology;
  addNumber(plan, "mean_error_pct", meanErrorPercent(report));
  plan["timings"] = Json::array();
  for (const ReplayRow& row : report.rows) {
    const hwexec::Call& call = row.what.call;
    Json entry{{"bytes", call.size.count}};
    if (row.what.asked != call.size) entry["asked_bytes"] = row.what.asked.count;
    if (!row.what.scenario.empty()) entry["scenario"] = row.what.scenario;
    addNumber(entry, "time_us", microseconds(row.predicted));
    addNumber(entry, "algbw_gbps", gigabytesPerSecond(row, row.predicted, 1));
    addNumber(entry, "busbw_gbps", gigabytesPerSecond(row, row.predicted, row.busFactor));
    addNumber(entry, "bound_us", microseconds(row.bound));
    addNumber(entry, "measured_us", microseconds(measured(row)));
    addNumber(entry, "measured_busbw_gbps", gigabytesPerSecond(row, measured(row), row.busFactor));
    addNumber(entry, "spread_pct", spreadPercent(row));
    addNumber(entry, "error_pct", row.errorPercent());
    if (report.isChecked) entry["wrong"] = row.outcome.wrong;
    if (row.outcome.hung) entry["hung"] = true;
    entry.update({{"dtype", nameOf(call.element)},
                  {"op", nameOf(call.op)},
                  {"bias", call.bias},
                  {"threads_per_block", row.outcome.threadsPerBlock},
                  {"devices", row.outcome.devices},
                  {"transport", row.outcome.transport}});
    if (row.what.ranksPerGpu) entry["ranks_per_gpu"] = *row.what.ranksPerGpu;
    plan["timings"].push_back(entry);
  }
  plan["warnings"] = report.warnings;
  if (!report.impossible.empty()) plan["not_run"] = report.impossible;
  if (!report.failures.empty()) plan["failures"] = report.failures;
}

std::string measurementsAsText(const MeasuredMachine& measured) {
  constexpr auto kColumns = "{:30}{:>11}{:>11} {:5}{:>8}  {}\n";
  std::string text = fmt::format("# {}\n", printable(measured.machine.description));
  text += fmt::format(fmt::runtime(kColumns), "# primitive", "median", "model", "", "spread", "fitted");
  for (const PrimitiveTiming& timing : measured.timings) {
    const models::Parameter* const fitted = findParameter(measured.machine, timing.parameter);
    text +=
        fmt::format(fmt::runtime(kColumns), timing.name, cell(timing.measured, 3), cell(timing.modelled, 3),
                    timing.isRate ? "GB/s" : "us", cell(timing.spread * 100, 1) + "%",
                    fitted == nullptr ? "-" : fitted->name + " = " + fitted->value);
  }
  return text;
}

std::string measurementsAsJson(const MeasuredMachine& measured, std::string_view backend) {
  Json json{{"backend", backend}, {"description", measured.machine.description}};
  for (const PrimitiveTiming& timing : measured.timings) {
    Json entry{{"name", timing.name},
               {"unit", timing.isRate ? "GB/s" : "us"},
               {"median", timing.measured},
               {"spread_pct", timing.spread * 100}};
    if (timing.modelled) entry["model"] = *timing.modelled;
    if (const models::Parameter* const fitted = findParameter(measured.machine, timing.parameter))
      entry.update({{"parameter", fitted->name}, {"value", fitted->value}});
    json["primitives"].push_back(entry);
  }
  return document(json);
}

}  // namespace planverify::tools
