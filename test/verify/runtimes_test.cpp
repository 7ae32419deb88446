// Every deviation and limit of a runtime that a plan file can trigger, and the limits of a machine.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <boost/algorithm/string/replace.hpp>

#include "test/sketch.h"
#include "test/verify/proving.h"

namespace planverify::test {
namespace {

using plans::Deviation;
using testing::HasSubstr;
using enum Deviation;
using Edits = std::vector<std::pair<std::string, std::string>>;

// In the spelling that every release of its generation reads.
std::string planOf(const std::string& text, const Edits& edits = {}) {
  std::string plan = sketch(text);
  if (text.find(" g1") != std::string::npos) {
    boost::replace_all(plan, "\"memory\"", "\"sm\"");
    boost::replace_all(plan, "\"port\"", "\"proxy\"");
  }
  for (const auto& [from, to] : edits) {
    EXPECT_THAT(plan, HasSubstr(from));
    boost::replace_all(plan, from, to);
  }
  return plan;
}

std::string times(int count, const std::string& text) {
  std::string all;
  for (int i = 0; i < count; ++i) all += boost::replace_all_copy(text, "%", std::to_string(i));
  return all;
}

struct Trap {
  Deviation deviation;
  const char* runtime;  ///< One that has it.
  const char* sketch;   ///< Right in its plain meaning.
  const char* errors;
  Edits edits;
};

// clang-format off
const std::vector<Trap> kTraps = {
  {GetSwapsOffsets, "mscclpp-main", "alltoall: sync; copy ir -> or; get >ir -> op; sync", "wrong-result"},
  {GetSwapsOffsets, "mscclpp-main", "sendrecv reuse scratch=1: pipeline 16777216; copy i0 -> s0; sync; get >s0 -> o0; sync; end", "out-of-bounds,wrong-result"},
  {CopySkipped, "mscclpp-0.5.2", "allreduce g1 ranks=1: copy i0 -> o0", "runtime,wrong-result"},
  {ReduceSkipped, "mscclpp-0.6", "allreduce g1 scratch=1: sync; put i0 -> >s0; sync; re i0 s0 -> o0", "runtime,wrong-result"},
  {FlushSkipped, "mscclpp-main", "sendrecv: sync; pws i0 -> >o0 port; flush port; wait port", "launch"},
  {PutFlushSkipped, "mscclpp-0.9", "sendrecv: sync; pwsf i0 -> >o0 port; wait port", "launch"},
  {ReduceSendCountsTargets, "mscclpp-0.6", "allreduce g1 ranks=3 scratch=3: sync; put i0 -> >s0; sync; put s0 -> >s1; sync; res i0 s0 s1 -> o0 >s2; sync; sync", "wrong-result"},
  {PortPutQueuedByEveryThread, "mscclpp-0.5.2", "sendrecv g1: sync; put i0 -> >o0 port; signal port; wait port; sync", "launch"},
  {SwitchUsesFirstChannel, "mscclpp-0.6", "allreduce g1 chunks=2: sync; glres *ir -> *or; sync", "wrong-result"},
  {OneSourceBuffer, "mscclpp-main", "sendrecv chunks=2 scratch=1: sync; copy i1 -> s0; nop; put i0 s0 -> >o0 >o1; sync", "wrong-result"},
  {UnevenTailDropped, "mscclpp-0.5.0", "sendrecv g1 chunks=2: sync; put i0 -> >o0; put i1 -> >o1; sync", "wrong-result"},
  {ChunkOffsetsWrap, "mscclpp-0.7", "sendrecv g1 chunks=4: sync; put i0 -> >o0; put i1 -> >o1; put i2 -> >o2; put i3 -> >o3; sync", "out-of-bounds,race",
   {{"\"cnt\": 1, \"o_buff\": {\"src\": \"i\", \"dst\": \"o\"}, \"o_cids\": [{\"id\": 0, \"off\": 0}]}", "\"o_buff\": {\"src\": \"i\", \"dst\": \"o\"}, \"o_cids\": [{\"id\": 0, \"off\": 0}]}"}}},
  {UnalignedReduce, "mscclpp-main", "allreduce align=4 chunks=2: sync; rre i0 >i0 -> o0; nop; rre i1 >i1 -> o1; sync", "out-of-bounds,wrong-result"},
  {PollsReadScratch, "mscclpp-main", "sendrecv ll chunks=2 scratch=1: sync; ppkt i0 -> >o0; upkt o0 -> s0; sync; copy s0 -> o0; put i1 -> >o1; sync", "deadlock"},
  {HalfOffsetMissing, "mscclpp-main", "allreduce double scratch=1: sync; put i0 -> >s0; sync; re i0 s0 -> o0", "wrong-result"},
  {RingWrapMischosen, "mscclpp-main", "allreduce reuse scratch=1: pipeline 16777216; sync; put i0 -> >s0; sync; re i0 s0 -> o0; end", "out-of-bounds,wrong-result"},
  {PipelineOverrun, "mscclpp-main", "allreduce ranks=1 max=16384: pipeline 1024; copy i0 -> o0 0/2; end | pipeline 1024; copy i0 -> o0 1/2; end", "out-of-bounds,race"},
  {PipelineCountWraps, "mscclpp-main", "allreduce ranks=1: pipeline 1024; copy i0 -> o0; end", "wrong-result"},
  {ForwardsFirstSource, "mscclpp-main", "sendrecv ll double chunks=2 scratch=4: cpkt i0 -> s0; cpkt i1 -> s1; rppkt s0 s1 -> >s2 >s3; upkt s2 -> o0; upkt s3 -> o1", "wrong-result"},
  {OwnPointerOffset, "mscclpp-main", "allgather inplace scratch=1: sync; get >i0 -> s0; sync; copy s0 -> op", "out-of-bounds,wrong-result"},
  {MemoryPutNeverSignals, "mscclpp-main", "sendrecv: sync; pws i0 -> >o0; wait", "deadlock"},
  {SliceBoundsWrap, "mscclpp-0.10", "allreduce ranks=1: copy i0 -> o0 0/4 | copy i0 -> o0 1/4 | copy i0 -> o0 2/4 | copy i0 -> o0 3/4", "out-of-bounds,race,wrong-result"},
  {QueueingIsRelaxed, "mscclpp-0.6", "sendrecv g1 scratch=1: sync; copy i0 -> s0; nop; pwsf s0 -> >o0 port; wait port", "weak-order"},
  {WaitsNotAtomic, "mscclpp-0.6", "sendrecv g1: sync; put i0 -> >o0; nop; signal; signal; wait #0 #0", "race"},
  {SignalsNotAtomic, "mscclpp-0.8", "sendrecv: sync; put i0 -> >o0; nop; signal #0 #0; wait; wait", "race"},
  {SemaphoreLosesWakeUps, "mscclpp-main", "allreduce ranks=1 sems=0,0: copy i0 -> o0; sem_release 0; sem_acquire 1; sem_release 0; sem_acquire 1 | sem_acquire 0; sem_release 1 | sem_acquire 0; sem_release 1", "deadlock"},
  {StepsRenumbered, "azure-msccl", "allreduce xml ranks=1 scratch=1: nop; cpy i0 -> s0 publish | cpy s0 -> o0 after=0.1", "deadlock"},
  {ReducesFused, "azure-msccl", "allreduce xml chunks=2 ranks=3 scratch=4 max=1024: s i0:2; rcs -> s0:2; r -> s2:2; cpy i0:2 -> o0:2; re s0:2 -> o0:2; re s2 -> o0; re s3 -> o1", "wrong-result"},
  {GatherSizedByShare, "azure-msccl", "gather xml: cpy i0 -> o0; r -> o1 || s i0", "wrong-result"},
  {SendPublishesEarly, "rccl", "alltoall xml ll scratch=1: cpy ip -> s0; s s0 publish | cpy ir -> or; r -> s0 after=0.1; cpy s0 -> op", "race"},
};
// clang-format on

TEST(Deviations, EachTurnsARightPlanIntoAFaultThatNamesIt) {
  for (const Trap& trap : kTraps) {
    SCOPED_TRACE(trap.sketch);
    const std::string plan = planOf(trap.sketch, trap.edits);
    EXPECT_EQ(summaryOf(proveText(plan, {"ideal"})), "proved");
    const verify::Proof proof = proveText(plan, {trap.runtime});
    EXPECT_EQ(summaryOf(proof), trap.errors);
    std::string causes;
    for (const plans::Finding& finding : proof.findings) causes += finding.cause;
    EXPECT_THAT(causes, HasSubstr(std::string(describe(trap.deviation))));
  }
}

TEST(Deviations, AllHaveAFixture) {
  for (std::uint32_t index = 0; index < indexOf(Count); ++index) {
    EXPECT_NE(std::ranges::find(kTraps, idAt<Deviation>(index), &Trap::deviation), kTraps.end())
        << describe(idAt<Deviation>(index));
  }
}

struct Refusal {
  const char* runtime;
  std::string sketch;
  const char* says;
  Edits edits;
};

TEST(Limits, WhatARuntimeCannotLoadIsNamedAndNoFaultOfThePlainMeaning) {
  const std::string copy = "allreduce ranks=1: copy i0 -> o0; ";
  const std::string send = "sendrecv: sync; put i0 -> >o0; sync; ";
  const std::string xml = "sendrecv xml scratch=1: s i0; r -> o0";
  // clang-format off
  const std::vector<Refusal> refusals = {
    {"mscclpp-main", copy + times(64, "nop; "), "64 ops per block"},
    {"mscclpp-main", send + times(17, "signal #%; wait #%; "), "16 channels of a type per block"},
    {"mscclpp-main", send + "signal " + times(9, "#% ") + "; wait " + times(9, "#% "), "8 channels per op"},
    {"mscclpp-0.8", "sendrecv chunks=9: sync; put " + times(9, "i% ") + "-> " + times(9, ">o% ") + "; sync", "8 operands per list"},
    {"mscclpp-main", "sendrecv chunks=11: sync; put " + times(11, "i% ") + "-> " + times(11, ">o% ") + "; sync", "10 operands per list"},
    {"mscclpp-main", "allreduce ranks=1 sems=" + times(17, "0,") + "0: copy i0 -> o0; sem_release " + times(17, "% ") + "; sem_acquire " + times(17, "% "), "16 semaphores per op"},
    {"mscclpp-main", copy + "barrier 16 2 | barrier 16 2", "16 barrier ids"},
    {"mscclpp-main", "allreduce ranks=1 threads=2048: copy i0 -> o0", "1024 threads per block"},
    {"mscclpp-main", "sendrecv threads=1: sync; put i0 -> >o0; nop; signal #0 #1; wait #0 #1", "gives each to one thread"},
    {"mscclpp-main", send + "signal port #1024; wait port #1024", "1024 port channels per rank"},
    {"mscclpp-main", send, "16 remote buffers", {{"\"remote_buffer_ids\": [0]", "\"remote_buffer_ids\": [" + times(16, "0, ") + "0]"}}},
    {"mscclpp-main", send, "512 port buffers", {{"[\"memory\"]}]", "[\"memory\"]}" + times(513, R"(, {"rank": 0, "type": "i", "access_channel_types": ["port"]})") + "]"}}},
    {"mscclpp-main", "allreduce ranks=1 min=3000000000: copy i0 -> o0", "32-bit number"},
    {"mscclpp-main", "allreduce ranks=1 scratch=8 min=1073741824: copy i0 -> o0", "cannot address"},
    {"mscclpp-main", "allreduce ranks=1 inplace: nop", "divides by zero", {{"\"output_chunks\": 1", "\"output_chunks\": 0"}}},
    {"mscclpp-main", "allreduce: sync; rre i0 >i0 -> o0; sync", "ignores \"reduce_op\"", {{"\"name\": \"rre\"", R"("name": "rre", "reduce_op": "min")"}}},
    {"mscclpp-main", send, "silently takes another buffer", {{"[\"memory\"]", "[\"port\"]"}}},
    {"mscclpp-main", "allgather: sync; gstore i0 -> *or; sync", "without \"buffer_type\"", {{"buffer_type", "buff"}}},
    
    {"mscclpp-0.9", "allgather: sync; gstore i0 -> *or; sync", "too old for"},
    {"mscclpp-main", "sendrecv g1: sync; put i0 -> >o0; sync", "no longer reads the first generation"},
    {"mscclpp-0.5.0", "sendrecv g1 ll scratch=1: ppkt i0 -> >s0; upkt s0 -> o0", "too old for ppkt"},
    {"mscclpp-0.5.2", "sendrecv g1 ll scratch=2: cpkt i0 -> s0; nop; ppkt s0 -> >s1 port; upkt s1 -> o0", "through its sm channels"},
    {"mscclpp-0.7", "broadcast g1: sync; copy i0 -> o0; put i0 -> >o0; sync || sync; sync", "never names as \"dstbuff\""},
    {"mscclpp-0.7", "allreduce g1 ranks=1: copy i0 -> o0", "no channel points to"},
    {"mscclpp-0.7", "sendrecv g1: sync; put i0 -> >o0; sync; flush", "memory-channel flush"},
    {"mscclpp-0.5.2", "allreduce g1 ranks=2: sync; rre i0 >i0 -> o0; sync", "its peer does not list", {{"\"connectedTo\": [1]", "\"connectedTo\": [1, 1]"}}},
    {"azure-msccl", xml + times(63, "; cpy o0 -> o0"), "64 steps per block"},
    {"msccl", xml + times(255, "; cpy o0 -> o0"), "256 steps per block"},
    {"rccl", xml + times(64, "| nop"), "64 blocks per rank"},
    {"msccl", xml + times(216, "| nop"), "216 blocks per rank"},
    {"azure-msccl", xml + " #32", "32 channels"},
    {"rccl", xml + " #128", "128 channels"},
    {"azure-msccl", "allreduce xml ranks=1 chunks=72: cpy i0:72 -> o0:72", "71 chunks per step"},
    {"azure-msccl", xml + times(70, "|" + times(60, "nop;")), "4095 elements"},
    {"azure-msccl", xml + times(128, "| nop") + "| cpy i0 -> s0 publish | cpy s0 -> s0 after=129.0", "128 blocks that a depid can name"},
    {"azure-msccl", "allreduce xml ranks=1 scratch=40000: cpy i0 -> s32768; cpy s32768 -> o0", "32768 chunks that an offset can name"},
    {"azure-msccl", "allreduce xml ranks=1 scratch=2: cpy i0 -> o0; " + times(16, "re s0 -> s1;") + times(18, "re s1 -> s0;"), "17 fused re steps"},
    {"azure-msccl", "allreduce xml ranks=1 scratch=1: cpy i0 -> s0 publish | nop after=0.0; cpy s0 -> o0", "no depid of its own"},
    {"rccl", "reduce xml: s i0 || rrc i0 -> o0", "cannot launch the fused steps"},
    {"azure-msccl", xml + " #1", "below nchannels", {{"nchannels=\"2\"", "nchannels=\"1\""}}},
    {"azure-msccl", xml, "beyond the rank's", {{"o_chunks=\"1\"", "o_chunks=\"0\""}}},
    {"msccl", xml, "match nchunksperloop", {{"o_chunks=\"1\"", "o_chunks=\"2\""}, {"maxBytes=\"0\"", ""}}},
    {"azure-msccl", xml, "needs the attributes", {{"minBytes=\"0\"", ""}}},
    {"azure-msccl", xml, "does not know coll"},
    {"msccl", xml, "never selects a plan with maxBytes"},
    {"msccl", xml, "needs the attribute name", {{"name=\"sketch\"", ""}}},
    {"msccl", xml, "multiple of 32", {{"name=", "nthreads=\"48\" name="}}},
    {"msccl", "alltoall xml: cpy ir -> or; s ip; r -> op", "built-in code", {{"sketch", "2D"}}},
    {"msccl", "alltoall xml inplace: s ip; r -> ip", "for no call"},
    {"azure-msccl", "allreduce xml ranks=1: cpy i0 -> o0", "<?xml?>", {{"<algo", "<?xml version=\"1.0\"?><algo"}}},
    {"azure-msccl", "allreduce xml ranks=1: cpy i0 -> o0", "tabs or text", {{"<gpu", "\t<gpu"}}},
    {"azure-msccl", "allreduce xml ranks=1: cpy i0 -> o0", "16 attributes", {{"<gpu", "<gpu" + times(13, " a%=\"\"")}}},
  };
  // clang-format on
  for (const Refusal& refusal : refusals) {
    SCOPED_TRACE(refusal.says);
    const std::string plan = planOf(refusal.sketch, refusal.edits);
    const verify::Proof proof = proveText(plan, {refusal.runtime});
    EXPECT_TRUE(std::ranges::any_of(proof.findings, [&](const plans::Finding& finding) {
      return (finding.kind == plans::Kind::Limit || finding.kind == plans::Kind::Runtime) &&
             finding.message.find(refusal.says) != std::string::npos;
    })) << summaryOf(proof);
    EXPECT_EQ(summaryOf(proveText(plan, {"ideal"})), "proved");
  }
}

TEST(Limits, APlanThatNoRuntimeTakesIsStillJudged) {
  const verify::Proof proof = proveText(planOf("sendrecv xml: r -> o0; s i0"));
  EXPECT_EQ(summaryOf(proof), "deadlock,runtime");
}

TEST(Limits, AnUnimplementedStepEndsItsBlock) {
  EXPECT_EQ(summaryOf(proveText(planOf("allreduce xml ranks=1: ra i0 -> o0; cpy i0 -> o0"), {"msccl"})),
            "runtime,wrong-result");
}

TEST(Limits, AGetNeedsAMemoryChannelOnAnyRuntime) {
  EXPECT_THAT(proveText(planOf("sendrecv: sync; get >i0 -> o0 port; sync"), {"ideal"}).findings.at(0).message,
              HasSubstr("only through memory channels"));
}

TEST(Limits, AChannelToItselfIsNotGuessedAt) {
  EXPECT_EQ(summaryOf(proveText(planOf("allreduce ranks=1: copy i0 -> o0; sync"))), "undecided");
}

TEST(Machines, ResidentBlocksPeerAccessAndTheSwitchAreChecked) {
  const auto refusal = [](const char* text, verify::MachineLimits machine) {
    const verify::Proof proof = proveText(sketch(text), {"", {.machine = std::move(machine)}});
    return proof.findings.empty() ? summaryOf(proof) : proof.findings[0].message;
  };
  const char* memory = "sendrecv: sync; put i0 -> >o0; sync | nop";
  EXPECT_EQ(refusal(memory, {"m", 2, {0, 0}}), "proved");
  EXPECT_THAT(refusal(memory, {"m", 1, {0, 0}}), HasSubstr("at most 1 such blocks"));
  EXPECT_THAT(refusal(memory, {"m", 2, {0, 1}}), HasSubstr("cannot map each other"));
  const char* ports = "sendrecv: signal port; wait port; pwsf i0 -> >o0 port; wait port";
  EXPECT_EQ(refusal(ports, {"m", 1, {0, 1}}), "proved");
  const char* throughSwitch = "allgather: sync; gstore i0 -> *or; sync";
  EXPECT_EQ(refusal(throughSwitch, {"m", 1, {0, 0}, true}), "proved");
  EXPECT_THAT(refusal(throughSwitch, {"m", 1, {0, 0}, false}), HasSubstr("no switch"));
  const verify::MachineLimits crowded{"m", 1, {0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
  const verify::Proof proof =
      proveText(sketch("sendrecv ranks=10: pwsf i0 -> >o0 port; wait port"),
                {"", {.allow = {.barrierBetweenLaunches = true}, .machine = crowded}});
  ASSERT_EQ(summaryOf(proof), "limit");
  EXPECT_THAT(proof.findings[0].message, HasSubstr("8 ranks per node"));
}

}  // namespace
}  // namespace planverify::test
