#include "plans/mscclpp/data_ops.h"

#include <algorithm>
#include <utility>

namespace planverify::plans::mscclpp {
namespace {

constexpr std::uint8_t kVectorBytes = 16;
constexpr std::uint8_t kPacketPayload = 8;
constexpr std::uint8_t kElementBytes = 4;

bool addsLocalSources(const Op& op) {
  return op.type->code == Code::Reduce || op.type->code == Code::ReduceSend;
}

bool isPlainReduction(const Op& op) {
  const Code code = op.type->code;
  return addsLocalSources(op) || code == Code::ReadReduce || code == Code::ReadReduceSend ||
         code == Code::SwitchReduce;
}

}  // namespace

bool usesPackets(const Op& op) {
  const auto packets = [](const Operand& operand) { return operand.role.packets; };
  return std::ranges::any_of(op.sources, packets) || std::ranges::any_of(op.targets, packets);
}

DataOps::Moves DataOps::lower(Rank issuer, const BlockPlan& block, const Op* pipeline, const Op& op) {
  issuer_ = issuer;
  pipeline_ = pipeline;
  if (plan_.firstGeneration) geometry_.requireEqualLengths(issuer, op);
  const Op executed = asExecuted(block, op);
  Moves moves;
  if (op.type->code == Code::ForwardPackets) {
    addForwarding(executed, moves);
  } else if (op.type->pairsEntries) {
    addEntries(executed, moves);
  } else {
    addSum(executed, moves);
  }
  return moves;
}

// The operands that the runtime takes in place of the ones written.
Op DataOps::asExecuted(const BlockPlan& block, Op op) {
  const Code code = op.type->code;
  if (code == Code::PutPackets && op.via == ChannelType::Port) {
    for (Operand& source : op.sources) source.role.packets = true;
  }
  substituteBuffers(op);
  if (code == Code::ReduceSend && op.sources.size() != op.targets.size() &&
      program_.deviates(Deviation::ReduceSendCountsTargets)) {
    Operand unset = op.sources.back();
    unset.index = 0;
    op.sources.resize(op.targets.size(), unset);
  }
  if (code == Code::SwitchReduce) {
    const std::uint32_t first = block.channels[indexOf(ChannelType::Switch)][0];
    if ((op.sources[0].switchId != first || op.targets[0].switchId != first) &&
        program_.deviates(Deviation::SwitchUsesFirstChannel)) {
      op.sources[0].switchId = std::exchange(op.targets[0].switchId, first);
      for (Operand* operand : {op.sources.data(), op.targets.data()}) {
        operand->buffer = plan_.ranks[issuer_].switches[operand->switchId].buffer;
      }
    }
  }
  return op;
}

void DataOps::substituteBuffers(Op& op) {
  const auto substitute = [&](std::span<Operand> operands, Buffer buffer, Deviation deviation) {
    for (Operand& operand : operands) {
      if (operand.buffer != buffer && program_.deviates(deviation)) operand.buffer = buffer;
    }
  };
  const Code code = op.type->code;
  const std::span<Operand> sources(op.sources);
  const bool sendsRaw = code == Code::PutPackets && op.via == ChannelType::Port;
  if (sources.back().role.packets && !sendsRaw && !(plan_.firstGeneration && code == Code::Unpack)) {
    if (code == Code::SwitchStorePackets) return;
    substitute(sources.subspan(sources[0].role.packets ? 0 : 1), Buffer::Scratch,
               Deviation::PollsReadScratch);
  } else if (plan_.firstGeneration && op.type->pairsEntries) {
    substitute(code == Code::Get ? op.targets : op.sources, *op.channelBuffer, Deviation::OneSourceBuffer);
  } else if (plan_.firstGeneration && addsLocalSources(op) && sources.size() > 1) {
    substitute(sources.subspan(1), sources[1].buffer, Deviation::OneSourceBuffer);
  } else if (op.type->pairsEntries && code != Code::Get && op.via == ChannelType::Memory) {
    substitute(sources, sources[0].buffer, Deviation::OneSourceBuffer);
  }
}

void DataOps::addSum(const Op& op, Moves& moves) {
  std::vector<plans::Operand> from;
  std::vector<plans::Operand> to;
  // Packet reductions add the local operand last.
  const std::size_t first = op.sources.back().role.packets ? 1 : 0;
  for (std::size_t j = 0; j < op.sources.size(); ++j)
    append(from, {op, false, true, (first + j) % op.sources.size()});
  for (std::size_t j = 0; j < op.targets.size(); ++j) append(to, {op, false, false, j});
  const Expr length = lengthOf(op, op.sources[0]);
  if (!aligned() && isPlainReduction(op) && program_.deviates(Deviation::UnalignedReduce)) {
    addUnalignedSum(length, from, to, moves);
  } else {
    moves.byBlock.push_back(program_.makeMove(length, from, to, unitOf(op)));
  }
}

// The vector loop rounds every offset down. The loop over the tail indexes by the first source's address:
// alone for the first target, and on top of their own offsets for the other operands.
void DataOps::addUnalignedSum(Expr length, std::vector<plans::Operand> from, std::vector<plans::Operand> to,
                              Moves& moves) {
  const auto offsetOf = [&](const plans::Operand& operand) { return Expr{&program_.exprs, operand.offset}; };
  const Expr vectorBytes = length / kVectorBytes * kVectorBytes;
  const Expr tailStart = offsetOf(from[0]) + vectorBytes;
  std::vector<plans::Operand> tailFrom = from;
  std::vector<plans::Operand> tailTo = to;
  for (auto* list : {&from, &to}) {
    for (plans::Operand& operand : *list) operand.offset = offsetOf(operand) / kVectorBytes * kVectorBytes;
  }
  for (auto* list : {&tailFrom, &tailTo}) {
    for (plans::Operand& operand : *list) {
      const bool leads = &operand == list->data() || operand.multicast;
      operand.offset = leads ? tailStart : offsetOf(operand) + tailStart;
    }
  }
  moves.byBlock.push_back(program_.makeMove(vectorBytes, from, to, kVectorBytes));
  moves.byBlock.push_back(program_.makeMove(length % kVectorBytes, tailFrom, tailTo, kElementBytes));
}

void DataOps::addEntries(const Op& op, Moves& moves) {
  const Code code = op.type->code;
  for (std::size_t j = 0; j < op.targets.size(); ++j) {
    if (op.via == ChannelType::Port && code != Code::Get) {
      addTransfer(op, j, j, moves);
      continue;
    }
    std::vector<plans::Operand> from;
    std::vector<plans::Operand> to;
    append(from, {op, false, true, j});
    append(to, {op, false, false, j});
    const Operand& sized = code == Code::Get || usesPackets(op) ? op.sources[j] : op.targets[j];
    moves.byBlock.push_back(program_.makeMove(lengthOf(op, sized), from, to, unitOf(op)));
  }
}

void DataOps::addForwarding(const Op& op, Moves& moves) {
  const bool fansOut = op.sources.size() == 1 || program_.deviates(Deviation::ForwardsFirstSource);
  const bool viaProxy = op.via == ChannelType::Port;
  for (std::size_t j = 0; j < (fansOut ? 1 : op.sources.size()); ++j) {
    std::vector<plans::Operand> from;
    std::vector<plans::Operand> to;
    append(from, {op, false, true, j});
    for (std::size_t target = j; target < (fansOut ? op.targets.size() : j + 1); ++target) {
      if (viaProxy) {
        addTransfer(op, j, target, moves);
      } else {
        append(to, {op, false, false, target});
      }
    }
    moves.byBlock.push_back(program_.makeMove(lengthOf(op, op.sources[j]), from, to, unitOf(op)));
  }
}

// A proxy knows nothing of packets: it copies their bytes, flags included.
void DataOps::addTransfer(const Op& op, std::size_t source, std::size_t target, Moves& moves) {
  std::vector<plans::Operand> from;
  std::vector<plans::Operand> to;
  append(from, {op, true, true, source});
  append(to, {op, true, false, target});
  from[0].encoding = to[0].encoding = Encoding::Plain;
  const Expr length =
      usesPackets(op) ? lengthOf(op, op.sources[source]) * 2 : lengthOf(op, op.targets[target]);
  moves.byProxy.push_back(program_.makeMove(length, from, to, 0));
}

bool DataOps::followsLoop(const Op& op) {
  return pipeline_ != nullptr && !(usesPackets(op) && program_.deviates(Deviation::PipelineOverrun));
}

Expr DataOps::lengthOf(const Op& op, const Operand& operand) {
  const Expr whole = geometry_.extent(issuer_, op, operand).length;
  if (!followsLoop(op)) return whole;
  ExprPool& exprs = program_.exprs;
  const Expr unit = exprs.constant(pipeline_->unit.count);
  const Expr left = whole - exprs.variable(ExprKind::Iteration) * unit;
  if (op.slices == 1 && operand.size >= pipeline_->loopChunks) return min(left, unit);
  const Expr zero = exprs.constant(0);
  return ifLess(left, zero, program_.deviates(Deviation::PipelineOverrun) ? unit : zero, min(left, unit));
}

void DataOps::append(std::vector<plans::Operand>& list, const Use& use) {
  const Operand& operand = (use.isSource ? use.op.sources : use.op.targets)[use.position];
  Expr offset = startOf(use);
  if (use.op.type->code == Code::Get) {
    const Expr opposite = startOf({use.op, use.viaProxy, !use.isSource, use.position});
    if (opposite.id != offset.id && program_.deviates(Deviation::GetSwapsOffsets)) offset = opposite;
  }
  if (operand.role.packets) offset = offset * 2;
  if (takesHalfOffset(use, operand)) {
    offset = offset + *geometry_.halfOffset(issuer_);
    halves_.insert(*geometry_.halfOffset(issuer_));
    fixedScratch_ |= operand.buffer != Buffer::Scratch;
  } else {
    fixedScratch_ |= operand.buffer == Buffer::Scratch;
  }
  const bool multicast = operand.role.reach == Reach::Multicast;
  const auto owners = multicast ? std::span(plan_.ranks[issuer_].switches[operand.switchId].members)
                                : std::span(&operand.owner, 1);
  for (const Rank owner : owners) {
    list.push_back({.rank = owner,
                    .buffer = operand.buffer,
                    .encoding = operand.role.packets ? Encoding::Packets : Encoding::Plain,
                    .multicast = multicast,
                    .offset = offset,
                    .firstChunk = operand.index,
                    .chunks = operand.size});
    applyPointerOffset(use, operand, list.back());
  }
}

Expr DataOps::startOf(const Use& use) {
  const Operand& operand = (use.isSource ? use.op.sources : use.op.targets)[use.position];
  return geometry_.extent(issuer_, use.op, operand).offset + loopOffset(use, operand);
}

Expr DataOps::loopOffset(const Use& use, const Operand& operand) {
  if (!followsLoop(use.op)) return program_.exprs.constant(0);
  const Expr offset = program_.exprs.variable(ExprKind::Iteration) * pipeline_->unit.count;
  if (!plan_.reusesResources) return offset;
  bool wraps = operand.buffer == Buffer::Scratch;
  if (use.isSource && use.position > 0 && addsLocalSources(use.op)) {
    // The byte that says "scratch" for a local operand is buffer_id 2 for a remote one.
    const bool chosen = use.position < use.op.targets.size() && use.op.targets[use.position].bufferId == 2;
    if (chosen != wraps && program_.deviates(Deviation::RingWrapMischosen)) wraps = chosen;
  }
  return wraps ? offset % geometry_.ringSlot(issuer_).count : offset;
}

bool DataOps::takesHalfOffset(const Use& use, const Operand& operand) {
  if (!geometry_.halfOffset(issuer_)) return false;
  if (operand.role.packets)
    return operand.buffer == Buffer::Scratch || program_.deviates(Deviation::PollsReadScratch);
  if (plan_.firstGeneration || operand.buffer != Buffer::Scratch) return false;
  return (operand.role.reach == Reach::Local && !use.viaProxy) ||
         !program_.deviates(Deviation::HalfOffsetMissing);
}

// In place, one pointer lies inside the other's allocation, at a distance that differs from rank to rank.
void DataOps::applyPointerOffset(const Use& use, const Operand& operand, plans::Operand& lowered) {
  const std::optional<Buffer> share = shareBuffer(program_.collective);
  if (!plan_.inPlace || !share) return;
  const auto sharesBefore = [&](Rank rank, Buffer buffer) -> std::int64_t {
    return buffer == share ? indexOf(rank) : 0;
  };
  // A second-generation get hands its remote operand's share of this offset to the local one.
  const std::int64_t swapped = !plan_.firstGeneration && use.op.type->code == Code::Get
                                   ? sharesBefore(issuer_, use.op.sources[use.position].buffer)
                                   : 0;
  const bool swaps = swapped != 0 && program_.deviates(Deviation::GetSwapsOffsets);
  if (swaps && !use.isSource)
    lowered.offset = Expr{&program_.exprs, lowered.offset} + geometry_.shareBytes() * swapped;
  if (operand.buffer == Buffer::Scratch) return;
  std::int64_t added = swaps && use.isSource ? 0 : sharesBefore(issuer_, operand.buffer);
  if (plan_.firstGeneration && use.isSource && operand.role.reach == Reach::Remote) {
    added = sharesBefore(issuer_, *use.op.channelBuffer);
  } else if (plan_.firstGeneration && use.isSource && use.position > 0 && addsLocalSources(use.op)) {
    added *= 2;
  } else if (!plan_.firstGeneration && use.isSource && use.viaProxy) {
    added = 0;
  }
  if (added == sharesBefore(lowered.rank, operand.buffer) || !program_.deviates(Deviation::OwnPointerOffset))
    return;
  lowered.buffer = share == Buffer::Input ? Buffer::Output : Buffer::Input;
  lowered.offset = Expr{&program_.exprs, lowered.offset} + geometry_.shareBytes() * added;
}

bool DataOps::aligned() const {
  return plan_.alignment.count % kVectorBytes == 0 &&
         (pipeline_ == nullptr || pipeline_->unit.count % kVectorBytes == 0);
}

std::uint8_t DataOps::unitOf(const Op& op) const { return usesPackets(op) ? kPacketPayload : kVectorBytes; }

}  // namespace planverify::plans::mscclpp
