#include "plans/msccl/load_checks.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "plans/limit_check.h"
#include "plans/msccl/instructions.h"

namespace planverify::plans::msccl {
namespace {

constexpr Bytes kOriginalDefaultMax{128 * kMiB};
constexpr std::size_t kAttributesKept = 16;

bool isRooted(Collective collective) {
  return collective == Collective::Gather || collective == Collective::Scatter;
}

// The runtimes' hand-written parser takes less than XML allows.
void checkTag(std::string_view tag, const Site& site, LimitCheck& check) {
  if (tag.starts_with("<?")) return check.refuse("cannot parse an <?xml?> declaration", site, "delete it");
  // Nearly every tag passes this loop, which unlike the next is vectorised.
  std::uint8_t suspects = 0;
  std::uint8_t equals = 0;
  for (const char c : tag) {
    suspects |= static_cast<int>(c == '\n') | static_cast<int>(c == '\t') | static_cast<int>(c == '\'');
    equals += c == '=' ? 1 : 0;
  }
  if (suspects == 0 && equals <= kAttributesKept && tag.size() <= UINT8_MAX) return;
  bool quoted = false;
  std::size_t attributes = 0;
  for (const char c : tag) {
    quoted ^= c == '"';
    if (quoted || c > '=') continue;
    attributes += c == '=' ? 1 : 0;
    if (c == '\n' || c == '\t')
      return check.refuse("cannot parse a line break or tab inside a tag", site, "put the tag on one line");
    if (c == '\'') return check.refuse("cannot parse values in single quotes", site, "use double quotes");
  }
  check.atMost(attributes, kAttributesKept, "attributes per element", site, "delete the unused ones");
}

bool endsInQuotes(std::string_view text) {
  std::uint8_t quotes = 0;  // A count in bytes is vectorised.
  for (const char c : text) quotes += c == '"' ? 1 : 0;
  return quotes % 2 != 0;
}

void checkSyntax(std::string_view text, LimitCheck& check) {
  for (std::size_t at = text.find_first_not_of(" \r\n"); at < text.size();
       at = text.find_first_not_of(" \r\n", at)) {
    const Site site{idAt<Offset>(at)};
    if (text[at] != '<') {
      check.refuse("cannot parse tabs or text between tags", site, "indent with spaces");
      return;
    }
    const bool comment = text.substr(at).starts_with("<!--");
    std::size_t end = comment ? text.find("-->", at) + 2 : text.find('>', at);
    while (!comment && end < text.size() && endsInQuotes(text.substr(at, end - at)))
      end = text.find('>', end + 1);
    if (end >= text.size() || end < at) return;
    if (!comment) checkTag(text.substr(at, end - at), site, check);
    at = end + 1;
  }
}

class LoadChecks {
 public:
  LoadChecks(const Plan& plan, const Runtime& runtime, LimitCheck& check)
      : plan_(plan),
        runtime_(runtime),
        profile_(runtime.xml),
        collective_(collectiveNamed(plan.collective)),
        check_(check) {}

  /// Stops early once `enough` says so.
  void run(const std::function<bool()>& enough) {
    if (!runtime_.isIdeal) checkAttributes();
    if (selectedSizes(plan_, collective_, runtime_).empty()) {
      check_.refuse(profile_.originalLoader && plan_.maxBytes == Bytes{0}
                        ? "never selects a plan with maxBytes=\"0\""
                        : "selects the plan at no size: no multiple of nchunksperloop lies between minBytes "
                          "and maxBytes",
                    plan_.site, "widen the range from minBytes to maxBytes");
    }
    if (selectedPlacements(plan_, runtime_).empty()) {
      check_.refuse("selects the plan for no call, in place or out of place", plan_.site,
                    "set inplace or outofplace to 1");
    }
    check_.atMost(plan_.channels, profile_.channels, "channels", plan_.site, "use fewer channels");
    check_.atMost(std::ssize(plan_.gpus), profile_.children, "ranks", plan_.site, "use fewer ranks");
    for (auto gpu = plan_.gpus.begin(); gpu != plan_.gpus.end() && !enough(); ++gpu) checkGpu(*gpu);
  }

 private:
  void checkAttributes() {
    if (profile_.collectives.find(" " + plan_.collective + " ") == std::string_view::npos ||
        plan_.collective.find(' ') != std::string::npos) {
      check_.refuse(
          fmt::format("does not know coll={}", quote(plan_.collective)), plan_.site,
          fmt::format("it knows{}", profile_.collectives.substr(0, profile_.collectives.size() - 1)));
    }
    if (!profile_.originalLoader) {
      if (!plan_.outOfPlace || !plan_.minBytes || !plan_.maxBytes) {
        check_.refuse("needs the attributes outofplace, minBytes and maxBytes", plan_.site,
                      "add them to <algo>; maxBytes=\"0\" sets no bound");
      }
      return;
    }
    if (!plan_.name) check_.refuse("needs the attribute name", plan_.site, "add it to <algo>");
    if (plan_.threads % 32 != 0)
      check_.refuse("needs nthreads to be a multiple of 32", plan_.site, "round it up");
    if (collective_ == Collective::AllToAll && plan_.name == "2D") {
      check_.refuse("runs built-in code in place of an alltoall named \"2D\"", plan_.site, "rename the plan");
    }
  }

  void checkGpu(const Gpu& gpu) {
    check_.atMost(std::ssize(gpu.blocks), profile_.blocksPerRank, "blocks per rank", gpu.site,
                  "use fewer instances or channels");
    for (const Buffer buffer : {Buffer::Input, Buffer::Output}) {
      const std::int64_t declared = gpu.chunks[indexOf(buffer)];
      const std::int64_t parts = shareBuffer(collective_) == buffer ? std::ssize(plan_.gpus) : 1;
      if (profile_.originalLoader && declared != 0 && declared * parts != plan_.chunksPerLoop) {
        check_.refuse("needs i_chunks and o_chunks to be 0 or to match nchunksperloop", gpu.site,
                      "correct the chunk counts");
      }
    }
    std::int64_t elements = 1 + std::ssize(plan_.gpus);
    std::map<std::int32_t, std::array<std::int64_t, 2>> peersOnChannel;
    for (const ThreadBlock& block : gpu.blocks) {
      elements += 1 + std::ssize(block.steps);
      auto& [senders, receivers] = peersOnChannel[block.channel];
      senders += block.sendsTo ? 1 : 0;
      receivers += block.receivesFrom ? 1 : 0;
      check_.atMost(std::max(senders, receivers), profile_.peersPerChannel,
                    "sending or receiving blocks per rank and channel", block.site,
                    "spread the blocks over more channels");
      checkBlock(gpu, block);
    }
    check_.atMost(elements, profile_.elements, "elements per rank", gpu.site, "use fewer steps");
  }

  void checkBlock(const Gpu& gpu, const ThreadBlock& block) {
    std::int64_t steps = std::ssize(block.steps);
    for (const Step& step : block.steps) {
      steps = std::max<std::int64_t>(steps, step.number + std::int64_t{1});
      if (step.type->isUnimplemented())
        check_.refuse("has no code for the step type ra", block.siteOf(step), "use cpy and re steps");
      if (!runtime_.isIdeal) checkStep(gpu, block, step);
    }
    check_.atMost(steps, profile_.stepsPerBlock, "steps per block", block.site,
                  "spread the steps over more channels");
    if (runtime_.isIdeal) return;
    Deviations used;
    for (const Instruction& instruction : instructionsOf(block, runtime_.deviations, used)) {
      if (instruction.steps.empty()) continue;
      const Step& first = instruction.steps.front();
      check_.atMost(instruction.members, profile_.fusedSources, "fused re steps", block.siteOf(first),
                    "set hasdep=\"1\" on one of them to end the group");
      if (first.waitBlock < 0 &&
          std::ranges::any_of(instruction.waits, [](const Step& step) { return step.waitBlock >= 0; })) {
        check_.refuse("refuses a step that follows a waiting nop and has no depid of its own",
                      block.siteOf(first), "move the last nop's depid and deps to this step");
      }
    }
  }

  void checkStep(const Gpu& gpu, const ThreadBlock& block, const Step& step) {
    const StepType& type = *step.type;
    const Site site = block.siteOf(step);
    check_.atMost(step.waitBlock + 1, 128, "blocks that a depid can name", site,
                  "give the blocks that others wait for the lowest ids");
    if (type.isNop()) return;
    check_.atMost(step.count, profile_.chunksPerStep, "chunks per step", site, "split the step");
    if (type.isFused() && !profile_.runsFusedSteps) {
      check_.refuse("cannot launch the fused steps rcs, rrs, rrc and rrcs", site,
                    "generate the plan without instruction fusion");
    }
    if ((type.sends || type.receives) && block.channel >= plan_.channels) {
      check_.refuse("connects only the channels below nchannels", block.site, "raise nchannels");
    }
    for (const auto& [chunk, used] :
         {std::pair(step.source, type.readsSource), std::pair(step.target, type.writesTarget)}) {
      if (!used) continue;
      check_.atMost(chunk.index + 1, 32'768, "chunks that an offset can name", site,
                    "use fewer, larger chunks");
      const bool unchecked = type.receives && type.readsSource && !type.sends;
      if (!unchecked && chunk.index >= gpu.chunks[indexOf(chunk.buffer)]) {
        check_.refuse("refuses an offset beyond the rank's i_chunks, o_chunks or s_chunks", site,
                      "correct the offset or the count");
      }
    }
  }

  const Plan& plan_;
  const Runtime& runtime_;
  const XmlProfile& profile_;
  Collective collective_;
  LimitCheck& check_;
};

}  // namespace

std::vector<Finding> refusals(const Plan& plan, const Source& source, const Runtime& runtime, Wanted wanted) {
  std::vector<Finding> findings;
  LimitCheck check(runtime, findings);
  LoadChecks(plan, runtime, check).run([&] { return wanted == Wanted::First && !findings.empty(); });
  if (!runtime.isIdeal && findings.empty()) checkSyntax(source.text(), check);
  return findings;
}

std::int64_t chunksPerMessage(const Plan& plan, Collective collective, const Runtime& runtime) {
  const bool byShare = isRooted(collective) && runtime.deviations.has(Deviation::GatherSizedByShare);
  return plan.chunksPerLoop * (byShare ? std::ssize(plan.gpus) : 1);
}

SizeRange selectedSizes(const Plan& plan, Collective collective, const Runtime& runtime) {
  const std::int64_t chunks = chunksPerMessage(plan, collective, runtime);
  const auto scaled = [&](Bytes bound) {
    return Bytes{std::min(bound.count, 2 * kLargestMessage.count) * (chunks / plan.chunksPerLoop)};
  };
  Bytes highest = plan.maxBytes.value_or(Bytes{0}) == Bytes{0} ? kLargestMessage : scaled(*plan.maxBytes);
  if (runtime.xml.originalLoader) highest = Bytes{plan.maxBytes.value_or(kOriginalDefaultMax).count - 1};
  const Bytes step{splitsByRank(collective) ? std::lcm(chunks, std::ssize(plan.gpus)) : chunks};
  return SizeRange::within(scaled(plan.minBytes.value_or(Bytes{0})), highest, step);
}

std::vector<Placement> selectedPlacements(const Plan& plan, const Runtime& runtime) {
  const bool original = runtime.xml.originalLoader;
  std::vector<Placement> placements;
  if (original ? !plan.inPlace : plan.outOfPlace.value_or(!plan.inPlace))
    placements.push_back(Placement::OutOfPlace);
  if (plan.inPlace && !(original && collectiveNamed(plan.collective) == Collective::AllToAll))
    placements.push_back(Placement::InPlace);
  return placements;
}

}  // namespace planverify::plans::msccl
