// The prover against the oracle, on seeded random plans and their mutants.
// PLANVERIFY_SEEDS sets how many seeds each test takes, and PLANVERIFY_FIRST_SEED where it starts.
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <random>

#include "test/oracle/mutate.h"
#include "test/oracle/oracle.h"
#include "test/oracle/random_case.h"
#include "test/verify/proving.h"
#include "verify/execution.h"
#include "verify/pipelines.h"

namespace planverify::test {
namespace {

using verify::Engine;
using verify::Verdict;

struct Subject {
  Subject(const std::string& text, const std::optional<plans::Runtime>& runtime)
      : plan(readText(text)), program(plans::lower(plan, {runtime})) {}

  [[nodiscard]] verify::Proof prove(const verify::Options& options) const {
    return verify::prove(plan, program, options);
  }

  // Pipelines with no induction take one run for each trip count, so their range is cut short.
  [[nodiscard]] verify::Proof proveAllSizes(Bytes typical) {
    if (verify::windowsFor(program, program.sizes).front().endless &&
        !verify::collapseFor(program, program.sizes))
      program.sizes =
          plans::SizeRange::within(program.sizes.min, Bytes{8 * typical.count}, program.sizes.step);
    return prove({});
  }

  plans::Plan plan;
  plans::Program program;
};

std::optional<Bytes> smallestFailing(const verify::Proof& proof) {
  std::optional<Bytes> smallest;
  for (const plans::Finding& finding : proof.findings) {
    if (finding.severity == plans::Severity::Error && finding.minBytes)
      smallest = std::min(smallest.value_or(kLargestMessage), *finding.minBytes);
  }
  return smallest;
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
      EXPECT_EQ(proof.undecided.front().find("graph engine"), std::string::npos) << proof.undecided.front();
      std::cout << name_ << ": " << proof.undecided.front() << '\n';

    } else {
      ++tally_[faultyAtSize ? "faulty" : "proved"];
      EXPECT_EQ(faultyAtSize, judgement->faulty())
          << "at " << size.count << " bytes the prover says " << summaryOf(proof)
          << "; the oracle: " << judgement->witness;
    }
  }

  void compareAtOneSize(std::uint64_t quickSeeds, Engine engine) {
    forEachCase(quickSeeds, [&](const std::string& text, Bytes size) {
      const verify::Proof proof = Subject(text, oracleRuntime()).prove({.sizes = {size}, .engine = engine});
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
    name_ = name;
    const int failures = failureCount();
    if (judge(text, size)) check(text, size);
    if (failureCount() > failures) std::ofstream(testing::TempDir() + name) << text;
  }

  static int failureCount() {
    return testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
  }

  std::map<std::string, int> tally_;
  std::string name_;
};

TEST_F(Differential, GraphEngineAgreesWithTheOracle) { compareAtOneSize(2000, Engine::Auto); }

TEST_F(Differential, Z3EngineAgreesWithTheOracle) { compareAtOneSize(150, Engine::Z3); }

// The oracle must fault the smallest failing size, and pass the sizes below it.
TEST_F(Differential, VerdictsForAllSizesAgreeWithTheOracle) {
  forEachCase(200, [&](const std::string& text, Bytes size) {
    Subject subject(text, oracleRuntime());
    const verify::Proof proof = subject.proveAllSizes(size);
    const std::optional<Bytes> failing = smallestFailing(proof);
    if (proof.verdict == Verdict::Faulty && !failing) return;
    if (failing && (subject.program.lockstep || failing->count <= 4 * size.count))
      compare(text, *failing, proof, true);
    for (const Bytes other : {Bytes{size.count / 2}, size, Bytes{3 * size.count}}) {
      if (proof.range && proof.range->contains(other) && other < failing.value_or(kLargestMessage))
        compare(text, other, proof, false);
    }
  });
  expectMostDecided();
}

// On the real runtimes too, where the oracle does not reach: affine arithmetic and induction against plain
// runs.
TEST_F(Differential, VerdictsForAllSizesAgreeWithThoseForOneSize) {
  std::size_t compared = 0;
  forEachCase(100, [&](const std::string& text, Bytes size) {
    Subject subject(text, std::nullopt);
    const std::optional<Bytes> failing = smallestFailing(subject.proveAllSizes(size));
    const auto failsAt = [&](Bytes one) {
      return smallestFailing(subject.prove({.sizes = {one}})).has_value();
    };
    EXPECT_TRUE(!failing || failsAt(*failing)) << "the prover says it fails from " << failing->count;
    const plans::SizeRange& range = subject.program.sizes;
    const std::int64_t reach = subject.program.lockstep ? range.max.count : 40 * size.count;
    for (std::int64_t steps = 1; steps * range.step.count <= reach; steps += 1 + steps * 3 / 7) {
      const Bytes one{steps * range.step.count};
      if (!range.contains(one) || !subject.program.loadsAt(one) || one >= failing.value_or(kLargestMessage))
        continue;
      EXPECT_FALSE(failsAt(one)) << "the prover says it is right at " << one.count;
      ++compared;
    }
  });
  EXPECT_GT(compared, 500U);
}

TEST(Ordering, AnswersManyQuestionsAsItDoesEachAlone) {
  std::mt19937 dice(1);
  std::array<int, 2> answered{};
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    const oracle::Case made = oracle::randomCase(seed);
    const Subject subject(made.text, plans::idealRuntime());
    const verify::Horizon oneSize(0);
    const verify::Layout layout(subject.program, made.bytes, subject.program.placements.front());
    const verify::Deadline deadline(std::chrono::minutes(1));
    verify::Trace trace({.program = subject.program,
                         .layout = layout,
                         .deadline = deadline,
                         .launches = subject.program.lockstep ? 1 : 3});
    verify::Outcome outcome(trace, {}, false);
    execute(trace, outcome);
    std::vector<verify::Question> questions;
    const auto anyNode = [&] { return idAt<verify::NodeId>(dice() % trace.graph.size()); };
    while (questions.size() < 400) {
      const verify::Cause cause{anyNode(), idAt<verify::Effect>(dice() % 3)};
      if (trace.graph[cause.node].chain != verify::ChainId::None) questions.push_back({cause, anyNode()});
    }
    const std::vector<bool> answers = trace.ordering.precede(questions);
    for (std::size_t i = 0; i < questions.size(); ++i) {
      const auto [cause, target] = questions[i];
      const bool hasPath = cause.node == target || !trace.ordering.path(cause, target).empty();
      ASSERT_EQ(answers[i], hasPath) << "seed " << seed;
      ASSERT_EQ(trace.ordering.precedes(cause, target), hasPath) << "seed " << seed;
      ++answered[hasPath ? 1 : 0];
    }
  }
  EXPECT_GT(std::min(answered[0], answered[1]), 10'000);
}

}  // namespace
}  // namespace planverify::test
