// plans/gen/json_rank.h: one rank of an MSCCL++ plan, with ops that name peers where the file has table ids.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "plans/gen/schedule.h"
#include "plans/mscclpp/ops.h"

namespace planverify::plans::gen::json {

/// One chunk, of this rank or of a peer.
struct Operand {
  Place place;
  std::optional<std::int32_t> peer;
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
};

using Block = std::vector<Op>;

struct RankPlan {
  std::int32_t scratchChunks = 0;
  std::int32_t semaphores = 0;
  std::vector<Channel> connections;  ///< Packets signal nothing, but the runtime maps only connected peers.
  std::vector<Block> blocks;
};

[[nodiscard]] RankPlan ring(const Schedule& schedule);
[[nodiscard]] RankPlan allPairs(const Schedule& schedule);

/// The file is the head, each rank's text and the tail. An op takes one line.
[[nodiscard]] std::string head(const Schedule& schedule);
[[nodiscard]] std::string textOf(const RankPlan& plan, const Schedule& schedule);
inline constexpr std::string_view kTail = "\n  ]\n}\n";

}  // namespace planverify::plans::gen::json
