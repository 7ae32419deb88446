// sim/extents.h: a program's lengths, offsets, trip counts and tiles at one message size.
#pragma once

#include <algorithm>
#include <cstdint>

#include "plans/program.h"

namespace planverify::sim {

/// Stored bytes of one buffer.
struct Region {
  Rank rank{};
  plans::Buffer buffer{};
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// A faulty plan's negative lengths and trip counts come out as 0.
class Extents {
 public:
  Extents(const plans::Program& program, Bytes size) : value_(program.exprs, size.count) {
    if (!program.tiling) return;
    const std::int64_t chunk = value_(program.tiling->chunkBytes);
    if (chunk <= program.tiling->tile.count) return;
    tileBytes_ = program.tiling->tile.count;
    tileCount_ = (chunk + tileBytes_ - 1) / tileBytes_;
  }

  [[nodiscard]] std::int64_t tileCount() const { return tileCount_; }
  [[nodiscard]] std::int64_t trips(plans::ExprId count) { return std::max<std::int64_t>(0, value_(count)); }

  /// Over all tiles.
  [[nodiscard]] std::int64_t length(plans::ExprId length, std::int64_t trip) {
    return std::max<std::int64_t>(0, value_(length, trip));
  }

  [[nodiscard]] std::int64_t partInTile(std::int64_t length, std::int64_t tile) const {
    return tileCount_ == 1 ? length : std::clamp<std::int64_t>(length - tile * tileBytes_, 0, tileBytes_);
  }

  /// How many tiles hold some of `length`, and how much of it they hold together.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> tilesAndBytes(std::int64_t length) const {
    if (tileCount_ == 1) return {length > 0 ? 1 : 0, length};
    const std::int64_t bytes = std::min(length, tileCount_ * tileBytes_);
    return {(bytes + tileBytes_ - 1) / tileBytes_, bytes};
  }

  [[nodiscard]] Region region(const plans::Operand& operand, Bytes payload, std::int64_t trip) {
    const std::int64_t begin = value_(operand.offset, trip);
    return {operand.rank, operand.buffer, begin,
            begin + payload.count * (operand.encoding == plans::Encoding::Packets ? 2 : 1)};
  }

 private:
  plans::Evaluator<std::int64_t> value_;
  std::int64_t tileBytes_ = 0;
  std::int64_t tileCount_ = 1;
};

}  // namespace planverify::sim
