// The verdicts on real plans, against their model-labelled manifests. Where the two differ, the case has been
// worked through and its reason is in disagreements.tsv.
#include <gmock/gmock.h>

#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/split.hpp>

#include "test/corpus.h"
#include "test/verify/proving.h"

namespace planverify::test {
namespace {

using plans::Kind;
using Kinds = std::set<std::string>;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

struct Subject {
  explicit Subject(const std::filesystem::path& file)
      : plan(plans::readPlan(load(file))), program(plans::lower(plan)) {}

  [[nodiscard]] verify::Proof prove(const verify::Options& options = {}) const {
    return verify::prove(plan, program, options);
  }

  // What the manifests label: the format's plain meaning, with equal chunks of some size.
  [[nodiscard]] verify::Proof provePlainMeaning() const {
    const plans::Program plain = plans::lower(plan, {plans::idealRuntime()});
    verify::Proof everySize = verify::prove(plan, plain, {});
    if (plain.lockstep || !everySize.range) return everySize;
    constexpr int kManyFactors = 3 * 5 * 7 * 64;
    const plans::SizeRange& range = *everySize.range;
    const Bytes size = std::clamp(Bytes{range.step.count * kManyFactors}, range.min, range.max);
    return verify::prove(plan, plain, {.sizes = {size}});
  }

  plans::Plan plan;
  plans::Program program;
};

Kinds errorsOf(const verify::Proof& proof) {
  Kinds kinds;
  for (const plans::Finding& finding : proof.findings) {
    if (finding.severity == plans::Severity::Error) kinds.emplace(nameOf(finding.kind));
  }
  return kinds;
}

Kinds kindsLabelled(const std::string& labels) {
  const std::vector<std::pair<const char*, const char*>> meanings{{"race", "race"},
                                                                  {"shared-connection", "race"},
                                                                  {"deadlock", "deadlock"},
                                                                  {"wrong-result", "wrong-result"},
                                                                  {"input-overwritten", "wrong-result"},
                                                                  {"out-of-bounds", "out-of-bounds"},
                                                                  {"entry", "launch"},
                                                                  {"exit-", "launch"},
                                                                  {"next-launch", "launch"},
                                                                  {"leftover", "launch"},
                                                                  {"malformed", "invalid"}};
  std::vector<std::string> each;
  boost::split(each, labels, [&](char c) { return c == ';' || (c == ',' && !contains(labels, "[")); });
  Kinds kinds;
  for (const std::string& label : each) {
    for (const auto& [prefix, kind] : meanings) {
      if (label.substr(label.find_first_not_of(' ')).starts_with(prefix))
        kinds.insert(contains(label, "/relaxed") ? "weak-order" : kind);
    }
  }
  if (kinds.contains("race")) kinds.erase("wrong-result");
  return kinds;
}

std::string spelled(const Kinds& kinds) { return kinds.empty() ? "none" : boost::join(kinds, ","); }

class Corpus : public CorpusTest {
 protected:
  // `labelsRuntime` tells whether the row expects the runtime to add faults to those of the plain meaning.
  void compare(const std::string& file, const std::string& labels, bool labelsRuntime) {
    SCOPED_TRACE(file);
    std::string found = "invalid";
    try {
      const Subject subject(root / file);
      const verify::Proof proof = subject.prove();
      EXPECT_TRUE(proof.verdict != verify::Verdict::Undecided ||
                  subject.program.collective == plans::Collective::Unknown);
      Kinds kinds = errorsOf(subject.provePlainMeaning());
      if (!labelsRuntime) kinds.merge(errorsOf(proof));
      found = spelled(kinds);
    } catch (const plans::InputError&) {
    }
    const std::string expected = spelled(kindsLabelled(labels));
    const auto recorded =
        std::ranges::find_if(disagreements_, [&](const Row& row) { return row.at("file") == file; });
    if (recorded == disagreements_.end()) {
      EXPECT_TRUE(found == expected || labels == "not analysed")
          << "\n"
          << file << '\t' << expected << '\t' << found << '\t';
    } else {
      EXPECT_EQ(std::pair(expected, found), std::pair(recorded->at("manifest"), recorded->at("planverify")));
      EXPECT_NE(found, expected);
    }
  }

 private:
  std::vector<Row> disagreements_ = readTable(DISAGREEMENTS);
};

TEST_F(Corpus, JsonPlansGetTheirLabels) {
  const std::vector<Row> rows = readTable(root / "mscclpp/MANIFEST.tsv");
  ASSERT_GT(rows.size(), 200U);
  for (const Row& row : rows) {
    const std::string& labels = row.at("model_labelled_findings");
    compare("mscclpp/" + row.at("file"), labels,
            contains(labels, "Q") || contains(labels, "limit") || contains(labels, "loader rejects") ||
                contains(labels, "port "));
  }
}

TEST_F(Corpus, XmlPlansGetTheirLabels) {
  const std::vector<Row> rows = readTable(root / "msccl-xml/MANIFEST.tsv");
  ASSERT_GT(rows.size(), 100U);
  for (const Row& row : rows)
    compare("msccl-xml/" + row.at("file"), row.at("expected_verdict"),
            !contains(row.at("accepted_by"), "yes") || contains(row.at("expected_verdict"), "overflow"));
}

TEST_F(Corpus, XmlPlansThatHangAboveASizeGetThatThreshold) {
  int thresholds = 0;
  for (const Row& row : readTable(root / "msccl-xml/MANIFEST.tsv")) {
    constexpr std::string_view kPrefix = "deadlock-above-";
    if (!row.at("expected_verdict").starts_with(kPrefix)) continue;
    const verify::Proof proof = Subject(root / "msccl-xml" / row.at("file")).prove();
    ASSERT_EQ(summaryOf(proof), "deadlock");
    EXPECT_EQ(proof.findings[0].minBytes->count,
              std::stoll(row.at("expected_verdict").substr(kPrefix.size())) + proof.range->step.count);
    ++thresholds;
  }
  EXPECT_GE(thresholds, 4);
}

TEST_F(Corpus, PlansThatPassUpstreamsHardwareTestsAreProvedAtOneMebibyte) {
  int plans = 0;
  for (const Row& row : readTable(root / "mscclpp/MANIFEST.tsv")) {
    if (!contains(row.at("expected"), "passes upstream's hardware tests")) continue;
    const verify::Options options{.sizes = {Bytes{kMiB}},
                                  .allow = {contains(row.at("model_labelled_findings"), "/relaxed")}};
    EXPECT_EQ(summaryOf(Subject(root / "mscclpp" / row.at("file")).prove(options)), "proved")
        << row.at("file");
    ++plans;
  }
  EXPECT_GE(plans, 18);
}

TEST_F(Corpus, Z3AloneGivesSmallPlansTheSameVerdict) {
  int plans = 0;
  for (const Row& row : readTable(root / "mscclpp/MANIFEST.tsv")) {
    if (!row.at("file").starts_with("generated/g1-v0.7.0/") &&
        !row.at("file").starts_with("generated/g2-head/"))
      continue;
    const Subject subject(root / "mscclpp" / row.at("file"));
    if (subject.program.ranks.size() > 4 || subject.program.ops.size() > 300) continue;
    const Bytes size{subject.program.sizes.step.count * 1024};
    EXPECT_EQ(summaryOf(subject.prove({.sizes = {size}, .engine = verify::Engine::Z3})),
              summaryOf(subject.prove({.sizes = {size}})))
        << row.at("file");
    ++plans;
  }
  EXPECT_GE(plans, 50);
}

TEST_F(Corpus, ReportedFaultsGetTheirVerdicts) {
  const std::vector<Row> rows = readTable(root / "reported-faults/MANIFEST.tsv");
  ASSERT_GE(rows.size(), 12U);
  for (const Row& row : rows) {
    SCOPED_TRACE(row.at("file") + " at " + row.at("message_bytes"));
    verify::Options options;
    if (row.at("message_bytes") != "-") options.sizes = {parseBytes(row.at("message_bytes"))};
    const verify::Proof proof = Subject(root / "reported-faults" / row.at("file")).prove(options);
    // That manifest has one word for races within a launch and at its ends.
    const std::string expected =
        row.at("file").starts_with("early_return.faulty") ? "launch" : row.at("expected");
    EXPECT_THAT(summaryOf(proof), testing::EndsWith(expected == "ok" ? "proved" : expected));
    EXPECT_EQ(findingOf(proof, Kind::SumOrder) != nullptr, row.at("file") == "sum_order.faulty.json");
  }
}

TEST_F(Corpus, FaultsThatASweepMissesAreFoundWithNoSizeGiven) {
  const auto smallest = [&](const char* file, Kind kind) {
    const verify::Proof proof = Subject(root / file).prove();
    return findingOf(proof, kind) == nullptr ? 0 : findingOf(proof, kind)->minBytes->count;
  };
  EXPECT_EQ(smallest("measurements/plans/mi300x-xml-ar-pairs-i1-simple.xml.gz", Kind::Deadlock),
            32 * kMiB + 64);
  EXPECT_EQ(smallest("reported-faults/odd_size.faulty.json", Kind::WrongResult), 8);
  // Two chunks share the 64 MiB ring, and nothing holds the first block back once a chunk outgrows its half.
  EXPECT_EQ(smallest("mscclpp/generated/g2-head/allreduce_pipeline.json", Kind::Race), 64 * kMiB + 32);
}

}  // namespace
}  // namespace planverify::test
