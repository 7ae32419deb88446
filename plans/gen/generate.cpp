#include "plans/gen/generate.h"

#include <fmt/core.h>

#include <stdexcept>

#include "plans/gen/json_rank.h"
#include "plans/gen/xml_rank.h"
#include "plans/msccl/load_checks.h"

namespace planverify::plans::gen {
namespace {

msccl::Gpu xmlRank(const Schedule& schedule) {
  const Settings& recipe = schedule.recipe();
  msccl::Gpu gpu = recipe.inRounds                       ? xml::inRounds(schedule)
                   : recipe.algorithm == Algorithm::Ring ? xml::ring(schedule)
                                                         : xml::allPairs(schedule);
  xml::addInstances(gpu, schedule);
  return gpu;
}

json::RankPlan jsonRank(const Schedule& schedule) {
  const Settings& recipe = schedule.recipe();
  json::RankPlan plan = recipe.blocks > 0                     ? json::kernel(schedule)
                        : recipe.inRounds                     ? json::inRounds(schedule)
                        : recipe.algorithm == Algorithm::Ring ? json::ring(schedule)
                                                              : json::allPairs(schedule);
  if (recipe.blocks > 0 || recipe.inRounds) json::cutLongBlocks(plan);
  json::addInstances(plan, schedule);
  return plan;
}

struct RankText {
  std::string text;
  std::int64_t ops = 0;
};

RankText rankText(const Schedule& schedule) {
  std::int64_t ops = 0;
  if (schedule.recipe().format == Format::Xml) {
    const msccl::Gpu gpu = xmlRank(schedule);
    for (const msccl::ThreadBlock& block : gpu.blocks) ops += std::ssize(block.steps);
    return {xml::textOf(gpu, schedule), ops};
  }
  const json::RankPlan plan = jsonRank(schedule);
  for (const json::Block& block : plan.blocks) ops += std::ssize(block);
  return {json::textOf(plan, schedule), ops};
}

}  // namespace

void write(const Recipe& recipe, const std::function<void(std::string_view)>& sink) {
  // Ranks have much the same shape, and the last has the longest numbers.
  const Schedule last(recipe, recipe.ranks - 1);
  const RankText sample = rankText(last);
  if (sample.ops * recipe.ranks > input_limits::kOps ||
      std::ssize(sample.text) * recipe.ranks > input_limits::kFileBytes) {
    throw std::invalid_argument(fmt::format(
        "the plan would have {} ops in {} MiB, past the input limits of {} ops and 4 GiB; use fewer ranks",
        sample.ops * recipe.ranks, std::ssize(sample.text) * recipe.ranks / kMiB, input_limits::kOps));
  }
  sink(recipe.format == Format::Xml ? xml::head(last) : json::head(last));
  for (std::int32_t rank = 0; rank < recipe.ranks; ++rank) sink(rankText(last.ofRank(rank)).text);
  sink(recipe.format == Format::Xml ? xml::kTail : json::kTail);
}

std::string generate(const Recipe& recipe) {
  std::string text;
  write(recipe, [&](std::string_view piece) { text += piece; });
  return text;
}

std::optional<std::string> whyOnlyIdeal(const Recipe& recipe) {
  const Schedule schedule(recipe, 0);
  if (recipe.format == Format::Json) return std::nullopt;  // MSCCL++ limits each block, but not their number.
  msccl::Plan plan = xml::settings(schedule);
  plan.gpus.resize(recipe.ranks);
  // No rank has more to do than the first or, in a tree, one of the next few.
  for (std::int32_t rank = 0; rank < std::min(recipe.ranks, 8); ++rank)
    plan.gpus[idAt<Rank>(rank)] = xmlRank(schedule.ofRank(rank));
  std::optional<std::string> firstReason;
  for (const Runtime& runtime : runtimes()) {
    if (runtime.format != Format::Xml) continue;
    const std::vector<Finding> refusals = msccl::refusals(plan, Source("", ""), runtime);
    if (refusals.empty()) return std::nullopt;
    if (!firstReason) firstReason = refusals.front().message;
  }
  return firstReason;
}

}  // namespace planverify::plans::gen
