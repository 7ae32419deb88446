// verify/layout.h: where a program's operands lie at one progression of sizes, with aliasing resolved.
#pragma once

#include <array>

#include "plans/program.h"
#include "verify/affine.h"

namespace planverify::verify {

/// One allocation of one rank. In place, input and output share one.
enum class SpaceId : std::uint32_t {};

inline constexpr std::uint32_t kSpacesPerRank = 3;

[[nodiscard]] inline Rank ownerOf(SpaceId space) { return idAt<Rank>(indexOf(space) / kSpacesPerRank); }

/// Stored bytes per payload byte.
[[nodiscard]] inline int scaleOf(const plans::Operand& operand) {
  return operand.encoding == plans::Encoding::Packets ? 2 : 1;
}

struct Region {
  SpaceId space{};
  Span bytes;
};

/// When an expression is evaluated. Launches count from 0.
struct Moment {
  std::uint32_t iteration = 0;
  std::uint8_t launch = 0;
};

class Layout {
 public:
  Layout(const plans::Program& program, Affine size, plans::Placement placement)
      : program_(program),
        size_(size),
        placement_(placement),
        evaluators_{{{program.exprs, size, false}, {program.exprs, size, true}}} {
    for (std::size_t rank = 0; rank < program.ranks.size(); ++rank) {
      for (const auto buffer : {plans::Buffer::Input, plans::Buffer::Output, plans::Buffer::Scratch})
        buffers_.push_back(locate(idAt<Rank>(rank), buffer));
    }
  }

  [[nodiscard]] Affine size() const { return size_; }
  [[nodiscard]] plans::Placement placement() const { return placement_; }
  [[nodiscard]] std::size_t spaceCount() const { return buffers_.size(); }

  [[nodiscard]] Affine value(plans::ExprId id, Moment moment = {}) const {
    return evaluators_[moment.launch % 2](id, moment.iteration);
  }

  [[nodiscard]] std::int64_t trips(const plans::Repeat& repeat) const {
    if (program_.loopsCollapsed) return 1;
    Horizon::current().holdsQuotients = true;
    const Affine count = value(repeat.trips);
    Horizon::current().holdsQuotients = false;
    return fixed(count);
  }

  [[nodiscard]] const Region& buffer(Rank rank, plans::Buffer buffer) const {
    return buffers_[indexOf(rank) * kSpacesPerRank + indexOf(buffer)];
  }

  /// The address of the operand's first byte.
  [[nodiscard]] Affine start(const plans::Operand& operand, Moment moment) const {
    return buffer(operand.rank, operand.buffer).bytes.from + value(operand.offset, moment);
  }

  /// The memory that holds the given bytes of the operand's payload.
  [[nodiscard]] Region region(const plans::Operand& operand, Moment moment, Span payload) const {
    const Affine first = start(operand, moment);
    return {buffer(operand.rank, operand.buffer).space,
            {first + payload.from * scaleOf(operand), first + payload.to * scaleOf(operand)}};
  }

 private:
  [[nodiscard]] Region locate(Rank rank, plans::Buffer buffer) const {
    const Affine length = value(program_.ranks[rank].bufferBytes[indexOf(buffer)]);
    const auto share = plans::shareBuffer(program_.collective);
    Affine from;
    if (placement_ == plans::Placement::InPlace && buffer != plans::Buffer::Scratch) {
      if (buffer == share) from = length * indexOf(rank);
      buffer = share == plans::Buffer::Input ? plans::Buffer::Output : plans::Buffer::Input;
    }
    return {idAt<SpaceId>(indexOf(rank) * kSpacesPerRank + indexOf(buffer)), {from, from + length}};
  }

  const plans::Program& program_;
  Affine size_;
  plans::Placement placement_;
  mutable std::array<plans::Evaluator<Affine>, 2> evaluators_;  ///< By the parity of the launch.
  std::vector<Region> buffers_;
};

}  // namespace planverify::verify
