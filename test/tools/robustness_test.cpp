// Files as users save them, input past the limits, output that fails, and commands that are interrupted.
#include <gmock/gmock.h>

#include "test/tools/shell.h"

namespace planverify::tools {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// The folder also has a file of each other kind that is read.
class Reading : public ShellTest {
 protected:
  void SetUp() override {
    ShellTest::SetUp();
    prepare(R"sh(
      printf 'schema: 1\nname: lab \xF0\x9F\x9A\x80\nextends: h200\nparameters:\n  link.latency: 3 \xC2\xB5s\n' >machine.yml
      printf 'topology: [Ring]\nnpus_count: [4]\nbandwidth: [50]\nlatency: [500]\n' >astra.yml
      printf '3 2 1 0 2 H100\n2\n0 2 800Gbps 1us 0\n1 2 800Gbps 1us 0\n' >simai.txt
      printf '\tGPU0\tGPU1\nGPU0\tX\tNV2\nGPU1\tNV2\tX\n' >matrix.txt
      printf '<system>\n<cpu>\n<pci busid="1" class="0x0302" link_width="8"/>\n</cpu>\n</system>\n' >nccl.xml
      printf 'bytes,time_us\n1K,11.5\n4096,12.5\n' >table.csv
      printf '# size count type time algbw busbw\n1024 256 float 11.5 0.1 0.1\n' >timings.log)sh");
  }
};

TEST_F(Reading, EveryKindOfFileMeansTheSameHoweverItWasSaved) {
  constexpr std::string_view kPlan = "planverify $f --format json";
  constexpr std::string_view kMachine = "planverify topo show $f --format json";
  constexpr std::string_view kTimings = "planverify calibrate $f --plan ring.xml --fit none --format json";
  for (const auto& [file, command] :
       {std::pair("ring.json", kPlan), std::pair("ring.xml", kPlan), std::pair("machine.yml", kMachine),
        std::pair("astra.yml", kMachine), std::pair("simai.txt", kMachine), std::pair("matrix.txt", kMachine),
        std::pair("nccl.xml", kMachine), std::pair("table.csv", kTimings),
        std::pair("timings.log", kTimings)}) {
    const auto resultOf = [&, file = file, command = command](std::string_view save, std::string_view name) {
      const Outcome outcome =
          run(fmt::format("f={}; {{ {}; }} <{} >$f; {} | sed s/$f/NAME/g", name, save, file, command));
      EXPECT_EQ(outcome.status, 0) << file << ", " << save << ": " << outcome.err;
      return outcome.out;
    };
    const std::string expected = resultOf("cat", "plain");
    for (const char* save : {R"(printf '\xEF\xBB\xBF'; cat)", R"(sed 's/$/\r/')", "head -c -1",
                             R"(printf '\xFF\xFE'; sed 's/$/\r/' | iconv -f UTF-8 -t UTF-16LE)",
                             R"(printf '\xFE\xFF'; iconv -f UTF-8 -t UTF-16BE)"}) {
      EXPECT_EQ(resultOf(save, "données"), expected) << file << ", " << save;
    }
    if (command != kPlan) {
      EXPECT_EQ(resultOf("gzip", "packed"), expected) << file;
    }
  }
}

TEST_F(Reading, TimingsMayBePastedFromAPage) {
  prepare(
      R"(sed 's/ /\xC2\xA0/g' timings.log >pasted.log; sed '1s/.*/Bytes,Time (us)/' table.csv >pasted.csv)");
  EXPECT_THAT(run("planverify calibrate pasted.log pasted.csv --plan ring.xml --fit none").out,
              HasSubstr("against 3 timings"));
}

TEST_F(Reading, TheOrderOfKeysMeansNothing) {
  prepare("planverify topo show mi250x --format machine -o machine.json");
  for (const char* file : {"ring.json", "machine.json"})
    prepare(
        fmt::format("cat >sorted-{} <<'END'\n{}\nEND", file, nlohmann::json::parse(contentOf(file)).dump(1)));
  EXPECT_EQ(run("planverify - --topology sorted-machine.json <sorted-ring.json").out,
            run("planverify - --topology machine.json <ring.json").out);
}

TEST_F(Reading, UnitsMeanWhatTheySayEverywhere) {
  prepare("planverify gen allpairs --ranks 4 --instances 16 -o wide.json");
  const auto timeWith = [&](std::string_view options) {
    const Outcome outcome = run(fmt::format("planverify sim wide.json --format json {}", options));
    EXPECT_EQ(outcome.status, 0) << options << ": " << outcome.err;
    return outcome.plan().at("timings").at(0).at("time_us").get<double>();
  };
  const double expected = timeWith("--bytes 1048576 --set link.bandwidth=50000000000B/s");
  EXPECT_GT(expected, timeWith("--bytes 1048576"));
  for (const char* size : {"1m", "1MiB", "'1 MB'", "1024k", "1.048576e6"})
    EXPECT_EQ(timeWith(fmt::format("--bytes {} --set link.bandwidth=50GB/s", size)), expected) << size;
  for (const char* rate : {"400Gb/s", "50 GB/s", "400 Gbps", "400Gbit/s", "50\u00A0GB/s", "5e10 B/s"}) {
    for (const char* form :
         {"--set 'link.bandwidth={}'", "--set 'switch0.bandwidth={}'",
          "--topology <(echo '{{schema: 1, extends: h100-ndv5, parameters: {{link.bandwidth: {}}}}}')"}) {
      EXPECT_EQ(timeWith("--bytes 1M " + fmt::format(fmt::runtime(form), rate)), expected) << form << rate;
    }
  }
  for (const char* delay : {"20\u00B5s", "20\u03BCs", "0.00002..0.00003s:2"})
    EXPECT_EQ(timeWith(fmt::format("--bytes 1K --delay 1={}", delay)), timeWith("--bytes 1K --delay 1=20us"));
  EXPECT_EQ(
      run("planverify replay ring.xml --topology h200 --bytes 1K --samples 0 --timeout 2m --watchdog 2m")
          .status,
      0);
  EXPECT_THAT(run("planverify sim ring.xml --bytes '1024 2048'").err, HasSubstr("is not a size"));
}

class Limits : public ShellTest {
 protected:
  /// With too little memory and CPU time to do what is asked, so that only a prompt refusal passes.
  void expectRefusals(std::initializer_list<std::pair<const char*, const char*>> cases) const {
    // AddressSanitizer reserves terabytes of address space.
    const char* const caps = SANITIZED ? "" : "ulimit -v 2097152 -t 20";
    for (const auto& [script, reason] : cases) {
      const Outcome outcome = run(fmt::format("{}\nset +o pipefail; {}", caps, script));
      EXPECT_EQ(outcome.status, 2) << script;
      EXPECT_THAT(outcome.err, HasSubstr(reason)) << script;
    }
  }
};

TEST_F(Limits, WhatIsHugeOrEndlessIsRefusedUnread) {
  prepare("truncate -s 3G weights; truncate -s 4G huge");
  expectRefusals({{"planverify /dev/zero", "binary"},
                  {"planverify weights", "binary"},
                  {"planverify huge", "limit of 4 GiB"},
                  {"yes | planverify -", "expected '{'"},
                  {"planverify topo show /dev/zero", "binary"},
                  {"planverify topo show weights", "limit of 16 MiB"},
                  {"planverify topo show <(yes)", "limit of 16 MiB"},
                  {"planverify topo show <(planverify gen ring --ranks 90)", "this is no machine file"},
                  {"planverify calibrate /dev/urandom --plan ring.xml", "binary"},
                  {"planverify calibrate weights --plan ring.xml", "limit of 256 MiB"},
                  {"seq 9999 | gzip | head -c 999 | planverify calibrate - --plan ring.xml", "cut short"}});
}

TEST_F(Limits, OfFilesAreNamed) {
  prepare(R"(for i in {1..9}; do echo "{schema: 1, extends: m$((i + 1))}" >m$i; done)");
  expectRefusals(
      {{R"(sed 's/ngpus="4"/ngpus="65537"/' ring.xml | planverify -)", "to 65536"},
       {R"(sed 's/cnt="1"/cnt="2097153"/' ring.xml | planverify -)", "to 2097152"},
       {R"(echo "{\"gpus\": [$(printf '{},%.0s' {1..65536}){}]}" | planverify -)", "to 65536 ranks"},
       {R"(yes '{"a":' | head -n 100000 | planverify -)", "more than 64 deep"},
       {"yes '<a>' | head -n 100000 | planverify -", "more than 64 deep"},
       {"(echo '<system><cpu>'; yes '<pci>' | head -n 99999; yes '</pci>' | head -n 99999; echo "
        "'</cpu></system>') | planverify topo show -",
        "more than 64 deep"},
       {"(echo schema:; yes ' [' | head -n 100000) | planverify topo show -", "64 deep"},
       {"planverify topo show m1", "over 8 deep"},
       {"echo '{schema: 1, links: [[gpu0..9999, gpu0..9999]]}' | planverify topo show -",
        "limit of 2000000"}});
}

TEST_F(Limits, TheMostRanksAreDecided) {
  prepare(R"({
    head -1 ring.xml | sed 's/"4"/"65536"/g'
    printf '<gpu id="%d" i_chunks="1" o_chunks="65536" s_chunks="0"/>\n' {0..65535}
    echo '</algo>'; } >idle.xml)");
  const Outcome outcome = run("ulimit -t 100; planverify verify idle.xml --runtime ideal");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, HasSubstr("error[wrong-result]"));
}

TEST_F(Limits, BillionsOfTripsAreNotSimulatedOneByOne) {
  // The second block's semaphore starts open, or it waits for its own release.
  const auto timeWith = [&](int permits) {
    return run(fmt::format("ulimit -t 20; sed s/PERMITS/{}/ <<'END' | planverify sim - --runtime ideal "
                           "--bytes 64G --format "
                           "json\n{}\nEND",
                           permits, R"(
      {"name": "a", "collective": "allreduce", "protocol": "Simple", "inplace": true, "gpus": [
       {"id": 0, "input_chunks": 1, "output_chunks": 1, "scratch_chunks": 0,
        "semaphores": [{"init_value": PERMITS}, {"init_value": 0}],
        "remote_buffers": [], "channels": [], "threadblocks": [
         {"id": 0, "channels": [], "remote_buffer_refs": [], "ops": [
           {"name": "pipeline", "iter_context": {"unit_size": 16, "num_chunks": 1}, "ops": [
             {"name": "sem_release", "semaphore_ids": [1]}, {"name": "sem_acquire", "semaphore_ids": [1]}]}]},
         {"id": 1, "channels": [], "remote_buffer_refs": [], "ops": [
           {"name": "sem_acquire", "semaphore_ids": [0]}, {"name": "sem_release", "semaphore_ids": [0]}]}]}]})"))
        .plan();
  };
  const double trips = 64.0 * (1 << 30) / 16;
  EXPECT_THAT(timeWith(1).at("timings").at(0).at("time_us").get<double>() / trips,
              AllOf(testing::Gt(0.01), testing::Lt(10)));
  const nlohmann::json finding = timeWith(0).at("findings").at(0);
  EXPECT_EQ(finding.at("kind"), "deadlock");
  EXPECT_EQ(finding.at("min_bytes"), 4096 * 16);
}

TEST_F(Limits, OfOptionsAreNamed) {
  expectRefusals({{"planverify sim ring.xml --bytes 257G", "256 GiB"},
                  {"planverify sim ring.xml --nodes 65537", "to 65536"},
                  {"planverify sim ring.xml --set nodes=99999999999", "limit of 65536"},
                  {"planverify sim ring.xml --nodes 65536 --topology mi300x", "limit of 2000000"},
                  {"planverify sim ring.xml --nodes 2 --set nic.count=65536", "limit of 64 for each device"},
                  {"planverify sim ring.xml --set link.bandwidth=1e300GB/s", "limits of a rate"},
                  {"planverify sim ring.xml --set link.latency=1..2us:1000 --delay 0=1..2us:101",
                   "over 100000 scenarios"},
                  {"planverify sim ring.xml --mapping tp=4,pp=65536 --group tp", "limit is 65536"},
                  {"planverify gen ring --ranks 65537", "to 65536"},
                  {"planverify gen port-ring --ranks 65536", "limit of 50000000 ops"},
                  {"planverify gen switch-direct --ranks 65536 --blocks 1024", "limit of 50000000 ops"},
                  {"planverify gen allpairs --ranks 256 --instances 1024", "limit of 50000000 ops"},
                  {"planverify gen allpairs --ranks 4096", "limit of 4 GiB"}});
}

TEST_F(Limits, RunningOutOfMemoryIsACleanError) {
  if (SANITIZED) GTEST_SKIP() << "AddressSanitizer cannot run under a cap on memory";
  expectRefusals(
      {{"ulimit -v 200000; (echo '{'; yes) | planverify -", "out of memory"},
       {"ulimit -v 200000; planverify topo show h200 --nodes 65536", "out of memory"},
       {"ulimit -v 200000; planverify gen ring --ranks 700 --format xml | planverify -", "out of memory"},
       {"planverify replay ring.xml --bytes 1G", "give a smaller --bytes"}});
  // Each library has its own way to fail, and the cap decides which one meets it.
  prepare("planverify gen ring --ranks 60 -o large.json");
  for (const char* arguments : {"verify large.json", "verify ring.json --engine z3 --bytes 64",
                                "topo show h200 --nodes 1000 --format json"}) {
    const Outcome outcome = run(fmt::format(
        "for mib in {{44..116..4}}; do (ulimit -v $((mib << 10)); planverify {} >/dev/null && echo done) "
        "2>&1 && break; done | grep -v -e 'error: out of memory' -e 'error while loading' -e '^done$'",
        arguments));
    EXPECT_EQ(outcome.out + outcome.err, "") << arguments;
  }
}

using Writing = ShellTest;

TEST_F(Writing, ToAFullDiskOrAClosedPipeFailsEveryCommandCleanly) {
  prepare(
      R"(printf 'bytes,time_us\n1K,11.5\n' >table.csv; echo '{schema: 1, plans: ring.xml, topology: h200}' >suite.yml)");
  const auto expectFailure = [&](const std::string& script, std::string_view reason) {
    const Outcome outcome = run(script);
    EXPECT_EQ(outcome.status, 2) << script;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("planverify: error: cannot write"), HasSubstr(reason)))
        << script;
  };
  constexpr std::string_view kCalibrate = "calibrate table.csv --plan ring.xml --fit none";
  for (const std::string_view arguments : std::initializer_list<std::string_view>{
           "--help", "--version", "ring.json", "verify ring.xml --format json",
           "sim ring.xml --format csv --set link.latency=1us,2us",
           "replay ring.xml --topology h200 --bytes 1K --samples 0", "topo list", "topo show h200",
           "gen ring", "fix ring.xml", "explain race", "check suite.yml", kCalibrate}) {
    expectFailure(fmt::format("planverify {} >/dev/full", arguments), "No space left");
    expectFailure(fmt::format("exec 3> >(true); wait $!; planverify {} >&3", arguments), "Broken pipe");
  }
  for (const std::string& arguments :
       std::vector<std::string>{"gen ring -o", "fix ring.xml -o", "ring.xml --bytes 1K --html",
                                "topo show h200 -o", "sim ring.xml --bytes 1K --trace",
                                fmt::format("{} -o", kCalibrate), fmt::format("{} --plot", kCalibrate)}) {
    expectFailure(fmt::format("planverify {} /dev/full", arguments), "No space left");
  }
}

TEST_F(Writing, KeepsLinksAndPermissions) {
  prepare(R"(
    umask 027
    mkdir real && echo old >real/a.xml && chmod 604 real/a.xml && ln -s real/a.xml a.xml && ln -s real/b.xml b.xml
    for file in a.xml b.xml; do planverify gen ring --ranks 4 --collective allgather -o $file; done)");
  EXPECT_EQ(run("stat -c '%a %F' a.xml b.xml real/*").out,
            "777 symbolic link\n777 symbolic link\n604 regular file\n640 regular file\n");
  EXPECT_EQ(contentOf("real/a.xml"), contentOf("ring.xml"));
  EXPECT_EQ(contentOf("real/b.xml"), contentOf("ring.xml"));
}

TEST_F(Writing, GoesThroughDescriptorsAndPipes) {
  for (const char* output : {"-o /dev/stdout >>log", "-o /dev/fd/3 3>>log", "-o - >>log",
                             "-o /dev/stdout | cat >>log", "-o >(cat >>log); wait $!"}) {
    prepare(fmt::format("echo first >log; planverify gen ring --ranks 4 {}", output));
    EXPECT_EQ(contentOf("log"), "first\n" + contentOf("ring.json")) << output;
  }
}

TEST_F(Writing, SaysWhyItCannot) {
  prepare("mkdir folder; ln -s loop loop");
  for (const auto& [file, reason] :
       {std::pair("folder", "Is a directory"), std::pair("loop", "Too many levels"),
        std::pair("absent/plan.json", "No such file")}) {
    const Outcome outcome = run(fmt::format("planverify gen ring -o {}", file));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(fmt::format("cannot write {}: {}", file, reason)));
  }
}

class Interrupting : public ShellTest {
 protected:
  /// Sends the signal once `ready` holds. Prints the status when no process has standard output open any
  /// more.
  [[nodiscard]] std::string statusAfter(std::string_view signal, std::string_view arguments,
                                        std::string_view ready) const {
    return run(fmt::format(R"({{
        env --default-signal=INT planverify {} &
        until {} || ! kill -0 $!; do sleep 0.01; done
        kill -{} $!; wait $!; echo $?
      }} | cat)",
                           arguments, ready, signal))
        .out;
  }
};

TEST_F(Interrupting, LeavesTheOldFileAndNoOther) {
  prepare("mkdir out; echo old >out/plan.json");
  for (const auto& [signal, status] :
       {std::pair("INT", "130\n"), std::pair("TERM", "143\n"), std::pair("HUP", "129\n")}) {
    EXPECT_EQ(statusAfter(signal, "gen ring --ranks 1500 -o out/plan.json", "test -s out/.*.tmp"), status);
    EXPECT_EQ(run("ls -A out; cat out/plan.json").out, "plan.json\nold\n");
  }
}

TEST_F(Interrupting, EndsTheWorkers) {
  EXPECT_EQ(
      statusAfter("TERM", "sim ring.xml --exact --bytes 256G --jobs 3 --set link.bandwidth=1..100GB/s:99999",
                  R"(grep -qs "^PPid:.$!$" /proc/[0-9]*/status)"),
      "143\n");
}

TEST_F(Interrupting, EndsTheSolverWithNoVerdict) {
  prepare("planverify gen allpairs --ranks 8 --instances 4 -o slow.json");
  // The second thread is the timer of Z3's first question.
  EXPECT_EQ(statusAfter("INT", "verify --engine z3 slow.json", "test $(ls /proc/$!/task | wc -l) = 2"),
            "130\n");
}

using ProgressLine = ShellTest;

TEST_F(ProgressLine, ShowsOnATerminalAndIsErased) {
  const Outcome outcome = run(R"(
    mkfifo late.json
    TERM=xterm script -qfec 'planverify verify ring.xml late.json' screen &
    until grep -qs 'reading late.json' screen || ! kill -0 $!; do sleep 0.05; done
    cat ring.json >late.json; wait $!)");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, AllOf(testing::ContainsRegex("\r\033\\[K1 of 2 plans[^\r]*: reading late.json"),
                                 HasSubstr("\r\033[K\r\nlate.json: proved")));
  EXPECT_THAT(run("(sleep 1.3; cat ring.json) | planverify verify /dev/stdin").err, testing::IsEmpty());
}

}  // namespace
}  // namespace planverify::tools
