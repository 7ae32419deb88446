// tools/replay_matrix.h: the cases that a replay's options stand for, for one plan.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hwexec/assemble.h"
#include "tools/replay_request.h"

namespace planverify::tools {

struct ReplayCase {
  hwexec::Call call;
  Bytes asked;
  Processes processes = Processes::Single;
  std::optional<std::uint32_t> ranksPerGpu;
  std::string scenario;  ///< What sets it apart from other cases of its size; empty if there are none.
};

/// What the processes have to run on.
struct Premises {
  std::optional<std::uint32_t> gpus;  ///< On a node. None for the host.
  std::uint32_t processes = 1;
  std::uint32_t processesPerNode = 1;
};

/// The sizes that were asked for or, if none were, some to add to the defaults.
struct SizeChoice {
  std::vector<Bytes> asked;
  std::vector<Bytes> witnesses;
};

[[nodiscard]] bool reduces(plans::Collective collective);

/// By scenario, then size. Adds a note for each choice that is left out. Throws std::invalid_argument if
/// nothing is left of one.
[[nodiscard]] std::vector<ReplayCase> listCases(const plans::Program& program, const SizeChoice& sizes,
                                                const ReplayOptions& options, const Premises& premises,
                                                std::vector<std::string>& notes);

/// Whether the runtime would run the plan at this size.
[[nodiscard]] bool admits(const plans::Program& program, Bytes size);

}  // namespace planverify::tools
