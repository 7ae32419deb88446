// The fix command as users run it.
#include <gmock/gmock.h>

#include "test/tools/shell.h"

namespace planverify::tools {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Fix : public ShellTest {
 protected:
  // Without the nop between each rank's first put and its signal.
  void SetUp() override {
    ShellTest::SetUp();
    prepare(
        R"(awk '/"threadblocks"/ { puts = 0 } /"put"/ { puts++ } puts == 1 && /"nop"/ { puts++; next } 1' ring.json >racy.json)");
  }
};

TEST_F(Fix, PrintsEachEditAndWritesAProvedPlan) {
  const Outcome fixed =
      run("planverify fix racy.json -o fixed.json && planverify verify fixed.json >/dev/null");
  EXPECT_EQ(fixed.status, 0) << fixed.err;
  EXPECT_THAT(fixed.out,
              AllOf(HasSubstr(R"(edit[nop]: insert {"name": "nop"} before line 27)"),
                    HasSubstr("the put at line 26 must be over before the res"), HasSubstr("on ranks 0-3"),
                    HasSubstr("data_sync=SyncType.before"), HasSubstr("fixed.json: proved")));
  EXPECT_EQ(contentOf("fixed.json"), contentOf("ring.json"));
  EXPECT_THAT(run("planverify verify racy.json").out,
              HasSubstr(R"(help: insert {"name": "nop"} before line)"));
}

TEST_F(Fix, KeepsTheLayoutKeyOrderAndUnknownKeys) {
  const auto rewritten = [](std::string_view options) {
    return fmt::format(
        R"(python3 -c 'import json,sys; print(json.dumps(json.load(sys.stdin) | {{"x": "]\""}}, {}))')",
        options);
  };
  for (const std::string& save : {rewritten("indent=2"), rewritten(R"(indent="\t", sort_keys=True)"),
                                  rewritten(R"(separators=(",", ":"))"), rewritten("indent=None"),
                                  std::string(R"(sed '1s/^/\xEF\xBB\xBF/; s/$/\r/')")}) {
    EXPECT_EQ(
        run(fmt::format("{0} <racy.json >in && planverify fix in -o out && {0} <ring.json | cmp - out", save))
            .status,
        0)
        << save;
  }

  // New ops and channels too: the result is as the writer of the input would lay it out.
  prepare(fmt::format(
      R"(grep -v 'signal\|"wait"' ring.json | sed -z 's/,\n *]/]/g; s/"connected_to": [^]]*]/"connected_to": [0]/g;
                         s/"channel_ids": .0, 1]/"channel_ids": []/g' | {} >bare.json)",
      rewritten("indent=4")));
  const Outcome bare =
      run(fmt::format("planverify fix bare.json -o out && {} <out | cmp - out", rewritten("indent=4")));
  EXPECT_EQ(bare.status, 0) << bare.out;
  EXPECT_THAT(bare.out, HasSubstr("on a new channel"));
}

TEST_F(Fix, RenumbersTheStepsAfterANewNop) {
  prepare(
      R"(step() { echo "   <step s=\"$1\" type=\"$2\" srcbuf=\"$3\" srcoff=\"0\" dstbuf=\"$4\" dstoff=\"0\" cnt=\"1\" depid=\"$5\" deps=\"$6\" hasdep=\"$7\" mine=\"x\"/>"; }
    { echo '<algo name="a" proto="Simple" nchannels="1" nchunksperloop="1" ngpus="2" coll="allreduce" inplace="0" outofplace="1" minBytes="0" maxBytes="0">'
      for r in 0 1; do echo "<gpu id=\"$r\" i_chunks=\"1\" o_chunks=\"1\" s_chunks=\"1\">"
        echo "<tb id=\"0\" send=\"$((1 - r))\" recv=\"$((1 - r))\" chan=\"0\">"; step 0 s i i -1 -1 0; step 1 r s s -1 -1 0; echo '</tb>'
        echo '<tb id="1" send="-1" recv="-1" chan="0">'; step 0 cpy i o -1 -1 1; echo '</tb>'
        echo '<tb id="2" send="-1" recv="-1" chan="0">'; step 0 re s o 1 0 1; echo '</tb>'
        echo '<tb id="3" send="-1" recv="-1" chan="0">'; step 0 cpy i s 2 0 0; echo '</tb></gpu>'
      done; echo '</algo>'; } >racy.xml)");
  ASSERT_EQ(run("planverify fix racy.xml -o fixed.xml").status, 0);
  EXPECT_THAT(contentOf("fixed.xml"), AllOf(HasSubstr(R"(
   <step s="0" type="nop" srcbuf="s" srcoff="-1" dstbuf="o" dstoff="-1" cnt="0" depid="0" deps="1" hasdep="0" mine="x"/>
   <step s="1" type="re" srcbuf="s" srcoff="0" dstbuf="o" dstoff="0" cnt="1" depid="1" deps="0" hasdep="1" mine="x"/>)"),
                                            HasSubstr(R"(depid="2" deps="1")")));
}

TEST_F(Fix, OverwritesItsInputOnlyWhenAsked) {
  const std::string racy = contentOf("racy.json");
  EXPECT_THAT(run("planverify fix racy.json").out, HasSubstr("Nothing written"));
  const Outcome same = run("ln -s racy.json link.json; planverify fix racy.json -o link.json");
  EXPECT_EQ(same.status, 2);
  EXPECT_THAT(same.err, HasSubstr("--in-place"));
  EXPECT_EQ(run("planverify fix racy.json --report json=racy.json").status, 2);
  EXPECT_EQ(run("planverify fix - -o - <racy.json").out, contentOf("ring.json"));
  EXPECT_EQ(contentOf("racy.json"), racy);
  EXPECT_EQ(run("planverify fix racy.json --in-place").status, 0);
  EXPECT_EQ(contentOf("racy.json"), contentOf("ring.json"));
}

TEST_F(Fix, WritesNothingForAWrongSum) {
  for (const char* plan : {"ring.json", "racy.json"}) {
    const Outcome wrong = run(fmt::format(
        R"(sed '0,/"type": "i", "index": 2/s//"type": "i", "index": 1/' {} | planverify fix - -o out --allow wrong-result --format json;
           status=$?; test ! -e out && exit $status)",
        plan));
    EXPECT_EQ(wrong.status, 1);
    EXPECT_THAT(wrong.plan().at("fix").at("obstacle"), HasSubstr("wrong"));
  }
}

TEST_F(Fix, TrimsAndPredictsTheGain) {
  const nlohmann::json fix =
      run(R"(sed 's/{"name": "nop"},/&&/' ring.json | planverify fix - --trim -o thin.json --format json --bytes 1K,1M)")
          .plan()
          .at("fix");
  EXPECT_LE(fix.at("ops_after"), 128);
  ASSERT_EQ(fix.at("gains").size(), 2);
  EXPECT_LT(fix["gains"][0].at("after_us"), fix["gains"][0].at("before_us"));
  EXPECT_THAT(run("planverify fix thin.json --trim --bytes 1K,1M").out, HasSubstr("Nothing to change"));
}

TEST_F(Fix, MendsThePublishedHazardsSoThatTheyReplayUnderDelays) {
  if (!std::filesystem::is_directory(CORPUS_DIR)) GTEST_SKIP() << "there is no corpus at " CORPUS_DIR;
  for (const char* plan :
       {"reported-faults/early_signal.faulty", "reported-faults/early_return.faulty",
        "mscclpp/history-bugs/missing-nop-between-data-ops/before",
        "mscclpp/history-bugs/port-signal-on-other-thread/before",
        "mscclpp/history-bugs/reduce-fused-ahead-of-wait/before", "mscclpp/checked-in/v0.6.0/allreduce_nvls",
        "mscclpp/checked-in/v0.6.0/sendrecv", "mscclpp/checked-in/v0.10.0/reduce_nvls",
        "mscclpp/generated/g1-v0.7.0/allgather_barrier_2_inst1",
        "mscclpp/generated/g2-head/multinode_send_recv_1x4",
        "mscclpp/generated/g2-head/allreduce_pipeline"}) {
    const Outcome replayed = run(fmt::format(
        "xz -dcf {}/{}.json* | planverify fix - --trim -o fixed.json >&2 && "
        "planverify replay fixed.json --topology h100-ndv5 --bytes 48K --jitter 50us --format json",
        CORPUS_DIR, plan));
    ASSERT_EQ(replayed.status, 0) << plan << replayed.err << replayed.out;
    EXPECT_EQ(replayed.plan().at("timings").at(0).at("wrong"), 0) << plan;
  }
}

}  // namespace
}  // namespace planverify::tools
