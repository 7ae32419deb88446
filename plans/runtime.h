// plans/runtime.h: what each runtime can hold, and where it departs from a plan's plain meaning.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "models/units.h"

namespace planverify::plans {

enum class Format : std::uint8_t { Json, Xml };

enum class Deviation : std::uint8_t {
  // MSCCL++
  GetSwapsOffsets,
  CopySkipped,
  ReduceSkipped,
  FlushSkipped,
  PutFlushSkipped,
  ReduceSendCountsTargets,
  PortPutQueuedByEveryThread,
  SwitchUsesFirstChannel,
  OneSourceBuffer,
  UnevenTailDropped,
  ChunkOffsetsWrap,
  UnalignedReduce,
  PollsReadScratch,
  HalfOffsetMissing,
  RingWrapMischosen,
  PipelineOverrun,
  PipelineCountWraps,
  ForwardsFirstSource,
  OwnPointerOffset,
  MemoryPutNeverSignals,
  SliceBoundsWrap,
  QueueingIsRelaxed,
  WaitsNotAtomic,
  SignalsNotAtomic,
  SemaphoreLosesWakeUps,
  // MSCCL and RCCL
  StepsRenumbered,
  ReducesFused,
  GatherSizedByShare,
  SendPublishesEarly,
  Count,
};

/// Completes the sentence "In this runtime, ...".
[[nodiscard]] std::string_view describe(Deviation deviation);

class Deviations {
 public:
  constexpr Deviations(std::initializer_list<Deviation> members = {}) {
    for (const Deviation member : members) add(member);
  }
  [[nodiscard]] constexpr bool has(Deviation member) const { return (bits_ & bit(member)) != 0; }
  constexpr void add(Deviation member) { bits_ |= bit(member); }
  constexpr void remove(Deviation member) { bits_ &= ~bit(member); }
  [[nodiscard]] constexpr Deviations operator+(Deviations more) const {
    more.bits_ |= bits_;
    return more;
  }
  [[nodiscard]] std::vector<Deviation> members() const;

 private:
  static constexpr std::uint64_t bit(Deviation member) { return std::uint64_t{1} << indexOf(member); }
  std::uint64_t bits_ = 0;
};

inline constexpr std::int64_t kNoLimit = std::numeric_limits<std::int64_t>::max();

/// The revisions of MSCCL++ JSON, oldest first. The first generation ends with Release07.
enum class Dialect : std::uint8_t {
  Prototype,
  Release050,
  Release052,
  Before06,
  Release06,
  Release07,
  Release08,
  Release09,
  Release010,
};

struct JsonProfile {
  Dialect dialect = Dialect::Release010;
  std::int64_t opsPerBlock = kNoLimit;
  std::int64_t channelsPerBlock = kNoLimit;  ///< Of each type; remote buffers likewise.
  std::int64_t channelsPerOp = kNoLimit;
  std::int64_t operandsPerOp = kNoLimit;
  std::int64_t semaphoresPerOp = kNoLimit;
  std::int64_t barriers = kNoLimit;
  std::int64_t threadsPerBlock = kNoLimit;
  std::int64_t portChannels = kNoLimit;  ///< Per rank.
  std::int64_t portBuffers = kNoLimit;
  std::int64_t ranksPerNode = kNoLimit;  ///< Where port channels cross the network.
  Bytes addressable{kNoLimit};           ///< Offsets and lengths stay below this.
  Bytes sharedScratch{128 * kMiB};       ///< For plans with `reuse_resources`.
  bool needsPairedChannels = false;      ///< Set-up hangs unless a lists b as often as b lists a.
  bool exportsOnlyOwnTargets = false;    ///< A rank shares only the buffer kinds that it writes to itself.
  bool needsBothChunkCounts = false;     ///< The loader divides by both.
  bool countsFlagsOnHost = false;        ///< So a replayed CUDA graph repeats packet flags.
  bool portPacketsUseFirstContext = false;
  bool sendsPortPackets = true;
};

struct XmlProfile {
  std::int64_t stepsPerBlock = kNoLimit;
  std::int64_t blocksPerRank = kNoLimit;
  std::int64_t channels = kNoLimit;
  std::int64_t peersPerChannel = kNoLimit;
  std::int64_t chunksPerStep = kNoLimit;
  std::int64_t elements = kNoLimit;  ///< The algo, every gpu, and one rank's blocks and steps.
  std::int64_t children = kNoLimit;
  std::int64_t fusedSources = kNoLimit;
  std::array<Bytes, 3> largestMessage{Bytes{2'097'152}, Bytes{32'768}, Bytes{576'000}};  ///< By Protocol.
  std::string_view collectives;  ///< The `coll` values it accepts, each between blanks; empty for any.
  bool originalLoader = false;   ///< Microsoft's attributes, defaults and checks, not Azure's.
  bool runsFusedSteps = true;
};

struct Runtime {
  std::string_view name;
  bool isIdeal = false;  ///< Reads both formats and gives them their plain meaning.
  Format format = Format::Json;
  Deviations deviations;
  JsonProfile json;
  XmlProfile xml;
};

/// Within a format, later MSCCL++ releases come later and XML runtimes come in order of preference.
[[nodiscard]] std::span<const Runtime> runtimes();

/// Throws std::invalid_argument, naming the choices.
[[nodiscard]] const Runtime& runtimeNamed(std::string_view name);

[[nodiscard]] const Runtime& idealRuntime();

}  // namespace planverify::plans
