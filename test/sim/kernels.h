// test/sim/kernels.h: programs that do what MSCCL++'s hand-written allreduce kernels do on 8 ranks, so that
// the published timings of those kernels can be compared.
#pragma once

#include <optional>
#include <string_view>

#include "test/sim/program_builder.h"

namespace planverify::sim::test {

class KernelWriter {
 public:
  KernelWriter(std::int64_t blocks, std::uint32_t threads, Bytes size)
      : builder_(kRanks, threads), blocks_(blocks), bytes_(size.count) {}

  /// Nothing for a kernel that has no equivalent here.
  std::optional<plans::Program> write(std::string_view kernel) && {
    for (rank_ = 0; rank_ < kRanks; ++rank_) {
      for (block_ = 0; block_ < blocks_; ++block_) {
        builder_.block(rank_);
        if (kernel == "ll-one-phase") {
          scatterAndAdd(bytes_, 4, {builder_.plain(rank_)});
        } else if (kernel == "ll-two-phase") {
          twoPhase();
        } else if (kernel == "switch-direct") {
          throughSwitch();
        } else {
          return std::nullopt;
        }
      }
    }
    return std::move(builder_).build();
  }

 private:
  static constexpr std::int64_t kRanks = 8;
  static constexpr std::int64_t kPeers = kRanks - 1;

  struct Part {
    std::int64_t offset;
    plans::ExprId length;
  };

  Part part(std::int64_t bytes, std::int64_t index, std::int64_t count) {
    const auto start = [&](std::int64_t i) { return bytes / 8 * i / count * 8; };
    return {start(index), builder_.constant(start(index + 1) - start(index))};
  }
  [[nodiscard]] std::int64_t peer(std::int64_t index) const { return (rank_ + 1 + index) % kRanks; }
  [[nodiscard]] std::int64_t servedPeer() const { return peer(block_ % kPeers); }
  Part partForServedPeer(std::int64_t bytes) { return part(bytes, block_ / kPeers, blocks_ / kPeers); }

  /// Scratch has a row of `bytes` for each sender.
  void scatterAndAdd(std::int64_t bytes, std::uint8_t unit, const ProgramBuilder::Operands& targets) {
    const Part sent = partForServedPeer(bytes);
    builder_.move(sent.length, {builder_.plain(rank_)},
                  {builder_.packets(servedPeer(), rank_ * bytes + sent.offset)}, unit);
    const Part added = part(bytes, block_, blocks_);
    ProgramBuilder::Operands sources{builder_.plain(rank_)};
    for (std::int64_t i = 0; i < kPeers; ++i)
      sources.push_back(builder_.packets(rank_, peer(i) * bytes + added.offset));
    builder_.move(added.length, sources, targets, unit);
  }

  void twoPhase() {
    const std::int64_t slice = bytes_ / kRanks;
    const std::int64_t sum = bytes_ + rank_ * slice + part(slice, block_, blocks_).offset;
    ProgramBuilder::Operands targets{builder_.plain(rank_)};
    for (std::int64_t i = 0; i < kPeers; ++i) targets.push_back(builder_.packets(peer(i), sum));
    scatterAndAdd(slice, 8, targets);
    const Part unpacked = partForServedPeer(slice);
    builder_.move(unpacked.length, {builder_.packets(rank_, bytes_ + servedPeer() * slice + unpacked.offset)},
                  {builder_.plain(rank_)}, 8);
  }

  void throughSwitch() {
    handshake();
    builder_.move(part(bytes_ / kRanks, block_, blocks_).length, builder_.switchGroup(),
                  builder_.switchGroup());
    handshake();
  }

  void handshake() {
    std::vector<plans::Primitive> primitives;
    for (std::int64_t i = 0; i < kPeers; ++i)
      primitives.push_back({plans::Post{builder_.channel(rank_, peer(i), block_), true}});
    for (std::int64_t i = 0; i < kPeers; ++i)
      primitives.push_back({plans::Wait{builder_.channel(peer(i), rank_, block_), true}});
    builder_.op(primitives);
  }

  ProgramBuilder builder_;
  std::int64_t blocks_;
  std::int64_t bytes_;
  std::int64_t rank_ = 0;
  std::int64_t block_ = 0;
};

}  // namespace planverify::sim::test
