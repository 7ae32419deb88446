#include "verify/memory.h"

#include <algorithm>

#include "verify/pipelines.h"
#include "verify/program_order.h"

namespace planverify::verify {

using plans::Buffer;

Memory::Memory(Trace& trace)
    : trace_(trace),
      tracksFlows_(!trace.program.lockstep &&
                   std::ranges::any_of(trace.program.operands,
                                       [](const plans::Operand& operand) { return scaleOf(operand) > 1; })) {
  if (trace.program.loopsCollapsed) loopShapes_ = loopShapes(trace.program);
  constexpr std::int64_t kBelowEveryAddress = -(std::int64_t{1} << 61);
  spaces_.reserve(trace.layout.spaceCount());
  for (std::size_t i = 0; i < trace.layout.spaceCount(); ++i)
    spaces_.emplace_back(&arena_).emplace(kBelowEveryAddress, Cell{});
}

// Cuts cells at both ends of the region first.
template <class Visit>
void Memory::forEachCell(const Region& region, Visit visit) {
  if (region.bytes.empty()) return;
  Space& space = spaces_[region.space];
  auto next = space.upper_bound(region.bytes.from);
  auto cell = std::prev(next);
  if (cell->first < region.bytes.from) cell = space.emplace_hint(next, region.bytes.from, cell->second);
  while (true) {
    if (next == space.end() || region.bytes.to < next->first)
      next = space.emplace_hint(next, region.bytes.to, cell->second);
    visit(cell->second, Region{region.space, {cell->first, next->first}});
    if (region.bytes.to <= next->first) return;
    cell = next++;
  }
}

void Memory::handToCaller(Rank rank, NodeId boundary) {
  for (const Buffer buffer : {Buffer::Output, Buffer::Input}) {
    const Region& region = trace_.layout.buffer(rank, buffer);
    const TermId term = buffer == Buffer::Input ? Terms::input(rank) : Terms::undefined(rank, buffer);
    const Value value{term, false, Affine{} - region.bytes.from};
    forEachCell(region, [&](Cell& cell, const Region& part) { store(cell, {boundary}, part, value); });
  }
}

Value Memory::valueAt(const Cell& cell, SpaceId space, int launch) {
  if (cell.launch == launch) return cell.value;
  return {Terms::undefined(ownerOf(space), idAt<Buffer>(indexOf(space) % kSpacesPerRank))};
}

std::optional<Span> Memory::missingPackets(const Region& region, int launch, std::vector<Sighting>& seen) {
  const Space& space = spaces_[region.space];
  for (auto cell = std::prev(space.upper_bound(region.bytes.from));
       cell != space.end() && cell->first < region.bytes.to; ++cell) {
    if (cell->second.launch != launch || !cell->second.value.packets) {
      const auto next = std::next(cell);
      return region.bytes.within({cell->first, next == space.end() ? region.bytes.to : next->first});
    }
    const Sighting sighting{cell->second.now.writer.node, cell->second.heldPacket};
    if (seen.empty() || seen.back().writer != sighting.writer || sighting.reused) seen.push_back(sighting);
  }
  return std::nullopt;
}

void Memory::read(Access access, Span payload, std::vector<Piece>& pieces) {
  const Moment moment = trace_.graph[access.node].step.moment;
  const Affine start = trace_.startOf(access);
  const bool polls = trace_.polls(access);
  pieces.clear();
  forEachCell(trace_.layout.region(trace_.operandOf(access), moment, payload),
              [&](Cell& cell, const Region& part) {
                Piece piece{part.bytes.to - start, valueAt(cell, part.space, moment.launch)};
                piece.value.shift = piece.value.shift + start;
                if (polls)
                  piece = {floorDiv(piece.end, 2), {piece.value.term, false, floorDiv(piece.value.shift, 2)}};
                if (!pieces.empty() && pieces.back().value == piece.value) pieces.pop_back();
                pieces.push_back(piece);
                load(cell, access, part);
              });
}

void Memory::load(Cell& cell, Access access, const Region& region) {
  const Access writer = cell.now.writer;
  const bool polls = trace_.polls(access);
  if (writer.node != NodeId::None && (!polls || cell.heldPacket))
    addConflict({writer, access, region, standInsFor(cell.now)});

  if (tracksFlows_ && cell.launch == trace_.launchOf(access.node) && !writer.byCaller() &&
      !(polls && cell.heldPacket) &&
      !(cell.value.packets &&
        trace_.setting.rivalledPackets.contains(trace_.graph[writer.node].step.primitive))) {
    cell.now.seen |= polls;
    Flow* last = trace_.flows.empty() ? nullptr : &trace_.flows.back();
    if (last != nullptr && last->writer == writer && last->reader == access &&
        last->bytes.to == region.bytes.from) {
      last->bytes.to = region.bytes.to;
    } else {
      trace_.flows.push_back({writer, access, region.bytes});
    }
  }
  cell.now.readers = links_.add({access, cell.now.readers});
}

void Memory::write(Access access, Span payload, std::span<const Piece> pieces) {
  const plans::Operand& operand = trace_.operandOf(access);
  const Moment moment = trace_.graph[access.node].step.moment;
  const Affine start = trace_.startOf(access);
  Affine from = payload.from;
  for (const Piece& piece : pieces) {
    Value value = piece.value;
    if (scaleOf(operand) > 1) value = {value.packets ? Terms::kGarbled : value.term, true, value.shift * 2};
    value.shift = value.shift - start;
    forEachCell(trace_.layout.region(operand, moment, {from, piece.end}),
                [&](Cell& cell, const Region& part) { store(cell, access, part, value); });
    from = piece.end;
  }
}

void Memory::store(Cell& cell, Access access, const Region& region, const Value& value) {
  const auto launch = static_cast<std::int8_t>(trace_.launchOf(access.node));
  const bool holdsPacket = cell.launch == launch && cell.value.packets;
  if (holdsPacket && value == cell.value && trace_.terms[value.term].pure) {
    Conflict copy{cell.now.writer, access, region, standInsFor({.readers = cell.now.readers}), true};
    trace_.conflicts.push_back(std::move(copy));
    overwrite(cell.before, access, region);
    cell.now.copies = links_.add({access, cell.now.copies});
    return;
  }
  const std::size_t known = trace_.conflicts.size();
  overwrite(cell.now, access, region);
  if (cell.launch != launch || trace_.terms[cell.value.term].kind == TermKind::Undefined) {
    for (Conflict& conflict : std::span(trace_.conflicts).subspan(known))
      conflict.readCameTooEarly = conflict.earlier.writes == 0;
  }
  cell = {value, {access}, cell.now, launch, holdsPacket || (cell.launch == launch && cell.heldPacket)};
}

void Memory::overwrite(const History& history, Access access, const Region& region) {
  if (history.writer.node != NodeId::None && !history.seen) addConflict({history.writer, access, region});
  for (const LinkId list : {history.copies, history.readers}) {
    for (LinkId link = list; link != LinkId::None; link = links_[link].next)
      addConflict({links_[link].access, access, region});
  }
}

std::vector<Access> Memory::standInsFor(const History& history) const {
  std::vector<Access> standIns;
  for (LinkId link = history.copies; link != LinkId::None; link = links_[link].next)
    standIns.push_back(links_[link].access);
  for (LinkId link = history.readers; link != LinkId::None; link = links_[link].next) {
    if (trace_.polls(links_[link].access)) standIns.push_back(links_[link].access);
  }
  return standIns;
}

void Memory::requireEqualColumns(const Conflict& conflict) const {
  const auto [first, second] = std::pair(conflict.earlier, conflict.later);
  if (first.byCaller() || second.byCaller() || trace_.launchOf(first.node) != trace_.launchOf(second.node))
    return;
  const std::optional<plans::ExprId> shape = loopShapes_[trace_.graph[first.node].step.primitive];
  if (shape && shape == loopShapes_[trace_.graph[second.node].step.primitive] &&
      trace_.startOf(first) != trace_.startOf(second))
    throw GaveUp("operands of its pipelines overlap at different starts");
}

void Memory::addConflict(Conflict conflict) {
  if (!loopShapes_.empty()) requireEqualColumns(conflict);
  if (inProgramOrder(trace_, conflict.earlier, conflict.later, ownerOf(conflict.region.space))) return;
  // An access that spans cells meets the same few others in each.
  constexpr std::size_t kLookBack = 4;
  const auto recent = std::span(trace_.conflicts).last(std::min(kLookBack, trace_.conflicts.size()));
  for (Conflict& known : recent) {
    if (known.earlier == conflict.earlier && known.later == conflict.later && !known.samePacket &&
        known.standIns == conflict.standIns && known.region.space == conflict.region.space &&
        known.region.bytes.to == conflict.region.bytes.from) {
      known.region.bytes.to = conflict.region.bytes.to;
      return;
    }
  }
  trace_.conflicts.push_back(std::move(conflict));
}

std::vector<Content> Memory::contents(const Region& region, int launch) {
  std::vector<Content> parts;
  forEachCell(region, [&](const Cell& cell, const Region& part) {
    parts.push_back({part.bytes, valueAt(cell, part.space, launch), cell.now.writer});
  });
  return parts;
}

}  // namespace planverify::verify
