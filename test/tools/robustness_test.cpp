// Files as users save them, input past the limits, output that fails, and commands that are interrupted.
#include <gmock/gmock.h>

#include "test/tools/shell.h"

namespace planverify::tools {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using Writing = ShellTest;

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
