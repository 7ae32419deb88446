#include "verify/repair/dependencies.h"

#include <algorithm>
#include <utility>

namespace planverify::verify {

using plans::BlockId;

// How many messages lie on the longest path from a node.
std::uint32_t Dependencies::heightOf(NodeId target) {
  if (!height_.empty()) return height_[target];
  height_.resize(graph_.size());
  for (std::size_t index = graph_.size(); index-- > 0;) {
    const auto node = idAt<NodeId>(index);
    for (const Edge& edge : graph_.edgesInto(node)) {
      if (edge.strength != Strength::Blocks)
        height_[edge.from] = std::max(
            height_[edge.from], height_[node] + (trace_.rankOf(edge.from) != trace_.rankOf(node) ? 1 : 0));
    }
  }
  return height_[target];
}

bool Dependencies::addsInPlace(Access access) const {
  const auto& move = std::get<plans::Move>(trace_.primitiveOf(access.node).action);
  const auto isSame = [&, &own = trace_.operandOf(access)](const plans::Operand& other) {
    return other.encoding == own.encoding && other.buffer == own.buffer && other.offset == own.offset;
  };
  return std::ranges::any_of(program_.sources(move), isSame) &&
         std::ranges::any_of(program_.targets(move), isSame);
}

// Steps that add to one chunk may do so in any order, so the one that less depends on goes first. Then
// reads come after writes, and by then messages order most of the rest.
void Dependencies::guessOrder(const Conflict& conflict, bool resultIsRight, Hazard& hazard) {
  const bool firstAdds = addsInPlace(conflict.earlier);
  const bool secondAdds = addsInPlace(conflict.later);
  hazard.firstWrites |= firstAdds;
  hazard.secondWrites |= secondAdds;
  const bool byPace = hazard.likelyReversed[0];
  if (firstAdds && secondAdds) {
    hazard.stage = 0;
    hazard.likelyReversed.fill(heightOf(conflict.later.node) < heightOf(conflict.earlier.node));
    return;
  }
  const bool bothWrite = hazard.firstWrites && hazard.secondWrites;
  hazard.stage = conflict.readCameTooEarly ? 1 : bothWrite ? 3 : firstAdds || secondAdds ? 1 : 2;
  hazard.likelyReversed = {bothWrite ? byPace : hazard.secondWrites, byPace};
  if (!resultIsRight) return;
  hazard.order = Hazard::Order::Known;
  hazard.likelyReversed = {};
}

// The blocks that each step of a block waits for, itself or in the nops before it.
const Dependencies::Waits& Dependencies::waitsOf(BlockId block) {
  const auto [known, isNew] = waits_.try_emplace(block);
  std::set<std::uint32_t> awaited;
  for (const plans::Primitive& primitive :
       isNew ? program_.primitivesOf(program_.blocks[block]) : std::span<const plans::Primitive>{}) {
    if (const auto* wait = std::get_if<plans::Wait>(&primitive.action))
      awaited.insert(program_.counters[wait->counter].number);
    if (std::holds_alternative<plans::Move>(primitive.action))
      known->second[program_.ops[primitive.op].op] = std::exchange(awaited, {});
  }
  return known->second;
}

// Fused reduces are one Move, named after the first. Each has one source; all add to the target.
Slot Dependencies::stepOf(Access access, bool last) const {
  Slot slot = slots_.of(trace_.siteOf(access.node));
  const auto& move = std::get<plans::Move>(trace_.primitiveOf(access.node).action);
  const std::uint32_t position = access.operand - move.firstOperand;
  const bool isSource = position > 0 && position < move.sourceCount;
  if (slots_.holds(slot, Code::Reduce))
    slot.op += static_cast<std::int32_t>(last ? move.sourceCount - 2 : isSource ? position - 1 : 0);
  return slot;
}

void Dependencies::addWay(Access from, Access to, bool reversed, Hazard& hazard) {
  const Slot awaited = stepOf(from, true);
  Slot waiting = stepOf(to, false);
  const auto& waits = waitsOf(waiting.block);
  if (!waits.contains(waiting.op))
    return hazard.ways.push_back({{{{EditKind::Dependency, awaited, waiting}}}, reversed});

  // A second wait needs a nop, and an earlier step may have room without.
  int detour = 0;
  for (auto step = std::make_reverse_iterator(waits.upper_bound(waiting.op)); step != waits.rend();
       ++step, ++detour) {
    waiting.op = step->first;
    const bool needsNop =
        !step->second.empty() && !step->second.contains(program_.blocks[awaited.block].number);
    if (detour == 0 || !needsNop)
      hazard.ways.push_back(
          {{{{.kind = EditKind::Dependency, .at = awaited, .to = waiting, .needsNop = needsNop}}},
           reversed,
           0,
           detour});
    if (!needsNop) return;
  }
}

}  // namespace planverify::verify
