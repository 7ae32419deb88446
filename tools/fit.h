// tools/fit.h: `calibrate` from files: fits a machine to timings, and says how well it then predicts them.
#pragma once

#include <filesystem>

#include "tools/evidence.h"
#include "tools/exit_status.h"
#include "tools/machine_choice.h"
#include "tools/replay_request.h"

namespace planverify::tools {

struct FitRequest {
  TimingFiles files;
  MachineChoice machine;
  /// `name` or `name=start`. By default all that the timings depend on; `none` only compares.
  std::vector<std::string> parameters;
  std::optional<std::size_t> folds;
  std::optional<std::filesystem::path> output;
  std::optional<std::filesystem::path> plot;
  bool json = false;
};

[[nodiscard]] std::vector<OptionSpec> optionsOf(FitRequest& request);

/// Throws std::invalid_argument for a request that cannot be met, and std::system_error if output fails.
[[nodiscard]] ExitStatus run(const FitRequest& request);

}  // namespace planverify::tools
