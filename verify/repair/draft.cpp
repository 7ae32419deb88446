#include "verify/repair/draft.h"

#include <algorithm>

#include "plans/lower.h"
#include "plans/msccl/load_checks.h"
#include "plans/msccl/revise.h"
#include "plans/read.h"
#include "verify/repair/json_ops.h"

namespace planverify::verify {

std::optional<Slot> Draft::original(const Slot& slot) const {
  const auto block = origins.find(slot.block);
  if (block == origins.end()) return slot;
  const auto next = block->second.find({slot.block, slot.op, slot.bodyOp});
  if (next == block->second.end()) return std::nullopt;
  if (!slot.isNew()) return next->second;

  // The round of phases nearest to the first that has room between the two neighbours.
  constexpr auto kRound = static_cast<std::int32_t>(Phase::Count);
  Slot found = next->second;
  found.order = slot.order;
  while (found > next->second) found.order -= kRound;
  while (next != block->second.begin() && found < std::prev(next)->second) found.order += kRound;
  return found <= next->second ? std::optional(found) : std::nullopt;
}

std::optional<Edit> Draft::original(Edit edit) const {
  if (edit.kind == EditKind::DoubleScratch) return edit;
  for (Slot* slot : {&edit.at, edit.to ? &*edit.to : nullptr, edit.about ? &*edit.about : nullptr}) {
    if (slot == nullptr) continue;
    const std::optional<Slot> found = original(*slot);
    // Only a barrier can take over an op that is itself new.
    if (!found || (found->isNew() && !slot->isNew() && edit.kind != EditKind::Barrier)) return std::nullopt;
    *slot = *found;
  }
  return edit;
}

Drafter::Drafter(const plans::Plan& plan, const plans::Program& program)
    : plan_(plan), program_(program), slots_(program) {
  if (program.format == plans::Format::Json) tree_ = std::make_unique<plans::mscclpp::JsonTree>(*plan.source);
}

Drafter::~Drafter() = default;

Draft Drafter::draft(const std::set<Edit>& edits, Channels channels) const {
  Draft draft;
  std::string text;
  if (const auto* json = std::get_if<plans::mscclpp::Plan>(&plan_.content)) {
    plans::mscclpp::Revision revision = toJsonOps(*json, program_, edits, channels, draft);
    revision.maxSize = largest_;
    text = revise(*plan_.source, *tree_, *json, revision);
  } else {
    text = reviseXml(edits);
  }
  draft.plan = plans::readPlan(std::make_shared<plans::Source>(plan_.source->name(), std::move(text)));
  draft.program = plans::lower(draft.plan, {program_.runtime, program_.collective});
  if (!tree_) matchSteps(draft);
  return draft;
}

std::string Drafter::reviseXml(const std::set<Edit>& edits) const {
  const auto& xml = std::get<plans::msccl::Plan>(plan_.content);
  plans::msccl::Revision revision;
  for (const Edit& edit : edits) {
    if (edit.kind == EditKind::Remove) {
      revision.dropped.insert(placeOf(program_, edit.at));
    } else {
      revision.waits[placeOf(program_, *edit.to)].push_back(placeOf(program_, edit.at));
    }
  }
  if (largest_) {
    const std::int64_t shares =
        chunksPerMessage(xml, program_.collective, program_.runtime) / xml.chunksPerLoop;
    // The original loader leaves out its upper bound.
    revision.maxBytes = Bytes{largest_->count / shares + (program_.runtime.xml.originalLoader ? 1 : 0)};
  }
  return revise(*plan_.source, xml, revision);
}

// Only nops come and go. Each stands for the step after it.
void Drafter::matchSteps(Draft& draft) const {
  const auto isReal = [](const plans::Site& site) { return !is(site, Code::Nop); };
  auto old = program_.ops.begin();
  std::vector<std::pair<Slot, Slot>> pairs;
  for (const plans::Site& site : draft.program.ops) {
    old = std::find_if(old, program_.ops.end(), isReal);
    if (old == program_.ops.end()) break;
    const Slot slot = slots_.of(site);
    if (slot.block != slots_.of(*old).block) continue;
    pairs.emplace_back(slot, slots_.of(*old));
    if (isReal(site) && slot != slots_.of(*old++)) draft.origins[slot.block];
  }
  for (const auto& pair : pairs) {
    if (draft.origins.contains(pair.first.block)) draft.origins[pair.first.block].insert(pair);
  }
}

}  // namespace planverify::verify
