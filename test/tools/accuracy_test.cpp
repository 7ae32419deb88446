// `calibrate` from files, `--why` and `--trace`, and the presets against published timings.
#include <gmock/gmock.h>

#include "test/tools/shell.h"

namespace planverify::tools {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

using Why = ShellTest;

TEST_F(Why, TheCriticalPathAddsUpAndPointsIntoTheFile) {
  const std::string command = "planverify sim ring.xml --bytes 1K,64M --why";
  const Outcome outcome = run(command + " --format json");
  const json timings = outcome.plan().at("timings");
  for (const json& timing : timings) {
    const json& why = timing.at("why");
    double total = why.at("launch_us");
    for (const json& op : why.at("critical_path")) {
      for (const char* cost : {"latency_us", "waiting_us", "bytes_us"}) total += op.at(cost).get<double>();
      EXPECT_THAT(run(fmt::format("sed -n {}p ring.xml", op.at("line").get<int>())).out,
                  HasSubstr(fmt::format("type=\"{}\"", op.at("name").get<std::string>())));
    }
    EXPECT_NEAR(total, timing.at("time_us").get<double>(), 1e-3);
    EXPECT_THAT(timing.at("bottleneck").get<std::string>(), HasSubstr("block"));
  }
  EXPECT_EQ(timings[1]["why"]["doubling"][0]["class"], "block");
  EXPECT_GT(timings[1]["why"]["doubling"][0]["speedup"], 1.8);
  EXPECT_EQ(run(command + " --format json").out, outcome.out);
  EXPECT_THAT(run(command).out, HasSubstr("# Why 64 MiB takes"));
}

TEST_F(Why, ATraceEndsWithTheLaunchAndIsReproducible) {
  const Outcome outcome = run("planverify sim ring.json --bytes 1M --trace a.json --format json");
  const json trace = json::parse(contentOf("a.json"));
  double end = 0;
  std::size_t rates = 0;
  for (const json& event : trace.at("traceEvents")) {
    if (event.at("ph") == "X")
      end = std::max(end, event.at("ts").get<double>() + event.at("dur").get<double>());
    rates += event.at("ph") == "C" ? 1 : 0;
  }
  EXPECT_NEAR(end, outcome.plan()["timings"][0]["time_us"].get<double>(), 0.002);
  EXPECT_GT(rates, 8);
  EXPECT_EQ(run("planverify sim ring.json --bytes 1M --trace b.json && cmp a.json b.json").status, 0);
  EXPECT_THAT(run("planverify sim ring.json ring.xml --trace a.json").err, HasSubstr("one plan"));
}

class Calibrate : public ShellTest {
 protected:
  [[nodiscard]] json groupsOf(const std::string& arguments) const {
    const Outcome outcome = run("planverify calibrate --format json " + arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.json().at("groups");
  }
  [[nodiscard]] std::vector<double> timesIn(const std::string& arguments) const {
    std::vector<double> times;
    const json groups = groupsOf("--fit none " + arguments);
    for (const json& timing : groups.at(0).at("timings")) times.push_back(timing.at("measured_us"));
    return times;
  }
};

TEST_F(Calibrate, RecoversTheMachineThatMadeTheTimings) {
  prepare(R"(
    echo '{"schema": 1, "extends": "mi300x", "parameters": {"link.bandwidth": "30 GB/s", "msccl.launch": "20 us"}}' >true.json
    planverify gen ring --instances 8 -o wide.xml
    echo plan,bytes,time_us >t.csv
    for plan in ring.xml wide.xml; do
      planverify sim $plan --topology true.json --bytes 1K,64K,4M,64M | awk -v p=$plan '$1 ~ /^[0-9]+$/ {print p "," $1 "," $2}' >>t.csv
    done)");
  const std::string command =
      "planverify calibrate t.csv --topology mi300x --format json --fit "
      "link.bandwidth,msccl.launch,nic.latency";
  const Outcome outcome =
      run(command + " --hold-out 2 -o fitted.json --plot plot.svg && xmllint --noout plot.svg");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const json report = outcome.json();
  ASSERT_EQ(report["parameters"].size(), 2);  // No timing depends on the NICs.
  EXPECT_NEAR(std::stod(report["parameters"][0]["fitted"].get<std::string>()), 30, 0.3);
  EXPECT_NEAR(std::stod(report["parameters"][1]["fitted"].get<std::string>()), 20'000, 600);
  const json& group = report["groups"][0];
  EXPECT_LT(group["fitted"]["mean_error"], 0.01);
  // Only the wide ring fills a link, so the fit without it cannot learn the link's rate.
  EXPECT_LT(group["held_out"]["worst_error"], -0.25);
  EXPECT_EQ(group["held_out"]["worst_plan"], "wide.xml");
  EXPECT_EQ(run(command + " --hold-out 2").out, outcome.out);
  EXPECT_EQ(run("planverify sim wide.xml --topology fitted.json --bytes 64M --format json")
                .plan()["timings"][0]["time_us"],
            group["timings"].back()["fitted_us"]);
}

TEST_F(Calibrate, TakesTheHalfOfALogThatThePlanRan) {
  prepare(R"(cat >a.log <<'END'
#                          in-place                       out-of-place
#   size  count     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong
    1024    256                                      11.5    0.09    0.07       0
host:1:1 [0] NCCL INFO Launch mode Parallel
    2048    512     20.0    0.10    0.08       0
    4096   1024     30.0    0.10    0.08       0     12.5    0.09    0.07       0
    8192   2048     40.0    0.10    0.08       0     13.5    0.09    0.07       7
    8196   2049     50.0    0.10    0.08       0     14.5    0.09    0.07       0
END
    sed 's/^/[1,0]<stdout>:/; s/$/\r/' a.log >b.log)");
  for (const std::string log : {"a.log", "b.log"}) {
    EXPECT_THAT(timesIn(log + " --plan ring.xml"), ElementsAre(11.5, 12.5));
    EXPECT_THAT(timesIn(log + " --plan ring.xml --placement in"), ElementsAre(20, 30, 40));
  }
}

TEST_F(Calibrate, ReadsATableAsASpreadsheetSavesIt) {
  prepare(
      R"(printf '\xEF\xBB\xBFMy timings\r\n\r\n"Bytes";"time_us"\r\n1K;11,5\r\n;\r\n4096; 12.5\r\n' >t.csv)");
  EXPECT_THAT(timesIn("t.csv --plan ring.xml"), ElementsAre(11.5, 12.5));
}

TEST_F(Calibrate, AMistakeNamesItsPlace) {
  prepare(R"(printf 'bytes,time_us\n1K,5\n' >t.csv; printf 'bytes,time_us\n1K,fast\n' >bad.csv)");
  for (const auto& [arguments, message] :
       {std::pair{"t.csv", "t.csv:2: the file does not say which plan"},
        {"bad.csv --plan ring.xml", "bad.csv:2: time_us is 'fast'"},
        {"ring.xml", "ring.xml:1: expected a log"},
        {"t.csv --plan gone.xml", "gone.xml"},
        {"t.csv --plan ring.xml --fit node.devices", "cannot be fitted"},
        {"t.csv --plan ring.xml --hold-out 2", "two plans or two sizes"}}) {
    const Outcome outcome = run(fmt::format("planverify calibrate {}", arguments));
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

class Published : public Calibrate {
 protected:
  void SetUp() override {
    Calibrate::SetUp();
    if (!std::filesystem::is_directory(CORPUS_DIR)) GTEST_SKIP() << "there is no corpus at " CORPUS_DIR;
    prepare("ln -s '" CORPUS_DIR "/measurements' m");
  }
};

TEST_F(Published, LogsOfEveryLayoutAreRead) {
  EXPECT_THAT(timesIn("m/logs/mscclpp-test-allreduce-a100.log --plan port-ring --placement in"),
              ElementsAre(17018));
  EXPECT_THAT(timesIn("m/logs/nccl-tests-mpi-tagged-h100.log --plan 'll-one-phase 28x512'"),
              ElementsAre(5.02, 5.28, 5.45, 5.5, 5.79, 7.36));
  const std::vector<double> old = timesIn("m/logs/nccl-tests-old-allgather-a100.log --plan ring.xml");
  EXPECT_EQ(old.front(), 35.03);
  EXPECT_EQ(old.back(), 33646);
  const std::vector<double> rccl =
      timesIn("m/logs/rccl-tests-allreduce-mi300x.log --plan m/plans/mi300x-xml-ar-pairs-i4-ll.xml.gz");
  EXPECT_EQ(rccl.size(), 23);
  EXPECT_EQ(rccl.front(), 12.0);
}

// These rows are in the presets' fits. tools/accuracy, which takes minutes, gives the error on rows left out.
TEST_F(Published, PresetsLandNearTheirTimings) {
  struct Target {
    const char* table;
    const char* preset;
    const char* certainty;
    std::size_t rows;
    double meanError;
  };
  for (const Target& target : {Target{"mi300x-8", "mi300x", "plan", 498, 0.04},
                               {"mi300x-8", "mi300x", "kernel", 80, 0.09},
                               {"h100-ndv5", "h100-ndv5", "plan", 21, 0.04},
                               {"h100-ndv5", "h100-ndv5", "kernel", 12, 0.06},
                               {"nvswitch8-unnamed", "h100-ndv5", "kernel", 39, 0.06},
                               {"h200-4x8", "h200", "plan", 11, 0.05}}) {
    const json group = groupsOf(fmt::format("m/{}.tsv --topology {} --certainty {} --fit none", target.table,
                                            target.preset, target.certainty))
                           .at(0);
    EXPECT_EQ(group["timings"].size(), target.rows) << group["name"];
    EXPECT_LE(group["fitted"]["mean_error"], target.meanError) << group["name"];
  }
}

}  // namespace
}  // namespace planverify::tools
