// plans/mscclpp/plan.h: an MSCCL++ plan of either generation, with every block-local id resolved.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plans/collective.h"
#include "plans/finding.h"
#include "plans/mscclpp/ops.h"

namespace planverify::plans::mscclpp {

enum class ChannelType : std::uint8_t { Memory, Port, Switch, None };

struct Operand {
  Role role;
  Buffer buffer = Buffer::Input;
  Rank owner{};                ///< Unless multicast.
  std::uint32_t switchId = 0;  ///< If multicast: into RankPlan::switches.
  std::int32_t index = 0;      ///< In chunks.
  std::int32_t size = 0;
  std::uint32_t bufferId = 0;  ///< As a second-generation file writes it.
};

struct Op {
  const OpType* type = nullptr;
  Site site;
  ChannelType via = ChannelType::None;
  std::vector<Operand> sources;
  std::vector<Operand> targets;
  std::vector<std::uint32_t> ids;  ///< Per entry: into the rank's channels of type `via`, or its semaphores.
  std::string reduction = "sum";
  std::int32_t slice = 0;
  std::int32_t slices = 1;
  std::uint32_t barrierId = 0;
  std::uint32_t barrierBlocks = 0;

  Bytes unit;  ///< Of a pipeline.
  std::int32_t loopChunks = 0;
  std::vector<Op> body;

  // First generation only.
  std::optional<Buffer>
      channelBuffer;  ///< The local buffer of the channels that the op reads or puts through.
  std::vector<std::int32_t> syncChunks;  ///< A sync op's `off` values, which the loader sizes like operands.
  std::int32_t chunkCount = 0;
};

struct Channel {
  Rank peer{};
  std::uint32_t ordinal = 0;  ///< Among this rank's channels of one type to that peer; decides the pairing.
  Offset offset{};
  Buffer local = Buffer::Input;  ///< First generation only.
  Buffer remote = Buffer::Input;
};

struct SwitchChannel {
  Buffer buffer = Buffer::Input;
  std::vector<Rank> members;
  Offset offset{};
};

struct BlockPlan {
  Site site;
  std::vector<Op> ops;
  std::array<std::vector<std::uint32_t>, 3> channels;  ///< By ChannelType; into the rank's lists.
  std::size_t mostRemoteBuffers = 0;                   ///< Of one access type.
};

struct RankPlan {
  Site site;
  std::array<std::int64_t, 3> chunks{};  ///< By Buffer.
  std::int64_t chunkGroups = 1;
  std::array<std::vector<Channel>, 2> channels;  ///< Memory, then port.
  std::vector<SwitchChannel> switches;
  std::vector<std::int64_t> semaphores;  ///< Initial values.
  std::size_t portBuffers = 0;
  std::vector<BlockPlan> blocks;
};

/// The thing in a file that ties it to a dialect.
struct DialectBound {
  Dialect dialect;
  std::string feature;
  Site site;
};

struct Plan {
  bool firstGeneration = false;
  std::string collective;
  bool inPlace = false;
  bool usesPacketScratch = false;  ///< `"protocol": "LL"`
  bool doubleScratch = false;
  bool reusesResources = false;
  std::uint32_t threadsPerBlock = 1024;
  Bytes alignment{16};
  Bytes minSize;
  Bytes maxSize = kLargestMessage;
  Table<Rank, RankPlan> ranks;

  DialectBound oldest{Dialect::Prototype};   ///< No earlier runtime reads the file as meant.
  DialectBound newest{Dialect::Release010};  ///< Nor does a later one.
  Dialect writtenFor = Dialect::Release010;  ///< The newest dialect that the file looks like.
  std::vector<Finding> refusals;             ///< Why no release loads it, though its meaning is clear.
};

/// Calls `visit` on each op of a block, pipelines before their bodies.
template <class Visit>
void forEachOp(const BlockPlan& block, Visit visit) {
  for (const Op& op : block.ops) {
    visit(op);
    for (const Op& inner : op.body) visit(inner);
  }
}

}  // namespace planverify::plans::mscclpp
