// tools/replay_request.h: the options of `replay` and of `calibrate --backend`.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "hwexec/elements.h"

namespace planverify::tools {

/// With no `valueName` it is a flag. `take` throws std::invalid_argument.
struct OptionSpec {
  std::string name;
  std::string valueName;
  std::string help;
  std::function<void(const std::string&)> take;
};

struct BackendChoice {
  std::string name = "host";
  std::optional<std::uint32_t> threads;
  std::optional<std::uint32_t> samples;
};

enum class Processes : std::uint8_t { Single, Multi };

/// What is empty or unset takes its default from the plan, the machine or `matrix`.
struct ReplayOptions {
  BackendChoice backend;
  bool force = false;
  bool matrix = false;
  bool bias = false;
  bool onlyMpi = false;
  std::vector<hwexec::Element> elements;
  std::vector<hwexec::Operator> operators;
  std::vector<std::uint32_t> ranksPerGpu;
  std::vector<Processes> processes;
  std::optional<std::uint32_t> mostRanksPerGpu;
  std::optional<std::uint32_t> fewestGpus;
  std::optional<std::uint32_t> mostGpus;
  std::optional<bool> powerOfTwoGpus;
  bool processesAreWishes = false;  ///< They come from a variable, so one of the two may be unavailable.
  std::optional<std::uint32_t> launches;
  std::optional<std::chrono::nanoseconds> jitter;
  std::optional<std::chrono::nanoseconds> watchdog;
  std::uint64_t seed = 1;
  std::optional<double> mostErrorPercent;
};

[[nodiscard]] std::vector<OptionSpec> optionsOf(BackendChoice& choice);
[[nodiscard]] std::vector<OptionSpec> optionsOf(ReplayOptions& options);

/// Fills in what no option gave from RCCL's UT_* variables. Throws std::invalid_argument.
void applyEnvironment(ReplayOptions& options);

[[nodiscard]] std::vector<hwexec::Element> allElements();
[[nodiscard]] std::vector<hwexec::Operator> allOperators();
[[nodiscard]] std::string_view nameOf(hwexec::Element element);
[[nodiscard]] std::string_view nameOf(hwexec::Operator op);

}  // namespace planverify::tools
