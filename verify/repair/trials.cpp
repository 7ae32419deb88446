#include "verify/repair/trials.h"

#include <algorithm>

#include "verify/all_schedules.h"
#include "verify/machine_checks.h"

namespace planverify::verify {

bool Trials::learnSizes(const Proof& proof) {
  // One at a time: most faults show at the size of any other.
  for (const plans::Finding& finding : proof.findings) {
    if (finding.severity != plans::Severity::Error || !finding.minBytes ||
        std::ranges::find(sizes_, *finding.minBytes) != sizes_.end())
      continue;
    addSize(*finding.minBytes);
    return true;
  }
  return false;
}

Trial Trials::run(const std::set<Edit>& edits, Detail detail) {
  Trial trial = judge(drafter_.draft(edits), detail);
  if (trial.passed() || !trial.draft.reusesChannels) return trial;
  Trial other = judge(drafter_.draft(edits, Channels::New), detail);
  const auto trouble = [](const Trial& each) {
    return std::tuple(!each.passed(), each.unordered == 0, each.errors.size());
  };
  return trouble(other) < trouble(trial) ? std::move(other) : std::move(trial);
}

Trial Trials::judge(Draft draft, Detail detail) {
  deadline_.left();
  Trial trial{std::move(draft)};
  const plans::Program& program = trial.draft.program;
  work_ += program.primitives.size();
  trial.errors = program.findings;
  if (options_.machine) checkMachine(program, *options_.machine, trial.errors);

  const Options quiet{.allow = options_.allow};
  Inquiry inquiry{program, quiet, deadline_};
  inquiry.onTrace = [&](Trace& trace, std::span<const std::size_t> unordered, bool resultIsRight) {
    if (!trace.stalls.empty() || !trial.hazards.empty()) return;
    for (const std::size_t index : unordered) {
      const Conflict& conflict = trace.conflicts[index];
      if (conflict.samePacket) continue;
      ++trial.unordered;
      for (const Access access : {conflict.earlier, conflict.later}) {
        if (!access.byCaller()) trial.racing.insert(trace.graph[access.node].step.block);
      }
    }
    if (detail == Detail::Hazards) trial.hazards = HazardFinder(trace, resultIsRight).findAll(unordered);
  };
  try {
    for (const Bytes size : sizes_) {
      for (const plans::Placement placement : program.placements) {
        if (hasError(trial.errors) || size > program.sizes.max || !program.loadsAt(size)) continue;
        const Horizon oneSize(0);
        checkAllSchedules(inquiry, Layout(program, size.count, placement), false, trial.errors);
      }
    }
  } catch (const GaveUp&) {
    deadline_.left();
    trial.gaveUp = true;
  }
  std::erase_if(trial.errors,
                [](const plans::Finding& each) { return each.severity != plans::Severity::Error; });
  return trial;
}

Proof Trials::prove(const Draft& draft) const {
  Options options = options_;
  options.timeout = deadline_.left();
  return verify::prove(draft.plan, draft.program, options);
}

}  // namespace planverify::verify
