// Verdicts over all message sizes: affine arithmetic, thresholds, induction, and what is said of the range.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "test/sketch.h"
#include "test/verify/proving.h"
#include "verify/affine.h"

namespace planverify::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using verify::Affine;

std::int64_t smallestFailing(const std::string& text, const std::string& runtime = "") {
  const verify::Proof proof = proveText(sketch(text), {runtime});
  return proof.verdict == verify::Verdict::Faulty ? proof.findings.front().minBytes.value().count : 0;
}

TEST(Affine, EveryAnswerHoldsUpToTheHorizon) {
  std::mt19937_64 random(7);
  const auto number = [&](int low, int high) {
    return low + static_cast<std::int64_t>(random() % (high - low + 1));
  };
  for (int round = 0; round < 20'000; ++round) {
    const Affine a(number(-50, 50), number(-4, 4));
    const Affine b(number(1, 40), number(0, 1) * number(0, 3));
    const verify::Horizon horizon(number(0, 60));
    try {
      const bool less = round % 3 == 0 && a < b;
      const Affine result = round % 3 == 1 ? floorDiv(a, b) : round % 3 == 2 ? a * b : Affine(less ? 1 : 0);
      for (std::int64_t k = 0; k <= horizon.last(); ++k) {
        const std::int64_t x = a.value + a.slope * k;
        const std::int64_t y = b.value + b.slope * k;
        ASSERT_EQ(result.value + result.slope * k, round % 3 == 1   ? plans::floorDiv(x, y)
                                                   : round % 3 == 2 ? x * y
                                                                    : x < y);
      }
    } catch (const verify::Periodic& split) {
      ASSERT_EQ(a.slope * split.period % b.value, 0);
    }
  }
}

TEST(AllSizes, SplittingAStepIntoMoreMessagesThanFitHangs) {
  // Four chunks take two messages up to 1 MiB a chunk, and four above.
  const std::string body =
      " chunks=8: cpy i0:4 -> o0:4; s i0:4; r -> o4:4 || cpy i0:4 -> o4:4; s i0:4; r -> o0:4";
  EXPECT_EQ(smallestFailing("allgather xml" + body), 8 * (kMiB + 1));
  EXPECT_EQ(smallestFailing("allgather xml max=8388608" + body), 0);
  EXPECT_EQ(smallestFailing("allgather xml ll" + body), 0);
}

TEST(AllSizes, ARaceBetweenThreadsStartsWhereASecondThreadHasData) {
  EXPECT_EQ(smallestFailing("allreduce scratch=1: sync; put i0 -> >s0; signal; wait; nop; re i0 s0 -> o0"),
            32);
  EXPECT_EQ(
      smallestFailing(
          "allreduce scratch=1: sync; put i0 -> >s0; signal #0 #1 #2; wait #0 #1 #2; nop; re i0 s0 -> o0"),
      64);
}

TEST(AllSizes, StartsAWholeRoundOfThreadsApartAreSafeAtThoseSizesOnly) {
  const std::string plan =
      sketch("allreduce ranks=1 chunks=2 scratch=2: copy i0:2 -> s0:2; copy s0 -> o0; copy s1 -> o1");
  EXPECT_EQ(summaryOf(proveText(plan, {"ideal", {.sizes = {Bytes{kMiB}}}})), "proved");
  EXPECT_EQ(summaryOf(proveText(plan, {"ideal", {.sizes = {Bytes{kMiB + 32}}}})), "race");
}

TEST(AllSizes, AFaultAtOneResidueIsFound) {
  // Halves and quarters end at the same byte unless the units number 2 modulo 4.
  const std::string text =
      "allreduce ranks=1 scratch=1 min=1048576: copy i0 -> s0 0/2; nop; copy s0 -> o0 0/4; copy s0 -> o0 1/4 "
      "| "
      "copy i0 -> s0 1/2; nop; copy s0 -> o0 2/4; copy s0 -> o0 3/4";
  EXPECT_EQ(smallestFailing(text), kMiB + 32);
}

TEST(Pipelines, CreditsThatRunOutAreFoundAtTheirTripCount) {
  // The second loop gives back what the first takes, so the first may run only as often as there are credits.
  EXPECT_EQ(smallestFailing("allreduce ranks=1 sems=40: pipeline 65536; sem_acquire 0; copy i0 -> o0; end; "
                            "pipeline 65536; sem_release 0; end"),
            40 * 65'536 + 16);
}

TEST(Pipelines, ARingRacesFromItsFirstWrap) {
  EXPECT_EQ(smallestFailing("allreduce ranks=1 reuse scratch=1 sems=0: pipeline 1048576; copy i0 -> s0; nop; "
                            "sem_release 0; end | "
                            "pipeline 1048576; sem_acquire 0; nop; copy s0 -> o0; end"),
            64 * kMiB + 16);
}

TEST(Pipelines, TheTripCountWrapsAtSixteenBits) {
  EXPECT_EQ(smallestFailing("allreduce ranks=1: pipeline 1024; copy i0 -> o0; end"), 65'535 * kKiB + 16);
}

TEST(Pipelines, LoopsOfDifferentShapesAreProvedThroughTheirEnds) {
  const std::string text =
      "allreduce ranks=1 scratch=1: pipeline 4096; copy i0 -> s0; end; [nop~]; pipeline 6144; copy s0 -> o0; "
      "end";
  EXPECT_EQ(summaryOf(proveText(sketch(text), {"ideal"})), "proved");
  EXPECT_EQ(smallestFailing(text), 65'535 * 4096 + 16);
  EXPECT_EQ(proveText(sketch(text, true), {"ideal"}).findings.at(0).minBytes, Bytes{4096 + 16});
}

TEST(Pipelines, OperandsThatMeetInDifferentIterationsAreNotCollapsed) {
  // In one trip the second copy follows the first; in two, it runs ahead of it.
  EXPECT_EQ(smallestFailing("allreduce ranks=1 chunks=2 scratch=4: pipeline 4096 2; copy i0:2 -> s0:2; nop; "
                            "copy s1:2 -> o0:2; nop; end; "
                            "copy o0 -> o1; nop; copy s0 -> o0"),
            4096 + 32);
}

TEST(Pipelines, AMinimumSizeDoesNotHideTheWorstPhaseOfTheRing) {
  // The first iteration of the next launch writes the slot that the peer may still be reading.
  const std::string body = " reuse scratch=1: pipeline 16777216; put i0 -> >s0; sync; copy s0 -> o0; end";
  EXPECT_EQ(smallestFailing("sendrecv" + body), 16);
  EXPECT_EQ(smallestFailing("sendrecv min=100000000" + body), 128 * kMiB + 16);
}

TEST(Pipelines, NoWindowIsLostWhereASizeStepSpansSeveralTrips) {
  EXPECT_EQ(smallestFailing("allreduce ranks=1 chunks=4 align=1024 sems=9: pipeline 1024 4; sem_acquire 0; "
                            "copy i0:4 -> o0:4; end; pipeline 1024 4; sem_release 0; end"),
            12 * kKiB);
}

TEST(Pipelines, AnUndeclaredChunkLeavesTheSharedScratchAtSomeSize) {
  EXPECT_EQ(smallestFailing("allreduce ranks=1 reuse scratch=1 max=33554432: pipeline 1048576; copy i0 -> "
                            "s7; copy s7 -> o0; end"),
            16 * kMiB + 16);
}

TEST(Pipelines, OrderThatHoldsOnlyForAFewThreadsIsNotExtrapolated) {
  EXPECT_EQ(smallestFailing("allreduce ranks=1 scratch=1 sems=0,0,0,0,0,0,0,0 max=524288: copy i0 -> s0; "
                            "sem_release 0 1 2 3 4 5 6 7 | "
                            "sem_acquire 0 1 2 3 4 5 6 7; nop; pipeline 16; copy s0 -> o0; end"),
            9 * 16);
}

TEST(Pipelines, AFaultThatOnlyOneBusyThreadRefutesIsNeverReported) {
  const std::string plan = sketch(
      "allreduce ranks=1 scratch=1 sems=0: pipeline 16; copy i0 -> s0; sem_release 0; end | pipeline 16; "
      "sem_acquire 0; copy s0 -> o0; end");
  EXPECT_EQ(summaryOf(proveText(plan, {"", {.sizes = {Bytes{kKiB}}}})), "proved");
  EXPECT_EQ(summaryOf(proveText(plan, {"", {.sizes = {Bytes{512 * kKiB}}}})), "undecided");
}

TEST(Pipelines, WithoutInductionTheVerdictIsUndecidedAndStatesItsBound) {
  const std::string body =
      " sems=0: pipeline 4096; copy i0 -> o0; sem_release 0; sem_acquire 0; end; pipeline 6144; nop; end; "
      "sem_release 0; sem_acquire 0";
  const verify::Proof proof = proveText(sketch("allreduce ranks=1" + body), {"ideal"});
  ASSERT_EQ(summaryOf(proof), "undecided");
  EXPECT_THAT(proof.undecided[0], HasSubstr("sizes from " + toString(Bytes{proof.range->max.count + 16})));
  EXPECT_EQ(summaryOf(proveText(sketch("allreduce ranks=1 max=100000" + body), {"ideal"})), "proved");
}

// A chain of blocks that hand data on through scratch, held back by random credits.
std::string randomPipeline(std::mt19937_64& random, std::int64_t unit) {
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  const int blocks = 2 + below(2);
  std::string semaphores = "0,0";
  std::vector<std::array<std::string, 4>> extras(blocks);  // Before the loop, its head, its tail, after it.
  for (int semaphore = 2; semaphore < 5; ++semaphore) {
    semaphores += fmt::format(",{}", below(10));
    const int taker = below(4) > 0 ? (semaphore - 2) % (blocks - 1) : below(blocks);
    const int giver = below(4) > 0 ? (taker + 1) % blocks : below(blocks);
    const std::string acquire = fmt::format("sem_acquire {}; nop; ", semaphore);
    const std::string release = fmt::format("sem_release {}; ", semaphore);
    extras[taker][below(5) > 0 ? 1 : 2] += acquire;
    extras[giver][below(5) > 0 ? 2 : 1] += release;
    if (below(4) > 0) continue;
    const bool givesFirst = below(2) == 0;
    extras[giver][givesFirst ? 0 : 3] += release;
    extras[taker][givesFirst ? 3 : 0] += acquire;
  }
  std::string text =
      fmt::format("allreduce ranks=1 {} scratch=2 sems={} min={} max={}: ", below(3) > 0 ? "reuse" : "",
                  semaphores, unit * below(2) * below(20), 40 * unit);
  for (int block = 0; block < blocks; ++block) {
    const bool last = block + 1 == blocks;
    text +=
        fmt::format("{}pipeline {}; {}{}copy {} -> {}; nop; {}{}end; {}{}", extras[block][0], unit,
                    extras[block][1], block > 0 ? fmt::format("sem_acquire {}; nop; ", block - 1) : "",
                    block > 0 ? fmt::format("s{}", block - 1) : "i0", last ? "o0" : fmt::format("s{}", block),
                    last ? "" : fmt::format("sem_release {}; ", block), extras[block][2], extras[block][3],
                    last ? "" : "|");
  }
  return text;
}

TEST(Pipelines, InductionAgreesWithARunOfEveryTripCount) {
  constexpr std::int64_t kUnit = 4 * kMiB;
  std::mt19937_64 random(1);
  std::vector<Bytes> everyTripCount;
  for (std::int64_t trips = 1; trips <= 40; ++trips) everyTripCount.push_back(Bytes{trips * kUnit});
  int proved = 0;
  for (int round = 0; round < 200; ++round) {
    const std::string text = randomPipeline(random, kUnit);
    const verify::Verdict byInduction = proveText(sketch(text), {"ideal"}).verdict;
    EXPECT_EQ(byInduction, proveText(sketch(text), {"ideal", {.sizes = everyTripCount}}).verdict) << text;
    proved += byInduction == verify::Verdict::Proved ? 1 : 0;
  }
  EXPECT_THAT(proved, testing::AllOf(testing::Gt(40), testing::Lt(160)));
}

TEST(Ranges, AreStatedInWords) {
  const auto words = [](const char* text) { return proveText(sketch(text)).sizesInWords; };
  EXPECT_EQ(words("allreduce ranks=1 chunks=4 max=2147483648: copy i0:4 -> o0:4"),
            "multiples of 64 B up to 2 GiB");
  EXPECT_EQ(words("allreduce ranks=1 min=1000: copy i0 -> o0"),
            "multiples of 16 B from 1008 B and below 4 GiB");
  EXPECT_EQ(words("allreduce xml ranks=1 max=4096: cpy i0 -> o0"), "all sizes up to 4 KiB");
  EXPECT_EQ(words("allgather g1 chunks=4: sync; copy i0:2 -> o0:2; sync").substr(0, 17), "multiples of 32 B");
  EXPECT_EQ(words("sendrecv g1 chunks=2 scratch=2: sync; put i0 -> >s1; put i1 -> >s0; sync; copy s1 -> o0; "
                  "copy s0 -> o1")
                .substr(0, 17),
            "multiples of 32 B");
}

TEST(Ranges, SizesThatAreAskedForAreTakenSkippedOrRefused) {
  const std::string plan = sketch("allreduce ranks=1 chunks=4: copy i0:4 -> o0:4");
  const verify::Proof some = proveText(plan, {"", {.sizes = {Bytes{128}, Bytes{100}}}});
  EXPECT_THAT(some.sizes, ElementsAre(Bytes{128}));
  EXPECT_THAT(some.notes, ElementsAre(HasSubstr("100 B (the nearest are 64 B and 128 B)")));
  EXPECT_THROW(proveText(plan, {"", {.sizes = {Bytes{100}}}}), std::invalid_argument);
  EXPECT_EQ(summaryOf(proveText(plan, {"", {.sizes = {Bytes{4 * kGiB}}}})), "limit");
  EXPECT_EQ(summaryOf(proveText(sketch("allreduce ranks=1 min=17 max=31: copy i0 -> o0"))), "runtime");
}

TEST(TimeOut, GivesUndecidedWithEitherEngine) {
  for (const verify::Engine engine : {verify::Engine::Auto, verify::Engine::Z3}) {
    const verify::Proof proof =
        proveText(sketch("allreduce: sync; rre i0 >i0 -> o0; sync"), {"", {.engine = engine, .timeout = {}}});
    EXPECT_EQ(summaryOf(proof), "undecided");
    EXPECT_THAT(proof.undecided, ElementsAre(HasSubstr("--timeout")));
  }
}

// The answers of the z3 program to a plan's obligations, by property.
std::map<std::string, std::set<std::string>> recheck(const std::string& plan) {
  std::map<std::string, std::set<std::string>> answers;
  const std::string file = testing::TempDir() + "obligation-" + std::to_string(getpid());
  const auto check = [&](const verify::Obligation& obligation) {
    std::ofstream(file) << obligation.text;
    EXPECT_EQ(std::system(("z3 -smt2 " + file + " >" + file + ".out").c_str()), 0) << obligation.text;
    std::string answer;
    std::ifstream(file + ".out") >> answer;
    answers[obligation.name.substr(5, obligation.name.find("-from") - 5)].insert(answer);
  };
  static_cast<void>(proveText(plan, {"", {.onObligation = check}}));
  return answers;
}

TEST(Obligations, AreUnsatisfiableForAStockZ3ExactlyIfTheyHold) {
  using testing::Pair;
  const auto unsat = ElementsAre("unsat");
  const std::string text =
      "allreduce scratch=1: sync; put i0 -> >s0; [nop~]; signal #0 #0; wait; wait; nop; re i0 s0 -> o0";
  EXPECT_THAT(recheck(sketch(text)), ElementsAre(Pair("no-deadlock", unsat), Pair("no-race", unsat),
                                                 Pair("ranges", unsat), Pair("right-result", unsat)));
  EXPECT_THAT(recheck(sketch(text, true))["no-race"], testing::Contains("sat"));
  EXPECT_THAT(recheck(sketch("allreduce: copy i0 -> o0"))["right-result"], ElementsAre("sat"));
  EXPECT_THAT(recheck(sketch("allreduce: wait; signal"))["no-deadlock"], ElementsAre("sat"));
}

// A message that comes back overwrites the chunks that it left from, or those one further on.
TEST(Splitting, FindsARaceThatOnlyPiecesHave) {
  const char* const echo =
      "broadcast xml chunks=2 scratch=3: cpy i0:2 -> s0:2; s s0:2 | r -> s[0~1]:2; cpy s[0~1]:2 -> o0:2 || "
      "rcs -> o0:2";
  EXPECT_EQ(summaryOf(proveText(sketch(echo))), "proved");
  const verify::Proof shifted = proveText(sketch(echo, true));
  ASSERT_EQ(summaryOf(shifted), "race");
  EXPECT_EQ(shifted.findings.front().minBytes, Bytes{512 * kKiB + 2});
}

}  // namespace
}  // namespace planverify::test
