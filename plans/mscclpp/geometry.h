// plans/mscclpp/geometry.h: turns chunk numbers into byte ranges, and finds the sizes a plan admits.
#pragma once

#include <optional>
#include <set>

#include "plans/mscclpp/plan.h"
#include "plans/program.h"

namespace planverify::plans::mscclpp {

struct Extent {
  Expr offset;
  Expr length;
};

/// The executor computes every offset of an op, remote ones too, from the issuing rank's chunk counts.
class Geometry {
 public:
  /// Fills in the program's buffer sizes and admitted sizes.
  Geometry(const Plan& plan, Program& program);

  /// The payload bytes that an operand names, cut to the op's slice.
  [[nodiscard]] Extent extent(Rank issuer, const Op& op, const Operand& operand);

  /// Records that the loader refuses sizes at which the op's operands differ in length.
  void requireEqualLengths(Rank issuer, const Op& op);

  [[nodiscard]] Expr chunkBytes(Rank rank) const { return ranks_[rank].chunk; }
  [[nodiscard]] Expr shareBytes() const { return share_; }
  /// What this rank adds to scratch offsets in the current launch; none without double buffering.
  [[nodiscard]] std::optional<Expr> halfOffset(Rank rank) const { return ranks_[rank].half; }
  /// The bytes of one scratch chunk under `reuse_resources`.
  [[nodiscard]] Bytes ringSlot(Rank rank) const;
  /// How many chunks make up the message, if all ranks agree.
  [[nodiscard]] std::optional<std::int64_t> chunksPerMessage() const;

 private:
  struct RankGeometry {
    Expr basisBytes;  ///< The input, or the output where the input has no chunks.
    std::int64_t basisChunks;
    std::int64_t messageChunks;
    Expr chunk;
    std::optional<Expr> half;
  };

  void layOutBuffers(Rank rank, std::int64_t mostChunks);
  void layOutScratch(Rank rank);
  void findSizes();
  void checkChunkCounts();
  [[nodiscard]] std::int64_t partsOf(Buffer buffer) const;
  [[nodiscard]] Expr chunkStart(Rank rank, std::int64_t index);
  [[nodiscard]] Expr chunkSpan(Rank rank, std::int64_t index, std::int64_t count);
  [[nodiscard]] Expr evenCut(Expr units, std::int64_t parts, std::int64_t part, bool wraps);

  const Plan& plan_;
  Program& program_;
  ExprPool& exprs_;
  Expr size_;
  Expr share_;
  Table<Rank, RankGeometry> ranks_;
  std::set<std::array<ExprId, 2>> required_;
};

}  // namespace planverify::plans::mscclpp
