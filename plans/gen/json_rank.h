// plans/gen/json_rank.h: one rank of an MSCCL++ plan, with ops that name peers where the file has table ids.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "plans/gen/schedule.h"
#include "plans/mscclpp/ops.h"

namespace planverify::plans::gen::json {

/// Chunks of this rank, of a peer or, in a switch op, of every rank.
struct Operand {
  Place place;
  std::optional<std::int32_t> peer;
  std::int32_t count = 1;
  bool multicast = false;
};

/// One of several blocks' parts of each operand.
struct Slice {
  std::int32_t index = 0;
  std::int32_t count = 1;
};

/// Both ends must use the same lanes between them.
struct Channel {
  std::int32_t peer = 0;
  std::int32_t lane = 0;
  friend auto operator<=>(const Channel&, const Channel&) = default;
};

struct Op {
  mscclpp::Code code = mscclpp::Code::Nop;
  std::vector<Operand> sources;
  std::vector<Operand> targets;
  std::vector<Channel> channels;
  std::optional<std::int32_t> semaphore;
  bool viaPort = false;  ///< Of its channels, and of its peers' operands.
  Slice slice;
  std::int32_t barrierBlocks = 0;
  Bytes pipelineUnit;  ///< A pipeline runs over one chunk.
  std::vector<Op> body;
};

/// The shortest list of operands or channels that any release allows an op.
inline constexpr std::size_t kEntriesPerOp = 8;

using Block = std::vector<Op>;

struct RankPlan {
  std::int32_t scratchChunks = 0;
  std::int32_t semaphores = 0;
  std::vector<Channel> connections;  ///< Packets signal nothing, but the runtime maps only connected peers.
  std::vector<Block> blocks;
};

[[nodiscard]] RankPlan ring(const Schedule& schedule);
[[nodiscard]] RankPlan allPairs(const Schedule& schedule);
[[nodiscard]] RankPlan inRounds(const Schedule& schedule);
[[nodiscard]] RankPlan kernel(const Schedule& schedule);

/// Appends signals or waits, in as many ops as the channels need.
void addSync(Block& block, mscclpp::Code code, const std::vector<Channel>& channels, bool viaPort);
/// Continues a block that overflows the runtime's tables in another, behind a semaphore.
void cutLongBlocks(RankPlan& plan);
void addInstances(RankPlan& plan, const Schedule& schedule);

/// The file is the head, each rank's text and the tail. An op takes one line.
[[nodiscard]] std::string head(const Schedule& schedule);
[[nodiscard]] std::string textOf(const RankPlan& plan, const Schedule& schedule);
inline constexpr std::string_view kTail = "\n  ]\n}\n";

}  // namespace planverify::plans::gen::json
