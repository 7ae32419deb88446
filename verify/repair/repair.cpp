#include "verify/repair/repair.h"

#include <fmt/core.h>

#include <algorithm>

#include "verify/repair/describe.h"
#include "verify/repair/search.h"
#include "verify/repair/thinning.h"

namespace planverify::verify {
namespace {

using plans::Finding;
using plans::Kind;

std::string whyBeyondRepair(const Finding& error, const Proof& proof) {
  const bool someSizes = proof.range && error.minBytes && proof.range->min < proof.range->max;
  switch (error.kind) {
    case Kind::Deadlock: return "it can hang, and more synchronisation cannot end a wait";
    case Kind::WrongResult:
    case Kind::OutOfBounds:
      return fmt::format("it has {} error, and a repair never changes what data moves{}",
                         error.kind == Kind::WrongResult ? "a wrong-result" : "an out-of-bounds",
                         someSizes ? "; if only some sizes have it, leave them out of the plan's range, or "
                                     "name others with --bytes"
                                   : "");
    default:
      return fmt::format(
          "it has a {} error that no synchronisation mends; mend that first, or name another --runtime",
          nameOf(error.kind));
  }
}

// The largest size below the first that hangs, if the plan admits one.
std::optional<Bytes> sizeBeforeHang(const Proof& proof) {
  std::optional<Bytes> hangs;
  for (const Finding& finding : proof.findings) {
    if (finding.kind == Kind::Deadlock)
      hangs = std::min(hangs.value_or(kLargestMessage), finding.minBytes.value_or(Bytes{}));
  }
  if (!hangs || !proof.range || *hangs <= proof.range->min) return std::nullopt;
  return plans::SizeRange::within(proof.range->min, Bytes{hangs->count - 1}, proof.range->step).max;
}

// Large enough to give every thread work. The smallest size with a fault may leave most chunks empty.
Bytes typicalSize(const plans::Program& program, const Proof& proof) {
  if (!proof.range) return proof.sizes.back();
  const plans::SizeRange& range = *proof.range;
  const Bytes start =
      plans::SizeRange::within(range.min, std::clamp(Bytes{kMiB}, range.min, range.max), range.step).max;
  for (Bytes size = start; size >= range.min; size.count -= range.step.count) {
    if (program.loadsAt(size)) return size;
  }
  return range.max;
}

class Repairer {
 public:
  Repairer(const plans::Plan& plan, const plans::Program& program, const RepairOptions& options)
      : program_(program),
        options_(options),
        deadline_(options.proof.timeout),
        drafter_(plan, program),
        trials_(drafter_, options.proof, deadline_) {}

  Repair run(Proof proof) {
    if (program_.collective == plans::Collective::Unknown || !program_.unmodelled.empty() ||
        proof.verdict == Verdict::Undecided)
      return {.obstacle = "no repair could be proved, since " + proof.undecided.front(),
              .undecided = !hasError(proof.findings)};
    const std::optional<Bytes> largest = sizeBeforeHang(proof);
    if (largest) {
      drafter_.limitSize(*largest);
      proof = trials_.prove(drafter_.draft({}));
    }
    if (!program_.hasMeaning)
      return {.obstacle = "its fault lies in how it is set up, not in the order of its ops"};
    for (const Finding& finding : proof.findings) {
      if (finding.severity == plans::Severity::Error && !isOrdering(finding.kind))
        return {.obstacle = whyBeyondRepair(finding, proof)};
    }

    Found found{.proof = proof};
    const bool isFaulty = trials_.learnSizes(proof);
    if (proof.range || !proof.sizes.empty()) trials_.addSize(typicalSize(program_, proof));
    if (isFaulty) {
      found = searchForRepair(trials_, options_.estimate);
    } else if (proof.verdict == Verdict::Proved) {
      found.draft = drafter_.draft({});
    }
    if (!found.draft)
      return {.obstacle = found.obstacle.empty() ? "it is undecided at smaller sizes too" : found.obstacle};
    if (largest && !options_.narrows)
      return {.obstacle = fmt::format("it can hang above {}, and more synchronisation cannot end a wait",
                                      toString(*largest)),
              .narrowTo = largest};

    Repair repair;
    repair.changes = describeChanges(program_, found, largest);
    if (options_.trims) trimAfresh(found, repair);
    repair.plan = std::move(found.draft->plan);
    repair.proof = std::move(found.proof);
    return repair;
  }

 private:
  // The repaired plan is an input of its own, so that its new ops are tried too.
  void trimAfresh(Found& found, Repair& repair) const {
    const Draft repaired = std::move(*found.draft);
    const Drafter drafter(repaired.plan, repaired.program);
    Trials trials(drafter, options_.proof, deadline_);
    trials.addSize(typicalSize(repaired.program, found.proof));
    found = {};
    // Trials at a few sizes can pass where the proof then fails. Each failure adds its size to them.
    for (bool provesEach = false; found.proof.verdict != Verdict::Proved;
         provesEach = !trials.learnSizes(found.proof)) {
      found.edits.clear();
      repair.triedEachOp = trim(trials, found.edits, provesEach);
      found.draft = drafter.draft(found.edits);
      found.proof = trials.prove(*found.draft);
    }

    plans::Program inInput = repaired.program;
    inInput.source = program_.source;
    for (plans::Site& site : inInput.ops) {
      const Slot slot = drafter.slots().of(site);
      site.offset = drafter_.slots().near(repaired.original(slot).value_or(Slot{slot.block, 0})).offset;
    }
    std::ranges::move(describeChanges(inInput, found, {}), std::back_inserter(repair.changes));
  }

  const plans::Program& program_;
  const RepairOptions& options_;
  Deadline deadline_;
  Drafter drafter_;
  Trials trials_;
};

}  // namespace

Repair repair(const plans::Plan& plan, const plans::Program& program, const Proof& proof,
              const RepairOptions& options) {
  try {
    return Repairer(plan, program, options).run(proof);
  } catch (const GaveUp& reason) {
    return {.obstacle = reason.what(), .undecided = true};
  }
}

}  // namespace planverify::verify
