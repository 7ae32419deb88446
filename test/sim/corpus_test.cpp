// Real plans, read in place.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "models/presets.h"
#include "plans/lower.h"
#include "plans/read.h"
#include "sim/simulate.h"
#include "test/corpus.h"

namespace planverify::sim::test {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

using planverify::test::load;
using planverify::test::readTable;
using planverify::test::Row;
using Corpus = planverify::test::CorpusTest;

plans::Program programOf(const fs::path& file, const plans::LowerOptions& options = {}) {
  return plans::lower(plans::readPlan(load(file)), options);
}

/// Nothing if the plan stalls.
std::optional<Duration> timeOf(Simulator& simulator, Bytes size) {
  try {
    const Timing timing = simulator.run(size);
    EXPECT_GE(timing.time, timing.bound);
    return timing.time;
  } catch (const Stalled& stalled) {
    EXPECT_FALSE(stalled.ops.empty());
    return std::nullopt;
  }
}

/// The nearest multiple of the plan's step, from above.
Bytes sizeNear(const plans::Program& program, std::int64_t bytes) {
  return plans::SizeRange::within(Bytes{bytes}, kLargestMessage, program.sizes.step).min;
}

/// The critical path accounts for the whole time, and no link is ever above its rate.
void checkExplanation(Simulator& simulator, Bytes size) {
  const Timing timing = simulator.run(size);
  const Explanation why = simulator.explain(timing);
  EXPECT_EQ(std::accumulate(why.costs.begin(), why.costs.end(), Duration{}), timing.time);
  EXPECT_LT(why.costs.front(), 9us);
  for (const Load& load : why.loads) EXPECT_LE(load.share, 1) << load.resource;
  const Timeline timeline = simulator.trace(size);
  for (std::size_t i = 1; i < timeline.path.size(); ++i)
    EXPECT_EQ(timeline.path[i].begin, timeline.path[i - 1].end);
  for (const Timeline::Link& link : timeline.links) {
    for (const auto& [time, rate] : link.rates)
      ASSERT_LE(rate.bytesPerSecond, link.capacity.bytesPerSecond * (1 + 1e-6)) << link.name;
  }
}

void checkPlan(const plans::Program& program, const models::Topology& topology) {
  Simulator simulator(program, topology);
  Simulator again(program, topology);
  Simulator exactly(program, topology, {.exact = true});
  const bool isSmall = program.primitives.size() < 3000;
  for (const std::int64_t bytes : {kKiB, kMiB, 200 * kMiB}) {
    const Bytes size = sizeNear(program, bytes);
    if (!program.loadsAt(size)) continue;
    SCOPED_TRACE(topology.name() + " at " + toString(size));
    const std::optional<Duration> time = timeOf(simulator, size);
    if (bytes > kMiB && !isSmall) continue;
    EXPECT_EQ(timeOf(again, size), time);
    if (time && bytes == kMiB && isSmall) checkExplanation(again, size);
    const std::optional<Duration> exact = timeOf(exactly, size);
    ASSERT_EQ(time.has_value(), exact.has_value());
    if (time && exact) {
      EXPECT_NEAR(*time / 1.0us, *exact / 1.0us, kApproximationError * (*exact / 1.0us));
    }
  }
}

TEST_F(Corpus, EveryPlanEndsOrStallsRepeatablyAboveItsBoundAndNearItsExactTime) {
  std::size_t timed = 0;
  for (const char* folder : {"mscclpp", "msccl-xml", "reported-faults", "measurements/plans"}) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root / folder)) {
      const fs::path& file = entry.path();
      const std::string name = file.filename();
      if (name.find(".json") == std::string::npos && name.find(".xml") == std::string::npos) continue;
      SCOPED_TRACE(file);
      try {
        const plans::Program program = programOf(file);
        checkPlan(program, models::makePreset("h100-ndv5", program.ranks.size()));
        if (program.ranks.size() <= 16)
          checkPlan(program, models::makePreset("mi300x", program.ranks.size()));
        ++timed;
      } catch (const plans::InputError&) {
        continue;  // The corpus holds files that are no plans.
      }
    }
  }
  EXPECT_GT(timed, 350);
}

TEST_F(Corpus, XmlPlansStallWhereTheManifestSaysTheyDeadlock) {
  constexpr std::string_view kAbove = "deadlock-above-";
  std::size_t deadlocks = 0;
  for (const Row& row : readTable(root / "msccl-xml/MANIFEST.tsv")) {
    const std::string& verdict = row.at("expected_verdict");
    if (!verdict.starts_with("ok") && !verdict.starts_with("deadlock")) continue;
    SCOPED_TRACE(row.at("file"));
    const plans::Program program = programOf(root / "msccl-xml" / row.at("file"));
    Simulator simulator(program, models::makePreset("h100-ndv5", program.ranks.size()));
    EXPECT_EQ(timeOf(simulator, sizeNear(program, kKiB)).has_value(), verdict != "deadlock");
    if (verdict.starts_with(kAbove)) {
      EXPECT_FALSE(timeOf(simulator, sizeNear(program, std::stoll(verdict.substr(kAbove.size())) * 4)));
    }
    deadlocks += verdict.starts_with("deadlock") ? 1 : 0;
  }
  EXPECT_GT(deadlocks, 10);
}

TEST_F(Corpus, ReproducesAHangSeenOnMi300x) {
  const plans::Program program = programOf(root / "measurements/plans/mi300x-xml-ar-pairs-i1-simple.xml.gz",
                                           {plans::runtimeNamed("rccl")});
  Simulator simulator(program, models::makePreset("mi300x", 8));
  EXPECT_TRUE(timeOf(simulator, Bytes{32 * kMiB}));
  EXPECT_FALSE(timeOf(simulator, Bytes{64 * kMiB}));
}

}  // namespace
}  // namespace planverify::sim::test
