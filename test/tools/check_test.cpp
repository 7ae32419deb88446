// planverify check, as a team's CI runs it.
#include <gmock/gmock.h>

#include <csignal>

#include "test/tools/shell.h"
#include "tools/gate/child.h"
#include "tools/gate/glob.h"

namespace planverify::tools {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

// Rank 0 signals its first put, on line 26, before all threads have done their share of it.
constexpr std::string_view kRace = "sed 27d ring.json >plans/ring.json";
constexpr std::string_view kSlow = "sed '6s/1024/64/' ring.json >plans/ring.json";

class Check : public ShellTest {
 protected:
  void SetUp() override {
    for (const char* name : {"GITHUB_WORKSPACE", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"})
      unsetenv(name);
    setenv("GIT_CONFIG_GLOBAL", "/dev/null", 1);
    setenv("SOURCES", EXAMPLES_DIR "/../..", 1);
    ShellTest::SetUp();
    prepare("mkdir plans; cp ring.* plans/");
    writeSuite("");
  }

  void writeSuite(std::string_view more, std::string_view machines = "topology: h100-ndv5") const {
    prepare(fmt::format("cat >planverify.yml <<'END'\nschema: 1\nplans: plans\nsizes: 1K,16M\n{}\n{}\nEND",
                        machines, more));
  }
  void commit() const {
    prepare(
        "git init -q; git add plans planverify.yml; git -c user.name=a -c user.email=a@b commit -qm change");
  }

  /// The exit status, and then each notice as `level rule file:line`.
  [[nodiscard]] std::vector<std::string> check(std::string_view options = "") const {
    const Outcome outcome = run(fmt::format("planverify check --format json {}", options));
    std::vector<std::string> said{std::to_string(outcome.status)};
    json holders = outcome.json()["plans"];
    holders.push_back(outcome.json());
    for (const json& holder : holders) {
      for (const json& notice : holder["notices"]) {
        said.push_back(fmt::format("{} {} {}:{}",
                                   notice.contains("accepted") ? "accepted" : notice.value("level", ""),
                                   notice.value("rule", ""), notice["locations"][0].value("file", ""),
                                   notice["locations"][0].value("line", 0)));
      }
    }
    return said;
  }

  /// Pastes what the report offers, as a user would.
  void acceptAll(std::string_view options = "") const {
    prepare(
        fmt::format(R"(lines=$(planverify check {} | grep -e '- {{plan: ' | sed 's/reason: ""/reason: known/')
                           printf 'accept:\n%s\n' "$lines" >>planverify.yml)",
                    options));
  }
};

TEST_F(Check, PassesGoodPlansAndFailsARacyOneAndASlowerOneAtTheirLines) {
  commit();
  EXPECT_THAT(check("--against HEAD"), ElementsAre("0"));
  prepare(kRace);
  commit();
  EXPECT_THAT(check("--against HEAD~1"), ElementsAre("1", "error race plans/ring.json:26"));
  prepare(kSlow);
  commit();
  EXPECT_THAT(check("--against HEAD~2"), ElementsAre("1", "error slowdown plans/ring.json:6"));
  EXPECT_THAT(check("--against HEAD~2 --threshold 10000%"), ElementsAre("0"));
  EXPECT_THAT(run("cd plans; planverify check ../planverify.yml --against HEAD~2 --format github").out,
              StartsWith("::error file=ring.json,line=6,"));
  EXPECT_EQ(run("git status --porcelain -uno").out, "");

  acceptAll("--against HEAD~2");
  EXPECT_THAT(check("--against HEAD~2"), ElementsAre("0", "accepted slowdown plans/ring.json:6"));
  prepare("sed -i '6s/64/32/' plans/ring.json");
  EXPECT_THAT(check("--against HEAD~2"),
              ElementsAre("1", "error slowdown plans/ring.json:6", "warning stale planverify.yml:7"));
}

TEST_F(Check, FollowsRenamesAndNamesWhatIsNewOrGoneSinceARevision) {
  EXPECT_THAT(run("planverify check --against HEAD").err, HasSubstr("not a git repository"));
  commit();
  prepare(std::string(kSlow) +
          "; git mv plans/ring.json plans/moved.json; rm plans/ring.xml; planverify gen ring --ranks 2 -o "
          "plans/new.json");
  commit();
  EXPECT_THAT(check("--against HEAD~1"),
              ElementsAre("1", "error slowdown plans/moved.json:6", "note no-baseline plans/new.json:1",
                          "warning vanished planverify.yml:2"));
  prepare(R"(mkdir sub; sed 's|: plans|: ../plans|' planverify.yml >sub/s.yml)");
  EXPECT_THAT(check("sub/s.yml --against HEAD~1").at(1), "error slowdown plans/moved.json:6");

  const Outcome shallow =
      run(R"(git clone -q --depth 1 "file://$PWD" clone; cd clone; planverify check --against HEAD~1)");
  EXPECT_EQ(shallow.status, 2);
  EXPECT_THAT(shallow.err,
              AllOf(HasSubstr("shallow clone has no revision 'HEAD~1'"), HasSubstr("fetch-depth")));

  const Outcome action =
      run(R"(export INPUT_AGAINST=$(git rev-parse HEAD~1) RUNNER_TEMP=$PWD GITHUB_OUTPUT=$PWD/outputs
      cd clone; GITHUB_STEP_SUMMARY=../summary INPUT_BINARY=planverify INPUT_SUITE=planverify.yml INPUT_ENTRIES=h100-ndv5 \
      INPUT_JUNIT='../$(a) b.xml' "$SOURCES/tools/action" check)");
  EXPECT_EQ(action.status, 1) << action.err;
  EXPECT_THAT(action.out, StartsWith("::error file=plans/moved.json,line=6,"));
  EXPECT_EQ(contentOf("outputs"), "status=1\n");
  EXPECT_THAT(contentOf("summary"), StartsWith("## planverify: failed"));
  EXPECT_THAT(contentOf("$(a) b.xml"), HasSubstr(R"(type="slowdown")"));
}

TEST_F(Check, ABaselineIsWrittenOnRequestAndEveryDifferenceFromItIsSaid) {
  writeSuite("baseline: plans/baseline.json");
  EXPECT_THAT(check(), ElementsAre("2", "error invalid planverify.yml:1"));
  prepare("planverify check --update-baseline");
  const std::string recorded = contentOf("plans/baseline.json");
  EXPECT_NEAR(
      json::parse(recorded)["times_us"]["plans/ring.xml"]["h100-ndv5"]["1024"].get<double>(),
      run("planverify sim ring.xml --bytes 1K --format json").plan()["timings"][0]["time_us"].get<double>(),
      0.001);
  EXPECT_THAT(check("--threshold 0%"), ElementsAre("0"));

  prepare(kRace);
  EXPECT_EQ(run("planverify check --update-baseline").status, 1);
  EXPECT_EQ(contentOf("plans/baseline.json"), recorded);

  prepare(std::string(kSlow) + "; mv plans/ring.xml plans/other.xml");
  const std::vector<std::string> said = check();
  ASSERT_THAT(said, ElementsAre("1", "error no-baseline plans/other.xml:1",
                                StartsWith("error slowdown plans/ring.json:"),
                                "error vanished plans/baseline.json:12"));
  EXPECT_THAT(run(fmt::format("sed -n {}p plans/ring.json", said[2].substr(said[2].find(':') + 1))).out,
              HasSubstr(R"("dst_buff")"));

  prepare("planverify check --update-baseline; cp ring.json plans/");
  EXPECT_THAT(check(), ElementsAre("0", "note speedup plans/ring.json:1"));
  prepare(R"(sed -i 's/maxBytes="[0-9]*"/maxBytes="4096"/' plans/other.xml)");
  EXPECT_THAT(check(),
              ElementsAre("1", "error vanished plans/other.xml:1", "note speedup plans/ring.json:1"));
}

TEST_F(Check, BudgetsHoldOrFailAndMustApplyToSomething) {
  writeSuite("budgets: [{sizes: 2K, max_time: 1ms}, {sizes: 16M, min_busbw: 1GB/s}]");
  EXPECT_THAT(check(), ElementsAre("0"));
  writeSuite(
      "budgets:\n- {plans: '**/*.xml', max_time: 1us}\n- {plans: '**/*.json', sizes: 1G, min_busbw: "
      "900GB/s}");
  EXPECT_THAT(check(), ElementsAre("1", StartsWith("error budget plans/ring.json:"),
                                   StartsWith("error budget plans/ring.xml:")));
  writeSuite("budgets:\n- {plans: 'ring.*', max_time: 1ms}");
  EXPECT_THAT(check(), ElementsAre("2", "error no-match planverify.yml:6"));
}

TEST_F(Check, AnAcceptedFindingSurvivesRegenerationHidesNoOtherAndGoesStale) {
  prepare(kRace);
  acceptAll();
  EXPECT_THAT(check(), ElementsAre("0", "accepted race plans/ring.json:26"));
  EXPECT_EQ(run("planverify check --format json").plan()["verdict"], "faulty");
  EXPECT_THAT(run("planverify check --format sarif").out, HasSubstr(R"("justification": "known")"));

  prepare(R"(sed -e 27d -e '26i {"name": "nop"},' ring.json | tr -d '\n' >plans/ring.json)");
  EXPECT_THAT(check(), ElementsAre("0", "accepted race plans/ring.json:1"));
  prepare("sed '27d;77d' ring.json >plans/ring.json");
  EXPECT_THAT(check(), ElementsAre("1", "accepted race plans/ring.json:26", "error race plans/ring.json:75"));
  prepare("sed '77d' ring.json >plans/ring.json");
  EXPECT_THAT(check(), ElementsAre("1", StartsWith("error race"), "warning stale planverify.yml:7"));

  prepare("echo '{' >plans/ring.json");
  EXPECT_THAT(check(), ElementsAre("2", StartsWith("error invalid")));
  prepare("cp ring.json plans/; (echo schema: 1; tail -2 planverify.yml) >accepted.yml");
  writeSuite("accept: accepted.yml\nrules: {stale: error}");
  EXPECT_THAT(check(), ElementsAre("1", "error stale accepted.yml:3"));
}

TEST_F(Check, TheSameMistakeOnOneMoreRankIsNotAccepted) {
  prepare(kRace);
  acceptAll();
  prepare("sed '27d;127d' ring.json >plans/ring.json");
  EXPECT_THAT(check(), ElementsAre("1", "error race plans/ring.json:26"));
  EXPECT_THAT(run("planverify check").out, HasSubstr("accepts this 1 time, and it now occurs 2 times"));
}

TEST_F(Check, AnAcceptedHangIsNotOneThatStartsAtASmallerSize) {
  prepare(R"(sed '/type="s"/d; s/minBytes="0"/minBytes="65536"/' ring.xml >plans/ring.xml)");
  acceptAll();
  EXPECT_THAT(check(), testing::Contains(StartsWith("accepted deadlock")));
  prepare("sed -i s/65536/0/ plans/ring.xml");
  EXPECT_THAT(check(), testing::Contains(StartsWith("error deadlock")));
}

TEST_F(Check, RangesAreComparedAmongThePlansThatARuntimeChoosesBetween) {
  const auto ranges = [&](int firstMax, int secondMin, std::string_view edit = "") {
    prepare(fmt::format(R"(rm -f plans/*; sed 's/maxBytes="[0-9]*"/maxBytes="{}"/' ring.xml >plans/a.xml
        sed -e 's/minBytes="0"/minBytes="{}"/; s/name="/&b/' -e '{}' ring.xml >plans/b.xml)",
                        firstMax, secondMin, edit));
    return check();
  };
  EXPECT_THAT(ranges(4096, 4097), ElementsAre("0"));
  EXPECT_THAT(ranges(4096, 4096), ElementsAre("0", "warning overlap plans/b.xml:1"));
  EXPECT_THAT(ranges(4096, 8192), ElementsAre("0", "warning gap plans/b.xml:1"));
  EXPECT_THAT(ranges(4096, 0, R"(s/inplace="0" outofplace="1"/inplace="1" outofplace="0"/)"),
              Not(testing::Contains(HasSubstr("overlap"))));
  writeSuite("runtime: msccl\nrules: {gap: error}");  // Its upper bound is exclusive.
  EXPECT_THAT(ranges(4096, 4096), ElementsAre("0"));
  EXPECT_THAT(ranges(4096, 4097), ElementsAre("1", "error gap plans/b.xml:1"));

  writeSuite("rules: {overlap: ignore}");
  prepare("rm plans/*; mkdir plans/z; for f in a b z/c; do cp ring.json plans/$f.json; done");
  EXPECT_THAT(check(),
              ElementsAre("1", "error same-name plans/b.json:2", "warning same-name plans/z/c.json:2"));
}

TEST_F(Check, ACaseSaysWhatTheBareCommandSaysOnThatMachine) {
  prepare("planverify gen ring --ranks 16 -o plans/ring.json; rm plans/ring.xml");
  writeSuite("", "topology: [gb200-nvl72, mi300x]");
  const json cases = run("planverify check --format json").json()["plans"];
  ASSERT_EQ(cases.size(), 2);
  EXPECT_EQ(cases[0]["verdict"], "proved");
  EXPECT_EQ(cases[1]["findings"][0]["kind"], "limit");
  for (const json& each : cases) {
    const std::string plan = "plans/ring.json --format json --topology " + each.value("entry", "");
    const json proof = run("planverify verify " + plan).plan();
    for (const auto& field : proof.items()) EXPECT_EQ(each[field.key()], field.value()) << field.key();
    EXPECT_EQ(each["timings"], run("planverify sim --bytes 1K,16M " + plan).plan()["timings"]);
  }
  // A pipeline group has one rank on each node.
  prepare("cp ring.json plans/");
  writeSuite("matrix: [{group: tp}, {group: pp}]\nmapping: tp=4,pp=4");
  EXPECT_THAT(check(), ElementsAre("1", StartsWith("error limit")));
}

TEST_F(Check, NothingThatWasNotCheckedPassesAndOneBadFileStopsNoOther) {
  prepare("echo '<algo' >plans/bad.xml");
  const Outcome bad = run("planverify check -j 3");
  EXPECT_EQ(bad.status, 2);
  EXPECT_THAT(bad.out, HasSubstr("3 cases: 2 passed, 1 invalid"));
  EXPECT_THAT(bad.out,
              testing::ContainsRegex("ring.xml: proved; [0-9.]+ us at 1 KiB, busbw [0-9.]+ GB/s at 16 MiB"));
  EXPECT_EQ(bad.out, run("planverify check -j 1").out);
  EXPECT_THAT(bad.err, IsEmpty());

  writeSuite("matrix:\n- plans: [plans, '!**/bad.*']\n  timeout: 0");
  EXPECT_THAT(check(), ElementsAre("3", StartsWith("error undecided"), StartsWith("error undecided")));
  writeSuite("matrix:\n- {name: a, required: false}\n- {name: b, plans: 'plans/r*'}");
  EXPECT_THAT(check(), ElementsAre("0", StartsWith("error invalid")));
  EXPECT_THAT(run("planverify check --format github").out, StartsWith("::warning file=plans/bad.xml"));
  EXPECT_THAT(check("--entry b"), ElementsAre("0"));
  EXPECT_EQ(run("planverify check --entry c").status, 2);
  writeSuite("matrix:\n- {required: false, plans: [ring.xml, 'plan/*']}");
  EXPECT_THAT(check(), ElementsAre("2", "error no-match planverify.yml:6"));
}

TEST_F(Check, AReplayRunsOrFailsIfItIsRequired) {
  prepare("rm plans/ring.xml");
  writeSuite("replay: {backend: host, sizes: 4K}");
  const Outcome replayed = run("planverify check --format json");
  EXPECT_EQ(replayed.status, 0);
  EXPECT_EQ(replayed.plan()["replay"]["timings"][0]["wrong"], 0);
  writeSuite("replay: {backend: host, sizes: 4K, max_error: 0}");
  EXPECT_THAT(check(), ElementsAre("1", "error replay plans/ring.json:1"));

  setenv("CUDA_VISIBLE_DEVICES", "-1", 1);
  writeSuite("replay: cuda");
  EXPECT_THAT(check(), ElementsAre("2", "error not-replayed plans/ring.json:1"));
  writeSuite("replay: {backend: cuda, required: false}");
  EXPECT_THAT(check(), ElementsAre("0", "warning not-replayed plans/ring.json:1"));
}

TEST_F(Check, AMistakeInTheSuiteGetsItsLineAndARemedy) {
  const std::vector<std::pair<const char*, const char*>> mistakes{
      {"treshold: 5%", "5: error: 'treshold' is not one of"},
      {"matrix:\n- budget: 1", "did you mean 'budgets'?"},
      {"threshold: 0.05", "5: error: '0.05' is not a percentage"},
      {"matrix: [{}, {}]", "two entries are called 'h100-ndv5'"},
      {"matrix:\n- topology: h1000", "6: error: there is no machine or file"},
      {"matrix:\n- plans: *.json", "in quotes"},
      {"matrix:\n- plans:\n  - plans\n  - !old", "in quotes"},
      {"runtime: [rccl, msccl]", "give each an entry of its own"},
      {"mapping: tp=4", "'group' is missing"},
      {"allow: race", "not one of weak-order, launch"},
      {"budgets: [{sizes: 1K}]", "add max_time or min_busbw"},
      {"replay: {backend: tpu}", "not one of host, cuda, hip"},
      {"accept: [{plan: a, kind: race, id: 0123abcd, reason: ''}]", "'reason' is empty"},
      {"accept: [{plan: a, kind: undecided, id: 0123abcd, reason: b}]", "is not one of deadlock"},
      {"accept: none.yml", "none.yml:1: error: cannot read"},
      {"baseline: ring.json", "ring.json:1: error: a baseline states its version"},
      {"---\nreplay: cuda", "second document"}};
  for (const auto& [text, remedy] : mistakes) {
    writeSuite(text);
    const Outcome outcome = run("planverify check");
    EXPECT_EQ(outcome.status, 2) << text;
    EXPECT_THAT(outcome.err, HasSubstr(remedy));
    EXPECT_THAT(outcome.out, IsEmpty());
  }
  EXPECT_THAT(
      run("echo schema: 2 >s.yml; planverify check s.yml --format github").out,
      StartsWith("::error file=s.yml,line=1,title=planverify invalid::this planverify reads schema 1"));
  writeSuite("");
  prepare(R"(sed -i '1s/^/\xef\xbb\xbf/; s/: /:\t/; s/$/\r/' planverify.yml)");
  EXPECT_THAT(check(), ElementsAre("0"));
}

TEST_F(Check, OddNamesStayTextAndCanBeAcceptedAndRecorded) {
  prepare(
      R"sh(rm plans/*; sed -e 27d -e '2s/allreduce/<b>\\n::x `|\\"/' ring.json >plans/$'a"\\ <i>|`\n::b\xff.json'
               sed '2s/allreduce/<b>\\n::x `|\\"/' ring.json >plans/c.json)sh");
  writeSuite(R"(baseline: b.json
matrix: [{name: "<u>\n::e|`\e"}])");
  acceptAll("--update-baseline");
  prepare("planverify check --update-baseline");
  const Outcome outcome =
      run("planverify check --report junit=o.xml --report markdown=o.md --report github=o.txt");
  EXPECT_EQ(outcome.status, 0) << outcome.out;
  EXPECT_THAT(outcome.out,
              AllOf(HasSubstr(R"(also called "<b>\n::x)"), Not(HasSubstr("\n::")), Not(HasSubstr("\x1b"))));
  EXPECT_EQ(run("grep -vc '^::notice file=plans/' o.txt").out, "1\n");
  EXPECT_EQ(run("xmllint --xpath 'string(//testsuite[2]/@name)' o.xml").out, "<u>\\n::e|`\\x1b\n");
  EXPECT_EQ(run("cmark-gfm --unsafe -e table o.md | grep -c '<[biu]>'").out, "0\n");
}

TEST_F(Check, TheSchemasDescribeWhatIsReadAndWritten) {
  prepare(kRace);
  acceptAll();
  const Outcome outcome = run(R"(set -e
    valid() { /usr/bin/python3 "$SOURCES/test/tools/validate.py" "$SOURCES/docs/schemas/$1.schema.json" "${@:2}"; }
    to() { planverify "${@:2}" --format json >"$1.json" 2>/dev/null || true; }
    (echo schema: 1; tail -2 planverify.yml) >accepted.yml
    printf 'bytes,time_us\n1K,12\n1M,40\n' >times.csv
    to r1 plans times.csv --why --bytes 1000,1M --allow race
    to r2 sim ring.xml ring.json plans --bytes 1K,1G --placement reverse,default --mapping tp=4,pp=2 --group tp
    to r3 replay ring.json plans/ring.json --bytes 4K --topology h200
    to r4 check "$SOURCES/planverify.yml" --entry nvidia
    to r5 check
    to t1 topo list
    to t2 topo show mi250x
    to c1 calibrate times.csv --plan ring.xml --fit msccl.launch
    planverify topo show dgx1-v100 --format machine >m.json
    valid report r?.json
    valid topology t?.json
    valid calibration c1.json
    valid machine m.json "$SOURCES"/models/presets/*.json
    valid suite planverify.yml "$SOURCES/planverify.yml"
    valid accepted accepted.yml
    valid baseline "$SOURCES/.ci/baseline.json"
    echo treshold: 5% >>planverify.yml
    ! valid suite planverify.yml 2>/dev/null)");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST(Glob, MatchesPlansByTheirWholePath) {
  const auto matched = [](std::string_view pattern) {
    std::vector<std::string> paths{"a.json",     "p/a.xml",       "p/a.txt",
                                   "p/q/a.json", "p/.old/a.json", "../a.json"};
    std::erase_if(paths, [&](const std::string& path) { return !Glob(pattern, 1).matches(path); });
    return paths;
  };
  EXPECT_THAT(matched("*.json"), ElementsAre("a.json"));
  EXPECT_THAT(matched("**/*.json"), ElementsAre("a.json", "p/q/a.json"));
  EXPECT_THAT(matched("./p/"), ElementsAre("p/a.xml", "p/q/a.json"));
  EXPECT_THAT(matched("p/a.*"), ElementsAre("p/a.xml"));
  EXPECT_THAT(matched("p/?.txt"), ElementsAre("p/a.txt"));
  EXPECT_THAT(matched("../[a-c].json"), ElementsAre("../a.json"));
}

TEST(Child, ItsCrashIsAResult) {
  EXPECT_EQ(runInChild([] { return std::string(1'000'000, 'x'); }).output.size(), 1'000'000);
  EXPECT_EQ(runInChild([] { return std::to_string(std::raise(SIGKILL)); }).failure,
            "ended by a signal (Killed)");
  EXPECT_EQ(runInChild([]() -> std::string { throw std::runtime_error("no"); }).failure, "no");
}

}  // namespace
}  // namespace planverify::tools
