// The prover against the oracle, on seeded random plans and their mutants.
// PLANVERIFY_SEEDS sets how many seeds each test takes, and PLANVERIFY_FIRST_SEED where it starts.
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>

#include "test/oracle/mutate.h"
#include "test/oracle/oracle.h"
#include "test/oracle/random_case.h"
#include "test/verify/proving.h"

namespace planverify::test {
namespace {

using verify::Engine;
using verify::Verdict;

std::uint64_t fromEnvironment(const char* name, std::uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoull(value) : otherwise;
}

class Differential : public testing::Test {
 protected:
  // Calls `check` on each random plan, and on a mutant of each that was built to be correct.
  template <class Check>
  void forEachCase(std::uint64_t quickSeeds, Check check) {
    const std::uint64_t first = fromEnvironment("PLANVERIFY_FIRST_SEED", 0);
    for (std::uint64_t seed = first; seed < first + fromEnvironment("PLANVERIFY_SEEDS", quickSeeds); ++seed) {
      const oracle::Case made = oracle::randomCase(seed);
      visit(made.text, Bytes{made.bytes}, "seed-" + std::to_string(seed), check);
      if (!made.builtCorrect) continue;
      if (const auto mutant = oracle::mutate(made.text, static_cast<oracle::Mutation>(seed % 4), seed))
        visit(*mutant, Bytes{made.bytes}, "mutant-" + std::to_string(seed), check);
    }
    for (const auto& [outcome, count] : tally_) std::cout << outcome << ": " << count << '\n';
  }

  // Nothing where the plan does not admit the size, as after a mutation of uneven chunks.
  static std::optional<oracle::Judgement> judge(const std::string& text, Bytes size) {
    try {
      return oracle::judge(text, size.count);
    } catch (const std::exception&) {
      return std::nullopt;
    }
  }

  void compare(const std::string& text, Bytes size, const verify::Proof& proof, bool faultyAtSize) {
    const std::optional<oracle::Judgement> judgement = judge(text, size);
    if (!judgement || (judgement->gaveUp && !judgement->faulty())) {
      ++tally_["beyond the oracle"];
    } else if (proof.verdict == Verdict::Undecided) {
      ++tally_["undecided"];
      if (std::getenv("SHOW")) ADD_FAILURE() << proof.undecided.front();
    } else {
      ++tally_[faultyAtSize ? "faulty" : "proved"];
      EXPECT_EQ(faultyAtSize, judgement->faulty())
          << "at " << size.count << " bytes the prover says " << summaryOf(proof)
          << "; the oracle: " << judgement->witness;
    }
  }

  void compareAtOneSize(std::uint64_t quickSeeds, Engine engine) {
    forEachCase(quickSeeds, [&](const std::string& text, Bytes size) {
      const verify::Proof proof = proveText(text, {"ideal", {.sizes = {size}, .engine = engine}});
      compare(text, size, proof, proof.verdict == Verdict::Faulty);
    });
    expectMostDecided();
  }

  void expectMostDecided() {
    const int decided = tally_["proved"] + tally_["faulty"];
    EXPECT_GT(tally_["proved"], decided / 4);
    EXPECT_GT(tally_["faulty"], decided / 4);
    EXPECT_LE(tally_["undecided"], decided / 20);
  }

 private:
  template <class Check>
  void visit(const std::string& text, Bytes size, const std::string& name, Check check) {
    SCOPED_TRACE(name + ", saved in " + testing::TempDir());
    const int failures = failureCount();
    if (judge(text, size)) check(text, size);
    if (failureCount() > failures) std::ofstream(testing::TempDir() + name) << text;
  }

  static int failureCount() {
    return testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
  }

  std::map<std::string, int> tally_;
};

TEST_F(Differential, GraphEngineAgreesWithTheOracle) { compareAtOneSize(2000, Engine::Auto); }

TEST_F(Differential, Z3EngineAgreesWithTheOracle) { compareAtOneSize(150, Engine::Z3); }

// The oracle must fault the smallest failing size, and pass every other size that the proof passes.
TEST_F(Differential, VerdictsForAllSizesAgreeWithTheOracle) {
  forEachCase(150, [&](const std::string& text, Bytes size) {
    const verify::Proof proof = proveText(text, {"ideal"});
    std::optional<Bytes> smallestFailing;
    for (const plans::Finding& finding : proof.findings) {
      if (finding.severity == plans::Severity::Error && finding.minBytes)
        smallestFailing = std::min(smallestFailing.value_or(kLargestMessage), *finding.minBytes);
    }
    if (proof.verdict == Verdict::Faulty && !smallestFailing) return;
    const bool withinReach =
        smallestFailing && (text.starts_with('<') || smallestFailing->count <= 4 * size.count);
    if (withinReach) compare(text, *smallestFailing, proof, true);
    for (const Bytes other : {Bytes{size.count / 2}, size, Bytes{3 * size.count}}) {
      if (proof.range && proof.range->contains(other) && other < smallestFailing.value_or(kLargestMessage))
        compare(text, other, proof, false);
    }
  });
  expectMostDecided();
}

}  // namespace
}  // namespace planverify::test
