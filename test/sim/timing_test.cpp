// One timing rule per test, against arithmetic on a machine of round numbers.
#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "models/presets.h"
#include "sim/simulate.h"
#include "test/sim/program_builder.h"
#include "test/sim/round_machine.h"
#include "test/sim/xml_plans.h"

namespace planverify::sim::test {
namespace {

using namespace std::chrono_literals;
using plans::Barrier;
using plans::Flush;
using plans::Post;
using plans::Repeat;
using plans::Wait;
using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Timed, ACopyRunsAtTheBlocksRateAndTakesAtLeastOneLoad) {
  copyInOwnBlock(0, plan.plain(0), plan.plain(0));
  EXPECT_TIME(time(kSize), kOp + kSize / kBlockRate);
  EXPECT_TIME(time(kTiny), kOp + kLoad);
  machine.blockBandwidth = perMicrosecond(kBlockRate / 2);
  EXPECT_TIME(time(kSize), kOp + 2 * kSize / kBlockRate);
}

TEST_F(Timed, ReadsAndWritesShareMemory) {
  machine.memory.bandwidth = perMicrosecond(kBlockRate);
  copyInOwnBlock(0, plan.plain(0), plan.plain(0));
  EXPECT_TIME(time(kSize), kOp + 2 * kSize / kBlockRate);
}

TEST_F(Timed, AGetWaitsForEveryRoundTrip) {
  copyInOwnBlock(0, plan.plain(1), plan.plain(0));
  EXPECT_TIME(time(kSize), kOp + kSize / (kThreads * 16) * (kLoad + 2 * kToPeer));
}

TEST_F(Timed, PutsToAllPeersShareTheLinkToASwitchButNotAMesh) {
  for (std::size_t peer = 1; peer < 8; ++peer) copyInOwnBlock(0, plan.plain(0), plan.plain(peer));
  EXPECT_TIME(time(kSize), kOp + 7 * kSize / kLinkRate + kToPeer);
  EXPECT_TIME(simulator(plan.program()).run(Bytes{1'600'000}).bound / 1.0us, kLaunch + 7 * kSize / kLinkRate);
  machine.wiring = models::Wiring::Mesh;
  EXPECT_TIME(time(kSize), kOp + kSize / kBlockRate + kToPeer / 2);
}

TEST_F(Timed, PacketsDoubleTheBytes) {
  for (std::size_t peer = 1; peer < 8; ++peer) copyInOwnBlock(0, plan.plain(0), plan.packets(peer));
  EXPECT_TIME(time(kSize), kOp + 2 * 7 * kSize / kLinkRate + kToPeer);
}

TEST_F(Timed, PacketsAreReadWhileTheyAreWritten) {
  copyInOwnBlock(0, plan.plain(0), plan.packets(1));
  copyInOwnBlock(1, plan.packets(1), plan.plain(1));
  EXPECT_TIME(time(kSize), kOp + kSize / kPacketRate + kToPeer + kLoad);
  machine.link.bandwidth = perMicrosecond(kPacketRate);  // Now the reader has to wait for the writer.
  EXPECT_TIME(time(kSize), kOp + 2 * kSize / kPacketRate + kToPeer + kLoad);
}

TEST_F(Timed, ASignalWaitsUntilEarlierStoresAreAcknowledged) {
  copyInOwnBlock(0, plan.plain(0), plan.plain(1));
  plan.op(Post{plan.channel(0, 1)});
  plan.block(1);
  plan.op(Wait{plan.channel(0, 1)});
  EXPECT_TIME(time(kSize), kOp + kSize / kBlockRate + 2 * kToPeer + kFence + kToPeer);
}

TEST_F(Timed, ARelaxedSignalSkipsTheFence) {
  copyInOwnBlock(0, plan.plain(0), plan.plain(1));
  plan.op(Post{plan.channel(0, 1), true});
  plan.block(1);
  plan.op(Wait{plan.channel(0, 1), true});
  EXPECT_TIME(time(kSize), kOp + kSize / kBlockRate + kOp + kToPeer);
}

TEST_F(Timed, ABarrierWaitsForTheSlowestBlock) {
  copyInOwnBlock(0, plan.plain(0), plan.plain(0));
  plan.op(Barrier{0, 2});
  plan.block(0);
  plan.op(Barrier{0, 2});
  plan.move(plan.size(), {plan.plain(0)}, {plan.plain(0)});
  EXPECT_TIME(time(kSize), 3 * kOp + 2 * kSize / kBlockRate + kJoin + 2 * kLoad);
}

TEST_F(Timed, APortUsesACopyEngineInsideANodeAndTheNicBeyond) {
  const plans::PortId port = plan.port(0, 1);
  plan.block(0);
  plan.put(plan.size(), port);
  plan.op(Post{plan.channel(0, 1)}, port);
  plan.block(1);
  plan.op(Wait{plan.channel(0, 1)});
  EXPECT_TIME(time(kSize), kOp + kToProxy + kRequest + 2 * kEngineStart + kSize / kEngineRate + kToPeer);
  nodes = 8;
  EXPECT_TIME(time(kSize), kOp + kToProxy + kRequest + kSize / kNicRate + kToOtherNode);
}

TEST_F(Timed, AFlushWaitsForTheAcknowledgement) {
  nodes = 8;
  const plans::PortId port = plan.port(0, 1);
  plan.block(0);
  plan.put(plan.size(), port);
  plan.op(Flush{}, port);
  EXPECT_TIME(time(kSize), kOp + kToProxy + kRequest + kSize / kNicRate + 2 * kToOtherNode + kToProxy);
}

TEST_F(Timed, OneProxyServesAllPortsOfARank) {
  nodes = 8;
  for (std::size_t peer = 1; peer < 8; ++peer) {
    plan.block(0);
    plan.put(plan.size(), plan.port(0, peer));
  }
  EXPECT_TIME(time(kTiny), kOp + kToProxy + 7 * kRequest + kTiny / kNicRate + kToOtherNode);
}

TEST_F(Timed, TheSwitchAddsAndCopiesSoThatTheBlocksLinkCarriesOneResult) {
  plan.block(0);
  plan.move(plan.size(), plan.switchGroup(), plan.switchGroup());
  EXPECT_TIME(time(kSize), kOp + 8 * kSize / kReductionRate + kToPeer);
  // Rank 0's link carries its own member's bytes, and the block's.
  machine.link.bandwidth = perMicrosecond(1000);
  EXPECT_TIME(time(kSize), kOp + 2 * kSize / 1000 + kToPeer);
  EXPECT_THAT(simulator(plan.program()).warnings(), ElementsAre());
}

TEST_F(Timed, WhatTheMachineLacksIsTimedWithAWarning) {
  machine.switchReduction = {};
  machine.multiprocessors = 1;
  nodes = 2;
  for (int block = 0; block < 3; ++block) plan.block(0);
  plan.move(plan.size(), plan.switchGroup(), {plan.plain(0)});
  EXPECT_THAT(
      simulator(plan.program()).warnings(),
      ElementsAre(HasSubstr("on another node"), HasSubstr("no in-switch reduction"), HasSubstr("3 blocks")));
  EXPECT_GT(time(kSize), 4 * kSize / kNicRate);
}

/// Two blocks each copy every piece. The first may be `slots` pieces ahead of the second.
void writePipeline(ProgramBuilder& plan, std::int64_t piece, std::int64_t slots) {
  const std::array semaphores{plan.semaphore(0, slots), plan.semaphore(0, 0)};
  for (std::size_t stage = 0; stage < 2; ++stage) {
    plan.block(0);
    plan.op(Repeat{(plan.size() + (piece - 1)) / piece, 3});
    plan.op(Wait{semaphores.at(stage)});
    plan.move(min(plan.size() - plan.trip() * piece, plan.constant(piece)), {plan.plain(0)}, {plan.plain(0)});
    plan.op(Post{semaphores.at(1 - stage)});
  }
}

constexpr double kPiece = 320'000;
constexpr double kStage = 3 * kOp + kPiece / kBlockRate;

TEST_F(Timed, PipelineStagesOverlap) {
  writePipeline(plan, std::llround(kPiece), 4);
  for (const double pieces : {1.0, 10.0, 100'000.0}) {
    // The second stage has entered its wait by the time that the first piece is posted.
    EXPECT_TIME(time(pieces * kPiece), (pieces + 1) * kStage + 2 * kLoad) << pieces;
  }
}

TEST_F(Timed, OneSlotMakesPipelineStagesTakeTurns) {
  writePipeline(plan, std::llround(kPiece), 1);
  EXPECT_TIME(time(10 * kPiece), 2 * kOp + 20 * (kStage - kOp) + 19 * 2 * kLoad);
}

TEST_F(Timed, ASimpleMessageTravelsInTwoFencedSlices) {
  const plans::Program program = xmlRing("Simple", {{"s"}, {"r"}});
  const double slice = kSize / 2 / kBlockRate;
  const double fence = 2 * kToPeer + kFence;
  EXPECT_TIME(timeOf(program, kSize), kOp + kMessage + 3 * slice + 2 * fence + kToPeer);
  EXPECT_TIME(timeOf(program, kTiny), kOp + kMessage + 2 * kLoad + fence + kToPeer);
  machine.postingThreads = 32;
  EXPECT_TIME(timeOf(program, kSize), kOp + kMessage + 3 * slice + fence + kToPeer);
}

TEST_F(Timed, AMessageOfPacketsStreamsThroughEachHop) {
  EXPECT_TIME(timeOf(xmlRing("LL", {{"s"}, {"rcs"}, {"r"}}), 32'000),
              kOp + kMessage + 32'000 / kPacketRate + 2 * (kToPeer + kLoad));
}

TEST_F(Timed, LL128AddsOneFlagWordToFifteen) {
  machine.link.bandwidth = perMicrosecond(1000);
  EXPECT_TIME(timeOf(xmlRing("LL128", {{"s"}, {"r"}}), 120'000), kOp + kMessage + 128 + kToPeer + kLoad);
}

TEST_F(Timed, AMessageForAnotherNodeIsStagedAndSentByTheProxy) {
  nodes = 2;
  const double slice = kSize / 2 / kBlockRate;
  EXPECT_TIME(
      timeOf(xmlRing("Simple", {{"s"}, {"r"}}), kSize),
      kOp + kMessage + slice + kFence + kToProxy + kRequest + kSize / kNicRate + kToOtherNode + slice);
}

TEST_F(Timed, EachTileRunsTheStepsAgain) {
  constexpr double kTile = 32 * kKiB;
  EXPECT_NEAR(timeOf(xmlRing("LL", {{"s"}, {"r"}}), 1e6 * kTile),
              1e6 * (kOp + kMessage + kTile / kPacketRate) + kToPeer + kLoad, 1.5);
}

TEST_F(Timed, ASenderWaitsForCredits) {
  // With so long a link, the sender fills the FIFO's 8 slots and then waits a round trip for the first.
  machine.link.latency = 50us;
  const plans::Program program =
      xmlRing("LL", {std::vector<std::string>(9, "s"), std::vector<std::string>(9, "r")});
  EXPECT_TIME(timeOf(program, kTiny), kOp + kMessage + 2 * (kLoad + 100 + kLoad) + 100);
}

TEST_F(Timed, ARingOf256RanksTakesOneHopForEachStep) {
  machine.devicesPerNode = 256;
  machine.switchBandwidth = Rate{1e15};
  EXPECT_TIME(timeOf(forwardingRing("Simple", 256), kTiny),
              255 * (kLoad + 3 * kToPeer + kFence) + kOp + kMessage + kLoad);
}

TEST_F(Timed, ManyPeersTakeMoreOfTheLinkToASwitch) {
  machine.fanCost = {1.5};
  machine.link.bandwidth = perMicrosecond(1000);
  for (std::size_t peer = 1; peer < 4; ++peer) {
    copyInOwnBlock(0, plan.plain(0), plan.plain(peer));
    EXPECT_TIME(time(kSize), kOp + (peer < 3 ? 1 : 1.5) * static_cast<double>(peer) * kSize / 1000 + kToPeer);
  }
}

TEST_F(Timed, MscclsPacketsCanTakeMoreOfALink) {
  machine.packetCost = {1.5};
  machine.link.bandwidth = perMicrosecond(1000);
  EXPECT_TIME(timeOf(xmlRing("LL", {{"s"}, {"r"}}), 32'000), kOp + kMessage + 1.5 * 64 + kToPeer + kLoad);
}

TEST_F(Timed, AnOpThatMovesDataCostsMore) {
  machine.mscclppMove = 2us;
  copyInOwnBlock(0, plan.plain(0), plan.plain(0));
  plan.op(plans::Join{});
  EXPECT_TIME(time(kTiny), 2 * kOp + 2 + kLoad + kJoin);
}

TEST_F(Timed, AQuickLaunchWaitsForTheHost) {
  machine.launchInterval = 50us;
  const plans::Program program = xmlRing("LL", {{"s"}, {"r"}});
  EXPECT_TIME(timeOf(program, kTiny), 50 - kLaunch);
  Simulator quick = simulator(program);
  EXPECT_TIME(quick.explain(quick.run(Bytes{16})).costs[indexOf(Cost::Launch)] / 1.0us,
              50 - (kOp + kMessage + 2 * kLoad + kToPeer));
}

auto costsAbout(double launch, double latency, double waiting, double bytes) {
  const auto about = [](double expected) {
    return testing::ResultOf([](Duration cost) -> double { return cost / 1.0us; },
                             testing::DoubleNear(expected, 1e-3));
  };
  return ElementsAre(about(launch), about(latency), about(waiting), about(bytes));
}

TEST_F(Timed, TheCriticalPathFollowsASignalAndPassesOverIdleWork) {
  copyInOwnBlock(0, plan.plain(0), plan.plain(1));
  plan.op(Post{plan.channel(0, 1), true});
  plan.block(1);
  plan.move(plan.constant(16), {plan.plain(1)}, {plan.plain(1)});
  plan.op(Wait{plan.channel(0, 1), true});
  plan.move(plan.size(), {plan.plain(1)}, {plan.plain(1)});
  Simulator sim = simulator(plan.program());
  const Explanation why = sim.explain(sim.run(Bytes{1'600'000}));
  const double bytes = kSize / kBlockRate - kLoad;
  EXPECT_THAT(why.costs, costsAbout(kLaunch, 3 * kOp + 2 * kLoad, kToPeer, 2 * bytes));
  const auto op = [](auto costs) { return testing::Field(&CriticalOp::costs, costs); };
  EXPECT_THAT(why.path,
              ElementsAre(op(costsAbout(0, kOp + kLoad, 0, bytes)), op(costsAbout(0, kOp, 0, 0)),
                          op(costsAbout(0, 0, kToPeer, 0)), op(costsAbout(0, kOp + kLoad, 0, bytes))));
  EXPECT_EQ(why.gains.front().resourceClass, "block");
  EXPECT_TIME(why.gains.front().time / 1.0us, kLaunch + 3 * kOp + kToPeer + kSize / kBlockRate);
}

TEST_F(Timed, APortsPathLoadAndTraceShowTheNic) {
  nodes = 8;
  plan.block(0);
  plan.put(plan.size(), plan.port(0, 1));
  Simulator sim = simulator(plan.program());
  const Timing timing = sim.run(Bytes{1'600'000});
  const Explanation why = sim.explain(timing);
  EXPECT_THAT(why.costs, costsAbout(kLaunch, kOp + kToOtherNode, kToProxy + kRequest, kSize / kNicRate));
  EXPECT_EQ(why.loads.front().resourceClass, "nic");
  EXPECT_EQ(why.loads.front().resource, timing.bottleneck);
  EXPECT_TIME(why.loads.front().share, kSize / kNicRate / (timing.time / 1.0us));

  const Timeline timeline = sim.trace(timing.size);
  const Duration start = microseconds(kLaunch + kOp + kToProxy + kRequest);
  EXPECT_EQ(timeline.tracks.back().name, "proxy to rank 1");
  EXPECT_EQ(timeline.tracks.back().spans.back().begin, start);
  ASSERT_EQ(timeline.path.size(), 2);
  EXPECT_EQ(timeline.path.back().track, timeline.tracks.size() - 1);
  EXPECT_EQ(timeline.path.back().begin, microseconds(kLaunch + kOp));
  ASSERT_EQ(timeline.links.front().rates.size(), 2);
  EXPECT_EQ(timeline.links.front().rates[0].first, start);
  EXPECT_TIME(timeline.links.front().rates[0].second.bytesPerSecond / 1e6, kNicRate);
  EXPECT_EQ(timeline.links.front().rates[1].second, Rate{});
}

TEST_F(Timed, ALongLaunchIsExplainedFromAShorterOne) {
  const plans::Program program = xmlRing("LL", {{"s"}, {"r"}});
  Simulator sim = simulator(program);
  const Explanation why = sim.explain(sim.run(Bytes{kGiB}));
  EXPECT_EQ(why.recordedSize, Bytes{kMiB});
  EXPECT_NEAR(why.costs[indexOf(Cost::Bytes)] / 1.0us, kGiB / kPacketRate - kGiB / 32'768.0 * kLoad,
              0.02 * kGiB / kPacketRate);
}

TEST_F(Timed, BandwidthsFollowNcclTests) {
  const plans::Program program = forwardingRing("Simple", 4);
  const Timing timing = simulator(program).run(Bytes{kMiB});
  EXPECT_DOUBLE_EQ(timing.algorithmBandwidth.bytesPerSecond, kMiB / (timing.time / 1.0s));
  EXPECT_DOUBLE_EQ(timing.busBandwidth.bytesPerSecond, 1.5 * timing.algorithmBandwidth.bytesPerSecond);
}

TEST_F(Timed, SkippingTheSteadyStateStaysWithinItsBound) {
  for (const auto& [protocol, size] : {std::pair{"Simple", 700e6}, {"LL", 10e6}, {"LL128", 130e6}}) {
    for (const std::size_t ranks : {3, 12}) {
      const plans::Program program = forwardingRing(protocol, ranks);
      const double exact = timeOf(program, size, {.exact = true});
      EXPECT_NEAR(timeOf(program, size), exact, kApproximationError * exact) << protocol << ' ' << ranks;
    }
  }
}

TEST_F(Timed, ATimeDoesNotDependOnEarlierRuns) {
  const plans::Program program = forwardingRing("Simple", 12);
  Simulator used = simulator(program);
  for (const std::int64_t size : {32 * kGiB, kKiB, kGiB, 100 * kMiB, kKiB})
    EXPECT_EQ(used.run(Bytes{size}).time, simulator(program).run(Bytes{size}).time) << size;
}

TEST_F(Timed, AStallNamesTheOpsThatWait) {
  copyInOwnBlock(0, plan.plain(0), plan.plain(0));
  const plans::OpId wait = plan.op(Wait{plan.channel(1, 0)});
  plan.block(1);
  const plans::OpId poll = plan.move(plan.size(), {plan.packets(1)}, {plan.plain(1)});
  plan.op(Post{plan.channel(1, 0)});
  try {
    ADD_FAILURE() << "it ended after " << time(kTiny);
  } catch (const Stalled& stalled) {
    EXPECT_THAT(stalled.ops, ElementsAre(wait, poll));
  }
}

TEST_F(Timed, AFullFifoStallsAtEverySize) {
  const std::vector<std::string> fits{"s", "s", "r", "r"};
  const std::vector<std::string> overflows{"s", "s", "s", "r", "r", "r"};
  for (const double size : {kTiny, 1e11}) {
    EXPECT_GT(timeOf(xmlRing("Simple", {fits, fits}), size), 0);
    EXPECT_THROW((void)timeOf(xmlRing("Simple", {overflows, overflows}), size), Stalled);
  }
}

TEST_F(Timed, SkippingDoesNotHideAStallThatComesLate) {
  const plans::CounterId tickets = plan.semaphore(0, 5000);
  plan.block(0);
  plan.op(Repeat{plan.size() / 16, 2});
  plan.op(Wait{tickets});
  plan.move(plan.constant(16), {plan.plain(0)}, {plan.plain(0)});
  EXPECT_TIME(time(16 * 5000), kOp + 5000 * (2 * kOp + kLoad));
  EXPECT_THROW((void)time(16 * 5001), Stalled);
}

TEST_F(Timed, RefusesTooFewRanksAndTooLongATime) {
  copyInOwnBlock(0, plan.plain(0), plan.plain(1));
  EXPECT_THROW(Simulator(plan.program(), models::Topology(machine, 4)), std::invalid_argument);
  machine.link.bandwidth = Rate{1};
  EXPECT_THROW((void)time(kSize), std::range_error);
}

// In a process of its own, since SystemC prints its banner only once.
TEST_F(Timed, PrintsNothing) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  copyInOwnBlock(0, plan.plain(0), plan.plain(1));
  const auto run = [&] {
    std::fflush(stdout);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    std::exit(time(kSize) > 0 ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), testing::IsEmpty());
}

}  // namespace
}  // namespace planverify::sim::test
