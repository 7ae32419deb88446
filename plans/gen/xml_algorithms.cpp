#include <algorithm>

#include "plans/gen/xml_rank.h"

namespace planverify::plans::gen::xml {
namespace {

const XmlProfile& limits() { return runtimeNamed("azure-msccl").xml; }

std::int32_t dividedUp(std::int64_t count, std::int64_t size) {
  return static_cast<std::int32_t>((count + size - 1) / size);
}

// Where the channels run out, longer blocks still suit the runtime that allows them.
std::int32_t messagesPerRingBlock(std::int64_t messages) {
  return std::max(static_cast<std::int32_t>(limits().stepsPerBlock - 1),
                  dividedUp(messages, limits().channels));
}

std::int32_t channelCount(const Schedule& schedule) {
  if (schedule.recipe().algorithm == Algorithm::AllPairs)
    return dividedUp(schedule.recipe().ranks, limits().peersPerChannel);
  const std::int64_t messages = std::max<std::int64_t>(std::ssize(schedule.ringHops()) - 1, 1);
  return dividedUp(messages, messagesPerRingBlock(messages));
}

struct StepId {
  std::int32_t block = 0;
  std::int32_t step = 0;
};

class RankBuilder {
 public:
  explicit RankBuilder(const Schedule& schedule)
      : gpu_{.chunks = {schedule.chunksOf(Buffer::Input), schedule.chunksOf(Buffer::Output)}} {}

  std::int32_t addBlock(msccl::ThreadBlock block) {
    gpu_.blocks.push_back(std::move(block));
    return static_cast<std::int32_t>(gpu_.blocks.size()) - 1;
  }

  StepId addStep(std::int32_t block, std::string_view name, Place source, Place target,
                 std::optional<StepId> after = {}) {
    std::vector<msccl::Step>& steps = gpu_.blocks[block].steps;
    msccl::Step step{
        .type = std::ranges::find_if(msccl::kStepTypes, [&](const auto& type) { return type.name == name; }),
        .number = static_cast<std::int32_t>(steps.size()),
        .source = {source.buffer, source.index},
        .target = {target.buffer, target.index},
        .count = 1};
    if (after && after->block != block) {
      gpu_.blocks[after->block].steps[after->step].publishes = true;
      step.waitBlock = after->block;
      step.waitStep = after->step;
    }
    steps.push_back(step);
    return {block, step.number};
  }

  StepId addOwnCopy(const Schedule& schedule) {
    return addStep(addBlock({}), "cpy", schedule.input(schedule.rank()), schedule.output(schedule.rank()));
  }

  Place newScratchChunk() {
    return {Buffer::Scratch, static_cast<std::int32_t>(gpu_.chunks[indexOf(Buffer::Scratch)]++)};
  }

  msccl::Gpu finish() && { return std::move(gpu_); }

 private:
  msccl::Gpu gpu_;
};

}  // namespace

// A long ring is cut into blocks, each on its own channel. One stores the chunk that the next one sends on.
msccl::Gpu ring(const Schedule& schedule) {
  RankBuilder rank(schedule);
  const std::vector<Hop> hops = schedule.ringHops();
  const std::int32_t perBlock = messagesPerRingBlock(std::ssize(hops) - 1);
  std::int32_t block = 0;
  for (std::int32_t number = 0; number < std::ssize(hops); ++number) {
    const Hop& hop = hops[number];
    const bool forwards = hop.sends && number % perBlock != 0;
    const Place input = schedule.input(hop.chunk);
    Place held = input;
    std::optional<StepId> stored;
    if (hop.receives) {
      if (hop.complete || !forwards)
        held = hop.complete ? schedule.output(hop.chunk) : rank.newScratchChunk();
      const std::string_view adding = !forwards ? "rrc" : hop.complete ? "rrcs" : "rrs";
      stored = hop.adds ? rank.addStep(block, adding, input, held)
                        : rank.addStep(block, forwards ? "rcs" : "r", held, held);
    }
    if (hop.sends && !forwards) {
      block = rank.addBlock({.sendsTo = idAt<Rank>(schedule.next()),
                             .receivesFrom = idAt<Rank>(schedule.previous()),
                             .channel = number / perBlock});
      rank.addStep(block, "s", held, held, stored);
    }
  }
  if (schedule.copiesOwnChunk()) rank.addOwnCopy(schedule);
  return std::move(rank).finish();
}

// A block for each peer. They add to the rank's own output chunk in turn, with no fused steps, which RCCL
// lacks.
msccl::Gpu allPairs(const Schedule& schedule) {
  RankBuilder rank(schedule);
  const std::vector<std::int32_t> peers = schedule.peers();
  const Place sum = schedule.output(schedule.rank());
  StepId summed = rank.addOwnCopy(schedule);
  std::vector<std::int32_t> blocks;
  for (const std::int32_t peer : peers) {
    // The same at both ends, and different enough that no channel gets too many peers.
    const auto channel = static_cast<std::int32_t>((schedule.rank() + peer) % schedule.recipe().ranks /
                                                   limits().peersPerChannel);
    const std::int32_t block = blocks.emplace_back(
        rank.addBlock({.sendsTo = idAt<Rank>(peer), .receivesFrom = idAt<Rank>(peer), .channel = channel}));
    const Place arrival = schedule.reduces() ? rank.newScratchChunk() : schedule.output(peer);
    rank.addStep(block, "s", schedule.input(peer), schedule.input(peer));
    rank.addStep(block, "r", arrival, arrival);
    if (schedule.reduces()) summed = rank.addStep(block, "re", arrival, sum, summed);
  }
  for (std::size_t i = 0; i < peers.size() && schedule.sharesSums(); ++i) {
    rank.addStep(blocks[i], "s", sum, sum, summed);
    rank.addStep(blocks[i], "r", schedule.output(peers[i]), schedule.output(peers[i]));
  }
  return std::move(rank).finish();
}

msccl::Plan settings(const Schedule& schedule) {
  const Recipe& recipe = schedule.recipe();
  return {.name = schedule.planName(),
          .collective = std::string(nameOf(recipe.collective)),
          .protocol = recipe.protocol,
          .channels = channelCount(schedule),
          .chunksPerLoop = recipe.ranks,
          .outOfPlace = true,
          .minBytes = Bytes{0},
          // To the original runtime 0 means no size, not every size.
          .maxBytes = Bytes{1024 * kGiB}};
}

}  // namespace planverify::plans::gen::xml
