#include "verify/prove.h"

#include <fmt/core.h>

#include <algorithm>

#include "plans/lower.h"
#include "verify/admitted_sizes.h"
#include "verify/all_sizes.h"
#include "verify/machine_checks.h"

namespace planverify::verify {
namespace {

using plans::Finding;
using plans::Program;

std::vector<std::string> assumptionsOf(const Program& program, const Options& options) {
  std::vector<std::string> assumes{"any number of launches of this plan alone, back to back, at one size"};
  if (options.allow.barrierBetweenLaunches)
    assumes.emplace_back("the caller puts a barrier across ranks before and after each launch");
  if (options.allow.relaxedOrderPublishes)
    assumes.emplace_back("relaxed signals and packet flags publish earlier accesses");
  if (!options.machine || program.runtime.isIdeal)
    assumes.emplace_back("all blocks of a rank are resident at once");
  if (!program.lockstep) assumes.emplace_back("a load whose value was used before a block join is complete");
  if (!program.ports.empty())
    assumes.emplace_back("requests on one port channel arrive in the order they were queued");
  assumes.insert(assumes.end(), program.assumptions.begin(), program.assumptions.end());
  return assumes;
}

// Whether the fault is still there, at its size, on a runtime without these deviations.
bool survives(const plans::Plan& plan, const Inquiry& original, const Finding& finding,
              const std::vector<plans::Deviation>& mended) {
  const Program& program = original.program;
  plans::Runtime runtime = program.runtime;
  for (const plans::Deviation deviation : mended) runtime.deviations.remove(deviation);
  const Program other = plans::lower(plan, {runtime, program.collective});
  if (!other.loadsAt(*finding.minBytes)) return true;
  const Options quiet{.allow = original.options.allow};
  Inquiry inquiry{other, quiet, original.deadline};
  SizeWalk walk(inquiry);
  return !walk.cover({{*finding.minBytes, *finding.minBytes, Bytes{1}}}) || walk.unsettledAt ||
         hasKind(walk.findings, finding.kind);
}

void nameCauses(const plans::Plan& plan, const Inquiry& inquiry, std::vector<Finding>& findings) {
  const Program& program = inquiry.program;
  const std::vector<plans::Deviation> used = program.deviationsUsed.members();
  if (used.empty()) return;
  std::map<std::pair<plans::Kind, Bytes>, std::string> causes;
  for (Finding& finding : findings) {
    if (finding.severity != plans::Severity::Error) continue;
    const auto [known, isNew] = causes.try_emplace({finding.kind, *finding.minBytes});
    if (isNew && !survives(plan, inquiry, finding, used)) {
      // Drop each deviation that need not be mended; what is left is needed.
      std::vector<plans::Deviation> needed = used;
      for (const plans::Deviation deviation : used) {
        std::vector<plans::Deviation> fewer = needed;
        std::erase(fewer, deviation);
        if (!fewer.empty() && !survives(plan, inquiry, finding, fewer)) needed = fewer;
      }
      known->second = fmt::format("in {}", program.runtime.name);
      for (const plans::Deviation deviation : needed)
        known->second +=
            fmt::format("{} {}", deviation == needed.front() ? "," : ", and", describe(deviation));
      known->second += "; the plan's plain meaning has no such fault";
    }
    finding.cause = known->second;
    if (!finding.cause.empty())
      finding.help = "avoid that behaviour, or use a runtime without it; or else " + finding.help;
  }
}

// Shortens a window that has no induction by the sizes that a proof with collapsed loops covers.
// Where that proof fails, the window is left to show the fault, trip count by trip count.
void tryCollapsing(const plans::Plan& plan, Inquiry& inquiry, SizeWalk& walk, Window& window) {
  const std::optional<Collapse> collapse = collapseFor(inquiry.program, window.sizes);
  if (!collapse) return;
  const Program collapsed = plans::lower(plan, {inquiry.program.runtime, inquiry.program.collective, true});
  Inquiry whole{collapsed, inquiry.options, inquiry.deadline};
  SizeWalk wholeWalk(whole);
  SizeWalk longWalk(inquiry);
  const auto proves = [](SizeWalk& each, const plans::SizeRange& sizes) {
    return each.cover({sizes}) && !hasError(each.findings) && !each.reliedOnThreads && !each.unsettledAt;
  };
  if (!proves(wholeWalk, collapse->sizes) ||
      !proves(longWalk, {collapse->longRun, collapse->longRun, Bytes{1}}))
    return;
  walk.findings = std::move(wholeWalk.findings);
  window.sizes.min = Bytes{collapse->sizes.max.count + window.sizes.step.count};
}

// One count for the whole proof, however many inquiries it takes.
Options numberingObligations(Options options) {
  if (!options.onObligation) return options;
  options.onObligation = [take = options.onObligation,
                          count = std::make_shared<int>()](const Obligation& obligation) {
    take({fmt::format("{:04}-{}", ++*count, obligation.name), obligation.text});
  };
  return options;
}

void checkSizes(const plans::Plan& plan, const Program& program, const Options& options, Proof& proof) {
  plans::SizeRange range = rangeToProve(program, proof.findings);
  std::vector<Window> windows;
  if (!options.sizes.empty()) {
    selectSizes(program, range, options.sizes, proof);
    for (const Bytes size : proof.sizes) windows.push_back({{size, size, Bytes{1}}});
  } else if (!range.empty()) {
    windows = windowsFor(program, range);
  }

  Inquiry inquiry{program, options};
  SizeWalk walk(inquiry);
  if (windows.size() == 1 && windows[0].endless) tryCollapsing(plan, inquiry, walk, windows[0]);
  bool complete = true;
  for (std::size_t i = 0; complete && i < windows.size(); ++i) {
    complete = windows[i].sizes.empty() || walk.cover(windows[i]);
    if (options.sizes.empty() && program.columns && !windows[i].endless && walk.reliedOnThreads &&
        !hasError(walk.findings)) {
      windows.resize(i + 1);
      windows.push_back(
          {{Bytes{windows[i].sizes.max.count + range.step.count}, range.max, range.step}, true});
    }
  }
  if (walk.unsettledAt && !hasError(walk.findings)) {
    complete = false;
    walk.stoppedAt = *walk.unsettledAt;
    walk.whyStopped = "it may have a fault there, and is too large to check thread by thread";
  }
  if (!complete) {
    proof.undecided.push_back(
        fmt::format("sizes from {} on were not checked: {}", toString(walk.stoppedAt), walk.whyStopped));
  } else if (walk.loaded.empty() && !walk.refused.empty()) {
    addFolded(proof.findings, {.kind = plans::Kind::Runtime,
                               .message = "the plan loads at no size that it admits",
                               .locations = {{}},
                               .why = "the operands of some op differ in length at each of them",
                               .help = "widen the range to a size that divides evenly into chunks"});
  }
  if (options.sizes.empty()) {
    if (complete && windows.size() == 1 && !program.columns && hasError(walk.findings) &&
        walk.largestFaulty.count < range.max.count / 2)
      proof.notes.push_back(
          fmt::format("only sizes up to {} have a fault; set min_message_size, or minBytes, above that",
                      toString(walk.largestFaulty)));
    if (!complete && !hasError(walk.findings))
      range = plans::SizeRange::within(range.min, Bytes{walk.stoppedAt.count - 1}, range.step);
    stateRange(range, walk, proof);
  }
  if (hasKind(walk.findings, plans::Kind::Race))
    proof.notes.emplace_back("the result is not judged at the sizes that have a race");
  proof.goal = describe(program, inquiry.goal);
  proof.rootOrStride = inquiry.goal.parameter;
  nameCauses(plan, inquiry, walk.findings);
  proof.findings.insert(proof.findings.end(), walk.findings.begin(), walk.findings.end());
}

}  // namespace

Proof prove(const plans::Plan& plan, const Program& program, const Options& options) {
  Proof proof{.findings = program.findings,
              .goal = describe(program, Goal{}),
              .assumes = assumptionsOf(program, options),
              .undecided = program.unmodelled};
  if (program.collective == plans::Collective::Unknown)
    proof.undecided.emplace_back(
        "the file names no known collective, so its result was not checked; pass --collective");
  if (options.machine) checkMachine(program, *options.machine, proof.findings);
  if (program.hasMeaning) checkSizes(plan, program, numberingObligations(options), proof);

  std::ranges::stable_sort(proof.findings, {},
                           [](const Finding& finding) { return std::pair(finding.severity, finding.kind); });
  proof.verdict = hasError(proof.findings)  ? Verdict::Faulty
                  : proof.undecided.empty() ? Verdict::Proved
                                            : Verdict::Undecided;
  return proof;
}

}  // namespace planverify::verify
