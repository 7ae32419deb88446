#include "plans/gen/generate.h"

#include <fmt/core.h>

#include <stdexcept>

#include "plans/gen/json_rank.h"
#include "plans/gen/xml_rank.h"
#include "plans/msccl/load_checks.h"

namespace planverify::plans::gen {
namespace {

void checkRecipe(const Recipe& recipe) {
  if (recipe.ranks < 1 || recipe.ranks > input_limits::kRanks) {
    throw std::invalid_argument(
        fmt::format("a plan has from 1 to {} ranks, not {}", input_limits::kRanks, recipe.ranks));
  }
  const bool ring = recipe.algorithm == Algorithm::Ring;
  if (!Schedule(recipe, 0).reduces() && recipe.collective != Collective::AllGather &&
      (ring || recipe.collective != Collective::AllToAll)) {
    throw std::invalid_argument(
        fmt::format("there is no {} {}; choose from allreduce, allgather, reducescatter{}",
                    nameOf(recipe.algorithm), nameOf(recipe.collective), ring ? "" : ", alltoall"));
  }
  if (recipe.protocol == Protocol::LL128 && recipe.format == Format::Json) {
    throw std::invalid_argument("MSCCL++ has no LL128; choose LL, or XML");
  }
}

msccl::Gpu xmlRank(const Schedule& schedule) {
  return schedule.recipe().algorithm == Algorithm::Ring ? xml::ring(schedule) : xml::allPairs(schedule);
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
  const json::RankPlan plan =
      schedule.recipe().algorithm == Algorithm::Ring ? json::ring(schedule) : json::allPairs(schedule);
  for (const json::Block& block : plan.blocks) ops += std::ssize(block);
  return {json::textOf(plan, schedule), ops};
}

}  // namespace

std::string_view nameOf(Algorithm algorithm) { return algorithm == Algorithm::Ring ? "ring" : "allpairs"; }

void write(const Recipe& recipe, const std::function<void(std::string_view)>& sink) {
  checkRecipe(recipe);
  // All ranks have the same shape, and the last has the longest numbers.
  const Schedule last(recipe, recipe.ranks - 1);
  const RankText sample = rankText(last);
  if (sample.ops * recipe.ranks > input_limits::kOps ||
      std::ssize(sample.text) * recipe.ranks > input_limits::kFileBytes) {
    throw std::invalid_argument(fmt::format(
        "the plan would have {} ops in {} MiB, past the input limits of {} ops and 4 GiB; use fewer ranks",
        sample.ops * recipe.ranks, std::ssize(sample.text) * recipe.ranks / kMiB, input_limits::kOps));
  }
  sink(recipe.format == Format::Xml ? xml::head(last) : json::head(last));
  for (std::int32_t rank = 0; rank < recipe.ranks; ++rank) sink(rankText({recipe, rank}).text);
  sink(recipe.format == Format::Xml ? xml::kTail : json::kTail);
}

std::string generate(const Recipe& recipe) {
  std::string text;
  write(recipe, [&](std::string_view piece) { text += piece; });
  return text;
}

std::optional<std::string> whyOnlyIdeal(const Recipe& recipe) {
  checkRecipe(recipe);
  if (recipe.format == Format::Json) return std::nullopt;  // MSCCL++ limits each block, but not their number.
  // All ranks have the same shape, so one stands for the rest.
  const Schedule schedule(recipe, 0);
  msccl::Plan plan = xml::settings(schedule);
  plan.gpus.resize(recipe.ranks);
  plan.gpus.front() = xmlRank(schedule);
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
