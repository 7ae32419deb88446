#include "test/oracle/oracle.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "test/oracle/dice.h"
#include "test/oracle/json_plan.h"
#include "test/oracle/mutate.h"
#include "test/oracle/random_case.h"
#include "test/oracle/xml_plan.h"

namespace planverify::oracle {
namespace {

using Texts = std::vector<std::string>;

std::string faultsOf(const std::string& plan, std::int64_t bytes = 128) {
  const Judgement judgement = judge(plan, bytes);
  Texts faults;
  if (judgement.deadlock) faults.emplace_back("deadlock");
  if (judgement.unordered) faults.emplace_back("unordered");
  if (judgement.leftover) faults.emplace_back("leftover");
  if (judgement.wrongResult) faults.emplace_back("wrong");
  if (judgement.outOfBounds) faults.emplace_back("bounds");
  return fmt::format("{}", fmt::join(faults, " "));
}

bool races(const std::string& plan, std::int64_t bytes = 128) { return judge(plan, bytes).unordered; }

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

/// Operands are spelled "i0", or "O1" in upper case for the peer's buffer.
std::string dataOp(const char* name, const Texts& sources, const Texts& targets, const char* link = "memory",
                   int chunks = 1) {
  const auto spell = [&](const Texts& operands) {
    Texts entries;
    for (const std::string& operand : operands) {
      const std::size_t remote = std::string_view("IOS").find(operand[0]);
      const std::string place = remote == std::string_view::npos ? fmt::format(R"("type": "{}")", operand[0])
                                                                 : fmt::format(R"("buffer_id": {})", remote);
      entries.push_back(fmt::format(R"({{{}, "index": {}, "size": {}}})", place, operand[1], chunks));
    }
    return fmt::format("[{}]", fmt::join(entries, ","));
  };
  return fmt::format(
      R"({{"name": "{}", "channel_type": "{}", "channel_ids": [0], "src_buff": {}, "dst_buff": {}}})", name,
      link, spell(sources), spell(targets));
}

std::string syncOp(const char* name, const char* link = "memory", int channel = 0) {
  return fmt::format(R"({{"name": "{}", "channel_type": "{}", "channel_ids": [{}]}})", name, link, channel);
}

std::string semaphoreOp(const char* name) {
  return fmt::format(R"({{"name": "{}", "semaphore_ids": [0]}})", name);
}

/// Two ranks that run the same blocks of two threads, with two channels of each link between them.
struct MirroredPlan {
  std::string collective = "sendrecv";
  bool inPlace = false;
  bool doubleScratch = false;
  int chunks = 1;

  [[nodiscard]] std::string with(const std::vector<Texts>& blocks) const {
    Texts blockTexts;
    for (const Texts& ops : blocks) {
      blockTexts.push_back(fmt::format(
          R"({{"id": {}, "ops": [{}], "channels": [{{"channel_type": "memory", "channel_ids": [0, 1]}},
              {{"channel_type": "port", "channel_ids": [0, 1]}}],
              "remote_buffer_refs": [{{"access_channel_type": "memory", "remote_buffer_ids": [0, 1, 2]}},
              {{"access_channel_type": "port", "remote_buffer_ids": [0, 1, 2]}}]}})",
          blockTexts.size(), fmt::join(ops, ",")));
    }
    const auto rankText = [&](int rank) {
      return fmt::format(
          R"({{"id": {0}, "input_chunks": {2}, "output_chunks": {2}, "scratch_chunks": 2, "threadblocks": [{3}],
              "semaphores": [{{"init_value": 0}}], "channels": [{{"channel_type": "memory",
              "connected_to": [{1}, {1}]}}, {{"channel_type": "port", "connected_to": [{1}, {1}]}}],
              "remote_buffers": [{{"rank": {1}, "type": "i"}}, {{"rank": {1}, "type": "o"}},
              {{"rank": {1}, "type": "s"}}]}})",
          rank, 1 - rank, chunks, fmt::join(blockTexts, ","));
    };
    return fmt::format(
        R"({{"name": "tiny", "collective": "{}", "protocol": "LL", "inplace": {}, "gpus": [{}, {}],
                           "num_threads_per_block": 2, "use_double_scratch_buffer": {}}})",
        collective, inPlace, rankText(0), rankText(1), doubleScratch);
  }
};

class JsonOracle : public testing::Test {
 protected:
  const MirroredPlan exchange{};
  const MirroredPlan doubled{"sendrecv", false, true};
  const std::string nop = R"({"name": "nop"})";
  const std::string signal = syncOp("signal");
  const std::string wait = syncOp("wait");
  const std::string handshake = nop + "," + signal + "," + wait + "," + nop;
  const std::string relaxedHandshake =
      replaced(replaced(handshake, "signal", "rlxsignal"), "wait", "rlxwait");
  const std::string put = dataOp("put", {"i0"}, {"O0"});
  const std::string get = dataOp("get", {"I0"}, {"o0"});
  const std::string sendPackets = dataOp("ppkt", {"i0"}, {"S0"});
  const std::string unpack = dataOp("upkt", {"s0"}, {"o0"});
};

TEST_F(JsonOracle, RemoteAccessNeedsAHandshakeOnEachSide) {
  EXPECT_EQ(faultsOf(exchange.with({{handshake, put, handshake}})), "");
  EXPECT_TRUE(races(exchange.with({{put, handshake}})));
  EXPECT_TRUE(races(exchange.with({{handshake, put}})));
}

TEST_F(JsonOracle, SignalCoversOnlyItsOwnThread) {
  const std::string plan = exchange.with({{handshake, put, signal, wait}});
  EXPECT_EQ(faultsOf(plan, 16), "");
  EXPECT_TRUE(races(plan, 32));
}

TEST_F(JsonOracle, RelaxedSignalsCoverLaunchesAndReadsButNotWrites) {
  EXPECT_EQ(faultsOf(exchange.with({{relaxedHandshake, get, relaxedHandshake}})), "");
  EXPECT_EQ(faultsOf(exchange.with({{relaxedHandshake, put, relaxedHandshake}})), "unordered");
}

TEST_F(JsonOracle, CountersMustBalance) {
  EXPECT_EQ(faultsOf(exchange.with({{wait, signal}})), "deadlock");
  EXPECT_EQ(faultsOf(exchange.with({{handshake, put, handshake, syncOp("signal", "memory", 1)}})),
            "leftover");
}

TEST_F(JsonOracle, ChecksSumsBoundsAndTheInput) {
  const MirroredPlan allReduce{"allreduce"};
  EXPECT_EQ(faultsOf(allReduce.with({{handshake, dataOp("rre", {"i0", "I0"}, {"o0"}), handshake}})), "");
  EXPECT_EQ(faultsOf(allReduce.with({{handshake, dataOp("rre", {"i0", "I0", "I0"}, {"o0"}), handshake}})),
            "wrong");
  EXPECT_EQ(faultsOf(exchange.with({{handshake, get, handshake, dataOp("copy", {"o0"}, {"i0"})}})), "wrong");
  EXPECT_EQ(faultsOf(exchange.with({{handshake, get, handshake, dataOp("copy", {"i0"}, {"o1"})}})), "bounds");
}

TEST_F(JsonOracle, OneThreadOrdersItsOwnElements) {
  const MirroredPlan halves{"sendrecv", false, false, 2};
  const std::string plan =
      halves.with({{handshake, dataOp("get", {"I0"}, {"s0"}, "memory", 2), dataOp("copy", {"s0"}, {"o0"}),
                    dataOp("copy", {"s1"}, {"o1"}), handshake}});
  EXPECT_EQ(faultsOf(plan, 64), "");  // The second chunk starts at thread 0 again.
  EXPECT_TRUE(races(plan, 96));
}

TEST_F(JsonOracle, PacketsNeedDoubleScratchOrAHandshake) {
  EXPECT_EQ(faultsOf(doubled.with({{sendPackets, unpack}})), "");
  EXPECT_EQ(faultsOf(exchange.with({{relaxedHandshake, sendPackets, unpack}})), "");
  EXPECT_TRUE(races(exchange.with({{sendPackets, unpack}})));
}

TEST_F(JsonOracle, PacketOrdersTheLoadThatItCameFrom) {
  const MirroredPlan inPlace{"allreduce", true, true};
  const std::string addAndReturn = dataOp("respkt", {"i0", "s0"}, {"s3", "S2"});
  const std::string takeBack = dataOp("upkt", {"s2"}, {"i0"});
  const auto planWith = [&](const std::string& reply) {
    return replaced(inPlace.with({{sendPackets, reply}, {takeBack}}), R"("scratch_chunks": 2)",
                    R"("scratch_chunks": 4)");
  };
  // The peer's reply vouches for the load that was sent, but not for this rank's own second load.
  EXPECT_TRUE(races(planWith(addAndReturn)));
  // A mere echo is no sum, but overwrites the input without a race.
  EXPECT_EQ(faultsOf(planWith(dataOp("rppkt", {"s0"}, {"S2"}))), "wrong");
}

TEST_F(JsonOracle, IdenticalPacketMayBeStoredTwice) {
  EXPECT_EQ(faultsOf(doubled.with({{sendPackets, sendPackets, unpack, handshake}})), "");
  EXPECT_TRUE(races(doubled.with({{sendPackets, dataOp("ppkt", {"o0"}, {"S0"}), unpack, handshake}})));
}

TEST_F(JsonOracle, PortTransferCompletesByFlushOrProofOfArrival) {
  const std::string send = dataOp("pws", {"i0"}, {"O0"}, "port");
  const std::string arrive = syncOp("wait", "port");
  EXPECT_TRUE(races(exchange.with({{handshake, send, arrive}})));
  EXPECT_EQ(faultsOf(exchange.with({{handshake, send, syncOp("flush", "port"), arrive}})), "");
  EXPECT_EQ(faultsOf(exchange.with({{handshake, send, arrive, signal, wait}})), "");
  EXPECT_TRUE(races(exchange.with({{handshake, send, syncOp("flush", "port", 1), arrive}})));
}

TEST_F(JsonOracle, SemaphoresAndBarriersOrderBlocks) {
  const std::string fetch = dataOp("get", {"I0"}, {"s0"});
  const std::string copy = dataOp("copy", {"s0"}, {"o0"});
  const std::string barrier = R"({"name": "barrier", "barrier_id": 0, "num_threadblocks": 2})";
  EXPECT_EQ(faultsOf(exchange.with({{handshake, fetch, handshake, semaphoreOp("sem_release")},
                                    {semaphoreOp("sem_acquire"), nop, copy}})),
            "");
  EXPECT_EQ(faultsOf(exchange.with({{handshake, fetch, handshake, barrier}, {barrier, copy}})), "");
  EXPECT_TRUE(races(exchange.with({{handshake, fetch, handshake}, {copy}})));
  EXPECT_EQ(faultsOf(exchange.with({{barrier}, {nop}})), "deadlock");
}

TEST_F(JsonOracle, TriesEveryMatchingOnASharedEnd) {
  const std::string opening = replaced(handshake, "[0]", "[1]");
  const Texts sender{opening, dataOp("put", {"i0"}, {"S0"}), nop, signal};
  const std::string copy = dataOp("copy", {"s0"}, {"o0"});
  EXPECT_EQ(faultsOf(exchange.with({sender, {signal}, {wait, wait, nop, copy}})), "");

  EXPECT_TRUE(races(exchange.with({sender, {signal}, {wait, nop, copy, wait}})));
  const std::string release = semaphoreOp("sem_release");
  const std::string acquire = semaphoreOp("sem_acquire");
  const std::string stage = dataOp("copy", {"i0"}, {"s1"});
  const Texts reader{acquire, nop, dataOp("copy", {"s1"}, {"s0"}), acquire};
  EXPECT_TRUE(races(exchange.with({{stage, nop, release}, {release}, reader})));
  EXPECT_TRUE(races(exchange.with({{release}, {stage, nop, release}, reader})));
}

TEST_F(JsonOracle, PipelineCountsDependOnTheSize) {
  const std::string loop = fmt::format(
      R"({{"name": "pipeline", "iter_context": {{"unit_size": 32, "num_chunks": 1}}, "ops": [{}, {}, {}]}})",
      put, nop, signal);
  const std::string plan = exchange.with({{handshake, loop, wait, wait}});
  EXPECT_EQ(faultsOf(plan, 64), "");
  EXPECT_EQ(faultsOf(plan, 32), "deadlock");
  EXPECT_TRUE(judge(plan, 96).leftover);
}

TEST_F(JsonOracle, RefusesWhatItCannotJudge) {
  EXPECT_THROW(faultsOf("{"), std::exception);
  EXPECT_THROW(faultsOf(exchange.with({{put}}), 24), std::exception);
  EXPECT_THROW(faultsOf(MirroredPlan{"custom"}.with({{put}})), std::exception);
}

/// Two ranks that each have the same single block, in an out-of-place allreduce.
std::string mirroredXml(const char* protocol, int chunks, const std::vector<XmlStep>& steps) {
  XmlPlan plan{"allreduce", protocol, 1, chunks, false, true};
  for (const int peer : {1, 0}) plan.ranks.push_back({chunks, chunks, 0, {{peer, peer, 0, steps}}});
  return writeXmlPlan(plan);
}

XmlStep step(const char* type, int first, int chunks) {
  return {type, Buffer::Input, first, Buffer::Output, first, chunks};
}

TEST(XmlOracle, HangsOnceAStepSplitsIntoMoreMessagesThanTheFifoHolds) {
  const std::vector<XmlStep> steps{step("s", 0, 4), step("rrc", 0, 4)};
  EXPECT_EQ(faultsOf(mirroredXml("Simple", 4, steps), 4 << 20), "");
  EXPECT_EQ(faultsOf(mirroredXml("Simple", 4, steps), 8 << 20), "deadlock");
  EXPECT_EQ(faultsOf(mirroredXml("LL", 4, steps), 8 << 20), "");
}

TEST(XmlOracle, MessageLengthsMustAgree) {
  const std::string plan = mirroredXml("LL", 2, {step("s", 0, 2), step("rrc", 0, 1), step("rrc", 1, 1)});
  EXPECT_EQ(faultsOf(plan, 65536), "");
  EXPECT_TRUE(judge(plan, 64).wrongResult);
}

TEST(XmlOracle, DependencyOrdersBlocksOnlyIfItsStepPublishes) {
  XmlPlan plan = readXmlPlan(mirroredXml("Simple", 1, {step("s", 0, 1), step("r", 0, 1)}));
  const auto withAdder = [&](int awaitedBlock, bool publishes) {
    for (XmlRank& rank : plan.ranks) {
      rank.blocks.resize(2);
      rank.blocks[0].steps[1].publishes = publishes;
      rank.blocks[1].steps = {{"re", Buffer::Input, 0, Buffer::Output, 0, 1, awaitedBlock, 1}};
    }
    return writeXmlPlan(plan);
  };
  EXPECT_EQ(faultsOf(withAdder(0, true)), "");
  EXPECT_EQ(faultsOf(withAdder(0, false)), "deadlock");
  EXPECT_TRUE(races(withAdder(-1, true)));
}

TEST(XmlOracle, LowLatencyMessageDoesNotOrderItsForwardersWrite) {
  const auto planFor = [](const char* protocol) {
    XmlPlan plan{"allreduce", protocol, 2, 1, false, true};
    plan.ranks = {{1, 1, 0, {{1, 1, 0, {step("s", 0, 1), step("r", 0, 1)}}, {1, -1, 1, {step("s", 0, 1)}}}},
                  {1, 1, 0, {{0, 0, 0, {step("rrcs", 0, 1)}}, {-1, 0, 1, {step("rrc", 0, 1)}}}}};
    // Rank 1 writes its output again, once its forwarded sum has made a round trip.
    plan.ranks[0].blocks[0].steps[1].publishes = true;
    plan.ranks[0].blocks[1].steps[0].awaitedBlock = 0;
    plan.ranks[0].blocks[1].steps[0].awaitedStep = 1;
    return writeXmlPlan(plan);
  };
  EXPECT_EQ(faultsOf(planFor("Simple")), "");
  EXPECT_EQ(faultsOf(planFor("LL")), "unordered");
}

constexpr int kSeeds = 1500;

TEST(RandomCase, IsCorrectWhenBuiltSoAndOftenFaultyOtherwise) {
  int correct = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    const Case made = randomCase(seed);
    const Judgement judgement = judge(made.text, made.bytes);
    ASSERT_FALSE(made.builtCorrect && judgement.faulty()) << "seed " << seed << ": " << judgement.witness;
    ASSERT_TRUE(judgement.faulty() || !judgement.gaveUp) << "seed " << seed;
    correct += judgement.faulty() ? 0 : 1;
  }
  EXPECT_GT(correct, kSeeds * 40 / 100);
  EXPECT_LT(correct, kSeeds * 70 / 100);
}

void noteFeatures(const std::string& text, std::map<std::string, std::set<std::string>>& seen) {
  if (isXml(text)) {
    const XmlPlan plan = readXmlPlan(text);
    seen["xml"].insert({plan.protocol, plan.collective + (plan.inPlace ? "=" : "")});
    for (const XmlRank& rank : plan.ranks) {
      for (const XmlBlock& block : rank.blocks) {
        for (const XmlStep& each : block.steps) seen["xml"].insert(each.type);
      }
    }
    return;
  }
  const JsonPlan plan = readJsonPlan(text);
  std::set<std::string>& features = seen[plan.firstGeneration ? "first" : "second"];
  features.insert(nameOf(plan.collective) + std::string(plan.inPlace ? "=" : ""));
  if (plan.doubleScratch) features.insert("double");
  forEachOp(plan, [&](int, const JsonOp& op) {
    features.insert((op.link == Link::Port ? "port:" : "") +
                    (plan.firstGeneration ? respell(op.name, true) : op.name));
    if (op.slices > 1) features.insert("tbg_info");
  });
  std::map<std::pair<int, int>, const void*> signallers;
  for (const auto& block : plan.ranks.front().blocks) {
    for (const JsonOp& op : block) {
      if (!op.is("signal") || op.link != Link::Memory) continue;
      const auto [peer, ordinal] = op.channels.front();
      if (signallers.try_emplace({peer, ordinal}, &block).first->second != &block)
        features.insert("shared end");
    }
  }
}

TEST(RandomCase, CorrectPlansCoverEveryOpCollectiveAndPlacement) {
  std::map<std::string, std::set<std::string>> seen;
  for (int seed = 0; seed < 2 * kSeeds; ++seed) {
    if (const Case made = randomCase(seed); made.builtCorrect) noteFeatures(made.text, seen);
  }
  const auto expectSeen = [&](const char* format, const Texts& features) {
    for (const std::string& feature : features)
      EXPECT_TRUE(seen[format].contains(feature)) << format << ' ' << feature;
  };
  for (const char* format : {"first", "second", "xml"}) {
    for (const std::string name : {"allreduce", "allgather", "reducescatter", "alltoall", "broadcast"}) {
      expectSeen(format, {name, name + "="});
    }
  }
  for (const char* format : {"first", "second"}) {
    expectSeen(format, {"sendrecv", "sendrecv=", "nop",         "barrier",    "signal",     "wait",
                        "copy",     "put",       "get",         "re",         "cpkt",       "ppkt",
                        "rppkt",    "glres",     "port:signal", "port:wait",  "port:flush", "port:put",
                        "port:pws", "port:pwsf", "port:ppkt",   "port:rppkt", "shared end"});
  }
  expectSeen("first", {"rs", "rrc", "rrcs", "tpkt", "rpkt", "rspkt"});
  expectSeen("second",
             {"res", "rre", "rres", "upkt", "repkt", "respkt", "recpkt", "recspkt", "gstore", "gstorepkt",
              "rlxsignal", "rlxwait", "sem_acquire", "sem_release", "pipeline", "tbg_info", "double"});
  expectSeen("xml", {"s", "r", "rcs", "rrs", "rrc", "rrcs", "cpy", "re", "nop", "Simple", "LL", "LL128",
                     "reduce", "reduce=", "gather", "gather=", "scatter", "scatter="});
}

// A failing seed must mean the same plan on every machine. Any change to the generators changes this value.
TEST(RandomCase, IsTheSameEverywhere) {
  std::uint64_t digest = 0;
  for (int seed = 0; seed < 300; ++seed) {
    const Case made = randomCase(seed);
    digest = scramble(digest + made.bytes);
    for (const unsigned char letter : made.text) digest = scramble(digest + letter);
  }
  EXPECT_EQ(digest, 10827628191937648768U);
}

TEST(Mutate, ChangesPlansKeepsThemLoadableAndOftenBreaksThem) {
  for (const Mutation kind : {Mutation::Drop, Mutation::Swap, Mutation::Shift, Mutation::Weaken}) {
    std::map<bool, int> brokenByFormat;
    for (int seed = 0; seed < 300; ++seed) {
      const Case good = randomCase(seed);
      const std::optional<std::string> mutant =
          good.builtCorrect ? mutate(good.text, kind, seed) : std::nullopt;
      if (!mutant) continue;
      EXPECT_NE(*mutant, good.text) << "seed " << seed;
      std::int64_t bytes = good.bytes;
      if (!isXml(good.text)) {  // A shifted operand needs even chunks.
        const JsonRank rank = readJsonPlan(*mutant).ranks.front();
        bytes = std::int64_t{96} * std::max(rank.inputChunks, rank.outputChunks);
      }
      brokenByFormat[isXml(good.text)] += judge(*mutant, bytes).faulty() ? 1 : 0;
    }
    EXPECT_GT(brokenByFormat[false], 10);
    EXPECT_GT(brokenByFormat[true], 5);
  }
}

TEST_F(JsonOracle, MutateDeclinesWhenNothingApplies) {
  EXPECT_EQ(mutate(exchange.with({{nop, nop}}), Mutation::Swap, 1), std::nullopt);
}

}  // namespace
}  // namespace planverify::oracle
