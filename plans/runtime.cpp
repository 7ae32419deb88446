#include "plans/runtime.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "plans/source.h"

namespace planverify::plans {
namespace {

using enum Deviation;

// Each release is written as its changes from the one before.
void addMscclppReleases(std::vector<Runtime>& all) {
  Runtime next;
  JsonProfile& json = next.json;
  const auto release = [&](std::string_view name, Dialect dialect, Deviations added, Deviations mended) {
    next.name = name;
    json.dialect = dialect;
    next.deviations = next.deviations + added;
    for (const Deviation deviation : mended.members()) next.deviations.remove(deviation);
    all.push_back(next);
  };

  json = {.opsPerBlock = 64,
          .channelsPerBlock = 16,
          .channelsPerOp = 8,
          .operandsPerOp = 8,
          .semaphoresPerOp = 16,
          .barriers = 16,
          .threadsPerBlock = 1024,
          .portChannels = 1024,
          .portBuffers = 512,
          .ranksPerNode = 8,
          .addressable = Bytes{4 * kGiB},
          .needsPairedChannels = true,
          .countsFlagsOnHost = true,
          .sendsPortPackets = false};
  release("mscclpp-0.5.0", Dialect::Release050,
          {GetSwapsOffsets, CopySkipped, ReduceSkipped, FlushSkipped, ReduceSendCountsTargets,
           PortPutQueuedByEveryThread, OneSourceBuffer, UnevenTailDropped, PollsReadScratch,
           QueueingIsRelaxed, WaitsNotAtomic, SignalsNotAtomic},
          {});
  release("mscclpp-0.5.2", Dialect::Release052, {ChunkOffsetsWrap}, {UnevenTailDropped});

  json.needsPairedChannels = false;
  json.exportsOnlyOwnTargets = true;
  json.sendsPortPackets = true;
  release("mscclpp-0.6", Dialect::Release06,
          {SwitchUsesFirstChannel, OwnPointerOffset, MemoryPutNeverSignals},
          {CopySkipped, FlushSkipped, PortPutQueuedByEveryThread});
  release(
      "mscclpp-0.7", Dialect::Release07, {},
      {ReduceSkipped, ReduceSendCountsTargets, SwitchUsesFirstChannel, QueueingIsRelaxed, WaitsNotAtomic});

  json.exportsOnlyOwnTargets = false;
  json.needsBothChunkCounts = true;
  json.sharedScratch = Bytes{64 * kMiB};
  release("mscclpp-0.8", Dialect::Release08,
          {FlushSkipped, PutFlushSkipped, UnalignedReduce, HalfOffsetMissing, RingWrapMischosen,
           PipelineOverrun, PipelineCountWraps, SliceBoundsWrap, SemaphoreLosesWakeUps},
          {ChunkOffsetsWrap});

  json.operandsPerOp = 10;
  json.sharedScratch = Bytes{128 * kMiB};
  json.portPacketsUseFirstContext = true;
  release("mscclpp-0.9", Dialect::Release09, {ForwardsFirstSource}, {SignalsNotAtomic});
  release("mscclpp-0.10", Dialect::Release010, {}, {PutFlushSkipped});
  release("mscclpp-main", Dialect::Release010, {}, {SliceBoundsWrap});
}

void addXmlRuntimes(std::vector<Runtime>& all) {
  const Deviations common{StepsRenumbered, ReducesFused};
  const Runtime azure{.name = "azure-msccl",
                      .format = Format::Xml,
                      .deviations = common + Deviations{GatherSizedByShare},
                      .xml = {.stepsPerBlock = 64,
                              .blocksPerRank = 1024,
                              .channels = 32,
                              .peersPerChannel = 32,
                              .chunksPerStep = 71,
                              .elements = 4095,
                              .children = 1024,
                              .fusedSources = 17,
                              .collectives = " allreduce allgather reducescatter alltoall alltoallv reduce "
                                             "broadcast gather scatter send recv "}};

  Runtime rccl = azure;
  rccl.name = "rccl";
  rccl.deviations.add(SendPublishesEarly);
  rccl.xml.blocksPerRank = 64;
  rccl.xml.channels = 128;
  rccl.xml.fusedSources = kNoLimit;
  rccl.xml.largestMessage = {Bytes{2'097'152}, Bytes{16'384}, Bytes{50'176}};
  rccl.xml.runsFusedSteps = false;

  Runtime msccl = azure;
  msccl.name = "msccl";
  msccl.deviations = common;
  msccl.xml.stepsPerBlock = 256;
  msccl.xml.blocksPerRank = 216;
  msccl.xml.collectives = " allreduce allgather reduce_scatter alltoall reduce broadcast custom ";
  msccl.xml.originalLoader = true;

  all.insert(all.end(), {azure, rccl, msccl});
}

}  // namespace

std::string_view describe(Deviation deviation) {
  switch (deviation) {
    case GetSwapsOffsets: return "get swaps its source and destination offsets";
    case CopySkipped: return "copy is loaded but never executed";
    case ReduceSkipped: return "re is loaded but never executed";
    case FlushSkipped: return "flush does nothing";
    case PutFlushSkipped: return "pwsf does not flush";
    case ReduceSendCountsTargets: return "rs adds as many srcs as it has o_cids";
    case PortPutQueuedByEveryThread: return "every thread of the block queues its own copy of a proxy put";
    case SwitchUsesFirstChannel:
      return "glres reads through o_cids and stores through the block's first nvls channel";
    case OneSourceBuffer: return "all local entries of an op use one buffer, whatever each of them names";
    case UnevenTailDropped: return "bytes that do not divide evenly into chunks are left out";
    case ChunkOffsetsWrap:
      return "chunk offsets wrap round when a message has fewer 16-byte units than chunks";
    case UnalignedReduce:
      return "reductions compute wrong addresses for ranges that are not aligned to 16 bytes";
    case PollsReadScratch: return "packet operands are treated as scratch, whatever buffer they name";
    case HalfOffsetMissing:
      return "remote, port and switch accesses to double scratch always use its first half";
    case RingWrapMischosen:
      return "re and res wrap their sources round the scratch ring by their destination list";
    case PipelineOverrun:
      return "a pipeline moves whole units past the end of a short operand, and repeats packet ops whole";
    case PipelineCountWraps: return "a pipeline counts its iterations in 16 bits";
    case ForwardsFirstSource: return "rppkt sends its first source to every destination";
    case OwnPointerOffset:
      return "the offset of an in-place share within its buffer is applied to the wrong operands";
    case MemoryPutNeverSignals: return "pws and pwsf on a memory channel never signal";
    case SliceBoundsWrap: return "tbg_info slices wrap when an operand has fewer alignment units than slices";
    case QueueingIsRelaxed: return "a request reaches the proxy with no fence before it";
    case WaitsNotAtomic: return "threads that share a channel end update its counts without atomics";
    case SignalsNotAtomic:
      return "a signal stores its count, so two signallers can move the counter backwards";
    case SemaphoreLosesWakeUps:
      return "a new sem_acquire can hide a release from one that is already waiting";
    case StepsRenumbered:
      return "the loader deletes nops: one without a dependency no longer counts as a step, and one at the "
             "end no longer waits";
    case ReducesFused:
      return "consecutive re steps are fused, with the last one's cnt and no wait between them";
    case GatherSizedByShare:
      return "nchunksperloop of a gather or scatter divides one rank's share, not the message";
    case SendPublishesEarly: return "an LL send publishes its flag before all threads have read its source";
    case Count: break;
  }
  return {};
}

std::vector<Deviation> Deviations::members() const {
  std::vector<Deviation> all;
  for (std::uint32_t i = 0; i < indexOf(Count); ++i) {
    if (has(idAt<Deviation>(i))) all.push_back(idAt<Deviation>(i));
  }
  return all;
}

std::span<const Runtime> runtimes() {
  static const std::vector<Runtime> kAll = [] {
    std::vector<Runtime> all;
    addMscclppReleases(all);
    addXmlRuntimes(all);
    all.push_back({.name = "ideal", .isIdeal = true});
    return all;
  }();
  return kAll;
}

const Runtime& runtimeNamed(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Runtime& runtime : runtimes()) {
    if (runtime.name == name) return runtime;
    names.push_back(runtime.name);
  }
  throw std::invalid_argument(
      fmt::format("no runtime is named {}; choose from {}", quote(name), fmt::join(names, ", ")));
}

const Runtime& idealRuntime() { return runtimes().back(); }

}  // namespace planverify::plans
