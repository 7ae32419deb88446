#include "plans/mscclpp/read.h"

#include <fmt/core.h>

#include <algorithm>

#include "plans/mscclpp/rank_reader.h"

namespace planverify::plans::mscclpp {
namespace {

constexpr std::int64_t kMostThreads = 32'768;

// The DSL writes null for a program that was given no name.
void readName(JsonValue name, Plan& plan) {
  if (!name.isNull()) return (void)name.string();
  plan.refusals.push_back({.kind = Kind::Runtime,
                           .message = "no release loads a plan whose \"name\" is null",
                           .locations = {{Site{name.offset()}}},
                           .help = "give the plan a name"});
}

void readIdentity(JsonValue root, Plan& plan) {
  const Site top{root.offset()};
  if (plan.firstGeneration) {
    plan.newest = {Dialect::Release07, "the first generation of the format", top};
  } else {
    plan.oldest = {Dialect::Release08, "the second generation of the format", top};
  }
  if (!plan.firstGeneration || root.find("collective")) {
    readName(root["name"], plan);
    plan.collective = root["collective"].string();
    plan.inPlace = root["inplace"].boolean();
    return;
  }
  plan.newest = {Dialect::Before06, "a plan without the key \"collective\"", top};
  if (const auto misspelt = root.find("colletive")) plan.collective = misspelt->string();
  if (const auto inPlace = root.find("inplace")) plan.inPlace = inPlace->boolean();
}

void readSettings(JsonValue root, Plan& plan) {
  plan.usesPacketScratch = root["protocol"].string() == "LL";
  if (const auto threads = root.find("num_threads_per_block")) {
    plan.threadsPerBlock = static_cast<std::uint32_t>(threads->integer(1, kMostThreads));
  }
  if (const auto size = root.find("min_message_size"))
    plan.minSize = size->bytes(Bytes{2 * kLargestMessage.count});
  if (const auto size = root.find("max_message_size")) plan.maxSize = size->bytes(kLargestMessage);
  if (plan.firstGeneration) return;
  if (const auto flag = root.find("use_double_scratch_buffer")) plan.doubleScratch = flag->boolean();
  if (const auto flag = root.find("reuse_resources")) plan.reusesResources = flag->boolean();
  if (const auto alignment = root.find("buffer_alignment"))
    plan.alignment = Bytes{alignment->integer(1, kGiB)};
}

Dialect dialectOf(JsonValue root, const Plan& plan) {
  if (plan.newest.dialect == Dialect::Before06) {
    const bool unreleased = plan.oldest.dialect >= Dialect::Before06 || root.find("num_threads_per_block");
    return unreleased ? Dialect::Before06 : Dialect::Release052;
  }
  return plan.writtenFor >= plan.oldest.dialect ? std::min(plan.writtenFor, plan.newest.dialect)
                                                : plan.newest.dialect;
}

}  // namespace

Plan read(const Source& source) {
  const JsonTree tree(source);
  const JsonValue root = tree.root();
  if (!root.find("gpus")) root.fail("this is not an MSCCL++ plan: it lacks the key \"gpus\"");
  const JsonList gpus = root["gpus"].items();
  const std::size_t ranks = gpus.size();
  if (ranks == 0 || ranks > input_limits::kRanks) {
    root["gpus"].fail(
        fmt::format("\"gpus\" must list from 1 to {} ranks, not {}", input_limits::kRanks, ranks));
  }

  Plan plan;
  plan.firstGeneration = (*gpus.begin()).find("inputChunks").has_value();
  readIdentity(root, plan);
  readSettings(root, plan);
  plan.ranks.resize(ranks);
  std::uint32_t rank = 0;
  std::int64_t ops = 0;
  for (const JsonValue gpu : gpus) {
    for (const JsonValue block : gpu.itemsOf("threadblocks"))
      ops += static_cast<std::int64_t>(block["ops"].items().size());
    if (ops > input_limits::kOps)
      gpu.fail(fmt::format("the plan has more than {} ops, the limit; check it at fewer ranks",
                           input_limits::kOps));
    (plan.firstGeneration ? readFirstGenerationRank : readSecondGenerationRank)(plan, Rank{rank++}, gpu);
  }
  plan.writtenFor = dialectOf(root, plan);
  return plan;
}

}  // namespace planverify::plans::mscclpp
