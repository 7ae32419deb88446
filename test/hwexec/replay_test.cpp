#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

#include "hwexec/values.h"
#include "test/tools/shell.h"

namespace planverify::hwexec {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;
using tools::Outcome;

TEST(Elements, NarrowFloatsDecodeExactlyAndRoundToTheNearestEven) {
  for (const auto& [element, largest] : {std::pair{Element::Float16, 65504.0},
                                         {Element::Bfloat16, 0x1.FEp127},
                                         {Element::Float8e4m3, 448.0},
                                         {Element::Float8e5m2, 57344.0}}) {
    const int fraction = traitsOf(element).precision - 1;
    const int signAt = 8 * traitsOf(element).bytes - 1;
    const int bias = (1 << (signAt - fraction - 1)) - 1;
    Word bits = 0;
    for (; decodeFloat(bits, element) < largest; ++bits) {
      const int exponent = static_cast<int>(bits >> fraction);
      const auto significand =
          static_cast<double>(bits % (1 << fraction) + (exponent > 0 ? 1 << fraction : 0));
      const double value = std::ldexp(significand, std::max(exponent, 1) - bias - fraction);
      ASSERT_EQ(decodeFloat(bits, element), value);
      ASSERT_EQ(encodeFloat(-value, element), bits | 1 << signAt);
      ASSERT_EQ(encodeFloat((value + decodeFloat(bits + 1, element)) / 2, element), bits + bits % 2);
    }
    EXPECT_EQ(decodeFloat(bits, element), largest);
    EXPECT_TRUE(std::isnan(decodeFloat(0xFFFF, element)));
  }
}

TEST(Elements, OperatorsHeedSignsAndKeepThePoison) {
  EXPECT_EQ(combine(Element::Int8, Operator::Min, 0x01FF, 0x0201), 0x01FF);
  EXPECT_EQ(combine(Element::Uint8, Operator::Min, 0x01FF, 0x0201), 0x0101);
  EXPECT_EQ(combine(Element::Uint8, Operator::Sum, 0x01FF, 0x0201), 0x0300);
  EXPECT_EQ(combine(Element::Float16, Operator::Prod, 0x4000, 0x4200), 0x4600);
  EXPECT_TRUE(
      std::isnan(decodeFloat(combine(Element::Float32, Operator::Max, 0, ~Word{0}), Element::Float32)));
}

TEST(Values, TheBiasIsFoldedInOnceAfterTheReduction) {
  const auto bits = [](double value) { return encodeFloat(value, Element::Float32); };
  for (const auto& [op, result] : {std::pair{Operator::Sum, 10},
                                   {Operator::Prod, 24},
                                   {Operator::Max, 4},
                                   {Operator::Min, 1},
                                   {Operator::Avg, 6}}) {
    const Values values({.op = op, .origin = Origin::AllRanks, .bias = true, .ranks = 3}, 0);
    const Word reduced =
        combine(Element::Float32, op, combine(Element::Float32, op, bits(1), bits(2)), bits(3));
    EXPECT_EQ(values.finish(reduced, bits(4)), bits(result));
  }
}

TEST(Values, AnyOrderOfTermsPassesAndAMissingOneFails) {
  std::mt19937 random(1);
  for (int type = 0; type <= static_cast<int>(Element::Float8e5m2); ++type) {
    for (const Operator op : {Operator::Sum, Operator::Prod, Operator::Min, Operator::Max, Operator::Avg}) {
      for (const std::uint32_t ranks : {2, 3, 10, 16, 64}) {
        const auto element = static_cast<Element>(type);
        const Values values({.element = element,
                             .op = op,
                             .origin = Origin::AllRanks,
                             .bias = ranks % 2 == 1,
                             .ranks = ranks},
                            7);
        std::vector<std::uint32_t> order(ranks);
        std::iota(order.begin(), order.end(), 0);
        int caught = 0;
        constexpr int kElements = 2000;
        for (int index = 0; index < kElements; ++index) {
          std::ranges::shuffle(order, random);
          Word lacking = values.input(order[1], index);
          for (std::uint32_t i = 2; i < ranks; ++i)
            lacking = combine(element, op, lacking, values.input(order[i], index));
          const Word whole = combine(element, op, lacking, values.input(order[0], index));
          const auto passes = [&](Word reduced) {
            const Word mask = ~Word{0} >> (64 - 8 * traitsOf(element).bytes);
            return values.judge(values.finish(reduced, values.input(ranks, index)) & mask, 0, index).matches;
          };
          ASSERT_TRUE(passes(whole)) << type << ' ' << static_cast<int>(op) << ' ' << ranks;
          caught += passes(lacking) ? 0 : 1;
        }
        const bool alwaysShows = op == Operator::Sum && traitsOf(element).bytes > 1;
        EXPECT_GE(caught, alwaysShows ? kElements : 1) << type << ' ' << static_cast<int>(op) << ' ' << ranks;
      }
    }
  }
}

class Replay : public tools::ShellTest {
 protected:
  /// Checks only.
  [[nodiscard]] Outcome replay(std::string_view arguments, std::string_view program = "planverify") const {
    return run(fmt::format("{} replay --format json --samples 0 {}", program, arguments));
  }

  static void expectClean(const Outcome& outcome, std::size_t rows) {
    ASSERT_EQ(outcome.status, 0) << outcome.err << outcome.out;
    std::size_t seen = 0;
    const json report = outcome.json();
    for (const json& plan : report["plans"]) {
      for (const json& timing : plan["timings"]) seen += timing["wrong"] == 0 ? 1 : 0;
    }
    EXPECT_EQ(seen, rows) << outcome.out;
  }

  static void expectRefusal(const Outcome& outcome, const std::string& reason) {
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(reason));
  }

  /// Five plans on four ranks, with every kind of synchronisation between them.
  void writePlans() const {
    prepare(R"(set -e; mkdir p; cd p
      planverify gen ring --ranks 4 --channels port --threads 32 -o ports.json
      planverify gen allpairs --ranks 4 --protocol ll --threads 32 -o packets.json
      planverify gen rsag-pipeline --ranks 4 --threads 32 --blocks 4 -o pipeline.json
      planverify gen ring --ranks 4 --protocol ll -o ll.xml
      planverify gen allpairs --ranks 4 -o simple.xml)");
  }

  void writeFaultyPlans() const {
    prepare(R"(sed '0,/type="s"/s//type="nop"/' ring.xml > hangs.xml
      sed '0,/type="rcs" srcbuf="o" srcoff="3" dstbuf="o" dstoff="3"/s//type="rcs" srcbuf="o" srcoff="2" dstbuf="o" dstoff="2"/' ring.xml > wrong.xml
      planverify gen allpairs --ranks 4 --format xml | sed -E 's/depid="[0-9]+" deps="[0-9]+"/depid="-1" deps="-1"/' > races.xml)");
  }

  void expectFaultsShow(std::string_view program, std::string_view options) const {
    writeFaultyPlans();
    const auto force = [&](std::string_view file) {
      const Outcome outcome = replay(fmt::format("{} --force --bytes 1K {}", file, options), program);
      EXPECT_EQ(outcome.status, 1) << outcome.err;
      return outcome.plan();
    };
    json hung = force("hangs.xml --watchdog 1s --launches 1");
    EXPECT_EQ(hung["timings"][0]["hung"], true);
    EXPECT_EQ(hung["findings"][0]["message"], "the replay hung");
    EXPECT_THAT(hung["findings"][0]["locations"].dump(), HasSubstr("/algo/gpu[@id=1]/tb[@id=0]/step[4]"));
    // One chunk of 64 elements keeps its poison in each of the launches.
    json wrong = force("wrong.xml --launches 2");
    EXPECT_EQ(wrong["timings"][0]["wrong"], 128);
    EXPECT_THAT(wrong["findings"][0]["why"], HasSubstr("element 192 of rank 0's output is NaN (the poison)"));
    EXPECT_GT(force("races.xml --launches 12 --jitter 20ms")["timings"][0]["wrong"], 0);
  }

  /// Makes `gpu/planverify`, whose CUDA module is the stand-in.
  void installFakeGpu() const {
    prepare("mkdir gpu; cp " BINARY_DIR "/planverify gpu; cp " FAKE_CUDA
            " gpu/planverify-cuda.so\n"
            "cp " BINARY_DIR "/planverify-mpi.so gpu || true");
  }
};

TEST_F(Replay, RunsEveryKindOfPlanWithAndWithoutDelays) {
  writePlans();
  expectClean(replay("p --bytes 1K,100K,1M"), 15);
  expectClean(replay("p --bytes 4K --jitter 20us --threads 3 --launches 6"), 5);
  expectClean(replay("p/ll.xml p/ports.json --bytes 12,4K --dtype int8 --allow launch"), 4);
}

TEST_F(Replay, ThreadSanitizerFindsRacesOnlyInFaultyPlans) {
  // GCC 12's runtime cannot start under the address randomisation of newer kernels.
  const std::string program = "setarch -R " SANITIZED;
  if (run(program).status != 0) GTEST_SKIP() << "ThreadSanitizer does not start here";
  writePlans();
  writeFaultyPlans();
  const Outcome proved = run(program + " p/*");
  EXPECT_EQ(proved.status, 0);
  EXPECT_EQ(proved.err, "");
  // One schedule can happen to order the accesses. The sanitizer exits with 66 once it has a report.
  EXPECT_THAT(run("for i in {1..20}; do " + program + " races.xml; test $? = 66 && break; done").err,
              HasSubstr("data race"));
}

TEST_F(Replay, SetsMeasuredBesidePredicted) {
  const Outcome outcome = run("planverify replay ring.json --bytes 64K --format json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  json plan = outcome.plan();
  EXPECT_EQ(plan["backend"], "host");
  EXPECT_EQ(plan["transport"], "one process: shared memory");
  EXPECT_THAT(plan["warnings"].dump(), HasSubstr("brief calibration"));
  const double predicted = plan["timings"][0]["time_us"];
  const double measured = plan["timings"][0]["measured_us"];
  EXPECT_NEAR(plan["timings"][0]["error_pct"], (predicted / measured - 1) * 100, 1e-6);
  EXPECT_NEAR(plan["timings"][0]["measured_busbw_gbps"], 65536 * 1.5 / measured / 1e3, 1e-6);

  const Outcome gate = run("planverify replay ring.json --bytes 1K --topology h100-ndv5 --max-error 0");
  EXPECT_EQ(gate.status, 1);
  EXPECT_THAT(gate.out, HasSubstr("beyond --max-error"));
  EXPECT_THAT(gate.out, Not(HasSubstr("brief calibration")));
}

TEST_F(Replay, CalibrationWritesAMachineThatSimAndReplayAgreeOn) {
  const Outcome calibrated = run("planverify calibrate --backend host --samples 1 -o m.json --format json");
  ASSERT_EQ(calibrated.status, 0) << calibrated.err;
  json launch = calibrated.json()["primitives"][0];
  EXPECT_EQ(launch["parameter"], "mscclpp.launch");
  EXPECT_NEAR(launch["model"].get<double>() / launch["median"].get<double>(), 1, 0.01);
  const auto predicted = [&](std::string_view command) {
    return run(fmt::format("planverify {} ring.xml --bytes 64K --topology m.json --format json", command))
        .plan()["timings"][0]["time_us"]
        .get<double>();
  };
  const double simulated = predicted("sim");
  EXPECT_NEAR(predicted("replay"), simulated, simulated * 1e-9);
}

TEST_F(Replay, RefusesAFaultyPlanUnlessForced) {
  expectFaultsShow("planverify", "");
  const Outcome refused = replay("wrong.xml --allow wrong-result");
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.plan()["refused"], HasSubstr("--force"));
  EXPECT_FALSE(refused.plan().contains("timings"));
}

TEST_F(Replay, TakesTheRootFromTheProof) {
  prepare(R"(step='srcbuf="i" srcoff="0" dstbuf="o" dstoff="0" cnt="1" depid="-1" deps="-1" hasdep="0"'
    cat > b.xml <<END
<algo name="b" proto="Simple" nchannels="1" nchunksperloop="1" ngpus="2" coll="broadcast" inplace="0" outofplace="1" minBytes="0" maxBytes="65536">
<gpu id="0" i_chunks="1" o_chunks="1" s_chunks="0"><tb id="0" send="-1" recv="1" chan="0"><step s="0" type="r" $step/></tb></gpu>
<gpu id="1" i_chunks="1" o_chunks="1" s_chunks="0"><tb id="0" send="0" recv="-1" chan="0"><step s="0" type="s" $step/><step s="1" type="cpy" $step/></tb></gpu>
</algo>
END)");
  expectClean(replay("b.xml --bytes 1K"), 1);
}

TEST_F(Replay, SweepsWhatTheRuntimeHonours) {
  writePlans();
  expectClean(replay("p/ll.xml p/packets.json --matrix --runtime ideal --bytes 1K"),
              std::size_t{2} * 12 * 5 * 2);
  expectClean(replay("p/simple.xml --matrix --bytes 1K"), std::size_t{12} * 4 * 2);
  const Outcome adds = replay("ring.json --op all --bytes 1K");
  expectClean(adds, 1);
  EXPECT_THAT(adds.out, HasSubstr("prod, min, max, avg not run"));
  expectRefusal(replay("ring.json --op max"), "adds, whatever the caller's operator");
  expectRefusal(replay("ring.xml --bias"), "allreduce");
}

TEST_F(Replay, TakesDefaultsFromRcclsVariables) {
  const std::string_view program =
      "UT_DATATYPES='ncclInt8;ncclFloat8e5m2' UT_MAX_RANKS_PER_GPU=2 UT_PROCESS_MASK=3 planverify";
  const Outcome swept = replay("ring.json --bytes 1K", program);
  expectClean(swept, 4);
  EXPECT_EQ(swept.plan()["timings"][3]["scenario"], "ranks_per_gpu=2,dtype=float8e5m2");
  expectClean(replay("ring.json --bytes 1K --dtype half --ranks-per-gpu 4", program), 1);
  expectRefusal(replay("ring.json", "UT_DATATYPES=ncclFloat32,ncclFloat128 planverify"), "UT_DATATYPES");
  expectRefusal(replay("ring.json", "UT_REDOPS=xor planverify"), "UT_REDOPS");
  expectRefusal(replay("ring.json", "UT_PROCESS_MASK=2 planverify"), "mpirun -np 4");
}

TEST_F(Replay, NeverFallsBack) {
  prepare("mkdir bare; cp " BINARY_DIR "/planverify bare");
  expectClean(replay("ring.json --bytes 1K", "bare/planverify"), 1);
  expectRefusal(replay("ring.json --backend cuda", "bare/planverify"), "no cuda support");
  expectRefusal(replay("ring.json", "OMPI_COMM_WORLD_SIZE=4 bare/planverify"), "no mpi support");
  expectRefusal(replay("ring.json --backend cuda", "CUDA_VISIBLE_DEVICES=-1 planverify"), "cuda");
  expectRefusal(replay("ring.json --backend hip", "HIP_VISIBLE_DEVICES=-1 planverify"), "hip");
  expectRefusal(replay("ring.json --transport mpi"), "mpirun");
  expectRefusal(replay("ring.xml --bytes 256G"), "smaller --bytes");
}

TEST_F(Replay, TheGpuSourceRunsOnAStandIn) {
  writePlans();
  installFakeGpu();
  const Outcome shared = replay("p --backend cuda --bytes 4K --launches 2", "gpu/planverify");
  expectClean(shared, 5);
  EXPECT_THAT(shared.out, HasSubstr("so that all are resident"));
  const Outcome spread =
      run("FAKE_GPUS=3 UT_POW2_GPUS=1 gpu/planverify replay p/ports.json --backend cuda --bytes 4K "
          "--samples 1 --topology h100-ndv5 --format json");
  expectClean(spread, 1);
  EXPECT_EQ(spread.plan()["devices"], json({"Fake GPU at bus 0", "Fake GPU at bus 1"}));
  EXPECT_GT(spread.plan()["timings"][0]["measured_us"], 0);
  prepare("planverify gen ring --ranks 8 -o wide.json");
  expectRefusal(replay("wide.json --backend cuda", "gpu/planverify"), "cannot be resident");
  expectRefusal(replay("ring.json --backend cuda --ranks-per-gpu 1", "gpu/planverify"), "do not fit");
  expectFaultsShow("gpu/planverify", "--backend cuda");
}

class ReplayUnderMpi : public Replay {
 protected:
  void SetUp() override {
    Replay::SetUp();
    if (run("test -f " BINARY_DIR "/planverify-mpi.so && mpirun --version | grep 'Open MPI'").status != 0)
      GTEST_SKIP() << "there is no Open MPI";
  }
  const std::string mpirun = "mpirun --allow-run-as-root --oversubscribe -np 4 ";
};

TEST_F(ReplayUnderMpi, RunsOneProcessARank) {
  writePlans();
  const Outcome node = replay("p --bytes 1K,1M --processes single,multi", mpirun + "planverify");
  expectClean(node, 20);
  EXPECT_THAT(node.out, HasSubstr("4 processes on 1 node: shared memory, and Open MPI"));
  const Outcome apart = replay("p/*.xml p/ports.json --bytes 1K,2M --transport mpi", mpirun + "planverify");
  expectClean(apart, 6);
  EXPECT_THAT(apart.out, Not(HasSubstr("shared memory")));
  installFakeGpu();
  const Outcome gpus =
      replay("p/ll.xml p/ports.json --backend cuda --bytes 1K --launches 1", mpirun + "gpu/planverify");
  expectClean(gpus, 2);
  EXPECT_THAT(gpus.out, HasSubstr("GPU IPC"));
}

TEST_F(ReplayUnderMpi, AllProcessesAgreeOnWhatFailed) {
  writeFaultyPlans();
  prepare("planverify gen ring --ranks 2 -o two.xml");
  const Outcome outcome = replay(
      "absent.json two.xml ring.json hangs.xml wrong.xml --force --launches 2 --bytes 1K "
      "--transport mpi --watchdog 1s",
      mpirun + "planverify");
  expectRefusal(outcome, "use mpirun -np 2");
  EXPECT_THAT(outcome.err, HasSubstr("only through MPI"));
  json plans = outcome.json()["plans"];
  EXPECT_EQ(plans[3]["findings"][0]["message"], "the replay hung");
  EXPECT_EQ(plans[4]["timings"][0]["wrong"], 128);
}

class ReplayOfCorpus : public Replay {
 protected:
  void SetUp() override {
    Replay::SetUp();
    if (!std::filesystem::is_directory(CORPUS_DIR)) GTEST_SKIP() << "there is no corpus at " CORPUS_DIR;
  }
};

TEST_F(ReplayOfCorpus, ReportedFaultsShowAndTheirFixesAreClean) {
  for (const std::string_view name : {"crossed_channels", "early_return", "early_signal", "odd_size"}) {
    const std::string stem = fmt::format(CORPUS_DIR "/reported-faults/{}", name);
    EXPECT_THAT(replay(stem + ".faulty.json --force").plan()["findings"][0]["message"], HasSubstr("replay "))
        << name;
    EXPECT_EQ(replay(stem + ".fixed.json --jitter 50us").status, 0) << name;
  }
}

TEST_F(ReplayOfCorpus, ProvedPlansLeaveNoWrongElement) {
  const json report = replay("--bytes 16K --launches 2 --timeout 2 $(find " CORPUS_DIR
                             "/{mscclpp,msccl-xml} -size -100k | grep -E '(json|xml)$')")
                          .json();
  int replayed = 0;
  for (const json& plan : report["plans"]) {
    EXPECT_THAT(plan["findings"].dump(), Not(HasSubstr("replay "))) << plan["file"];
    replayed += plan.value("timings", json::array()).empty() ? 0 : 1;
  }
  EXPECT_GT(replayed, 100);
}

}  // namespace
}  // namespace planverify::hwexec
