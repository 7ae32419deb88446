#include "tools/text_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "tools/fix.h"
#include "tools/output.h"
#include "tools/replay_report.h"
#include "tools/text_finding.h"
#include "tools/what_if_report.h"
#include "tools/why_report.h"

namespace planverify::tools {
namespace {

constexpr std::size_t kFindingsShown = 20;

std::string describeFindings(const PlanReport& report) {
  std::string text;
  const std::size_t shown = std::min(report.findings.size(), kFindingsShown);
  for (std::size_t i = 0; i < shown; ++i) text += describeFinding(report.findings[i], report) + '\n';
  if (shown < report.findings.size()) {
    text += fmt::format("... {}; --format json lists them\n\n",
                        counted(report.findings.size() - shown, "more finding"));
  }
  return text;
}

std::string verdictLine(const PlanReport& report) {
  const bool hasGoal = report.proof && !report.proof->goal.empty();
  std::string line = report.file + ": ";
  if (const auto verdict = report.verdict()) line += fmt::format("{}: ", *verdict);
  line += hasGoal ? report.proof->goal
                  : fmt::format("{} on {}", nameOf(report.subject.collective),
                                counted(report.subject.ranks, "rank"));
  if (report.proof && !report.proof->sizesInWords.empty()) line += "; " + report.proof->sizesInWords;
  return printable(fmt::format("{}; runtime {}", line, report.subject.runtime)) + '\n';
}

std::string describeAcceptances(const std::vector<Acceptance>& acceptances) {
  std::vector<std::string_view> accepting;
  std::vector<std::string> refusals;
  for (const Acceptance& acceptance : acceptances) {
    if (acceptance.refusal) {
      refusals.push_back(*acceptance.refusal);
    } else {
      accepting.push_back(acceptance.runtime);
    }
  }
  return (accepting.empty() ? "" : fmt::format("  accepted by: {}\n", fmt::join(accepting, ", "))) +
         labelled("refused", refusals);
}

std::string tallyFindings(const std::vector<plans::Finding>& findings) {
  if (findings.empty()) return "";
  std::vector<std::string> counts;
  for (const plans::Severity severity : {plans::Severity::Error, plans::Severity::Warning}) {
    const auto count = std::ranges::count(findings, severity, &plans::Finding::severity);
    if (count > 0) counts.push_back(counted(count, nameOf(severity)));
  }
  return fmt::format("  {}. More: planverify explain {}\n", fmt::join(counts, ", "),
                     nameOf(findings.front().kind));
}

std::string describePrediction(const Prediction& prediction) {
  std::string text;
  const ScenarioColumns scenario(prediction);
  if (!prediction.rows.empty()) {
    text = fmt::format("\n# Predicted for {} on {}, {}\n", prediction.elementType, prediction.topology,
                       counted(prediction.nodes, "node"));
    text += fmt::format("#{:>13}{:>13}{:>10}{:>10}{:>13}{}\n", "size", "time", "algbw", "busbw", "bound",
                        scenario.heading());
    text += fmt::format("#{:>13}{:>13}{:>10}{:>10}{:>13}{}\n", "(B)", "(us)", "(GB/s)", "(GB/s)", "(us)",
                        scenario.units());
  }
  for (const TimingRow& row : prediction.rows) {
    const sim::Timing& timing = row.timing;
    text += fmt::format("{:14} {:12.2f} {:9.2f} {:9.2f} {:12.2f}{}\n", timing.size.count,
                        inMicroseconds(timing.time), inGigabytesPerSecond(timing.algorithmBandwidth),
                        inGigabytesPerSecond(timing.busBandwidth), inMicroseconds(timing.bound),
                        scenario.of(row));
  }
  return text + describeSetting(prediction) + labelled("warning", prediction.warnings);
}

class TextReporter : public Reporter {
 public:
  void add(const PlanReport& report) override {
    if (plans_++ > 0) print("\n");
    print((report.fix ? describeChanges(*report.fix) : "") + describeFindings(report) +
          describeOutcome(report));
    comparer_.add(report);
    ++verdicts_[report.verdict().value_or("timed")];
  }

  void finish() override {
    if (plans_ < 2) return;
    print(describeComparisons(comparer_.finish()));
    std::vector<std::string> counts;
    for (const auto& [verdict, count] : verdicts_) counts.push_back(fmt::format("{} {}", count, verdict));
    print(fmt::format("\n{} plans: {}\n", plans_, fmt::join(counts, ", ")));
  }

 private:
  Comparer comparer_;
  std::size_t plans_ = 0;
  std::map<std::string_view, std::size_t> verdicts_;
};

}  // namespace

std::unique_ptr<Reporter> makeTextReporter() { return std::make_unique<TextReporter>(); }

std::string describeOutcome(const PlanReport& report) {
  if (report.invalid) return printable(report.file) + ": invalid\n";
  std::string text = verdictLine(report);
  if (const auto& proof = report.proof) {
    text += labelled("assumes", proof->assumes) + labelled("not decided", proof->undecided) +
            labelled("note", proof->notes);
  }
  text += describeAcceptances(report.acceptances) + tallyFindings(report.findings);
  if (report.prediction)
    text += describePrediction(*report.prediction) + describeWhy(*report.prediction, report.subject);
  if (report.replay) text += describeReplay(*report.replay);
  if (report.fix) text += describeRepair(*report.fix);
  return text;
}

std::string labelled(std::string_view label, const std::vector<std::string>& remarks) {
  std::string text;
  for (const std::string& remark : remarks) text += fmt::format("  {}: {}\n", label, printable(remark));
  return text;
}

}  // namespace planverify::tools
