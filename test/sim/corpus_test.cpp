// Real plans and published timings, read in place.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <numeric>
#include <sstream>

#include "models/presets.h"
#include "plans/lower.h"
#include "plans/read.h"
#include "sim/simulate.h"
#include "test/corpus.h"
#include "test/sim/kernels.h"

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

std::optional<plans::Program> kernelOf(const Row& row) {
  std::istringstream description(row.at("algorithm"));  // Such as "ll-two-phase 56x512".
  std::string kernel;
  std::int64_t blocks = 0;
  char times = 0;
  std::uint32_t threads = 0;
  if (row.at("ranks") != "8" || !(description >> kernel >> blocks >> times >> threads)) return std::nullopt;
  return KernelWriter(blocks, threads, Bytes{std::stoll(row.at("bytes"))}).write(kernel);
}

struct Comparison {
  const char* table;
  const char* certainty;
  const char* preset;
  const char* runtime;
  std::size_t rows;
  double meanError;  ///< At most.
  double worstError;
};

/// Prints the table in docs/simulator.md.
TEST_F(Corpus, PresetsLandNearPublishedTimings) {
  for (const Comparison& comparison : {
           Comparison{"mi300x-8", "plan", "mi300x", "rccl", 498, 0.048, 0.25},
           Comparison{"h100-ndv5", "plan", "h100-ndv5", "azure-msccl", 21, 0.06, 0.4},
           Comparison{"h200-4x8", "plan", "h100-ndv5", "mscclpp-main", 11, 0.10, 0.2},
           Comparison{"mi300x-8", "kernel", "mi300x", "", 44, 0.13, 0.45},
           Comparison{"h100-ndv5", "kernel", "h100-ndv5", "", 9, 0.06, 0.15},
           Comparison{"nvswitch8-unnamed", "kernel", "h100-ndv5", "", 21, 0.08, 0.2},
       }) {
    std::vector<double> errors;
    for (const Row& row : readTable(root / "measurements" / (comparison.table + std::string(".tsv")))) {
      if (row.at("certainty") != comparison.certainty) continue;
      const std::optional<plans::Program> program =
          row.at("certainty") == "kernel" ? kernelOf(row)
                                          : programOf(root / "measurements" / row.at("algorithm"),
                                                      {plans::runtimeNamed(comparison.runtime)});
      if (!program) continue;
      Simulator simulator(*program, models::makePreset(comparison.preset, program->ranks.size()),
                          {Bytes{row.at("dtype") == "float16" ? 2 : 4}});
      const Duration time = simulator.run(Bytes{std::stoll(row.at("bytes"))}).time;
      errors.push_back(std::abs(time / 1.0us / std::stod(row.at("time_us")) - 1));
    }
    SCOPED_TRACE(fmt::format("{} {}", comparison.table, comparison.certainty));
    ASSERT_GE(errors.size(), comparison.rows);
    const double mean =
        std::accumulate(errors.begin(), errors.end(), 0.0) / static_cast<double>(errors.size());
    const double worst = *std::ranges::max_element(errors);
    fmt::print("{:18} {:6} {:4} rows, mean error {:4.1f}%, worst {:4.1f}%\n", comparison.table,
               comparison.certainty, errors.size(), 100 * mean, 100 * worst);
    EXPECT_LE(mean, comparison.meanError);
    EXPECT_LE(worst, comparison.worstError);
  }
}

}  // namespace
}  // namespace planverify::sim::test
