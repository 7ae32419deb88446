// What CI systems read: SARIF, JUnit, GitHub's annotations and Markdown.
#include <gmock/gmock.h>

#include "test/tools/shell.h"

namespace planverify::tools {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Formats : public ShellTest {
 protected:
  // Rank 0 signals its first put, on line 26, before all threads have done their share of it.
  void SetUp() override {
    unsetenv("GITHUB_WORKSPACE");
    ShellTest::SetUp();
    prepare("sed 27d ring.json >race.json; printf '{\\n  oops' >bad.json");
  }

  [[nodiscard]] json sarifOf(std::string_view arguments) const {
    return run(fmt::format("planverify verify --format sarif {}", arguments)).json()["runs"][0];
  }
  [[nodiscard]] std::string xpath(std::string_view expression) const {
    return run(fmt::format("xmllint --xpath 'string({})' out.xml", expression)).out;
  }
};

TEST_F(Formats, OneRunWritesThemAllAndPointsAtOneLine) {
  const int line =
      run("planverify verify race.json --format json").plan()["findings"][0]["locations"][0]["line"];
  const Outcome outcome =
      run("planverify ring.json race.json bad.json --bytes 1M --format github --report sarif=out.sarif "
          "--report junit=out.xml --report markdown=out.md --report json=out.json");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.out, AllOf(StartsWith(fmt::format("::error file=race.json,line={},col=", line)),
                                 HasSubstr("\n::error file=bad.json,line=2,col=3,title=planverify invalid::"),
                                 EndsWith("\nplanverify: 3 plans: 1 passed, 1 failed, 1 invalid\n")));

  const json sarif = json::parse(contentOf("out.sarif"))["runs"][0];
  const json& race = sarif["results"][0];
  EXPECT_EQ(race["locations"][0]["physicalLocation"]["region"]["startLine"], line);
  EXPECT_GE(race["relatedLocations"].size(), 1);
  EXPECT_THAT(race["message"]["text"].get<std::string>(), HasSubstr(R"({{"name": "nop"}})"));
  const json& rule = sarif["tool"]["driver"]["rules"][race["ruleIndex"].get<int>()];
  EXPECT_EQ(rule["id"], "race");
  EXPECT_THAT(rule["help"]["text"].get<std::string>(), HasSubstr("Mends:"));
  EXPECT_EQ(sarif["invocations"][0]["executionSuccessful"], false);

  EXPECT_EQ(xpath("concat(/*/@tests, /*/@failures, /*/@errors)"), "311\n");
  EXPECT_EQ(xpath(R"(//testcase[failure/@type="race"]/@line)"), fmt::format("{}\n", line));
  EXPECT_THAT(xpath(R"(//testcase[@name="ring.json"]/system-out)"), HasSubstr("1048576"));
  EXPECT_THAT(contentOf("out.md"), AllOf(HasSubstr("| `race.json` | faulty | **failed** |"),
                                         HasSubstr(fmt::format("--> race.json:{}:", line))));
  EXPECT_EQ(json::parse(contentOf("out.json"))["plans"].size(), 3);
}

TEST_F(Formats, UndecidedIsAnErrorAndAllowedIsNot) {
  const Outcome undecided =
      run("planverify verify ring.json --timeout 0 --format github --report junit=out.xml");
  EXPECT_EQ(undecided.status, 3);
  EXPECT_THAT(undecided.out, StartsWith("::error file=ring.json,line=1,title=planverify undecided::"));
  EXPECT_EQ(xpath("//failure/@type"), "undecided\n");

  EXPECT_THAT(run("planverify verify race.json --allow race --format github").out, StartsWith("::notice "));
  EXPECT_EQ(sarifOf("race.json --allow race")["results"][0]["suppressions"][0]["justification"],
            "--allow race");
  EXPECT_EQ(sarifOf("ring.json")["results"], json::array());
}

TEST_F(Formats, AFingerprintSurvivesNewLinesAndNotAnotherFault) {
  const auto fingerprint = [&] { return sarifOf("race.json")["results"][0].at("partialFingerprints"); };
  const json first = fingerprint();
  prepare(R"(sed 27d ring.json | tr -d '\n' >race.json)");
  EXPECT_EQ(fingerprint(), first);
  prepare(R"(tac ring.json | sed '0,/"nop"/{/"nop"/d}' | tac >race.json)");
  EXPECT_NE(fingerprint(), first);
}

TEST_F(Formats, PathsAreThoseOfTheCheckout) {
  prepare("mkdir sub; cp race.json sub/");
  EXPECT_THAT(run("export GITHUB_WORKSPACE=$PWD; cd sub; planverify verify ./race.json --format github").out,
              StartsWith("::error file=sub/race.json,"));
  EXPECT_THAT(run("cd sub; planverify verify ../race.json --format sarif").out,
              HasSubstr(R"("uri": "file:///)"));
  EXPECT_THAT(run("cat race.json | planverify - --format github").out,
              StartsWith("::error title=planverify race::"));
}

TEST_F(Formats, MarkupInNamesStaysText) {
  prepare(R"sh(mkdir odd; cp race.json odd/$'<b>&"\'`|\\[x](y),%0A\n::error::\e\xff]]>.json'
             cp race.json 'odd/*a* @b <!-- ```.json'; sed 's/"put"/"<i>\\n```\\u0000"/' ring.json >odd/op.json)sh");
  const Outcome github =
      run("planverify verify odd --format github --report junit=out.xml --report sarif=out.sarif --report "
          "markdown=out.md --report json=out.json | tee out.txt");
  EXPECT_THAT(github.out,
              HasSubstr(R"(file=odd/<b>&"'`|\[x](y)%2C%250A%0A%3A%3Aerror%3A%3A\x1b\xff]]>.json,)"));
  EXPECT_EQ(run("grep -vc '^::error file=odd/' out.txt").out, "1\n");

  EXPECT_EQ(xpath("//testcase[2]/@name"), R"(odd/<b>&"'`|\[x](y),%0A\n::error::\x1b\xff]]>.json)"
                                          "\n");
  EXPECT_THAT(
      contentOf("out.sarif"),
      HasSubstr("odd/%3Cb%3E%26%22%27%60%7C%5C%5Bx%5D%28y%29%2C%250A%0A%3A%3Aerror%3A%3A%1B%FF%5D%5D%3E"));
  EXPECT_EQ(json::parse(contentOf("out.json"))["plans"][1]["file"],
            "odd/<b>&\"'`|\\[x](y),%0A\n::error::\x1b\uFFFD]]>.json");

  prepare("cmark-gfm --unsafe -e table -e autolink out.md >out.html");
  EXPECT_EQ(run("grep -o '<[a-z!][a-z0-9]*' out.html | LC_ALL=C sort -u | tr -d '<\\n'").out,
            "codedetailsh2pprestrongsummarytabletbodytdththeadtr");
  EXPECT_EQ(run("grep -c '<td>' out.html").out, "9\n");
  EXPECT_THAT(run("planverify verify odd 2>&1").out, AllOf(Not(HasSubstr("\n::")), Not(HasSubstr("\x1b"))));
}

TEST_F(Formats, AReportFileNeedsAFormatAndAPlaceToGo) {
  EXPECT_THAT(run("planverify ring.json --report ring.xml").err, HasSubstr("such as sarif=plans.sarif"));
  EXPECT_THAT(run("planverify ring.json --report pdf=x").err, HasSubstr("not one of json, sarif"));
  EXPECT_EQ(run("planverify verify ring.json --report sarif=no/such/folder").status, 2);
}

}  // namespace
}  // namespace planverify::tools
