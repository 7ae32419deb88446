#include "verify/repair/edit.h"

#include <algorithm>
#include <map>

namespace planverify::verify {

using plans::Site;

std::vector<Slot> newOpsOf(const Edit& edit) {
  if (edit.needsNop) return {{edit.to->block, edit.to->op, -1, static_cast<std::int32_t>(edit.at.block)}};
  std::vector<Slot> slots;
  if (edit.at.isNew()) slots.push_back(edit.at);
  if (edit.to && edit.to->isNew()) slots.push_back(*edit.to);
  return slots;
}

Shapes::Shapes(const plans::Program& program) {
  const Slots slots(program);
  std::map<std::string, plans::BlockId> known;
  for (std::size_t index = 0; index < program.blocks.size(); ++index) {
    const auto block = idAt<plans::BlockId>(index);
    // XML blocks of one step look alike whatever they are for.
    std::string names = program.lockstep ? std::to_string(program.blocks[block].number) : "";
    for (const Site& site : slots.opsOf(block)) names.append(site.bodyOp < 0 ? " " : "+").append(site.name);
    firstAlike_.push_back(known.try_emplace(std::move(names), block).first->second);
  }
}

Edit Shapes::of(const Edit& edit) const {
  return {.kind = edit.kind,
          .at = of(edit.at),
          .to = edit.to ? std::optional(of(*edit.to)) : std::nullopt,
          .about = !edit.about ? std::nullopt
                               : std::optional(edit.kind == EditKind::Wait ? of(*edit.about) : Slot{}),
          .lead = edit.lead};
}

Slots::Slots(const plans::Program& program) : program_(program) {
  std::uint32_t blocks = 0;
  for (const plans::RankLayout& rank : program.ranks) {
    firstBlock_.push_back(blocks);
    blocks += rank.blockCount;
  }
}

std::span<const Site> Slots::opsOf(plans::BlockId block) const {
  const auto blockOfOp = [&](const Site& site) { return of(site).block; };
  return {std::ranges::lower_bound(program_.ops, block, {}, blockOfOp),
          std::ranges::upper_bound(program_.ops, block, {}, blockOfOp)};
}

const Site* Slots::firstFrom(const Slot& slot) const {
  return std::to_address(
      std::ranges::lower_bound(program_.ops, slot, {}, [&](const Site& site) { return of(site); }));
}

const Site* Slots::opAt(const Slot& slot) const {
  const Site* site = firstFrom(slot);
  const bool found =
      site != std::to_address(program_.ops.end()) && of(*site) == Slot{slot.block, slot.op, slot.bodyOp};
  return found ? site : nullptr;
}

const Site& Slots::near(const Slot& slot) const {
  if (const Site* site = opAt(slot)) return *site;
  return opsOf(slot.block).empty() ? program_.ranks[program_.blocks[slot.block].rank].site
                                   : *(firstFrom(slot) - 1);
}

}  // namespace planverify::verify
