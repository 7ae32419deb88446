#include <gmock/gmock.h>

#include <filesystem>
#include <map>

#include "plans/gen/schedule.h"
#include "plans/lower.h"
#include "test/oracle/oracle.h"
#include "test/plans/samples.h"
#include "verify/prove.h"

namespace planverify::plans::gen {
namespace {

using samples::readText;

template <class Check>
void forEachRecipe(std::initializer_list<std::int32_t> rankCounts, Check check) {
  using enum Collective;
  for (const auto& [algorithm, collective] :
       std::initializer_list<std::pair<Algorithm, Collective>>{{Algorithm::Ring, AllReduce},
                                                               {Algorithm::Ring, AllGather},
                                                               {Algorithm::Ring, ReduceScatter},
                                                               {Algorithm::AllPairs, AllReduce},
                                                               {Algorithm::AllPairs, AllGather},
                                                               {Algorithm::AllPairs, ReduceScatter},
                                                               {Algorithm::AllPairs, AllToAll}}) {
    for (const std::int32_t ranks : rankCounts) {
      for (const Protocol protocol : {Protocol::Simple, Protocol::LL}) {
        for (const Format format : {Format::Json, Format::Xml}) {
          const Recipe recipe{algorithm, collective, ranks, protocol, format};
          SCOPED_TRACE(Schedule(recipe, 0).planName() + (format == Format::Json ? ".json" : ".xml"));
          check(recipe);
        }
      }
    }
  }
}

std::vector<std::string> messagesOf(const std::vector<Finding>& findings) {
  std::vector<std::string> messages(findings.size());
  std::ranges::transform(findings, messages.begin(), &Finding::message);
  return messages;
}

TEST(Gen, TheOracleFindsNoFault) {
  forEachRecipe({1, 2}, [](const Recipe& recipe) {
    const oracle::Judgement judgement = oracle::judge(generate(recipe), std::int64_t{64} * recipe.ranks);
    EXPECT_FALSE(judgement.faulty()) << judgement.witness;
  });
}

class GenAtRanks : public testing::TestWithParam<std::int32_t> {};

TEST_P(GenAtRanks, IsProvedForEverySize) {
  forEachRecipe({GetParam()}, [](const Recipe& recipe) {
    const Plan plan = readText(generate(recipe));
    const verify::Proof proof = verify::prove(plan, lower(plan), {});
    EXPECT_EQ(proof.verdict, verify::Verdict::Proved) << testing::PrintToString(proof.undecided);
    EXPECT_THAT(messagesOf(proof.findings), testing::IsEmpty());
    EXPECT_TRUE(proof.range.has_value());
  });
}

// From 7 on, these put a last hop or a last peer on either side of the end of a block.
INSTANTIATE_TEST_SUITE_P(Gen, GenAtRanks, testing::Values(1, 2, 3, 7, 8, 9, 12, 13, 16, 32, 33, 65));

void expectProved(const Recipe& recipe) {
  SCOPED_TRACE(testing::Message() << Schedule(recipe, 0).planName()
                                  << (recipe.format == Format::Json ? ".json" : ".xml") << ", instances "
                                  << recipe.instances.value_or(0) << ", channels "
                                  << (recipe.channels ? int(*recipe.channels) : -1));
  const Plan plan = readText(generate(recipe));
  verify::Proof proof = verify::prove(plan, lower(plan), {});
  EXPECT_EQ(proof.verdict, verify::Verdict::Proved) << testing::PrintToString(proof.undecided);
  // In one phase, every rank adds for itself, in its own order.
  if (recipe.algorithm == Algorithm::OnePhasePackets ||
      recipe.algorithm == Algorithm::OnePhasePacketsTwoNodes)
    std::erase_if(proof.findings, [](const Finding& finding) { return finding.kind == Kind::SumOrder; });
  EXPECT_THAT(messagesOf(proof.findings), testing::IsEmpty());
  EXPECT_TRUE(proof.range.has_value());
}

class GenOfAlgorithm : public testing::TestWithParam<Algorithm> {};

TEST_P(GenOfAlgorithm, IsProvedInEveryForm) {
  const Algorithm algorithm = GetParam();
  for (const Collective collective : collectivesOf(algorithm)) {
    for (const auto& [ranks, perNode, instances] :
         {std::array{1, 1, 2}, {4, 2, 3}, {7, 7, 1}, {12, 4, 1}, {32, 8, 1}}) {
      if (algorithm == Algorithm::HalvingDoubling && collective != Collective::AllReduce &&
          (ranks & (ranks - 1)) != 0)
        continue;
      if (algorithm <= Algorithm::AllPairs && ranks > 12) continue;  // GenAtRanks has those.
      for (const Protocol protocol : {Protocol::Simple, Protocol::LL}) {
        expectProved({algorithm, collective, ranks, protocol, Format::Xml, instances, {}, perNode});
        if (algorithm == Algorithm::SplitRing) continue;
        for (const Channels channels : {Channels::Memory, Channels::Port, Channels::Mixed}) {
          if (ranks < 32 || channels == Channels::Mixed)
            expectProved(
                {algorithm, collective, ranks, protocol, Format::Json, instances, {}, perNode, channels});
        }
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Gen, GenOfAlgorithm,
                         testing::Values(Algorithm::Ring, Algorithm::AllPairs, Algorithm::SplitRing,
                                         Algorithm::Tree, Algorithm::HalvingDoubling,
                                         Algorithm::Hierarchical));

TEST(Gen, EveryKernelIsProved) {
  for (std::size_t i = indexOf(Algorithm::SwitchDirect); i < algorithmNames().size(); ++i) {
    const auto algorithm = idAt<Algorithm>(i);
    const std::int32_t nodes = nameOf(algorithm).ends_with("2node") ? 2 : 1;
    for (const Collective collective : collectivesOf(algorithm)) {
      for (const std::int32_t perNode : {3, 8}) {
        // Few blocks, since the proof's time grows with the slices of an operand.
        const std::string_view name = nameOf(algorithm);
        const std::int32_t blocks = name.starts_with("port-allgather")        ? 1
                                    : perNode == 3 || name == "rsag-pipeline" ? 4
                                                                              : 7;
        expectProved({.algorithm = algorithm,
                      .collective = collective,
                      .ranks = perNode * nodes,
                      .instances = blocks});
      }
    }
  }
}

TEST(Gen, FitsARealRuntime) {
  forEachRecipe({2, 66}, [](const Recipe& recipe) {
    const Program program = lower(readText(generate(recipe)));
    EXPECT_EQ(program.runtime.name, recipe.format == Format::Json ? "mscclpp-main" : "azure-msccl");
    EXPECT_THAT(messagesOf(program.findings), testing::IsEmpty());
    EXPECT_EQ(whyOnlyIdeal(recipe), std::nullopt);
  });
}

TEST(Gen, SaysWhenOnlyTheIdealRuntimeHoldsThePlan) {
  for (const std::int32_t ranks : {128, 129}) {
    const Recipe recipe{.algorithm = Algorithm::AllPairs, .ranks = ranks, .format = Format::Xml};
    EXPECT_EQ(whyOnlyIdeal(recipe).has_value(), ranks > 128);
    EXPECT_EQ(lower(readText(generate(recipe))).runtime.isIdeal, ranks > 128);
  }
  EXPECT_EQ(whyOnlyIdeal({.ranks = 1024, .format = Format::Xml}), std::nullopt);
  EXPECT_NE(whyOnlyIdeal({.ranks = 1025, .format = Format::Xml}), std::nullopt);
}

TEST(Gen, RefusesBeforeItWrites) {
  for (const Recipe& recipe :
       {Recipe{.collective = Collective::AllToAll}, Recipe{.collective = Collective::Broadcast},
        Recipe{.ranks = 0}, Recipe{.ranks = 8192}, Recipe{.protocol = Protocol::LL128},
        Recipe{Algorithm::SplitRing}, Recipe{Algorithm::Hierarchical, Collective::AllReduce, 12},
        Recipe{Algorithm::HalvingDoubling, Collective::AllGather, 6},
        Recipe{.algorithm = Algorithm::TwoPhasePackets, .instances = 8},
        Recipe{.algorithm = Algorithm::PortRing, .format = Format::Xml}}) {
    EXPECT_THROW(write(recipe, [](std::string_view) { FAIL(); }), std::invalid_argument);
  }
}

TEST(Gen, WroteTheExamples) {
  const std::map<std::string, Recipe> examples{
      {"allgather_ring.xml", {Algorithm::Ring, Collective::AllGather, 4, Protocol::Simple, Format::Xml}},
      {"allreduce_allpairs_packets.json",
       {Algorithm::AllPairs, Collective::AllReduce, 4, Protocol::LL, Format::Json}},
      {"allreduce_ring.json", {Algorithm::Ring, Collective::AllReduce, 4, Protocol::Simple, Format::Json}},
      {"alltoall_allpairs_packets.xml",
       {Algorithm::AllPairs, Collective::AllToAll, 4, Protocol::LL, Format::Xml}}};
  for (const auto& [name, recipe] : examples) {
    EXPECT_EQ(Source::load(std::filesystem::path(EXAMPLES_DIR) / name)->text(), generate(recipe))
        << "docs/commands.md has the command that writes " << name;
  }
}

}  // namespace
}  // namespace planverify::plans::gen
