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
  std::int64_t steps = 0;
  for (const msccl::ThreadBlock& block : gpu.blocks) steps += std::ssize(block.steps);
  checkOpsOfRank(steps * recipe.instances, recipe);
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
  std::int64_t ops = 0;
  for (const json::Block& block : plan.blocks) ops += std::ssize(block);
  checkOpsOfRank(ops * recipe.instances, recipe);
  json::addInstances(plan, schedule);
  return plan;
}

std::string rankText(const Schedule& schedule) {
  return schedule.recipe().format == Format::Xml ? xml::textOf(xmlRank(schedule), schedule)
                                                 : json::textOf(jsonRank(schedule), schedule);
}

}  // namespace

void write(const Recipe& recipe, const std::function<void(std::string_view)>& sink) {
  // Ranks have much the same shape, and the last has the longest numbers.
  const Schedule last(recipe, recipe.ranks - 1);
  for (std::int32_t rank = 0; rank < std::min(recipe.ranks - 1, 4); ++rank)
    rankText(last.ofRank(rank));  // A tree's busiest.
  const std::int64_t bytes = std::ssize(rankText(last)) * recipe.ranks;
  if (bytes > input_limits::kFileBytes) {
    throw std::invalid_argument(fmt::format(
        "the plan would have {} MiB, past the input limit of 4 GiB; use fewer ranks", bytes / kMiB));
  }
  sink(recipe.format == Format::Xml ? xml::head(last) : json::head(last));
  for (std::int32_t rank = 0; rank < recipe.ranks; ++rank) sink(rankText(last.ofRank(rank)));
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
