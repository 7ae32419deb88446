#include "tools/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/fix.h"
#include "tools/replay_report.h"

namespace planverify::tools {

std::optional<std::string_view> PlanReport::verdict() const {
  if (invalid) return "invalid";
  if (plans::hasError(findings)) return "faulty";
  if (!proof) return std::nullopt;
  return proof->verdict == verify::Verdict::Proved ? "proved" : "undecided";
}

ExitStatus PlanReport::exitStatus() const {
  if (invalid) return ExitStatus::BadInput;
  const auto failed = [](const ScenarioReport& scenario) { return !scenario.error.empty(); };
  if (prediction && std::ranges::any_of(prediction->scenarios, failed)) return ExitStatus::BadInput;
  if (replay && replay->status != ExitStatus::Done) return replay->status;
  if (fix && !fix->repair.plan) return fix->repair.undecided ? ExitStatus::Undecided : ExitStatus::Fault;
  const auto fails = [&](const plans::Finding& finding) {
    return finding.severity == plans::Severity::Error && !tolerated.contains(finding.kind);
  };
  if (std::ranges::any_of(findings, fails)) return ExitStatus::Fault;
  // Tolerating a fault does not excuse a proof that was left unfinished for another reason.
  const bool unfinished =
      proof && (proof->verdict == verify::Verdict::Undecided || !proof->undecided.empty());
  return unfinished ? ExitStatus::Undecided : ExitStatus::Done;
}

std::string_view nameOf(plans::Severity severity) {
  return severity == plans::Severity::Error ? "error" : "warning";
}

std::string pointerTo(const plans::Site& site, plans::Format format) {
  const bool json = format == plans::Format::Json;
  std::string pointer;
  if (site.rank >= 0) {
    pointer += json ? fmt::format("/gpus/{}", site.rank) : fmt::format("/algo/gpu[@id={}]", site.rank);
  }
  if (site.block >= 0) {
    pointer += json ? fmt::format("/threadblocks/{}", site.block) : fmt::format("/tb[@id={}]", site.block);
  }
  if (site.op >= 0) pointer += json ? fmt::format("/ops/{}", site.op) : fmt::format("/step[{}]", site.op + 1);
  if (site.bodyOp >= 0) pointer += fmt::format("/ops/{}", site.bodyOp);
  return pointer;
}

}  // namespace planverify::tools
