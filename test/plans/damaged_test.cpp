// Whatever is done to a plan's text, it is either refused with a position or lowered to a sound program.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <random>

#include "plans/gen/generate.h"
#include "plans/lower.h"
#include "test/oracle/random_case.h"
#include "test/plans/samples.h"

namespace planverify::plans {
namespace {

using namespace samples;

std::vector<std::string> goodPlans() {
  std::vector<std::string> plans{kFirstGeneration, kSecondGeneration, kXml};
  for (const Format format : {Format::Json, Format::Xml})
    plans.push_back(gen::generate({.ranks = 3, .format = format}));
  for (std::uint64_t seed = 0; seed < 60; ++seed) plans.push_back(oracle::randomCase(seed).text);
  return plans;
}

void expectIdsInRange(const Program& program) {
  Evaluator<std::int64_t> value(program.exprs, program.sizes.step.count);
  for (const Primitive& primitive : program.primitives) {
    ASSERT_LT(indexOf(primitive.op), program.ops.size());
    if (const auto* post = std::get_if<Post>(&primitive.action)) {
      ASSERT_LT(indexOf(post->counter), program.counters.size());
    }
    if (const auto* wait = std::get_if<Wait>(&primitive.action)) {
      ASSERT_LT(indexOf(wait->counter), program.counters.size());
    }
    if (const auto* repeat = std::get_if<Repeat>(&primitive.action)) {
      ASSERT_GE(value(repeat->trips), 0);
    }
  }
  for (const Operand& operand : program.operands) ASSERT_LT(indexOf(operand.rank), program.ranks.size());
  for (const Site& site : program.ops) ASSERT_LT(indexOf(site.offset), program.source->text().size());
}

bool isRead(const std::string& text) {
  SCOPED_TRACE(text);
  try {
    expectIdsInRange(lower(readText(text)));
    return true;
  } catch (const InputError& error) {
    EXPECT_LE(error.position.line, std::ranges::count(text, '\n') + 1);
    return false;
  }
}

// Numbers, and in JSON the strings that are not keys, in XML the attributes' values.
std::vector<std::string_view> valuesIn(std::string_view text) {
  const bool xml = text.starts_with('<');
  std::vector<std::string_view> values;
  for (std::size_t at = 0; (at = text.find_first_of("\"-0123456789", at)) != std::string_view::npos;) {
    const std::size_t end =
        text[at] == '"' ? text.find('"', at + 1) + 1 : text.find_first_not_of("-0123456789", at);
    if (text[end] != ':')
      values.push_back(xml ? text.substr(at + 1, end - at - 2) : text.substr(at, end - at));
    at = end;
  }
  return values;
}

// Replaces a random value of each plan, many times over, and returns the share of the results that are read.
template <class Replace>
double shareReadAfter(Replace replace) {
  constexpr int kRounds = 60;
  std::mt19937 random(1);
  const std::vector<std::string> plans = goodPlans();
  int read = 0;
  for (const std::string& plan : plans) {
    const std::vector<std::string_view> values = valuesIn(plan);
    for (int round = 0; round < kRounds; ++round) {
      const std::string_view value = values[random() % values.size()];
      read += isRead(std::string(plan).replace(value.data() - plan.data(), value.size(),
                                               replace(values, random())))
                  ? 1
                  : 0;
    }
  }
  return static_cast<double>(read) / static_cast<double>(plans.size() * kRounds);
}

// Outside this, the damage would be exercising only the refusals or only the lowering.
const auto kSomeButNotAll = testing::AllOf(testing::Gt(0.05), testing::Lt(0.95));

TEST(Damaged, EveryTruncationIsRefused) {
  for (const std::string_view plan : {kFirstGeneration, kSecondGeneration, kXml}) {
    for (std::size_t length = 0; length + 1 < plan.size(); ++length) {
      EXPECT_FALSE(isRead(std::string(plan.substr(0, length)))) << length;
    }
  }
}

TEST(Damaged, RetypedAndExtremeValues) {
  static constexpr std::array kValues{
      "null",    "true",  "[]",  "{}",    "\"\"",    "\"s\"",      "0",          "-1",
      "0.5",     "1e400", "255", "65536", "2097152", "2147483647", "4294967296", "18446744073709551615",
      "\"\xFF\""};
  EXPECT_THAT(shareReadAfter([](const auto&, std::size_t draw) { return kValues[draw % kValues.size()]; }),
              kSomeButNotAll);
}

TEST(Damaged, ScrambledValues) {
  EXPECT_THAT(
      shareReadAfter([](const auto& values, std::size_t draw) { return values[draw % values.size()]; }),
      kSomeButNotAll);
}

}  // namespace
}  // namespace planverify::plans
