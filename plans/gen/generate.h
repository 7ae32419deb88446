// plans/gen/generate.h: writes correct plans of well-known algorithms, at any rank count.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plans/collective.h"
#include "plans/runtime.h"

namespace planverify::plans::gen {

enum class Algorithm : std::uint8_t {
  Ring,
  AllPairs,
  SplitRing,
  Tree,
  HalvingDoubling,
  Hierarchical,
  // The equivalents of MSCCL++'s hand-written kernels.
  SwitchDirect,
  SwitchGridBarrier,
  OnePhasePackets,
  OnePhasePacketsTwoNodes,
  TwoPhasePackets,
  ReadScatterGather,
  WriteScatterGather,
  DirectScatterGather,
  PipelinedScatterGather,
  StagedPut,
  StagedGet,
  PortSteps,
  PortTwoNodes,
  PortHost,
  PortRing,
  PortBurst,
};

/// What joins the ranks of a JSON plan.
enum class Channels : std::uint8_t {
  Memory,
  Port,
  Mixed,  ///< Memory channels inside a node, and ports between nodes.
};

/// JSON is of the second generation. What is left empty takes the algorithm's default.
struct Recipe {
  Algorithm algorithm = Algorithm::Ring;
  Collective collective = Collective::AllReduce;
  std::int32_t ranks = 8;
  std::optional<Protocol> protocol;  ///< LL128 is for XML only.
  Format format = Format::Json;
  std::optional<std::int32_t>
      instances;  ///< Parallel copies, each with a share of the data; a kernel's blocks.
  std::optional<std::int32_t> threads;  ///< Per block, in JSON.
  std::optional<std::int32_t> ranksPerNode;
  std::optional<Channels> channels;
};

[[nodiscard]] std::string_view nameOf(Algorithm algorithm);
/// In the order of the enumeration.
[[nodiscard]] std::vector<std::string_view> algorithmNames();
/// Ignores case, `_` and `-`.
[[nodiscard]] std::optional<Algorithm> algorithmNamed(std::string_view name);
/// The first is the algorithm's default.
[[nodiscard]] std::vector<Collective> collectivesOf(Algorithm algorithm);

/// Hands the plan to `sink` a rank at a time. Throws std::invalid_argument, before any output, if there is no
/// such plan or it would be past the input limits.
void write(const Recipe& recipe, const std::function<void(std::string_view)>& sink);

[[nodiscard]] std::string generate(const Recipe& recipe);

/// Why only the ideal runtime holds the plan; nothing if a real one does.
[[nodiscard]] std::optional<std::string> whyOnlyIdeal(const Recipe& recipe);

}  // namespace planverify::plans::gen
