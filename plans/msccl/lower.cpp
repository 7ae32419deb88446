#include "plans/msccl/lower.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory_resource>
#include <unordered_map>

#include "plans/msccl/instructions.h"
#include "plans/msccl/load_checks.h"

namespace planverify::plans::msccl {
namespace {

constexpr std::int64_t kMostChunksPerMessage = 71;

// The first runtime that takes the plan. If none does, one finding for each says why.
void chooseRuntime(const Plan& plan, Program& program) {
  std::vector<Finding> reasons;
  for (const Runtime& runtime : runtimes()) {
    if (runtime.format != Format::Xml) continue;
    std::vector<Finding> refused = refusals(plan, *program.source, runtime, Wanted::First);
    if (refused.empty()) {
      program.runtime = runtime;
      for (const Finding& reason : reasons) program.passedOver.push_back(reason.message);
      return;
    }
    reasons.push_back(std::move(refused.front()));
  }
  program.runtime = idealRuntime();
  for (Finding& reason : reasons)
    reason.why = "no runtime takes this file, so the proof goes on with its plain meaning (--runtime ideal)";
  program.findings = std::move(reasons);
}

class Lowering {
 public:
  Lowering(const Plan& plan, Program& program)
      : plan_(plan),
        program_(program),
        exprs_(program.exprs),
        size_(exprs_.variable(ExprKind::Size)),
        chunk_(size_ / chunksPerMessage(plan, program.collective, program.runtime)),
        perMessage_(chunksInOneMessage()) {}

  void run() {
    std::size_t steps = 0;
    std::size_t blocks = 0;
    for (const Gpu& gpu : plan_.gpus) {
      blocks += gpu.blocks.size();
      for (const ThreadBlock& block : gpu.blocks) steps += block.steps.size();
    }
    connections_.reserve(blocks);
    program_.ops.reserve(steps);
    program_.primitives.reserve(3 * steps);
    program_.operands.reserve(4 * steps);
    program_.tiling = Tiling{chunk_, program_.runtime.xml.largestMessage[indexOf(plan_.protocol)]};
    for (const Gpu& gpu : plan_.gpus) lowerRank(gpu);
  }

 private:
  // Clamped to the longest step, so that sizes which split no step differently look alike to the proof.
  Expr chunksInOneMessage() {
    std::int64_t longest = 1;
    for (const Gpu& gpu : plan_.gpus) {
      for (const ThreadBlock& block : gpu.blocks) {
        for (const Step& step : block.steps)
          longest = std::max<std::int64_t>(longest, step.type->isNop() ? 0 : step.count);
      }
    }
    longest = std::min(longest, kMostChunksPerMessage);
    const bool quartered =
        plan_.protocol == Protocol::Simple &&
        (program_.collective == Collective::Reduce || program_.collective == Collective::Broadcast);
    const std::int64_t room =
        program_.runtime.xml.largestMessage[indexOf(plan_.protocol)].count / (quartered ? 4 : 1);
    const Expr split =
        ifLess(exprs_.constant(room / 2), chunk_, exprs_.constant(1), exprs_.constant(room) / chunk_);
    return ifLess(exprs_.constant(room / longest), chunk_, longest == 1 ? exprs_.constant(1) : split,
                  exprs_.constant(longest));
  }

  void lowerRank(const Gpu& gpu) {
    rank_ = idAt<Rank>(gpu.site.rank);
    const auto bytesOf = [&](Buffer buffer) {
      return size_ / (shareBuffer(program_.collective) == buffer ? std::ssize(plan_.gpus) : 1);
    };
    // No step can reach past the cap, and byte counts beyond it could overflow.
    const Expr scratch = chunk_ * std::min(gpu.chunks[indexOf(Buffer::Scratch)], 4 * input_limits::kChunks);
    program_.ranks.push_back({{bytesOf(Buffer::Input), bytesOf(Buffer::Output), scratch},
                              chunk_,
                              static_cast<std::uint32_t>(gpu.blocks.size()),
                              gpu.site});

    firstFlag_ = program_.counters.size();
    published_.assign(gpu.blocks.size(), {});
    std::vector<std::vector<Instruction>> instructions;
    for (const ThreadBlock& block : gpu.blocks) {
      program_.counters.push_back(
          {CounterKind::Flag, rank_, rank_, static_cast<std::uint32_t>(block.site.block)});
      for (const Instruction& instruction : instructions.emplace_back(
               instructionsOf(block, program_.runtime.deviations, program_.deviationsUsed))) {
        if (publishes(instruction)) published_[block.site.block].push_back(instruction.number);
      }
    }
    for (const ThreadBlock& block : gpu.blocks) {
      const auto first = static_cast<std::uint32_t>(program_.primitives.size());
      firstOp_ = program_.ops.size();
      for (const Step& step : block.steps) program_.ops.push_back(block.siteOf(step));
      claimEnds(block);
      for (const Instruction& instruction : instructions[block.site.block])
        lowerInstruction(block, instruction);
      program_.blocks.push_back({rank_, static_cast<std::uint32_t>(block.site.block), first,
                                 static_cast<std::uint32_t>(program_.primitives.size()) - first});
    }
  }

  static bool publishes(const Instruction& instruction) {
    return !instruction.steps.empty() && instruction.steps.back().publishes;
  }

  void lowerInstruction(const ThreadBlock& block, const Instruction& instruction) {
    const auto opOf = [&](const Step& step) { return idAt<OpId>(firstOp_ + (&step - block.steps.data())); };
    for (const Step& step : instruction.waits) {
      if (step.waitBlock < 0) continue;
      const auto& numbers = published_[step.waitBlock];
      // The runtime compares unsigned numbers, so no step reaches a negative one.
      const auto releasing =
          step.waitStep < 0 ? numbers.end() : std::ranges::lower_bound(numbers, step.waitStep);
      program_.primitives.push_back(
          {Wait{flag(step.waitBlock), false, static_cast<std::uint32_t>(releasing - numbers.begin() + 1)},
           opOf(step)});
    }
    if (instruction.steps.empty()) return;
    const Step& last = instruction.steps.back();
    if (last.count > 0) lowerMove(block, instruction, opOf(instruction.steps.front()));
    if (last.publishes) {
      const bool overtakes = plan_.protocol == Protocol::LL && last.count > 0 && last.type->sends &&
                             !last.type->receives && program_.deviates(Deviation::SendPublishesEarly);
      program_.primitives.push_back({Post{flag(block.site.block), false, overtakes}, opOf(last)});
    }
  }

  void lowerMove(const ThreadBlock& block, const Instruction& instruction, OpId op) {
    const Step& last = instruction.steps.back();
    const StepType& type = *last.type;
    Expr length = chunk_;
    std::optional<Expr> pieceStart;
    if (last.count > 1) {
      program_.primitives.push_back({Repeat{(perMessage_ + (last.count - 1)) / perMessage_, 1}, op});
      const Expr done = exprs_.variable(ExprKind::Iteration) * perMessage_;
      length = min(perMessage_, exprs_.constant(last.count) - done) * chunk_;
      pieceStart = done * chunk_;
    }
    const auto memory = [&](const Chunk& chunk) {
      const Expr start = chunkStart(chunk.index);
      return Operand{.rank = rank_,
                     .buffer = chunk.buffer,
                     .offset = pieceStart ? start + *pieceStart : start,
                     .firstChunk = chunk.index,
                     .chunks = last.count};
    };
    sources_.clear();
    targets_.clear();
    if (type.receives) sources_.push_back(message(block, false));
    if (type.readsTarget) sources_.push_back(memory(last.target));
    for (const Step& member : instruction.steps) {
      if (member.type->readsSource) sources_.push_back(memory(member.source));
    }
    if (type.writesTarget) targets_.push_back(memory(last.target));
    if (type.sends) targets_.push_back(message(block, true));
    program_.primitives.push_back({program_.makeMove(length, sources_, targets_, 0), op});
  }

  Expr chunkStart(std::int32_t index) {
    const auto [place, isNew] = chunkStarts_.try_emplace(index);
    if (isNew) place->second = chunk_ * index;
    return {&exprs_, place->second};
  }

  [[nodiscard]] CounterId flag(std::int32_t block) const { return idAt<CounterId>(firstFlag_ + block); }

  [[nodiscard]] Operand message(const ThreadBlock& block, bool sends) const {
    return {.rank = sends ? *block.sendsTo : *block.receivesFrom,
            .encoding = Encoding::Message,
            .fifo = ends_[sends]};
  }

  // A block owns the ends that it declares, whether or not a step uses them.
  void claimEnds(const ThreadBlock& block) {
    if (block.receivesFrom) ends_[0] = claimEnd(*block.receivesFrom, rank_, block, false);
    if (block.sendsTo) ends_[1] = claimEnd(rank_, *block.sendsTo, block, true);
  }

  static std::uint64_t keyOf(Rank sender, Rank receiver, std::uint32_t channel) {
    return (std::uint64_t{channel} * input_limits::kRanks + indexOf(sender)) * input_limits::kRanks +
           indexOf(receiver);
  }

  FifoId claimEnd(Rank sender, Rank receiver, const ThreadBlock& block, bool sends) {
    const auto [place, isNew] = connections_.try_emplace(keyOf(sender, receiver, block.channel));
    Connection& connection = place->second;
    if (isNew) {
      connection.fifo = program_.fifos.add({sender, receiver, static_cast<std::uint32_t>(block.channel),
                                            plan_.protocol == Protocol::Simple ? 2U : 8U});
    }
    if (const Site* owner = connection.owners[sends]) {
      const std::string note = fmt::format("{} rank {} on channel {}", sends ? "sends to" : "receives from",
                                           indexOf(sends ? receiver : sender), block.channel);
      addFolded(program_.findings,
                {.kind = Kind::Race,
                 .message = "two blocks use the same end of one connection",
                 .locations = {{*owner, note}, {block.site, note}},
                 .why = "each block keeps its own position in the FIFO, so both use the same slots",
                 .help = "give one of the blocks, and its partner on the peer, another chan"});
      program_.hasMeaning = false;
    }
    connection.owners[sends] = &block.site;
    return connection.fifo;
  }

  struct Connection {
    FifoId fifo{};
    std::array<const Site*, 2> owners{};  ///< The receiving end, then the sending end.
  };

  const Plan& plan_;
  Program& program_;
  ExprPool& exprs_;
  Expr size_;
  Expr chunk_;
  Expr perMessage_;
  std::unordered_map<std::int32_t, ExprId> chunkStarts_;
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::unordered_map<std::uint64_t, Connection> connections_{&arena_};

  Rank rank_{};
  std::size_t firstFlag_ = 0;
  std::vector<std::vector<std::int64_t>> published_;  ///< By block: the step numbers its flag takes.
  std::size_t firstOp_ = 0;
  std::array<FifoId, 2> ends_{};
  std::vector<Operand> sources_;
  std::vector<Operand> targets_;
};

void warnOfCopyElements(const Plan& plan, Program& program) {
  if (program.placements.front() != Placement::OutOfPlace) return;
  for (const Gpu& gpu : plan.gpus) {
    if (!gpu.copyElement) continue;
    addFolded(program.findings, {.kind = Kind::Runtime,
                                 .message = "no runtime executes <copy>",
                                 .locations = {{*gpu.copyElement}},
                                 .help = "write the copy as a cpy step",
                                 .severity = Severity::Warning});
  }
}

}  // namespace

void lower(const Plan& plan, const LowerOptions& options, Program& program) {
  if (options.runtime) {
    program.runtime = *options.runtime;
    program.findings = refusals(plan, *program.source, program.runtime);
  } else {
    chooseRuntime(plan, program);
  }
  program.collective = options.collective.value_or(collectiveNamed(plan.collective));
  program.protocol = plan.protocol;
  program.threadsPerBlock = program.runtime.xml.originalLoader ? static_cast<std::uint32_t>(plan.threads) : 0;
  program.lockstep = true;
  if (chunksPerMessage(plan, program.collective, program.runtime) != plan.chunksPerLoop) {
    program.deviationsUsed.add(Deviation::GatherSizedByShare);
  }

  // A plan that is never selected has its finding, and is still worth judging.
  program.sizes = selectedSizes(plan, program.collective, program.runtime);
  if (program.sizes.empty()) program.sizes = SizeRange::within(Bytes{1}, kLargestMessage, program.sizes.step);
  program.placements = selectedPlacements(plan, program.runtime);
  if (program.placements.empty())
    program.placements = {plan.inPlace ? Placement::InPlace : Placement::OutOfPlace};

  warnOfCopyElements(plan, program);
  Lowering(plan, program).run();
}

}  // namespace planverify::plans::msccl
