// The simulator's shortcuts against its exact mode, on generated plans.
#include <gtest/gtest.h>

#include "models/presets.h"
#include "plans/gen/generate.h"
#include "plans/lower.h"
#include "plans/read.h"
#include "sim/simulate.h"
#include "sim/symmetry.h"

namespace planverify::sim {
namespace {

using namespace std::chrono_literals;
using plans::Collective;
using plans::Format;
using plans::Protocol;
using plans::gen::Algorithm;
using plans::gen::Recipe;

plans::Program programOf(const Recipe& recipe) {
  const auto source = std::make_shared<const plans::Source>("generated", generate(recipe));
  return plans::lower(plans::readPlan(source), {plans::idealRuntime()});
}

std::size_t blocksSimulated(const plans::Program& program, const models::Topology& topology,
                            const Table<Rank, Duration>& delays = {}) {
  const std::optional<Script> folded = foldSymmetry(writeScript(program, topology, delays));
  return folded ? folded->blocks.size() : program.blocks.size();
}

void expectNearExact(const plans::Program& program, const models::Topology& topology, std::int64_t bytes,
                     double error, Options options = {}) {
  const Bytes size = plans::SizeRange::within(Bytes{bytes}, kLargestMessage, program.sizes.step).min;
  const Timing quick = Simulator(program, topology, options).run(size);
  options.exact = true;
  const Timing exact = Simulator(program, topology, options).run(size);
  EXPECT_NEAR(quick.time / 1.0us, exact.time / 1.0us, error * (exact.time / 1.0us)) << toString(size);
  EXPECT_NEAR(quick.bound / 1.0us, exact.bound / 1.0us, 1e-6 * (exact.bound / 1.0us)) << toString(size);
  EXPECT_GE(quick.time, quick.bound);
}

std::vector<Recipe> everyShape(std::int32_t ranks) {
  std::vector<Recipe> recipes;
  for (const Algorithm algorithm : {Algorithm::Ring, Algorithm::SplitRing, Algorithm::AllPairs,
                                    Algorithm::Tree, Algorithm::HalvingDoubling, Algorithm::Hierarchical}) {
    for (const Collective collective : collectivesOf(algorithm)) {
      recipes.push_back({algorithm, collective, ranks, Protocol::Simple, Format::Xml, 2});
      if (algorithm != Algorithm::SplitRing)
        recipes.push_back({algorithm, collective, ranks, Protocol::Simple, Format::Json, 2, {}, 8});
    }
  }
  return recipes;
}

std::string titleOf(const Recipe& recipe) {
  return std::string(nameOf(recipe.algorithm)) + ' ' + std::string(nameOf(recipe.collective)) + ' ' +
         std::to_string(recipe.ranks) + (recipe.format == Format::Xml ? " XML" : " JSON");
}

TEST(Symmetry, LeavesOneBlockOfARingForEachPlaceInANode) {
  const plans::Program ring = programOf({.ranks = 32, .format = Format::Xml});
  ASSERT_EQ(ring.blocks.size(), 32);
  EXPECT_EQ(blocksSimulated(ring, models::makePreset("h100-ndv5", 32)), 8);
  const plans::Program channels = programOf({.format = Format::Xml, .instances = 4});
  EXPECT_EQ(blocksSimulated(channels, models::makePreset("h100-ndv5", 8)), 1);
}

TEST(Symmetry, ALateRankSetsAllRanksApartButNotTheirChannels) {
  const plans::Program ring = programOf({.format = Format::Xml, .instances = 4});
  Table<Rank, Duration> delays(8);
  delays[Rank{3}] = 20us;
  EXPECT_EQ(blocksSimulated(ring, models::makePreset("h100-ndv5", 8), delays), 8);
}

TEST(Symmetry, KeepsTheTimeOfEveryShapeOnEvenAndUnevenMachines) {
  std::size_t folded = 0;
  for (const std::int32_t ranks : {8, 16}) {
    Options late{.delays = Table<Rank, Duration>(ranks)};
    late.delays[Rank{3}] = 20us;
    for (const Recipe& recipe : everyShape(ranks)) {
      const plans::Program program = programOf(recipe);
      for (const char* name : {"h100-ndv5", "mi300x", "dgx1-v100", "pcie-rtx"}) {
        SCOPED_TRACE(titleOf(recipe) + " on " + name);
        const models::Topology topology = models::makePreset(name, ranks);
        folded += blocksSimulated(program, topology) < program.blocks.size() ? 1 : 0;
        // These sizes are too small for the other shortcuts to add much.
        for (const std::int64_t bytes : {4 * kKiB, 16 * kMiB})
          expectNearExact(program, topology, bytes, 1e-3);
        expectNearExact(program, topology, kMiB, 1e-3, late);
        const models::Topology slowed(topology.machine(), ranks, std::nullopt,
                                      {{.target = "gpu2", .speed = 0.5}});
        expectNearExact(program, slowed, kMiB, 1e-3);
      }
    }
  }
  EXPECT_GT(folded, 80);
}

TEST(Shortcuts, TogetherStayWithinTheirBoundOnLongLaunches) {
  for (Recipe recipe : everyShape(16)) {
    if (recipe.format != Format::Xml) continue;
    SCOPED_TRACE(titleOf(recipe));
    expectNearExact(programOf(recipe), models::makePreset("h100-ndv5", 16), 4 * kGiB, kApproximationError);
    recipe.protocol = Protocol::LL;
    expectNearExact(programOf(recipe), models::makePreset("mi300x", 16), 48 * kMiB, kApproximationError);
  }
}

TEST(Shortcuts, HeldRatesKeepACrowdedAllToAllWithinHalfAPercent) {
  const plans::Program program = programOf(
      {.algorithm = Algorithm::AllPairs, .collective = Collective::AllToAll, .ranks = 48, .ranksPerNode = 8});
  for (const std::int64_t bytes : {4 * kMiB, 48 * kMiB})
    expectNearExact(program, models::makePreset("h100-ndv5", 48), bytes, 0.005);
}

}  // namespace
}  // namespace planverify::sim
