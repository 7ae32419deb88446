#include "plans/mscclpp/geometry.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace planverify::plans::mscclpp {
namespace {

constexpr std::int64_t kRingBytes = 64 * kMiB;
constexpr std::int64_t kElementBytes = 4;

std::int64_t boundedLcm(std::int64_t a, std::int64_t b) {
  const std::int64_t factor = b / std::gcd(a, b);
  return factor > kLargestMessage.count / a ? kLargestMessage.count + 1 : a * factor;
}

}  // namespace

Geometry::Geometry(const Plan& plan, Program& program)
    : plan_(plan),
      program_(program),
      exprs_(program.exprs),
      size_(exprs_.variable(ExprKind::Size)),
      share_(size_ / std::ssize(plan.ranks)) {
  std::int64_t mostChunks = 1;
  for (const RankPlan& rank : plan.ranks) mostChunks = std::max({mostChunks, rank.chunks[0], rank.chunks[1]});
  for (std::size_t rank = 0; rank < plan.ranks.size(); ++rank) {
    layOutBuffers(idAt<Rank>(rank), mostChunks);
    layOutScratch(idAt<Rank>(rank));
  }
  checkChunkCounts();
  findSizes();
}

std::int64_t Geometry::partsOf(Buffer buffer) const {
  return shareBuffer(program_.collective) == buffer ? std::ssize(plan_.ranks) : 1;
}

void Geometry::layOutBuffers(Rank rank, std::int64_t mostChunks) {
  const RankPlan& declared = plan_.ranks[rank];
  RankLayout layout{.blockCount = static_cast<std::uint32_t>(declared.blocks.size()), .site = declared.site};
  // Only a scatter's root needs a whole input, so there the output sizes the chunks.
  const bool byOutput =
      declared.chunks[0] == 0 || (program_.collective == Collective::Scatter && declared.chunks[1] != 0);
  const Buffer basis = byOutput ? Buffer::Output : Buffer::Input;
  const std::int64_t basisChunks = declared.chunks[indexOf(basis)];
  const bool known = program_.collective != Collective::Unknown;
  for (const Buffer buffer : {Buffer::Input, Buffer::Output}) {
    layout.bufferBytes[indexOf(buffer)] =
        known ? size_ / partsOf(buffer) : size_ / mostChunks * declared.chunks[indexOf(buffer)];
  }
  const Expr basisBytes{&exprs_, layout.bufferBytes[indexOf(basis)]};
  ranks_.push_back(
      {basisBytes, basisChunks, known ? basisChunks * partsOf(basis) : mostChunks, basisBytes / basisChunks});
  layout.chunkBytes = ranks_[rank].chunk;
  program_.ranks.push_back(layout);
}

void Geometry::layOutScratch(Rank rank) {
  // Past this, no operand can reach, and byte counts could overflow.
  const std::int64_t chunks =
      std::min(plan_.ranks[rank].chunks[indexOf(Buffer::Scratch)], 2 * input_limits::kChunks);
  const bool doubled = plan_.firstGeneration ? plan_.usesPacketScratch : plan_.doubleScratch;
  const Expr bytes = plan_.reusesResources
                         ? exprs_.constant(program_.runtime.json.sharedScratch.count)
                         : chunkStart(rank, chunks) * (plan_.usesPacketScratch ? 2 : 1) * (doubled ? 2 : 1);
  program_.ranks[rank].bufferBytes[indexOf(Buffer::Scratch)] = bytes;
  if (plan_.firstGeneration || doubled) ranks_[rank].half = bytes / 2 * exprs_.variable(ExprKind::EvenLaunch);
}

void Geometry::checkChunkCounts() {
  if (program_.collective == Collective::Unknown) return;
  const auto agrees = [&](const RankPlan& rank) {
    return rank.chunks[0] == 0 || rank.chunks[1] == 0 ||
           rank.chunks[0] * partsOf(Buffer::Input) == rank.chunks[1] * partsOf(Buffer::Output);
  };
  const bool rootAlone =
      program_.collective == Collective::Gather || program_.collective == Collective::Scatter;
  if (rootAlone && std::ranges::any_of(plan_.ranks, agrees)) return;
  for (const RankPlan& rank : plan_.ranks) {
    if (agrees(rank)) continue;
    addFolded(program_.findings,
              {.kind = Kind::Runtime,
               .message = fmt::format(
                   "the plan loads at no size: {} input and {} output chunks cannot be equally large in {}",
                   rank.chunks[0], rank.chunks[1], nameOf(program_.collective)),
               .locations = {{rank.site}},
               .help = fmt::format("give input and output chunks the ratio {}:{}", partsOf(Buffer::Output),
                                   partsOf(Buffer::Input))});
  }
}

void Geometry::findSizes() {
  std::int64_t step = splitsByRank(program_.collective)
                          ? std::ssize(plan_.ranks) * std::min(kElementBytes, plan_.alignment.count)
                          : 1;
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    const RankGeometry& rank = ranks_[idAt<Rank>(i)];
    const bool uneven = plan_.firstGeneration && program_.collective != Collective::Unknown;
    const std::int64_t groups = plan_.ranks[idAt<Rank>(i)].chunkGroups;
    const std::int64_t pieces = uneven ? rank.messageChunks / rank.basisChunks * groups : rank.messageChunks;
    step = boundedLcm(
        step, std::min(pieces, kLargestMessage.count / plan_.alignment.count + 1) * plan_.alignment.count);
  }
  // The declared range is of the input, except in an allgather.
  const std::int64_t scale = program_.collective == Collective::Gather ? std::ssize(plan_.ranks) : 1;
  program_.sizes =
      SizeRange::within(Bytes{plan_.minSize.count * scale}, Bytes{plan_.maxSize.count * scale}, Bytes{step});

  std::set<ExprId> buffers;
  for (const RankLayout& rank : program_.ranks)
    buffers.insert(rank.bufferBytes.begin(), rank.bufferBytes.end());
  const auto addressable = [&](std::int64_t size) {
    Evaluator<std::int64_t> value(exprs_, size);
    return std::ranges::all_of(
        buffers, [&](ExprId bytes) { return value(bytes) < program_.runtime.json.addressable.count; });
  };
  std::int64_t fits = 0;
  for (std::int64_t stride = kLargestMessage.count; stride > 0; stride /= 2) {
    if (fits + stride <= kLargestMessage.count / step && addressable((fits + stride) * step)) fits += stride;
  }
  program_.largestAddressable = Bytes{fits * step};
}

Expr Geometry::evenCut(Expr units, std::int64_t parts, std::int64_t part, bool wraps) {
  const Expr position = exprs_.constant(part);
  return units / parts * part + min(wraps ? position % units : position, units % parts);
}

Expr Geometry::chunkStart(Rank rank, std::int64_t index) {
  const RankGeometry& geometry = ranks_[rank];
  if (!plan_.firstGeneration) return geometry.chunk * index;
  const std::int64_t groups = plan_.ranks[rank].chunkGroups;
  const std::int64_t perGroup = geometry.basisChunks / groups;
  const Expr units = max(geometry.basisBytes / (plan_.alignment.count * groups), exprs_.constant(1));
  const std::int64_t inGroup = index % perGroup;
  const Expr within =
      inGroup != 0 && program_.deviates(Deviation::UnevenTailDropped)
          ? units / perGroup * inGroup
          : evenCut(units, perGroup, inGroup, inGroup > 0 && program_.deviates(Deviation::ChunkOffsetsWrap));
  return (units * (index / perGroup) + within) * plan_.alignment.count;
}

Expr Geometry::chunkSpan(Rank rank, std::int64_t index, std::int64_t count) {
  if (!plan_.firstGeneration) return ranks_[rank].chunk * count;
  const std::int64_t perGroup = ranks_[rank].basisChunks / plan_.ranks[rank].chunkGroups;
  if (count % perGroup != 0 && program_.deviates(Deviation::UnevenTailDropped))
    return chunkStart(rank, 1) * count;
  const std::int64_t inGroup = index % perGroup;
  return chunkStart(rank, inGroup + count) - chunkStart(rank, inGroup);
}

Extent Geometry::extent(Rank issuer, const Op& op, const Operand& operand) {
  Extent whole{chunkStart(issuer, operand.index), chunkSpan(issuer, operand.index, operand.size)};
  if (plan_.reusesResources && operand.buffer == Buffer::Scratch) {
    whole.offset = min(chunkBytes(issuer), exprs_.constant(ringSlot(issuer).count)) * operand.index;
  }
  if (op.slices == 1 || operand.size == 0) return whole;
  const Expr units = whole.length / plan_.alignment.count;
  const bool wraps = program_.deviates(Deviation::SliceBoundsWrap);
  const Expr from = evenCut(units, op.slices, op.slice, wraps) * plan_.alignment.count;
  const Expr to = evenCut(units, op.slices, op.slice + 1, wraps) * plan_.alignment.count;
  return {whole.offset + from, to - from};
}

void Geometry::requireEqualLengths(Rank issuer, const Op& op) {
  std::optional<ExprId> first;
  const auto require = [&](std::int32_t index) {
    const ExprId length = chunkSpan(issuer, index, op.chunkCount);
    if (!first) first = length;
    if (*first != length && required_.insert({*first, length}).second)
      program_.equalAtLoad.push_back({*first, length});
  };
  for (const Operand& operand : op.sources) require(operand.index);
  for (const Operand& operand : op.targets) require(operand.index);
  for (const std::int32_t index : op.syncChunks) require(index);
}

Bytes Geometry::ringSlot(Rank rank) const {
  const std::int64_t chunks = std::max<std::int64_t>(1, plan_.ranks[rank].chunks[indexOf(Buffer::Scratch)]);
  const std::int64_t slot = std::max<std::int64_t>(1, kRingBytes / (plan_.doubleScratch ? 2 : 1) / chunks);
  return Bytes{(slot + plan_.alignment.count - 1) / plan_.alignment.count * plan_.alignment.count};
}

std::optional<std::int64_t> Geometry::chunksPerMessage() const {
  const std::int64_t first = ranks_.front().messageChunks;
  if (std::ranges::any_of(ranks_, [&](const RankGeometry& rank) { return rank.messageChunks != first; }))
    return std::nullopt;
  return first;
}

}  // namespace planverify::plans::mscclpp
