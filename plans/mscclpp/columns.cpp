#include "plans/mscclpp/columns.h"

#include <algorithm>

#include "plans/mscclpp/data_ops.h"

namespace planverify::plans::mscclpp {
namespace {

struct Survey {
  const Op* pipeline = nullptr;
  bool regular = true;
  bool scratchInLoop = false;
  bool scratchOutsideLoop = false;
  std::int64_t scratchReached = 0;  ///< In chunks.

  void visit(const Op& op) {
    if (op.type->code == Code::Pipeline)
      regular &= op.unit == pipeline->unit && op.loopChunks == pipeline->loopChunks;
    regular &= op.slices == 1 && !usesPackets(op);
    const bool inLoop = op.site.bodyOp >= 0;
    const std::int32_t row = pipeline->loopChunks;
    for (const auto* list : {&op.sources, &op.targets}) {
      for (const Operand& operand : *list) {
        regular &= operand.index % row == 0 && (inLoop ? operand.size == row : operand.size % row == 0);
        if (operand.buffer != Buffer::Scratch) continue;
        (inLoop ? scratchInLoop : scratchOutsideLoop) = true;
        scratchReached = std::max<std::int64_t>(scratchReached, operand.index + operand.size);
      }
    }
  }
};

template <class Visit>
void forEachOpOf(const Plan& plan, Visit visit) {
  for (const RankPlan& rank : plan.ranks) {
    for (const BlockPlan& block : rank.blocks) forEachOp(block, visit);
  }
}

}  // namespace

std::optional<Columns> findColumns(const Plan& plan, const Program& program, const Geometry& geometry) {
  Survey survey;
  forEachOpOf(plan, [&](const Op& op) {
    if (op.type->code == Code::Pipeline && op.loopChunks > 0) survey.pipeline = &op;
  });
  const std::optional<std::int64_t> chunks = geometry.chunksPerMessage();
  if (survey.pipeline == nullptr || !chunks) return std::nullopt;
  forEachOpOf(plan, [&](const Op& op) { survey.visit(op); });

  const std::int64_t row = survey.pipeline->loopChunks;
  const Bytes column = survey.pipeline->unit;
  const auto sameScratch = [&](const RankPlan& rank) {
    return rank.chunks[2] == plan.ranks.front().chunks[2];
  };
  const bool equalScratch = std::ranges::all_of(plan.ranks, sameScratch);
  const bool wholeRows =
      *chunks % (row * (splitsByRank(program.collective) ? std::ssize(plan.ranks) : 1)) == 0 &&
      std::ranges::all_of(plan.ranks, [&](const RankPlan& rank) {
        return std::ranges::all_of(rank.chunks, [&](std::int64_t count) { return count % row == 0; });
      });
  const bool aligned = plan.alignment.count % 16 == 0 && column.count % plan.alignment.count == 0;
  // The shared scratch does not grow with the rows, so only its declared chunks are sure to stay inside it.
  const bool fitsRing = equalScratch && survey.scratchReached <= plan.ranks.front().chunks[2];
  if (!survey.regular || !wholeRows || !aligned || (plan.reusesResources && !fitsRing)) return std::nullopt;

  Columns columns{.rowsPerMessage = *chunks / row, .columnBytes = column};
  if (program.runtime.deviations.has(Deviation::PipelineCountWraps))
    columns.tripsWrapAt = kPipelineTripsWrapAt;
  const bool mischosen = program.deviationsUsed.has(Deviation::RingWrapMischosen) ||
                         program.deviationsUsed.has(Deviation::GetSwapsOffsets);
  if (plan.reusesResources && (survey.scratchInLoop || survey.scratchOutsideLoop || mischosen)) {
    const Bytes slot = geometry.ringSlot(Rank{0});
    columns.ringColumns = slot.count / column.count;
    columns.ringKeepsColumns =
        row == 1 && slot.count % column.count == 0 && !survey.scratchOutsideLoop && !mischosen;
  }
  return columns;
}

std::optional<Sweeps> findSweeps(const Plan& plan, const Program& program, const Geometry& geometry) {
  const std::optional<std::int64_t> chunks = geometry.chunksPerMessage();
  bool sweeps =
      chunks && plan.alignment.count % 16 == 0 && !program.deviationsUsed.has(Deviation::RingWrapMischosen);
  const bool wraps = program.runtime.deviations.has(Deviation::PipelineCountWraps);
  Sweeps found{.upTo = kLargestMessage};
  forEachOpOf(plan, [&](const Op& op) {
    sweeps &= !usesPackets(op);
    if (!sweeps || op.type->code != Code::Pipeline) return;
    sweeps &= op.loopChunks > 0 && op.unit.count % 16 == 0;
    for (const Op& inner : op.body) {
      sweeps &= inner.slices == 1;
      for (const auto* list : {&inner.sources, &inner.targets}) {
        for (const Operand& operand : *list)
          sweeps &=
              operand.size == op.loopChunks && !(plan.reusesResources && operand.buffer == Buffer::Scratch);
      }
    }
    if (!sweeps) return;
    const auto messageWith = [&](std::int64_t trips) {
      return Bytes{std::min(op.unit.count * trips / op.loopChunks, kLargestMessage.count) * *chunks};
    };
    found.longestTrip =
        std::max(found.longestTrip, Bytes{std::min(messageWith(1), kLargestMessage).count + *chunks});
    if (wraps) found.upTo = std::min(found.upTo, messageWith(kPipelineTripsWrapAt - 1));
  });
  return sweeps ? std::optional(found) : std::nullopt;
}

}  // namespace planverify::plans::mscclpp
