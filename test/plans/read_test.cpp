#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "plans/lower.h"
#include "test/plans/samples.h"

namespace planverify::plans {
namespace {

using namespace samples;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// `line:column: message`
std::string refusalOf(std::string text) {
  try {
    (void)readText(std::move(text));
  } catch (const InputError& error) {
    return fmt::format("{}:{}: {}", error.position.line, error.position.column, error.what());
  }
  return "read";
}

// `name@line:column` of each op.
std::vector<std::string> opsOf(std::string text) {
  const Program program = lower(readText(std::move(text)));
  std::vector<std::string> ops;
  for (const Site& site : program.ops) {
    const Position position = program.source->position(site.offset);
    ops.push_back(fmt::format("{}@{}:{}", site.name, position.line, position.column));
  }
  return ops;
}

// What the plan does, without where the file says it.
std::string meaningOf(std::string text) {
  const Program program = lower(readText(std::move(text)));
  std::string meaning =
      fmt::format("{} {} {}", program.runtime.name, nameOf(program.collective), program.findings.size());
  for (const Site& site : program.ops)
    meaning += fmt::format(" {}@{}.{}.{}", site.name, site.rank, site.block, site.op);
  for (const Operand& operand : program.operands) {
    meaning += fmt::format(" {}{}[{}+{}]", indexOf(operand.rank), letterOf(operand.buffer),
                           operand.firstChunk, operand.chunks);
  }
  return meaning;
}

std::string repeated(std::string_view text, std::size_t times) {
  return fmt::format("{}", fmt::join(std::vector(times, text), ""));
}

TEST(Read, KeepsEachOpsPosition) {
  EXPECT_THAT(opsOf(kFirstGeneration), ElementsAre("put@6:3", "nop@8:3", "signal@9:3", "wait@13:3"));
  EXPECT_THAT(opsOf(kSecondGeneration), ElementsAre("pipeline@5:3", "copy@6:4"));
  EXPECT_THAT(opsOf(kXml), ElementsAre("s@4:7", "r@9:7"));
}

TEST(Read, IgnoresAByteOrderMarkAndCarriageReturns) {
  for (const std::string sample : {kFirstGeneration, kSecondGeneration, kXml}) {
    std::string windows = "\xEF\xBB\xBF";
    for (const char c : sample) windows += c == '\n' ? "\r\n" : std::string(1, c);
    EXPECT_EQ(meaningOf(windows), meaningOf(sample));
    EXPECT_EQ(opsOf(windows), opsOf(sample));
  }
}

TEST(Read, IgnoresTheOrderOfKeysAndTheLayout) {
  for (const char* sample : {kFirstGeneration, kSecondGeneration}) {
    EXPECT_EQ(meaningOf(nlohmann::json::parse(sample).dump()), meaningOf(sample));
  }
}

TEST(Read, FindsXmlRanksPastMarkupThatLooksLikeThem) {
  for (const char* decoy :
       {"<!-- <gpu id=\"0\"> -->", "<!-- </gpu> it's -->", "<![CDATA[<gpu>]]>",
        "<old><gpu id=\"5\"></gpu></old>", "<note text=\"a > b\"/>", "<note text='\"/>'></note>"}) {
    for (const std::string place : {"  <gpu id=\"1\"", "    </tb>"}) {
      EXPECT_THAT(opsOf(edited(kXml, place, fmt::format("{}\n{}", decoy, place))),
                  ElementsAre("s@4:7", "r@10:7"))
          << decoy;
    }
  }
}

TEST(Read, TakesAnXmlRankWithNoContent) {
  const std::string three = edited(kXml, "ngpus=\"2\"", "ngpus=\"3\"");
  EXPECT_THAT(opsOf(edited(three, "  <gpu id=\"1\"",
                           R"(<gpu id="2" i_chunks="1" o_chunks="0" s_chunks="0"/>  <gpu id="1")")),
              ElementsAre("s@4:7", "r@9:7"));
}

TEST(Read, TakesXmlIntegersInTheRuntimesBases) {
  const auto scratchOf = [](std::string_view typed) {
    const Plan plan = readText(edited(kXml, "s_chunks=\"0\"", fmt::format("s_chunks=\"{}\"", typed)));
    return std::get<msccl::Plan>(plan.content).gpus.front().chunks[indexOf(Buffer::Scratch)];
  };
  EXPECT_EQ(scratchOf("010"), 8);
  EXPECT_EQ(scratchOf("0x10"), 16);
}

TEST(Read, LeavesWhatTheDslEmitsButNoRuntimeLoadsToAFinding) {
  const std::string fragment =
      edited(edited(kSecondGeneration, "allreduce", "test"), R"("input_chunks": 1, "output_chunks": 1)",
             R"("input_chunks": 0, "output_chunks": 0)");
  for (const std::string& text : {edited(kSecondGeneration, "\"copy\"", "null"), fragment}) {
    EXPECT_THAT(lower(readText(text)).findings, ElementsAre(testing::Field(&Finding::kind, Kind::Runtime)));
  }
}

struct Mistake {
  const char* sample;
  const char* from;
  const char* to;
  const char* refusal;
};

TEST(Read, SaysWhereAndWhyAFileIsNoPlan) {
  const std::vector<Mistake> mistakes{
      {kFirstGeneration, "\"gpus\"", "\"gpu\"", "1:1: this is not an MSCCL++ plan"},
      {kFirstGeneration, "\"cnt\": 1", "\"cnt\": \"1\"", "6:41: \"cnt\" must be a number, not a string"},
      {kFirstGeneration, "\"cnt\": 1", "\"cnt\": 1.5", "6:41: \"cnt\" must be a whole number"},
      {kFirstGeneration, "\"cnt\": 1", "\"cnt\": -1", "6:41: \"cnt\" must be from 0 to"},
      {kFirstGeneration, "\"cnt\": 1", "\"cnt\": 1e30", "6:41: \"cnt\" must be from 0 to"},
      {kFirstGeneration, "[1]", "[2]", "4:78: 2 is out of range: the ranks are numbered 0 to 1"},
      {kFirstGeneration, "\"cids\": [0]", "\"cids\": [1]", "5:91: 1 is out of range"},
      {kFirstGeneration, "\"nop\"", "\"noop\"",
       "8:12: unknown op \"noop\"; this generation of the format has nop,"},
      {kFirstGeneration, "{\"id\": 1", "{\"id\": 0", "10:8: \"id\" must equal the entry's position"},
      {kFirstGeneration, "\"nop\"},", "\"nop\"}", "9:3: not valid JSON"},
      {kSecondGeneration, "\"type\": \"o\"", "\"type\": \"x\"", "7:27: unknown buffer \"x\"; use"},
      {kSecondGeneration, "\"index\": 0, ", "", "6:34: this object lacks the key \"index\"; add it"},
      {kSecondGeneration, "1024", "0", "5:54: \"unit_size\" must be from 1 to"},
      {kSecondGeneration, R"(1, "output_chunks": 1)", R"(0, "output_chunks": 0)",
       "3:27: \"input_chunks\" and \"output_chunks\" are both 0"},
      {kSecondGeneration, "]}]}]}]}]}", "]}]}]}]}]} {}", "7:65: not valid JSON"},
      {kXml, "Simple", "simple", "1:1: proto must be Simple, LL or LL128"},
      {kXml, "ngpus=\"2\"", "ngpus=\"60000\"", "1:1: ngpus is 60000 but there are 2 <gpu> elements"},
      {kXml, "ngpus=\"2\"", "ngpus=\"2000000000\"", "1:1: ngpus must be from 1 to 65536"},
      {kXml, "<gpu id=\"1\"", "<gpu id=\"0\"", "7:3: a second <gpu> has id 0"},
      {kXml, "recv=\"0\"", "recv=\"2\"", "8:5: recv must be from -1 to 1"},
      {kXml, "send=\"1\"", "send=\"-1\"", "4:7: this step sends, but its <tb> has send=\"-1\""},
      {kXml, "type=\"r\"", "type=\"recv\"", "9:7: unknown step type \"recv\"; use"},
      {kXml, "cnt=\"1\"", "cnt=\"one\"", "4:7: cnt must be a whole number"},
      {kXml, "depid=\"-1\"", "depid=\"1\"", "4:7: depid must be from"},
      {kXml, " hasdep=\"0\"", "", "4:7: <step> lacks the attribute hasdep; add it"},
      {kXml, "type=\"r\"", "type=r", "9:24: not valid XML"},
      {kXml, "    </tb>\n", "", "5:5: not valid XML: start-end tags mismatch; mend"},
      {kXml, "</algo>", "</algo><algo/>", "12:8: a second <algo>"},
  };
  for (const Mistake& mistake : mistakes) {
    EXPECT_THAT(refusalOf(edited(mistake.sample, mistake.from, mistake.to)), StartsWith(mistake.refusal));
  }
}

TEST(Read, NamesOtherKindsOfFile) {
  EXPECT_THAT(refusalOf(" \n"), HasSubstr("the file is empty"));
  EXPECT_THAT(refusalOf({"\xFD"
                         "7zXZ\0\0",
                         7}),
              HasSubstr("unpack it"));
  EXPECT_THAT(refusalOf({"{\0}\0", 4}), HasSubstr("save it as UTF-8"));
  EXPECT_THAT(refusalOf("\nimport mscclpp"), StartsWith("2:1: expected '{'"));
  EXPECT_THAT(refusalOf("<system/>"), HasSubstr("its root element is \"system\""));
}

TEST(Read, RefusesWhatIsPastTheInputLimits) {
  EXPECT_THAT(refusalOf("{\"a\":" + repeated("[", 100'000) + repeated("]", 100'000) + "}"),
              StartsWith("1:69: values are nested more than 64 deep"));
  EXPECT_THAT(refusalOf(repeated("<a>", 100'000)),
              StartsWith("1:193: elements are nested more than 64 deep"));
  EXPECT_THAT(refusalOf("{\"gpus\": [" + repeated("{},", input_limits::kRanks) + "{}]}"),
              HasSubstr("from 1 to 65536 ranks, not 65537"));
}

}  // namespace
}  // namespace planverify::plans
