#include "tools/what_if_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "tools/output.h"
#include "tools/text_report.h"

namespace planverify::tools {
namespace {

bool hasScenarios(const Prediction& prediction) {
  return prediction.whatIf && prediction.whatIf->hasScenarios();
}

std::vector<std::uint32_t> numbersOf(const std::vector<Rank>& ranks) {
  std::vector<std::uint32_t> numbers(ranks.size());
  std::ranges::transform(ranks, numbers.begin(), indexOf<Rank>);
  return numbers;
}

std::string describeGroups(const Prediction& prediction) {
  constexpr std::size_t kRanksListed = 32;
  std::string listed;
  std::size_t ranks = 0;
  for (const std::vector<Rank>& group : prediction.groups) {
    ranks += group.size();
    if (ranks <= kRanksListed) listed += fmt::format(" [{}]", fmt::join(numbersOf(group), ","));
  }
  return fmt::format(
      "  {} at once:{}{}\n",
      counted(prediction.groups.size(), fmt::format("{} group", nameOf(*prediction.whatIf->group))), listed,
      ranks > kRanksListed ? " ..." : "");
}

double percentAbove(Duration time, Duration reference) {
  return 100 * (static_cast<double>(time.count()) / static_cast<double>(reference.count()) - 1);
}

/// A spreadsheet would run a cell that starts like a formula.
std::string csvCell(std::string_view text) {
  std::string cell = printable(text);
  if (cell.find_first_of("=+-@") == 0) cell.insert(cell.begin(), '\'');
  if (cell.find_first_of(",\";") == std::string::npos) return cell;
  std::string quoted(1, '"');
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

/// Standard output gets the table alone.
class CsvReporter : public Reporter {
 public:
  void add(const PlanReport& report) override {
    for (const plans::Finding& finding : report.findings)
      printDiagnostic(fmt::format("{}: {}: {}", report.file, nameOf(finding.severity), finding.message));
    if (!report.prediction) return;
    const Prediction& prediction = *report.prediction;
    for (const std::string& warning : prediction.warnings)
      printDiagnostic(fmt::format("{}: warning: {}", report.file, warning));
    comparer_.add(report);
    axes_ = prediction.whatIf->axisNames();
    for (const TimingRow& row : prediction.rows) {
      const sim::Timing& timing = row.timing;
      std::string text = fmt::format("{},{},", csvCell(report.file), csvCell(prediction.topology));
      for (const std::string& value : prediction.whatIf->valuesOf(row.scenario)) text += csvCell(value) + ',';
      text += fmt::format("{},{:.6f},{:.6f},{:.6f},{:.6f},{}", timing.size.count, inMicroseconds(timing.time),
                          inGigabytesPerSecond(timing.algorithmBandwidth),
                          inGigabytesPerSecond(timing.busBandwidth), inMicroseconds(timing.bound),
                          prediction.assumed.size());
      rows_.emplace_back(
          Place{report.file, prediction.whatIf->nameOf(row.scenario), nominalSize(prediction, row)}, text);
    }
  }

  void finish() override {
    std::set<Place> leading;
    for (const Comparison& comparison : comparer_.finish(Comparer::Crossovers::Skip)) {
      for (const Comparison::Lead& lead : comparison.leads)
        leading.emplace(lead.file, comparison.scenario, lead.size);
    }
    std::string text = "file,topology,";
    for (const std::string& axis : axes_) text += csvCell(axis) + ',';
    text += fmt::format("bytes,time_us,algbw_gbps,busbw_gbps,bound_us,assumed_values{}\n",
                        leading.empty() ? "" : ",fastest");
    for (const auto& [place, row] : rows_)
      text += row + (leading.empty() ? "\n" : leading.contains(place) ? ",1\n" : ",0\n");
    print(text);
  }

 private:
  using Place = std::tuple<std::string, std::string, Bytes>;  ///< The file, the scenario and the size.

  Comparer comparer_;
  std::vector<std::string> axes_;
  std::vector<std::pair<Place, std::string>> rows_;
};

}  // namespace

ScenarioColumns::ScenarioColumns(const Prediction& prediction) : prediction_(prediction) {
  for (const TimingRow& row : prediction.rows) firstTimes_.try_emplace(row.asked, row.timing.time);
}

std::string ScenarioColumns::heading() const {
  return hasScenarios(prediction_) ? "   change  scenario" : "";
}
std::string ScenarioColumns::units() const { return hasScenarios(prediction_) ? "      (%)" : ""; }

std::string ScenarioColumns::of(const TimingRow& row) const {
  if (!hasScenarios(prediction_)) return "";
  return fmt::format(" {:+8.1f}  {}", percentAbove(row.timing.time, firstTimes_.at(row.asked)),
                     printable(prediction_.whatIf->nameOf(row.scenario)));
}

std::string describeSetting(const Prediction& prediction) {
  std::string text = prediction.groups.empty() ? "" : describeGroups(prediction);
  if (prediction.rows.empty()) return text;
  text += labelled("filled in", prediction.filledIn);
  if (prediction.assumed.empty()) return text;
  return text + fmt::format("  these times rest on {}: {}\n",
                            counted(prediction.assumed.size(), "assumed value"),
                            fmt::join(prediction.assumed, ", "));
}

std::string describeComparisons(const std::vector<Comparison>& comparisons) {
  std::string text;
  for (const Comparison& comparison : comparisons) {
    text += fmt::format("\n# Fastest {} on {}{}{}\n#{:>13}{:>13}  plan\n#{:>13}{:>13}\n",
                        nameOf(comparison.collective), counted(comparison.ranks, "rank"),
                        comparison.scenario.empty() ? "" : " with ", printable(comparison.scenario), "size",
                        "time", "(B)", "(us)");
    for (const Comparison::Lead& lead : comparison.leads) {
      text +=
          fmt::format("{:14} {:12.2f}  {}", lead.size.count, inMicroseconds(lead.time), printable(lead.file));
      text += lead.runnerUp.empty() ? "\n"
                                    : fmt::format("  (next: {}, {:+.1f}%)\n", printable(lead.runnerUp),
                                                  percentAbove(lead.runnerUpTime, lead.time));
    }
    for (const auto& [size, from, to] : comparison.crossovers)
      text += fmt::format("  crossover: {} takes over from {} at about {} B\n", printable(to),
                          printable(from), size.count);
  }
  return text;
}

void printFailedScenarios(const std::string& file, const Prediction& prediction) {
  for (std::size_t i = 0; i < prediction.scenarios.size(); ++i) {
    if (const std::string& error = prediction.scenarios[i].error; !error.empty())
      printDiagnostic(fmt::format("{}: error: with {}, {}", file, prediction.whatIf->nameOf(i), error));
  }
}

void addSetting(Json& plan, const Prediction& prediction) {
  plan["assumed"] = prediction.assumed;
  if (!prediction.filledIn.empty()) plan["filled_in"] = prediction.filledIn;
  for (const std::vector<Rank>& group : prediction.groups) plan["groups"].push_back(numbersOf(group));
  if (!hasScenarios(prediction)) return;
  const WhatIf& whatIf = *prediction.whatIf;
  for (std::size_t i = 0; i < prediction.rows.size(); ++i)
    plan["timings"][i]["scenario"] = whatIf.nameOf(prediction.rows[i].scenario);
  const std::vector<std::string> axes = whatIf.axisNames();
  for (std::size_t i = 0; i < prediction.scenarios.size(); ++i) {
    Json entry{{"scenario", whatIf.nameOf(i)}};
    const std::vector<std::string> values = whatIf.valuesOf(i);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) entry["values"][axes[axis]] = values[axis];
    if (!prediction.scenarios[i].devices.empty()) entry["devices"] = prediction.scenarios[i].devices;
    if (!prediction.scenarios[i].error.empty()) entry["error"] = prediction.scenarios[i].error;
    plan["scenarios"].push_back(std::move(entry));
  }
}

void addComparisons(Json& document, const std::vector<Comparison>& comparisons) {
  for (const Comparison& comparison : comparisons) {
    Json entry{{"collective", nameOf(comparison.collective)}, {"ranks", comparison.ranks}};
    if (!comparison.scenario.empty()) entry["scenario"] = comparison.scenario;
    for (const Comparison::Lead& lead : comparison.leads) {
      Json fastest{{"bytes", lead.size.count}, {"file", lead.file}, {"time_us", inMicroseconds(lead.time)}};
      if (!lead.runnerUp.empty())
        fastest["next"] = {{"file", lead.runnerUp}, {"time_us", inMicroseconds(lead.runnerUpTime)}};
      entry["fastest"].push_back(std::move(fastest));
    }
    entry["crossovers"] = Json::array();
    for (const auto& [size, from, to] : comparison.crossovers)
      entry["crossovers"].push_back({{"bytes", size.count}, {"from", from}, {"to", to}});
    document["comparisons"].push_back(std::move(entry));
  }
}

std::unique_ptr<Reporter> makeCsvReporter() { return std::make_unique<CsvReporter>(); }

}  // namespace planverify::tools
