// The what-if options, parallel layouts and topo show, through the command line.
#include <gmock/gmock.h>

#include "test/tools/shell.h"

namespace planverify::tools {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

class WhatIf : public ShellTest {
 protected:
  [[nodiscard]] json planOf(const std::string& arguments) const {
    const Outcome outcome = run("planverify sim --format json " + arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.plan();
  }

  template <class Value = double>
  [[nodiscard]] std::vector<Value> column(const std::string& arguments, const char* field = "time_us") const {
    std::vector<Value> values;
    const json plan = planOf(arguments);
    for (const json& timing : plan.at("timings")) values.push_back(timing.at(field));
    return values;
  }
};

/// Each rank of ring.xml sends 3/4 of the message, 75 MB, over links so slow that nothing else matters.
const std::string kSlowRing =
    "ring.xml --bytes 100000000 --set link.bandwidth=100MB/s --set nic.bandwidth=50MB/s ";
constexpr double kOverLink = 750'000;

auto about(double microseconds) { return DoubleNear(microseconds, 0.02 * microseconds); }

TEST_F(WhatIf, SweepsInTheOrderAsked) {
  EXPECT_THAT(column("ring.xml --bytes 100000000 --set link.bandwidth=100MB/s,400Mb/s"),
              ElementsAre(about(kOverLink), about(2 * kOverLink)));
  EXPECT_THAT(column<std::string>("ring.xml --bytes 1K,2K --delay 0=1..2us --set nodes=1", "scenario"),
              ElementsAre("delay.rank0=1us nodes=1", "delay.rank0=1us nodes=1", "delay.rank0=2us nodes=1",
                          "delay.rank0=2us nodes=1"));
  EXPECT_THAT(column(kSlowRing + "--set nodes=1,2"), ElementsAre(about(kOverLink), about(2 * kOverLink)));
  EXPECT_THAT(column(kSlowRing + "--set node.devices=2 --set nic.count=1 --placement default,round-robin"),
              ElementsAre(about(2 * kOverLink), about(4 * kOverLink)));
  EXPECT_THAT(
      column(kSlowRing + "--nodes 4 --set fabric=fat-tree --set fabric.leaf_nodes=1 --set nic.count=1 "
                         "--set fabric.oversubscription=1,3:1"),
      ElementsAre(about(2 * kOverLink), about(6 * kOverLink)));
  EXPECT_THAT(column(kSlowRing + "--nodes 4 --set node0..3.nic0.bandwidth=100MB/s"),
              ElementsAre(about(kOverLink)));
}

TEST_F(WhatIf, SlowsFailsAndDelays) {
  EXPECT_THAT(column(kSlowRing + "--topology mi300x --slow gpu1-gpu2=50% --slow gpu0-gpu2=100%,1%"),
              ElementsAre(about(2 * kOverLink), about(2 * kOverLink)));
  const std::vector<double> slowed = column("ring.xml --bytes 256M --slow gpu2=1,0.1");
  EXPECT_GT(slowed.at(1), 8 * slowed.at(0));
  const std::vector<double> late = column("ring.json --bytes 1M --delay rank2=0,1ms");
  EXPECT_THAT(late.at(1) - late.at(0), about(1000));

  // Rank 1's traffic goes round by gpu0, against the ring's direction, and then over a slow link.
  EXPECT_THAT(column(kSlowRing + "--topology mi300x --slow gpu0-gpu2=25% --fail none,gpu1-gpu2"),
              ElementsAre(about(kOverLink), about(4 * kOverLink)));
  const Outcome cut = run("planverify sim ring.xml --bytes 1M --fail gpu1-switch0,gpu7 --format json");
  EXPECT_EQ(cut.status, 2);
  EXPECT_THAT(cut.err,
              HasSubstr("with fail=gpu1-switch0, the plan needs a route from gpu0 (rank 0) to gpu1"));
  EXPECT_EQ(cut.plan().at("timings").at(0).at("scenario"), "fail=gpu7");
  EXPECT_TRUE(cut.plan().at("scenarios").at(0).contains("error"));
}

TEST_F(WhatIf, DsaStartsLaterAndCopiesFasterThanACore) {
  const std::vector<double> times =
      column("ring.xml --topology xeon-dsa --bytes 1K,64M --set block.copies=threads,engine");
  EXPECT_GT(times.at(2), times.at(0) + 3 * 3.9);
  EXPECT_LT(times.at(3), times.at(1));
}

TEST_F(WhatIf, GivesTheSameBytesOnAnyNumberOfCores) {
  const std::string sweep =
      "planverify sim ring.xml ring.json --bytes 1K,3M --topology dgx1-v100 --placement random:20 "
      "--set link.latency=1..4us --format json --jobs ";
  const Outcome alone = run(sweep + "1");
  EXPECT_EQ(alone.plan().at("timings").size(), 160);
  EXPECT_EQ(run(sweep + "5").out, alone.out);
  const json plan = alone.plan();
  for (const json& timing : plan.at("timings")) EXPECT_GE(timing.at("time_us"), timing.at("bound_us"));
}

TEST_F(WhatIf, GroupsRunAtOnceAndContend) {
  const std::string layout = kSlowRing + "--set nic.count=1 --group ";
  EXPECT_EQ(planOf(layout + "cp --mapping tp=2,cp=4").at("groups"), json::parse("[[0,1,2,3],[4,5,6,7]]"));
  EXPECT_THAT(column(layout + "cp --mapping tp=4,cp=4"), ElementsAre(about(kOverLink)));
  // Each of the four tp groups then crosses the one NIC of both nodes.
  EXPECT_THAT(column(layout + "tp --mapping tp=4,cp=4"), ElementsAre(about(8 * kOverLink)));
  EXPECT_THAT(column(layout + "tp --mapping tp=4,cp=4,order=older"), ElementsAre(about(kOverLink)));
  EXPECT_THAT(column(layout + "tp --mapping tp=4,gpus_per_node=2"), ElementsAre(about(2 * kOverLink)));
  prepare(
      "planverify gen ring --ranks 2 -o two.json; planverify gen allpairs --ranks 2 --protocol ll -o "
      "ll.json");
  for (const std::string plan : {"two.json", "ll.json"}) {
    EXPECT_EQ(column(plan + " --mapping tp=2,pp=3 --group tp", "busbw_gbps"), column(plan, "busbw_gbps"));
  }
}

TEST_F(WhatIf, NamesTheFastestPlanAndTheCrossover) {
  prepare("planverify gen ring --protocol ll -o ll.xml; planverify gen ring -o simple.xml");
  const std::string both = "planverify sim ll.xml simple.xml ring.xml --topology mi300x ";
  const json comparisons = run(both + "--format json").json().at("comparisons");
  ASSERT_EQ(comparisons.size(), 1);
  EXPECT_EQ(comparisons[0].at("fastest").front().at("file"), "ll.xml");
  EXPECT_EQ(comparisons[0].at("fastest").back().at("file"), "simple.xml");
  const std::int64_t bytes = comparisons[0].at("crossovers").at(0).at("bytes");
  const std::string around = fmt::format(" --topology mi300x --bytes {},{}", bytes * 98 / 100, bytes);
  const std::vector<double> ll = column("ll.xml" + around);
  const std::vector<double> simple = column("simple.xml" + around);
  EXPECT_LE(ll.at(0), simple.at(0));
  EXPECT_GT(ll.at(1), simple.at(1));
  EXPECT_THAT(run(both).out, HasSubstr("crossover: simple.xml takes over from ll.xml"));

  prepare("mv ll.xml '=a,\"b.xml'");
  EXPECT_EQ(
      run("planverify sim =a* simple.xml --bytes 1K --set nodes=1 --format csv | sed -E 's/,1024,.*,/,...,/'")
          .out,
      "file,topology,nodes,bytes,time_us,algbw_gbps,busbw_gbps,bound_us,assumed_values,fastest\n"
      "\"'=a,\"\"b.xml\",h100-ndv5,1,...,1\nsimple.xml,h100-ndv5,1,...,0\n");
}

TEST_F(WhatIf, SaysWhichAssumedValuesATimeRestsOn) {
  const auto assumed = [&](const std::string& options) {
    return planOf("ring.xml --bytes 1M --topology kunlun-p800 " + options).at("assumed").dump();
  };
  EXPECT_THAT(assumed(""),
              AllOf(HasSubstr("link.bandwidth"), Not(HasSubstr("nic.")), Not(HasSubstr("mscclpp."))));
  EXPECT_THAT(assumed("--nodes 2 --set link.bandwidth=30GB/s"),
              AllOf(HasSubstr("nic.bandwidth"), Not(HasSubstr("link.bandwidth"))));
}

TEST_F(WhatIf, RefusesWhatWouldMislead) {
  for (const auto& [options, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"--set nic.bandwidth=25", "not a rate"},
           {"--set fabric.oversubscription=2", "the fabric is flat"},
           {"--set link.latency=1us --set link.latency=2us", "given twice"},
           {"--set link.latency=1..1000ns --delay 0=1..1000ns", "over 100000 scenarios"},
           {"--fail gpu0-gpu1", "gpu0 is linked to switch0"},
           {"--fail gpu0..5", "has 2 without gpu0..5"},
           {"--slow nic0=2x", "share of its rate"},
           {"--delay 4=1us", "the ranks are 0 to 3"},
           {"--placement 0,1,1,2", "device 1 twice"},
           {"--placement 0,1", "2 devices for 4 ranks"},
           {"--mapping tp=4", "needs --group"},
           {"--mapping tp=2,pp=4 --group tp", "the plan has 4 ranks and a tp group has 2"}}) {
    const Outcome outcome = run(fmt::format("planverify sim ring.xml {}", options));
    EXPECT_EQ(outcome.status, 2) << options;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

TEST_F(WhatIf, EveryCommandTakesAMachineFile) {
  prepare(R"(mkdir lab; printf '\tGPU0\tGPU1\nGPU0\tX\tNV12\nGPU1\tNV12\tX\n' >lab/smi.txt
             printf 'schema: 1\nname: <lab>\nextends: smi.txt\nbase: a100-ndv4\n' >lab/m.yml
             printf 'schema: 1\nextends: loop.yml\n' >loop.yml)");
  for (const std::string command : {"", "verify"}) {
    const Outcome outcome = run("planverify " + command + " ring.json --topology lab/m.yml");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out, HasSubstr("devices of <lab> that cannot map each other"));
  }
  EXPECT_EQ(run("planverify ring.xml ring.xml --topology <(cat lab/smi.txt)").status, 0);
  EXPECT_THAT(
      run("planverify topo show lab/smi.txt").out,
      AllOf(HasSubstr("filled in: What the file leaves out is as on a100-ndv4"), HasSubstr("X    274")));
  EXPECT_EQ(
      run("planverify topo show lab/m.yml -o m.svg && xmllint --xpath 'count(//*[.=\"<lab>\"])' m.svg").out,
      "1\n");
  prepare("planverify topo show lab/m.yml --format machine -o flat.json");
  EXPECT_EQ(column("ring.xml --topology flat.json"), column("ring.xml --topology lab/m.yml"));
  EXPECT_THAT(run("planverify topo show loop.yml").err, HasSubstr("circle"));
}

}  // namespace
}  // namespace planverify::tools
