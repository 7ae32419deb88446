#include "verify/all_sizes.h"

#include <algorithm>

#include "verify/execution.h"

namespace planverify::verify {
namespace {

using plans::Finding;
using plans::Kind;

// Amounts of work, in nodes. A run also costs something when it has none.
constexpr std::size_t kCostOfRun = 200;
constexpr std::size_t kWorkAfterFault = 1'000'000;
constexpr std::size_t kWorkWithoutInduction = 2'000'000;
constexpr std::size_t kWorkPerThread = 1'000'000;
constexpr std::int64_t kStepsPerThread = 100'000;

// The findings that treating a block's threads as one could make up.
bool dependsOnThreads(const Finding& finding) {
  return finding.kind == Kind::Deadlock || finding.kind == Kind::Race || finding.kind == Kind::WeakOrder ||
         finding.kind == Kind::Launch;
}

// The largest size that the run still stands for.
Bytes lastSizeOf(const Layout& layout) {
  return Bytes{layout.size().value + layout.size().slope * Horizon::current().last()};
}

// Of the Moves that grow with the size.
std::int64_t fewestUnits(const plans::Program& program, Bytes size) {
  plans::Evaluator<std::int64_t> value(program.exprs, size.count);
  std::int64_t fewest = size.count;
  for (const plans::Primitive& primitive : program.primitives) {
    const auto* move = std::get_if<plans::Move>(&primitive.action);
    if (move != nullptr && move->unit != 0 && program.exprs[move->length].kind != plans::ExprKind::Constant)
      fewest = std::min(fewest, value(move->length) / move->unit);
  }
  return fewest;
}

}  // namespace

bool SizeWalk::cover(const Window& window) {
  const plans::SizeRange& range = window.sizes;
  open_.push({range.min.count, range.step.count, (range.max.count - range.min.count) / range.step.count});
  for (const std::size_t nodesBefore = inquiry_.nodes; !open_.empty();) {
    const Progression sizes = open_.top();
    open_.pop();
    stoppedAt = Bytes{sizes.first};
    try {
      const std::size_t work = inquiry_.nodes - nodesBefore;
      if (window.endless && work > kWorkWithoutInduction)
        throw GaveUp("its pipelines are not regular enough for induction over the trip count");
      if (hasError(findings) && work > (window.endless ? kWorkAfterFault / 20 : kWorkAfterFault))
        throw GaveUp("it has faults at smaller sizes");
      inquiry_.deadline.left();
      const std::size_t known = findings.size();
      checkFirstSizes(sizes);
      if (coveredUpTo_ && !window.endless && range.min != range.max && sizes.first == range.min.count) {
        for (Finding& finding : std::span(findings).subspan(known))
          lowerMinBytes(finding, *coveredUpTo_, range.step);
      }
    } catch (const Periodic& split) {
      for (std::int64_t k = 0; k < split.period; ++k)
        open_.push(
            {sizes.first + k * sizes.stride, sizes.stride * split.period, (sizes.last - k) / split.period});
    } catch (const GaveUp& reason) {
      whyStopped = reason.what();
      return false;
    }
  }
  coveredUpTo_ = range.max;
  return true;
}

// The sizes between two windows were skipped because a fault there shows in the later one too.
void SizeWalk::lowerMinBytes(Finding& finding, Bytes good, Bytes step) {
  while (finding.minBytes->count - good.count > step.count) {
    const Bytes middle{good.count + (finding.minBytes->count - good.count) / step.count / 2 * step.count};
    SizeWalk probe(inquiry_);
    probe.checkFirstSizes({middle.count});
    const auto same =
        std::ranges::find_if(probe.findings, [&](const Finding& found) { return found.isLike(finding); });
    if (same == probe.findings.end()) {
      good = middle;
    } else {
      finding = *same;
    }
  }
}

void SizeWalk::checkFirstSizes(const Progression& sizes) {
  const plans::Program& program = inquiry_.program;
  Horizon horizon(sizes.last);
  const Affine size(sizes.first, sizes.last > 0 ? sizes.stride : 0);
  plans::Evaluator<Affine> value(program.exprs, size);
  const bool loads = std::ranges::all_of(program.equalAtLoad,
                                         [&](const auto& pair) { return value(pair[0]) == value(pair[1]); });
  bool coversAll = loads;
  if (loads) {
    for (const plans::Placement placement : program.placements)
      coversAll &= checkPlacement(Layout(program, size, placement));
    inquiry_.nodes += kCostOfRun;
  }
  const std::int64_t done = (coversAll ? sizes.last : horizon.last()) + 1;
  (loads ? loaded : refused).push_back({sizes.first, sizes.stride, done - 1});
  if (done <= sizes.last) open_.push({sizes.first + done * sizes.stride, sizes.stride, sizes.last - done});
}

bool SizeWalk::checkPlacement(const Layout& layout) {
  std::vector<Finding> found;
  const bool coversAll = checkAllSchedules(inquiry_, layout, false, found);
  if (!inquiry_.program.lockstep &&
      std::ranges::any_of(found, [&](const Finding& each) { return isNews(each); }))
    confirmPerThread(layout, found);
  if (hasError(found)) largestFaulty = std::max(largestFaulty, lastSizeOf(layout));
  for (Finding& finding : found) {
    finding.minBytes = Bytes{layout.size().value};
    addIfNew(findings, std::move(finding));
  }
  if (inquiry_.z3Alone && Horizon::current().last() > 0 &&
      !inquiry_.solver.confirms(inquiry_.program, layout))
    throw GaveUp("Z3 and the graph engine disagree about an op's range");
  return coversAll;
}

bool SizeWalk::isNews(const Finding& finding) const {
  return dependsOnThreads(finding) && !hasLike(findings, finding);
}

// With the graph engine: a fault that it confirms needs no second proof.
std::vector<Finding> SizeWalk::runAtOneSize(Bytes size, plans::Placement placement, bool perThread) {
  const Horizon oneSize(0);
  std::vector<Finding> found;
  const Options graphAlone{.allow = inquiry_.options.allow};
  Inquiry quick{inquiry_.program, graphAlone, inquiry_.deadline};
  quick.goal = inquiry_.goal;
  checkAllSchedules(quick, Layout(inquiry_.program, size.count, placement), perThread, found);
  inquiry_.goal = quick.goal;
  inquiry_.nodes += quick.nodes;
  perThreadNodes_ += quick.nodes + kCostOfRun;
  return found;
}

// A run that treats a block's threads as one can see a fault where they happen to be in order, as when only
// thread 0 has data. A run per thread settles that, one size at a time, for as long as it is affordable.
void SizeWalk::confirmPerThread(const Layout& layout, std::vector<Finding>& found) {
  const auto isDoubted = [&](const Finding& finding) {
    return doubted_.contains({finding.kind, finding.pattern});
  };
  if (hasError(findings)) std::erase_if(found, isDoubted);
  if (std::ranges::none_of(found, [&](const Finding& each) { return isNews(each); })) return;
  if (std::ranges::none_of(found, isDoubted) && confirmedAtSmallerSize(layout, found)) return;
  if (perThreadNodes_ > kWorkPerThread || countSteps(inquiry_.program, layout, true) > kStepsPerThread) {
    if (std::ranges::any_of(found, isDoubted))
      throw GaveUp(
          "its order depends on which thread handles which element, and that is checked size by size");
    // Where some threads stay idle at all these sizes, the suspicion is too weak to report.
    if (!everyThreadWorks(lastSizeOf(layout))) {
      std::erase_if(found, [&](const Finding& each) { return isNews(each); });
      unsettledAt = unsettledAt.value_or(Bytes{layout.size().value});
    }
    return;
  }

  const Bytes size{layout.size().value};
  std::vector<Finding> exact = runAtOneSize(size, layout.placement(), true);
  if (inquiry_.z3Alone && !hasError(exact)) {
    const Horizon oneSize(0);
    checkAllSchedules(inquiry_, Layout(inquiry_.program, size.count, layout.placement()), true, exact);
  }
  for (const Finding& suspect : found) {
    if (!isNews(suspect) || hasLike(exact, suspect)) continue;
    Horizon::current().narrow(0);
    reliedOnThreads = true;
    if (everyThreadWorks(size)) doubted_.emplace(suspect.kind, suspect.pattern);
  }
  found = std::move(exact);
}

// Once all kinds of thread have data, more data changes nothing between them. So a large size borrows the
// confirmation of a small one with the same faults.
bool SizeWalk::confirmedAtSmallerSize(const Layout& layout, const std::vector<Finding>& found) {
  constexpr std::int64_t kManyUnits = 64;
  const plans::Program& program = inquiry_.program;
  const auto stepsAt = [&](Bytes at) {
    const Horizon oneSize(0);
    return countSteps(program, Layout(program, at.count, layout.placement()), true);
  };
  Bytes size{layout.size().value};
  const std::int64_t enough = std::min(fewestUnits(program, size), kManyUnits / 2);
  for (Bytes half = size; fewestUnits(program, size) > kManyUnits || stepsAt(size) > kStepsPerThread;) {
    half.count = half.count / 2 / program.sizes.step.count * program.sizes.step.count;
    if (half.count == 0 || fewestUnits(program, half) < enough) break;
    if (program.loadsAt(half)) size = half;
  }
  if (size.count == layout.size().value || stepsAt(size) > kStepsPerThread) return false;
  const std::vector<Finding> coarse = runAtOneSize(size, layout.placement(), false);
  const std::vector<Finding> exact = runAtOneSize(size, layout.placement(), true);
  bool confirmed = true;
  for (const Finding& suspect : found) {
    if (!isNews(suspect) || hasLike(exact, suspect)) continue;
    confirmed = false;
    if (hasLike(coarse, suspect) && !hasError(exact)) doubted_.emplace(suspect.kind, suspect.pattern);
  }
  return confirmed;
}

// Whether each Move reaches beyond the threads that have sync ops of their own.
bool SizeWalk::everyThreadWorks(Bytes size) const {
  std::int64_t named = 0;
  for (const plans::Primitive& primitive : inquiry_.program.primitives) {
    if (primitive.thread != plans::Thread::All)
      named = std::max<std::int64_t>(named, indexOf(primitive.thread) + 1);
  }
  return fewestUnits(inquiry_.program, size) >=
         std::min<std::int64_t>(inquiry_.program.threadsPerBlock, named + 2);
}

}  // namespace planverify::verify
