// The contract that scripts rely on: exit codes, report fields, and what goes to which stream.
#include <gmock/gmock.h>

#include "test/tools/shell.h"

namespace planverify::tools {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

using Usage = ShellTest;
using Files = ShellTest;
using Output = ShellTest;
using Sim = ShellTest;
using Verify = ShellTest;

// Each rank waits for a message that nobody sends.
constexpr std::string_view kMakeHang = R"(sed '/type="s"/d' ring.xml >hang.xml)";

// Rank 0 signals its first put, on line 26, before all threads have done their share of it.
constexpr std::string_view kMakeRace = "sed '27d' ring.json >race.json";

template <class Value>
std::vector<Value> column(const json& list, const char* key) {
  std::vector<Value> values;
  for (const json& entry : list) values.push_back(entry.at(key).get<Value>());
  return values;
}

TEST_F(Usage, HelpAndVersionGoToStandardOutput) {
  EXPECT_THAT(run("planverify --version").out, ContainsRegex("^planverify [0-9]+\\.[0-9]+"));
  for (const char* command : {"", "verify", "sim", "gen", "topo", "topo show", "explain"}) {
    const Outcome help = run(fmt::format("planverify {} --help", command));
    EXPECT_EQ(help.status, 0);
    EXPECT_THAT(help.out, HasSubstr(fmt::format("Usage: planverify {}", command)));
  }
}

TEST_F(Usage, AMistakeExitsWith2AndSaysWhatToType) {
  const std::vector<std::pair<const char*, const char*>> mistakes{
      {"", "name a plan file"},
      {"verify", "name a plan file"},
      {"verify - -", "give - once"},
      {"verify ring.json --fast", "--fast"},
      {"verify ring.json --bytes lots", "--bytes: 'lots' is not a size"},
      {"verify ring.json --runtime nccl", "choose from mscclpp-0.5.0"},
      {"verify ring.json --collective sum", "not one of allreduce"},
      {"verify ring.json --allow races", "not one of deadlock, race"},
      {"verify ring.json --allow race --deny race", "both name race"},
      {"verify ring.json --engine fast", "not one of auto, z3"},
      {"verify ring.json --timeout soon", "--timeout"},
      {"verify ring.json --timeout=-1", "--timeout"},
      {"verify ring.json --format yaml", "not one of text, json"},
      {"verify ring.json --nodes 2", "name one with --topology"},
      {"--bytes 1M verify ring.json", "put the command verify before"},
      {"sim ring.json --topology tpu", "h100-ndv5"},
      {"sim ring.json --nodes 0", "--nodes"},
      {"sim ring.json --dtype real", "float16, float32"},
      {"gen star", "not one of ring, allpairs"},
      {"gen ring --collective alltoall", "there is no ring alltoall"},
      {"topo", "subcommand"},
      {"explain bug", "not one of deadlock"},
  };
  for (const auto& [arguments, remedy] : mistakes) {
    const Outcome outcome = run(fmt::format("planverify {}", arguments));
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.out, IsEmpty()) << arguments;
    EXPECT_THAT(outcome.err, AllOf(StartsWith("planverify: error: "), HasSubstr(remedy)));
  }
}

TEST_F(Usage, EveryKindIsExplained) {
  for (const char* kind : {"deadlock", "race", "weak-order", "launch", "wrong-result", "out-of-bounds",
                           "limit", "runtime", "sum-order", "redundant"}) {
    EXPECT_THAT(run(fmt::format("planverify explain {}", kind)).out,
                AllOf(StartsWith(kind), HasSubstr("ends:")));
  }
}

TEST_F(Usage, TopoListsAndShowsPresets) {
  EXPECT_THAT(run("planverify topo list").out, AllOf(HasSubstr("h100-ndv5"), HasSubstr("mi300x")));
  EXPECT_THAT(column<std::string>(run("planverify topo list --format json").json().at("presets"), "name"),
              testing::Contains("mi300x"));
  EXPECT_THAT(run("planverify topo show mi300x").out, HasSubstr("8 devices on 1 node"));
  const json shown = run("planverify topo show h100-ndv5 --nodes 4 --format json").json();
  EXPECT_EQ(shown.at("schema"), 1);
  EXPECT_EQ(shown.at("devices"), 32);
  EXPECT_THAT(column<std::string>(shown.at("parameters"), "source"),
              AllOf(Not(IsEmpty()), testing::Each(Not(IsEmpty()))));
}

TEST_F(Files, AFolderIsItsPlansInOrderAndABadOneStopsNothing) {
  prepare(
      "mkdir -p all/b && head -c 100 ring.json >all/a.json && cp ring.xml all/b/c.xml && cp ring.json "
      "all/d.json && touch all/notes.txt && ln -s .. all/b/up");
  const Outcome outcome = run("planverify sim all --bytes 1M --format json");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(column<std::string>(outcome.json().at("plans"), "file"),
              ElementsAre("all/a.json", "all/b/c.xml", "all/d.json"));
  EXPECT_EQ(outcome.plan().at("verdict"), "invalid");
  EXPECT_EQ(outcome.plan().at("error").at("line"), 5);
  EXPECT_THAT(outcome.err, ContainsRegex("^all/a.json:5:[0-9]+: error: .*cut short"));
}

TEST_F(Files, TheContentDecidesTheFormat) {
  const json expected = run("planverify sim ring.xml --format json").plan().at("timings");
  prepare("cp ring.xml plan && cp ring.xml plan.json");
  for (const char* input : {"plan", "plan.json", "- <ring.xml", "<(cat ring.xml)"}) {
    EXPECT_EQ(run(fmt::format("planverify sim --format json {}", input)).plan().at("timings"), expected);
  }
}

TEST_F(Files, WhatCannotBeExaminedIsInvalid) {
  prepare("mkdir empty && truncate -s 5G huge.json");
  const std::vector<std::pair<const char*, const char*>> cases{
      {"absent.json", "No such file"},
      {"empty", "holds no *.json"},
      {"huge.json", "over the limit of 4 GiB"},
      {"ring.xml --runtime mscclpp-main", "does not read MSCCL XML"}};
  for (const auto& [arguments, reason] : cases) {
    const Outcome outcome = run(fmt::format("planverify verify {}", arguments));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.out, HasSubstr(": invalid"));
    EXPECT_THAT(outcome.err, HasSubstr(reason));
  }
}

TEST_F(Output, NamesStayText) {
  prepare(R"(mkdir odd && cp ring.json odd/$'a\n\e[2J\xff"é.json')");
  EXPECT_THAT(run("planverify sim odd").out, StartsWith(R"(odd/a\n\x1b[2J\xff"é.json: )"));
  EXPECT_EQ(run("planverify sim odd --format json").plan().at("file"), "odd/a\n\x1b[2J\uFFFD\"é.json");
}

TEST_F(Output, AFullDiskOrAClosedPipeIsACleanError) {
  for (const auto& [script, reason] :
       {std::pair("planverify sim ring.json >/dev/full", "No space left"),
        std::pair("planverify gen ring --ranks 64 | head -c 1", "Broken pipe")}) {
    const Outcome outcome = run(script);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, AllOf(StartsWith("planverify: error: cannot write"), HasSubstr(reason)));
  }
}

TEST_F(Output, GenReplacesAFileWholeOrNotAtAll) {
  prepare("mkdir out && echo old >out/plan.xml");
  EXPECT_EQ(run("ulimit -f 4; planverify gen ring --ranks 64 -o out/plan.xml").status, 2);
  EXPECT_EQ(contentOf("out/plan.xml"), "old\n");
  EXPECT_EQ(run("ls -A out").out, "plan.xml\n");
  prepare("planverify gen ring --ranks 4 --collective allgather -o out/plan.xml");
  EXPECT_EQ(contentOf("out/plan.xml"), contentOf("ring.xml"));
}

TEST_F(Output, GenWarnsApartFromThePlan) {
  const Outcome outcome = run("planverify gen all-pairs --ranks 129 --format xml | tail -1");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "</algo>\n");
  EXPECT_THAT(outcome.err, HasSubstr("only --runtime ideal"));
}

TEST_F(Sim, GivesATimingForEachSizeAndNoVerdict) {
  const Outcome outcome = run("planverify sim ring.json --bytes 1M,1K:2K --format json");
  EXPECT_EQ(outcome.status, 0);
  const json plan = outcome.plan();
  EXPECT_FALSE(plan.contains("verdict"));
  EXPECT_EQ(plan.at("topology"), "h100-ndv5");
  EXPECT_THAT(column<int>(plan.at("timings"), "bytes"), ElementsAre(1 << 20, 1024, 2048));
  const json& timing = plan.at("timings").at(0);
  const double algorithmBandwidth = timing.at("algbw_gbps");
  EXPECT_NEAR(algorithmBandwidth, (1 << 20) / timing.at("time_us").get<double>() / 1e3, 1e-6);
  EXPECT_NEAR(timing.at("busbw_gbps").get<double>(), algorithmBandwidth * 2 * 3 / 4, 1e-6);
  EXPECT_LE(timing.at("bound_us"), timing.at("time_us"));
}

TEST_F(Sim, DefaultSizesLieWithinWhatThePlanAdmits) {
  const auto sizesWithin = [&](int lowest, int highest) {
    return column<int>(
        run(fmt::format(
                R"(sed 's/minBytes="0" maxBytes="[0-9]*"/minBytes="{}" maxBytes="{}"/' ring.xml | planverify sim - --format json)",
                lowest, highest))
            .plan()
            .at("timings"),
        "bytes");
  };
  EXPECT_THAT(sizesWithin(2000, 65536), ElementsAre(4096, 16384, 65536));
  EXPECT_THAT(sizesWithin(5000, 6000), ElementsAre(5000, 6000));
}

TEST_F(Sim, RoundsASizeAndSaysSo) {
  const json plan = run("planverify sim ring.json --bytes 1000,1 --format json").plan();
  EXPECT_THAT(column<int>(plan.at("timings"), "bytes"), ElementsAre(960, 64));
  EXPECT_THAT(column<int>(plan.at("timings"), "asked_bytes"), ElementsAre(1000, 1));
  EXPECT_THAT(plan.at("warnings").get<std::vector<std::string>>(),
              ElementsAre(StartsWith("1000 B: rounded down"), StartsWith("1 B: rounded up")));
}

TEST_F(Sim, TimesWhatTheRuntimeWouldRefuseWithAWarning) {
  const Outcome outcome = run(
      R"(sed 's/maxBytes="[0-9]*"/maxBytes="1024"/' ring.xml | planverify sim - --bytes 1M --runtime rccl)");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("warning[runtime]: rccl cannot launch"), HasSubstr(" 1048576 "),
                                 HasSubstr("1 MiB: outside the plan's declared range")));
}

TEST_F(Sim, AStallIsADeadlock) {
  prepare(kMakeHang);
  const Outcome outcome = run("planverify sim hang.xml --bytes 4K,1K --format json");
  EXPECT_EQ(outcome.status, 1);
  const json plan = outcome.plan();
  EXPECT_EQ(plan.at("verdict"), "faulty");
  EXPECT_EQ(plan.at("timings"), json::array());
  EXPECT_THAT(column<std::string>(plan.at("findings"), "kind"), ElementsAre("deadlock"));
  EXPECT_EQ(plan.at("findings").at(0).at("min_bytes"), 1024);
}

TEST_F(Verify, AProofSaysWhatItCovers) {
  const Outcome outcome = run("planverify verify ring.json --format json");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.json().at("schema"), 1);
  const json plan = outcome.plan();
  EXPECT_EQ(plan.at("file"), "ring.json");
  EXPECT_EQ(plan.at("verdict"), "proved");
  EXPECT_EQ(plan.at("runtime"), "mscclpp-main");
  EXPECT_EQ(plan.at("sizes").at("min"), 64);
  EXPECT_EQ(plan.at("sizes").at("step"), 64);
  EXPECT_GE(plan.at("sizes").at("max"), 1 << 30);
  EXPECT_TRUE(plan.at("assumes").is_array());
  EXPECT_EQ(plan.at("findings"), json::array());
  EXPECT_FALSE(plan.contains("timings"));
  EXPECT_EQ(run("planverify verify ring.json --bytes 1K,1M --format json").plan().at("sizes").at("list"),
            json({1024, 1 << 20}));
}

TEST_F(Verify, TheBareCommandProvesThenTimes) {
  const Outcome outcome = run("planverify ring.xml");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(
      outcome.out,
      AllOf(ContainsRegex("^ring.xml: proved: out-of-place allgather on 4 ranks; .*; runtime azure-msccl\n"),
            HasSubstr("accepted by: azure-msccl, msccl\n  refused: rccl cannot launch"),
            HasSubstr("on h100-ndv5"), HasSubstr(" 1073741824 ")));
}

TEST_F(Verify, APlanThatHangsIsNotTimed) {
  prepare(kMakeHang);
  const Outcome outcome = run("planverify hang.xml --format json");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.plan().at("timings"), json::array());
}

TEST_F(Verify, AFindingPointsAtItsOps) {
  prepare(kMakeRace);
  const Outcome outcome = run("planverify verify race.json --format json");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.plan().at("verdict"), "faulty");
  const json finding = outcome.plan().at("findings").at(0);
  EXPECT_EQ(finding.at("kind"), "race");
  EXPECT_EQ(finding.at("severity"), "error");
  json put = finding.at("locations").at(0);
  put.erase("note");
  EXPECT_EQ(
      put,
      json::parse(
          R"({"line": 26, "column": 13, "rank": 0, "block": 0, "op": 3, "name": "put", "pointer": "/gpus/0/threadblocks/0/ops/3"})"));
  EXPECT_THAT(
      run("planverify verify race.json").out,
      AllOf(StartsWith("error[race]: "), HasSubstr("--> race.json:26 (/gpus/0/threadblocks/0/ops/3)\n"),
            ContainsRegex("26 \\| put +rank 0, block 0, op 3"), HasSubstr("= why:"), HasSubstr("= help:")));
  EXPECT_THAT(run("tr -d ' \\n' <race.json | planverify verify -").out, ContainsRegex("1:[0-9]+ \\| put"));
}

TEST_F(Verify, AllowingAnErrorChangesOnlyTheExitStatus) {
  prepare(R"((echo '<?xml version="1.0"?>'; cat ring.xml) >declared.xml)");
  EXPECT_EQ(run("planverify verify --allow race declared.xml").status, 1);
  const Outcome outcome = run("planverify verify --allow race,runtime declared.xml --format json");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.plan().at("verdict"), "faulty");
}

TEST_F(Verify, AllowingLaunchHazardsProvesUnderAnAssumption) {
  prepare(
      "planverify gen allpairs --ranks 2 --collective allgather --protocol ll | sed s/true/false/ "
      ">single.json");
  EXPECT_EQ(run("planverify verify single.json").status, 1);
  const Outcome outcome = run("planverify verify --allow launch single.json");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr(": proved: "), ContainsRegex("assumes: [^\n]*barrier")));
}

TEST_F(Verify, DenyingAWarningMakesThePlanFaulty) {
  prepare(R"(sed 's|</gpu>|<copy i_off="0" o_off="0"/>&|' ring.xml >copy.xml)");
  EXPECT_EQ(run("planverify verify copy.xml").status, 0);
  const Outcome outcome = run("planverify verify --deny runtime copy.xml --format json");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.plan().at("verdict"), "faulty");
  EXPECT_EQ(outcome.plan().at("findings").at(0).at("severity"), "error");
}

TEST_F(Verify, OnlyANamedMachineLimitsTheProof) {
  prepare("planverify gen ring --ranks 9 -o nine.json");
  EXPECT_EQ(run("planverify nine.json --bytes 144").status, 0);
  EXPECT_THAT(run("planverify verify nine.json --topology h100-ndv5").out, StartsWith("error[limit]"));
}

TEST_F(Verify, TheWorstOutcomeDecidesTheExitStatus) {
  prepare(kMakeHang);
  prepare("sed s/allreduce/mystery/ ring.json >mystery.json");
  EXPECT_EQ(run("planverify verify mystery.json ring.json").status, 3);
  EXPECT_EQ(run("planverify verify mystery.json --collective allreduce").status, 0);
  EXPECT_EQ(run("planverify verify hang.xml mystery.json ring.json").status, 1);
  const Outcome all = run("planverify verify absent.json hang.xml mystery.json ring.json");
  EXPECT_EQ(all.status, 2);
  EXPECT_THAT(all.out, testing::EndsWith("4 plans: 1 faulty, 1 invalid, 1 proved, 1 undecided\n"));
}

TEST_F(Verify, RunningOutOfTimeIsUndecided) {
  EXPECT_EQ(run("planverify verify ring.json --timeout 0ms").status, 3);
  EXPECT_EQ(run("planverify verify ring.json --timeout 2min").status, 0);
}

TEST_F(Verify, EachPlansObligationsGetAFolder) {
  prepare("planverify verify ring.json ring.xml --engine z3 --bytes 1K --emit-smt2 out");
  EXPECT_EQ(run("dirname out/*/*.smt2 | uniq").out, "out/1-ring\nout/2-ring\n");
}

TEST_F(Output, ALongListOfLocationsStaysShort) {
  const Outcome outcome = run(
      R"(planverify gen ring --ranks 30 --format xml | sed '/type="s"/d' | planverify sim - --bytes 3000)");
  EXPECT_THAT(outcome.out, HasSubstr("... 20 more"));
  EXPECT_LT(std::ranges::count(outcome.out, '\n'), 25);
}

}  // namespace
}  // namespace planverify::tools
