// Pairs of a good plan and the same plan with one mistake, for every op and every kind of finding.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "plans/mscclpp/ops.h"
#include "test/sketch.h"
#include "test/verify/proving.h"

namespace planverify::test {
namespace {

using plans::Kind;
using testing::ElementsAre;
using testing::HasSubstr;

enum Generations { Second, Both };

struct Pair {
  const char* name;
  const char* sketch;
  const char* errors;  ///< Of the bad plan.
  const char* says;    ///< In the message, reason or help of its first finding.
  Generations generations = Second;
  friend std::ostream& operator<<(std::ostream& out, const Pair& pair) { return out << pair.errors; }
};

// clang-format off
const Pair kPairs[] = {
  // Threads of a block
  {"SignalWithoutNop", "allreduce scratch=1: sync; put i0 -> >s0; [nop~]; signal; wait; nop; re i0 s0 -> o0", "race", "covers only thread 0's share of the put", Both},
  {"WaitWithoutNop", "allreduce scratch=1: sync; put i0 -> >s0; nop; signal; wait; [nop~]; re i0 s0 -> o0", "race", "run past the wait", Both},
  {"OpsAtDifferentStarts", "allreduce ranks=1 chunks=2 scratch=2: copy i0:2 -> s0:2; copy s0 -> o0; [nop~]; copy s1 -> o1", "race", "different threads own", Both},
  {"OperandsOverlap", "allreduce ranks=1 chunks=2 scratch=4: copy i0:2 -> s0:2; nop; copy s0:2 -> s[2~1]:2; nop; copy s[2~1]:2 -> o0:2", "race", "overlap at different starts", Both},
  {"PlainAfterPacketOp", "allreduce ranks=1 ll double scratch=1: cpkt i0 -> s0; upkt s0 -> o0; [nop~]; copy i0 -> o0", "race", "different threads own", Both},
  {"LocalAfterMulticast", "broadcast inplace scratch=1: sync; gstore i0 -> *s0; [nop~]; copy s0 -> i0; sync || sync; sync; copy s0 -> i0", "race", "multicast"},
  // Blocks of a rank
  {"MissingBarrier", "allreduce ranks=1 scratch=1: copy i0 -> s0; [barrier 0 2~] | [barrier 0 2~]; copy s0 -> o0", "race", "no barrier or semaphore", Both},
  {"BarrierCountsTooMany", "allreduce ranks=1 scratch=1: copy i0 -> s0; barrier 0 [2~3] | barrier 0 [2~3]; copy s0 -> o0", "deadlock", "does not fill", Both},
  {"BarrierIdShared", "allreduce ranks=1: copy i0 -> o0; barrier 0 2 | barrier 0 2 | barrier [1~0] 2 | barrier [1~0] 2", "deadlock", "own barrier_id"},
  {"SemaphoreStartsOpen", "allreduce ranks=1 scratch=1 sems=[0~1]: copy i0 -> s0; nop; sem_release 0 | sem_acquire 0; nop; copy s0 -> o0", "race", "still writing"},
  {"SemaphoreNeverReleased", "allreduce ranks=1 sems=0: copy i0 -> o0; [sem_release 0~] | sem_acquire 0", "deadlock", "release that never comes"},
  {"SemaphoreRunsDown", "allreduce ranks=1 sems=9: sem_acquire 0; copy i0 -> o0; [sem_release 0~]", "deadlock", "runs down"},
  {"SlicesDiffer", "allreduce ranks=1 scratch=1 min=64: copy i0 -> s0 0/2; copy s0 -> o0 [0~1]/2 | copy i0 -> s0 1/2; copy s0 -> o0 [1~0]/2", "race", "no barrier or semaphore"},
  // Signals
  {"CrossedChannels", "allgather: signal #[0~1]; wait; signal #[1~0]; wait #1; nop; copy i0 -> or; put i0 -> >or; sync", "deadlock", "cycle", Both},
  {"MissingSignal", "allgather: sync; copy i0 -> or; put i0 -> >or; nop; [signal~]; wait", "deadlock", "signal that never comes", Both},
  {"LeftoverSignal", "allgather: sync; copy i0 -> or; put i0 -> >or; sync; [~signal]", "launch", "left over", Both},
  {"RelaxedClosing", "allgather: rlxsignal; rlxwait; nop; copy i0 -> or; put i0 -> >or; nop; [signal; wait~rlxsignal; rlxwait]", "weak-order", "--allow weak-order"},
  // Counters that threads share
  {"OneOfTwoSignals", "allgather chunks=4: sync; barrier 0 2; put i0 -> >o0; nop; signal; copy i0:2 -> o0:2; wait | barrier 0 2; put i1 -> >o1; nop; signal || "
     "sync; wait; [wait~]; nop; copy o0 -> o0; [~wait]; copy i0:2 -> o2:2; put i0:2 -> >o2:2; nop; signal", "race", "still writing"},
  {"WrongWaiterWins", "allreduce ranks=1 sems=0,0: sem_release 0; copy i0 -> o0 | sem_acquire 0; sem_release [1~0] | sem_acquire [1~0]", "deadlock", "only afterwards"},
  // Launch boundaries
  {"NoOpening", "allgather: [sync~]; copy i0 -> or; put i0 -> >or; sync", "launch", "before rank", Both},
  {"NoClosing", "allreduce: sync; rre i0 >i0 -> o0; [sync~]", "launch", "can end while", Both},
  {"ScratchReusedByNextLaunch", "allreduce scratch=1: put i0 -> >s0; sync; re i0 s0 -> o0; [sync~]", "launch", "a launch ahead", Both},
  {"SingleBufferedPackets", "allreduce ll [double~] scratch=1: ppkt i0 -> >s0; repkt i0 s0 -> o0", "launch", "a launch ahead"},
  // Port channels
  {"PortPutUnconfirmed", "sendrecv: sync; put i0 -> >o0 port; signal port; wait port; [sync~]", "launch", "only queued", Both},
  {"PortSignalOnOtherChannel", "sendrecv: sync; put i0 -> >o0 port; signal port #[0~1]; wait port #[0~1]; sync", "launch", "can end while", Both},
  {"MissingFlush", "sendrecv: sync; pws i0 -> >o0 port; [flush port~]; wait port", "launch", "into pwsf", Both},
  {"PutWithoutFlush", "sendrecv: sync; [pwsf~pws] i0 -> >o0 port; wait port", "launch", "only queued", Both},
  {"ReplyToOnePacketOfATransfer", "sendrecv ll scratch=2: cpkt i0 -> s0; nop; ppkt s0 -> >s1 port; upkt s1 -> o0; [nop~]; signal; wait", "launch", "a launch ahead"},
  {"PortPacketsWithoutNop", "sendrecv ll double scratch=2: cpkt i0 -> s0; [nop~]; ppkt s0 -> >s1 port; upkt s1 -> o0", "race", "insert {\"name\": \"nop\"}", Both},
  // Results
  {"GetWrongPlace", "alltoall: sync; copy ir -> or; get >i[r~p] -> op; sync", "wrong-result", "wrong place", Both},
  {"ChunkNeverWritten", "allgather: sync; [copy i0 -> or~]; put i0 -> >or; sync", "wrong-result", "never written", Both},
  {"SumLacksARank", "allreduce chunks=2 scratch=1: sync; put ip -> >s0; sync; res ir [s0~ir] -> or >or; sync", "wrong-result", "more than once", Both},
  {"SumNotSent", "allreduce chunks=2: sync; rres ir >ir -> or [>or~>op]; [~nop]; sync", "race", "still writing", Both},
  {"IncompleteSum", "reducescatter: sync; [rre ir >ir~copy ir] -> o0; sync", "wrong-result", "incomplete sum", Both},
  {"UndefinedScratch", "allreduce scratch=2: sync; put i0 -> >s0; sync; re i0 s[0~1] -> o0", "wrong-result", "undefined data", Both},
  {"InputDestroyed", "allreduce scratch=1: sync; put i0 -> >s0; sync; re i0 s0 -> [s0~i0]; copy [s0~i0] -> o0", "wrong-result", "overwrites the caller's input", Both},
  {"InPlaceSumReadsItsResult", "allreduce inplace scratch=1: sync; rre i0 >i0 -> [s0~i0]; sync; [copy s0 -> i0~]", "race", "still", Both},
  {"TwoRoots", "broadcast: sync; copy i0 -> o0; [put i0 -> >o0~]; sync || sync; [~copy i0 -> o0]; sync", "wrong-result", "wrong rank's data", Both},
  {"ReduceToRoot", "reduce: sync; sync || sync; [rre i0 >i0~copy i0] -> o0; sync", "wrong-result", "incomplete sum"},
  {"GatherToRoot", "gather: sync; copy i0 -> o[0~1]; sync || sync; put i0 -> >o[1~0]; sync", "wrong-result", "wrong rank's data"},
  {"ScatterFromRoot", "scatter: sync; copy i0 -> o0; put i[1~0] -> >o0; sync || sync; sync", "wrong-result", "wrong place"},
  {"SendToSelf", "sendrecv: sync; [put i0 -> >o0~copy i0 -> o0]; sync", "wrong-result", "wrong rank's data"},
  {"ScratchTooSmall", "allreduce scratch=[2~1]: sync; put i0 -> >s1; sync; re i0 s1 -> o0", "out-of-bounds", "leaves the scratch", Both},
  // Packets
  {"PacketsToWrongSlot", "allreduce ll double scratch=2: ppkt i0 -> >s[0~1]; repkt i0 s0 -> o0", "deadlock", "packets that never come", Both},
  {"PacketsNeedRoom", "sendrecv [ll~] double scratch=1: ppkt i0 -> >s0; upkt s0 -> o0", "launch,out-of-bounds", ""},
  {"PacketSlotReused", "sendrecv ll double chunks=2 scratch=2: ppkt i0 -> >s0; upkt s0 -> o0; ppkt i1 -> >s[1~0]; upkt s[1~0] -> o1", "race", "still", Both},
  {"SumSentAsPackets", "allreduce inplace ll double chunks=2 scratch=2: ppkt ip -> >s0; respkt i[r~p] s0 -> ir >s1; upkt s1 -> ip", "wrong-result", "wrong place", Both},
  {"ForwardedPackets", "sendrecv ll double scratch=2: [cpkt i0 -> s0~]; rppkt s0 -> >s1; upkt s1 -> o0", "deadlock", "waits for ever", Both},
  {"ForwardedByProxy", "sendrecv ll double scratch=2: cpkt i0 -> s0; rppkt s0 -> >s1 port; upkt s[1~0] -> o0", "launch,wrong-result", "a launch ahead"},
  {"PacketHidesPlainStore", "allreduce ll double scratch=2: ppkt i0 -> >s0; recpkt i0 s0 -> o0 s1; [barrier 0 2~] | [barrier 0 2~]; upkt s1 -> o0", "weak-order", "packet's flag"},
  {"SumKeptAndSent", "allreduce ll double chunks=2 scratch=3: ppkt ip -> >s0; recspkt ir s0 -> or s1 >s2; upkt s[2~1] -> op", "wrong-result", "wrong place"},
  // Through the switch
  {"SwitchSumOfOneChunk", "allreduce inplace chunks=2: sync; glres *i[r~0] -> *i[r~0]; sync", "race", "still", Both},
  {"SwitchStoreUnannounced", "allgather: sync; gstore i0 -> *or; [sync~]", "launch", "can end while"},
  {"SwitchPacketsToOneSlot", "allgather ll double scratch=3: cpkt i0 -> s2; gstorepkt s2 -> *sr; upkt s[0~1] -> o0; upkt s[1~0] -> o1", "wrong-result", "wrong rank's data"},
  // Pipelines
  {"PipelineOutOfStep", "allreduce ranks=1 scratch=1 sems=0: pipeline 65536; copy i0 -> s0; nop; [sem_release 0; end~end; sem_release 0] | pipeline 65536; sem_acquire 0; nop; copy s0 -> o0; end", "deadlock", "release that never comes"},
  {"RingWithoutCredits", "allreduce ranks=1 reuse scratch=1 sems=0,[4~5]: pipeline 16777216; sem_acquire 1; nop; copy i0 -> s0; nop; sem_release 0; end | "
     "pipeline 16777216; sem_acquire 0; nop; copy s0 -> o0; nop; sem_release 1; end", "race", "running that far ahead"},
  // MSCCL XML
  {"ReceiveFirst", "allgather xml: cpy i0 -> or; [s i0; r -> op~r -> op; s i0]", "deadlock", "cycle"},
  {"FifoOverflows", "allgather xml chunks=6: cpy i0:3 -> o0:3; s i0; s i1; [r -> o3; s i2~s i2; r -> o3]; r -> o4; r -> o5 || cpy i0:3 -> o3:3; s i0; s i1; [r -> o0; s i2~s i2; r -> o0]; r -> o1; r -> o2", "deadlock", "FIFO holds only"},
  {"CountsDiffer", "broadcast xml inplace chunks=2: s i0:2 || [r -> i0:2~r -> i0; r -> i1]", "deadlock,wrong-result", "never sent"},
  {"MessageUnread", "broadcast xml inplace: s i0; [~s i0] || r -> i0", "launch", "still unread"},
  {"MissingDependency", "allreduce xml scratch=1: s i0; r -> s0 publish | cpy i0 -> o0; re s0 -> o0 [after=0.1~]", "race", "depid=\"0\" deps=\"1\""},
  {"DependencyNotPublished", "allreduce xml scratch=1: s i0; r -> s0 [publish~] | cpy i0 -> o0; re s0 -> o0 after=0.1", "deadlock", "never publishes"},
  {"SecondDependencyOnANop", "allreduce xml scratch=1: s i0; r -> s0 publish | cpy i0 -> o0 publish | [nop after=0.1~]; re s0 -> o0 after=1.0", "race", "depid"},
  {"ConnectionEndShared", "sendrecv xml chunks=2: s i0; r -> o0 | s i1 #[1~0]; r -> o1", "race", "same end of one connection"},
  {"ForwardWithoutCopy", "broadcast xml inplace: s i0 || [rcs~rrcs i0] -> i0 || r -> i0", "wrong-result", "wrong rank's data"},
  {"ForwardOntoItsOwnSource", "reduce xml ll chunks=2 scratch=4 max=1024: s i0:2 || cpy i0:2 -> s0:2; rrcs s0:2 -> s[2~1]:2 || rrc i0:2 -> o0:2", "race", "overlap at different starts"},
  {"SumNotKept", "allreduce xml inplace: s i0; r -> i0 || [rrcs~rrs] i0 -> i0", "wrong-result", "incomplete sum"},
  {"SumAddsTheSourceNotTheTarget", "reduce xml: s i0 || rrs i0 || rrc [i0~o0] -> o0", "wrong-result", "undefined data"},
};
// clang-format on

std::vector<std::string> spellingsOf(const Pair& pair) {
  std::vector<std::string> sketches{pair.sketch};
  if (pair.generations == Both)
    sketches.push_back(std::string(pair.sketch).insert(sketches[0].find(':'), " g1"));
  return sketches;
}

class Paired : public testing::TestWithParam<Pair> {};

TEST_P(Paired, TheGoodPlanIsProvedAndTheBadOneExplained) {
  for (const std::string& text : spellingsOf(GetParam())) {
    for (const verify::Engine engine : {verify::Engine::Auto, verify::Engine::Z3}) {
      SCOPED_TRACE(text + (engine == verify::Engine::Z3 ? " in Z3" : ""));
      const Request request{"ideal", {.engine = engine}};
      EXPECT_EQ(summaryOf(proveText(sketch(text), request)), "proved");
      const verify::Proof bad = proveText(sketch(text, true), request);
      ASSERT_EQ(summaryOf(bad), GetParam().errors);
      const plans::Finding& first = bad.findings.front();
      EXPECT_THAT(first.message + "; " + first.why + "; " + first.help, HasSubstr(GetParam().says));
      EXPECT_FALSE(first.locations.empty());
      EXPECT_FALSE(first.help.empty());
    }
  }
}

// These have a fault in what they move, which only shows as a race.
const std::set<std::string_view> kBeyondRepair{
    "OperandsOverlap",     "SumNotSent",    "InPlaceSumReadsItsResult", "PacketSlotReused",
    "SwitchSumOfOneChunk", "MessageUnread", "ConnectionEndShared",      "ForwardOntoItsOwnSource"};

TEST_P(Paired, TheBadPlanIsRepairedExactlyIfItsFaultIsOneOfOrder) {
  const std::string_view errors = GetParam().errors;
  const bool isOfOrder = (errors == "race" || errors == "launch" || errors == "weak-order") &&
                         !kBeyondRepair.contains(GetParam().name);
  for (const std::string& text : spellingsOf(GetParam())) {
    SCOPED_TRACE(text);
    const verify::Repair repair = repairText(sketch(text, true), {"ideal"});
    ASSERT_EQ(repair.plan.has_value(), isOfOrder) << repair.obstacle;
    EXPECT_EQ(repair.obstacle.empty(), isOfOrder);
    if (!isOfOrder) continue;
    EXPECT_EQ(summaryOf(proveText(textOf(repair), {"ideal"})), "proved");
  }
}

INSTANTIATE_TEST_SUITE_P(Fixtures, Paired, testing::ValuesIn(kPairs),
                         [](const auto& each) { return each.param.name; });

TEST(Fixtures, CoverEveryOpOfEveryFormat) {
  std::array<std::string, 3> texts;
  for (const Pair& pair : kPairs) {
    for (const std::string& text : spellingsOf(pair))
      texts[text.find(" g1") != std::string::npos    ? 0
            : text.find(" xml") == std::string::npos ? 1
                                                     : 2] += sketch(text);
  }
  for (const plans::mscclpp::OpType& type : plans::mscclpp::opTypes()) {
    for (const auto& [spelling, text] :
         {std::pair(type.first, &texts[0]), std::pair(type.second, &texts[1])}) {
      if (*spelling.name == 0) continue;
      EXPECT_NE(text->find(std::string(R"("name": ")") + spelling.name + '"'), std::string::npos)
          << spelling.name;
    }
  }
  for (const std::string type : {"s", "r", "rcs", "rrs", "rrc", "rrcs", "cpy", "re", "nop"})
    EXPECT_NE(texts[2].find("type=\"" + type + '"'), std::string::npos) << type;
}

TEST(Warnings, RanksThatAddInDifferentOrdersAreNamed) {
  const verify::Proof proof = proveText(sketch(
      "allreduce xml ranks=3 scratch=2: s i0; rcs -> s0; r -> s1; cpy i0 -> o0; re s0 -> o0; re s1 -> o0"));
  EXPECT_EQ(summaryOf(proof), "proved");
  ASSERT_NE(findingOf(proof, Kind::SumOrder), nullptr);
  EXPECT_THAT(findingOf(proof, Kind::SumOrder)->why, HasSubstr("((r0 + r2) + r1)"));
  // Addition commutes, also in floating point.
  EXPECT_TRUE(proveText(sketch("allreduce: sync; rre i0 >i0 -> o0; sync")).findings.empty());
}

TEST(Warnings, APacketStoredTwiceIsHarmlessOnlyIfEveryCopyEndsInTime) {
  const std::string text =
      "sendrecv ll double scratch=2: cpkt i0 -> s0; nop; ppkt s0 -> >s1 port; [ppkt i0 -> >s1~ppkt s0 -> >s1 "
      "port #1]; upkt s1 -> o0; "
      "signal port; wait port; sync";
  const verify::Proof proof = proveText(sketch(text), {"ideal"});
  EXPECT_EQ(summaryOf(proof), "proved");
  EXPECT_NE(findingOf(proof, Kind::Redundant), nullptr);
  EXPECT_EQ(summaryOf(proveText(sketch(text, true), {"ideal"})), "launch");
}

TEST(Findings, NameBothOpsAndFoldSymmetricRanks) {
  const verify::Proof proof = proveText(sketch(kPairs[0].sketch, true));
  ASSERT_EQ(proof.findings.size(), 1U);
  std::vector<std::string> ops;
  for (const plans::Location& location : proof.findings[0].locations) ops.emplace_back(location.site.name);
  EXPECT_THAT(ops, ElementsAre("put", "signal", "wait", "re"));
  EXPECT_THAT(proof.findings[0].ranks, ElementsAre(Rank{0}, Rank{1}));
}

plans::Diagram diagramOf(std::string_view pair) {
  const Pair& named = *std::ranges::find(kPairs, pair, &Pair::name);
  return proveText(sketch(named.sketch, true), {"ideal"}).findings.at(0).diagram;
}

std::vector<std::string> arrowsOf(std::string_view pair) {
  constexpr std::array kRelations{" conflicts with ", " lacks ", " orders ", " weakly orders ", " awaits "};
  std::vector<std::string> arrows;
  for (const auto& [from, to, relation] : diagramOf(pair).arrows)
    arrows.push_back(std::string(from.name) + kRelations.at(indexOf(relation)) + to.name);
  return arrows;
}

TEST(Diagrams, ShowTheChainAndItsMissingLink) {
  EXPECT_THAT(arrowsOf("SignalWithoutNop"),
              ElementsAre("signal orders wait", "put lacks signal", "put conflicts with re"));
  EXPECT_THAT(arrowsOf("WaitWithoutNop"),
              ElementsAre("signal orders wait", "wait lacks re", "put conflicts with re"));
  EXPECT_THAT(arrowsOf("RelaxedClosing"),
              ElementsAre("rlxsignal weakly orders rlxwait", "put conflicts with "));
  EXPECT_THAT(arrowsOf("ReceiveFirst"), ElementsAre("r awaits s", "r awaits s"));
}

std::string spelled(const std::vector<plans::Ancestor>& lineage, std::uint32_t index = 0) {
  constexpr std::array kOrigins{"", "r", "misplaced", "undefined"};
  const plans::Ancestor& ancestor = lineage.at(index);
  if (ancestor.origin != plans::Ancestor::Origin::Op)
    return kOrigins.at(indexOf(ancestor.origin)) + std::to_string(ancestor.location.site.rank);
  std::string text = ancestor.location.site.name;
  char separator = '(';
  for (const std::uint32_t source : ancestor.sources)
    text.append(1, std::exchange(separator, ' ')).append(spelled(lineage, source));
  return text + ')';
}

TEST(Diagrams, FollowAWrongByteBackToItsOrigins) {
  EXPECT_EQ(spelled(diagramOf("UndefinedScratch").lineage), "re(r0 undefined0)");
  EXPECT_EQ(spelled(diagramOf("ChunkNeverWritten").lineage), "undefined0");
  EXPECT_EQ(spelled(diagramOf("SumLacksARank").lineage), "res(r0 r0)");
  EXPECT_EQ(spelled(diagramOf("SumAddsTheSourceNotTheTarget").lineage), "rrc(rrs(s(r0) r1) undefined2)");
  EXPECT_EQ(spelled(diagramOf("GetWrongPlace").lineage), "get(misplaced1)");
  EXPECT_EQ(diagramOf("GetWrongPlace").rightful, Rank{1});
  const verify::Proof packets = proveText(
      sketch("allreduce xml ll inplace ranks=3: s i0; r -> i0 || rrcs i0 -> i0 || rrcs i0 -> i0"), {"ideal"});
  EXPECT_EQ(spelled(packets.findings.at(0).diagram.lineage), "rrcs(s(r0) r1)");
}

TEST(Allowances, RemoveOnlyWhatTheirAssumptionCovers) {
  const auto under = [](const char* text, verify::Allowances allow) {
    return summaryOf(proveText(sketch(text), {"", {.allow = allow}}));
  };
  const char* relaxed = "allgather: sync; copy i0 -> or; put i0 -> >or; nop; rlxsignal; rlxwait";
  EXPECT_EQ(under(relaxed, {.relaxedOrderPublishes = true}), "proved");
  const char* bare = "allgather: copy i0 -> or; put i0 -> >or";
  EXPECT_EQ(under(bare, {.relaxedOrderPublishes = true}), "launch");
  EXPECT_EQ(under(bare, {.barrierBetweenLaunches = true}), "proved");
  EXPECT_NE(under("allreduce ranks=1 sems=1: copy i0 -> o0; sem_acquire 0; sem_release 0; sem_release 0; "
                  "sem_release 0 | sem_acquire 0",
                  {.barrierBetweenLaunches = true}),
            "proved");
  // A barrier does not wait for a proxy, nor reset a counter.
  EXPECT_EQ(under("sendrecv: put i0 -> >o0 port", {.barrierBetweenLaunches = true}), "launch");
  EXPECT_EQ(under("allreduce scratch=1: put i0 -> >s0; sync; signal; re i0 s0 -> o0",
                  {.barrierBetweenLaunches = true}),
            "race");
}

TEST(Goals, ARootOrStrideIsInferredAndStated) {
  EXPECT_EQ(proveText(sketch("broadcast inplace: sync; sync || sync; put i0 -> >i0; sync")).goal,
            "in-place broadcast on 2 ranks with root 1");
  EXPECT_EQ(proveText(sketch("sendrecv xml ranks=3: s i0; r -> o0"), {"ideal"}).goal,
            "out-of-place sendrecv on 3 ranks with stride 1");
}

TEST(SharedCounters, EveryOrderUnderALockIsJudged) {
  const auto locked = [](const std::string& first, const std::string& second) {
    return summaryOf(proveText(
        sketch("allreduce ranks=1 scratch=2 sems=1: copy i0 -> o0; barrier 0 2; sem_acquire 0; nop; " +
               first + "; nop; sem_release 0 | barrier 0 2; sem_acquire 0; nop; " + second +
               "; nop; sem_release 0"),
        {"ideal"}));
  };
  EXPECT_EQ(locked("copy o0 -> s0; copy s0 -> o0", "copy o0 -> s0; copy s0 -> o0"), "proved");
  EXPECT_EQ(locked("copy s1 -> o0", "copy i0 -> s1"), "wrong-result");
  EXPECT_EQ(locked("copy i0 -> s1", "copy s1 -> o0"), "wrong-result");
}

}  // namespace
}  // namespace planverify::test
