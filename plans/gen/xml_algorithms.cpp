#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "plans/gen/rounds.h"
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

constexpr std::int32_t kChunksPerStep = 71;

/// The same at both ends, and different enough that no channel gets too many peers.
std::int32_t pairChannel(std::int32_t a, std::int32_t b, std::int32_t ranks) {
  return static_cast<std::int32_t>((a + b) % ranks / limits().peersPerChannel);
}

/// How a plan in rounds spreads over channels, which all ranks must agree on.
struct RoundChannels {
  explicit RoundChannels(const Schedule& schedule) {
    const Settings& recipe = schedule.recipe();
    if (recipe.algorithm == Algorithm::SplitRing) {
      const std::int64_t messages = std::max<std::int64_t>(std::ssize(schedule.ringHops()) - 1, 1);
      stepsPerBlock = messagesPerRingBlock(messages);
      count = dividedUp(messages, stepsPerBlock);
    } else if (recipe.algorithm == Algorithm::Tree) {
      count = 2;
    } else if (recipe.algorithm == Algorithm::Hierarchical) {
      const std::int32_t nodes = recipe.ranks / recipe.ranksPerNode;
      stepsPerBlock = static_cast<std::int32_t>(limits().stepsPerBlock / 2);
      count = dividedUp(2 * std::int64_t{nodes}, stepsPerBlock);
    } else {
      stepsPerBlock = static_cast<std::int32_t>(limits().stepsPerBlock / 2);
      count = schedule.keepsRanges() ? 1 + recipe.ranks / kChunksPerStep / stepsPerBlock
                                     : dividedUp(recipe.ranks, stepsPerBlock);
    }
  }
  std::int32_t stepsPerBlock = kChunksPerStep;  ///< Further ones go on the next channel.
  std::int32_t count = 1;
};

/// Of one instance.
std::int32_t channelCount(const Schedule& schedule) {
  if (schedule.recipe().inRounds) return RoundChannels(schedule).count;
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
                 std::optional<StepId> after = {}, std::int32_t count = 1) {
    std::vector<msccl::Step>& steps = gpu_.blocks[block].steps;
    msccl::Step step{
        .type = std::ranges::find_if(msccl::kStepTypes, [&](const auto& type) { return type.name == name; }),
        .number = static_cast<std::int32_t>(steps.size()),
        .source = {source.buffer, source.index},
        .target = {target.buffer, target.index},
        .count = count};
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

  void reserveScratch(std::int32_t chunks) { gpu_.chunks[indexOf(Buffer::Scratch)] = chunks; }

  Place newScratchChunk() {
    return {Buffer::Scratch, static_cast<std::int32_t>(gpu_.chunks[indexOf(Buffer::Scratch)]++)};
  }

  msccl::Gpu finish() && { return std::move(gpu_); }

 private:
  msccl::Gpu gpu_;
};

// A step waits only for those that wrote what it reads. Whatever overwrites a chunk was computed from all
// that was sent of it, so the messages order the rest.
class RoundsBuilder {
 public:
  explicit RoundsBuilder(const Schedule& schedule)
      : schedule_(schedule),
        channels_(schedule),
        rank_(schedule),
        holdings_(schedule),
        writers_(schedule.recipe().chunks) {}

  msccl::Gpu build() && {
    const Rounds rounds = roundsOf(schedule_);
    rank_.reserveScratch(holdings_.workChunks());
    for (const Round& round : rounds.rounds) {
      for (const Transfer& transfer : round.sends) add(transfer, true);
      for (const Transfer& transfer : round.receives) add(transfer, false);
    }
    for (const auto& [from, to] : holdings_.ownCopies()) rank_.addStep(rank_.addBlock({}), "cpy", from, to);
    return std::move(rank_).finish();
  }

 private:
  void add(const Transfer& transfer, bool sends) {
    for (const Run& run : runsOf(transfer, schedule_, kChunksPerStep)) {
      const std::int32_t block = blockFor(transfer, sends);
      const std::optional<StepId> after = sends || transfer.adds ? awaitWriters(block, run) : std::nullopt;
      const Place held = holdings_.placeOf(run.chunk);
      if (sends) {
        rank_.addStep(block, "s", held, held, after, run.count);
        continue;
      }
      const Place kept = holdings_.store(transfer, run);
      const StepId step = rank_.addStep(block, transfer.adds ? "rrc" : "r", transfer.adds ? held : kept, kept,
                                        after, run.count);
      std::fill_n(writers_.begin() + run.chunk, run.count, step);
    }
  }

  std::int32_t blockFor(const Transfer& transfer, bool sends) {
    Connection& connection = connections_[{transfer.peer, transfer.lane, sends}];
    if (connection.steps % channels_.stepsPerBlock == 0) {
      msccl::ThreadBlock block{.channel = transfer.lane + connection.steps / channels_.stepsPerBlock};
      (sends ? block.sendsTo : block.receivesFrom) = idAt<Rank>(transfer.peer);
      connection.block = rank_.addBlock(std::move(block));
    }
    ++connection.steps;
    return connection.block;
  }

  // A step has one wait of its own, which this returns; the others become nops before it.
  std::optional<StepId> awaitWriters(std::int32_t block, const Run& run) {
    std::map<std::int32_t, std::int32_t> latest;
    for (std::int32_t chunk = run.chunk; chunk < run.chunk + run.count; ++chunk) {
      const std::optional<StepId>& writer = writers_[chunk];
      if (writer && writer->block != block)
        latest[writer->block] = std::max(latest[writer->block], writer->step);
    }
    std::optional<StepId> last;
    for (const auto& [writer, step] : latest) {
      if (last) rank_.addStep(block, "nop", {}, {}, last, 0);
      last = {writer, step};
    }
    return last;
  }

  struct Connection {
    std::int32_t block = 0;
    std::int32_t steps = 0;
  };

  const Schedule& schedule_;
  RoundChannels channels_;
  RankBuilder rank_;
  Holdings holdings_;
  std::vector<std::optional<StepId>> writers_;  ///< By chunk.
  std::map<std::tuple<std::int32_t, std::int32_t, bool>, Connection> connections_;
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
    const std::int32_t channel = pairChannel(schedule.rank(), peer, schedule.recipe().ranks);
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

msccl::Gpu inRounds(const Schedule& schedule) { return RoundsBuilder(schedule).build(); }

void addInstances(msccl::Gpu& gpu, const Schedule& schedule) {
  const std::int32_t instances = schedule.recipe().instances;
  if (instances == 1) return;
  const std::vector<msccl::ThreadBlock> first = std::exchange(gpu.blocks, {});
  const auto scratchChunks = static_cast<std::int32_t>(gpu.chunks[indexOf(Buffer::Scratch)]);
  const std::int32_t channels = channelCount(schedule);
  for (std::int32_t instance = 0; instance < instances; ++instance) {
    for (msccl::ThreadBlock block : first) {
      block.channel += instance * channels;
      for (msccl::Step& step : block.steps) {
        for (msccl::Chunk* chunk : {&step.source, &step.target})
          chunk->index = schedule.inInstance({chunk->buffer, chunk->index}, instance, scratchChunks).index;
        if (step.waitBlock >= 0) step.waitBlock += instance * static_cast<std::int32_t>(first.size());
      }
      gpu.blocks.push_back(std::move(block));
    }
  }
  for (std::int64_t& chunks : gpu.chunks) chunks *= instances;
}

msccl::Plan settings(const Schedule& schedule) {
  const Settings& recipe = schedule.recipe();
  return {.name = schedule.planName(),
          .collective = std::string(nameOf(recipe.collective)),
          .protocol = recipe.protocol,
          .channels = std::int64_t{channelCount(schedule)} * recipe.instances,
          .chunksPerLoop = std::int64_t{recipe.chunks} * recipe.instances,
          .outOfPlace = true,
          .minBytes = Bytes{0},
          // To the original runtime 0 means no size, not every size.
          .maxBytes = Bytes{1024 * kGiB}};
}

}  // namespace planverify::plans::gen::xml
