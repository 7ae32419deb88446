// hwexec/replay.h: runs a program on real memory, checks every element, and times it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hwexec/assemble.h"
#include "hwexec/modules.h"

namespace planverify::hwexec {

/// What a replay runs on. A cluster of several processes has one for each rank.
struct Rig {
  Backend& backend;
  Cluster& cluster = soloCluster();
  std::optional<std::uint32_t> ranksPerDevice;  ///< By default as few as the node's devices allow.
  bool sharesMemory = true;  ///< If not, the processes of a node talk only through MPI, as nodes do.
};

struct Regimen {
  std::uint32_t checkedLaunches = 3;
  std::uint32_t timedSamples = 9;
  Elapsed sampleTime =
      std::chrono::milliseconds(2);         ///< A sample has enough launches to take about this long.
  std::chrono::nanoseconds longestDelay{};  ///< Of the seeded pauses in checked launches.
  std::chrono::nanoseconds watchdog = std::chrono::seconds(5);
  Word seed = 1;
  bool barrierBetweenLaunches = false;
};

struct Measurement {
  Elapsed median{};
  double spread = 0;  ///< The samples' interquartile range, over their median.
};

/// Needs at least one sample.
[[nodiscard]] Measurement summarise(std::vector<Elapsed> samples);

/// Covers all processes, and is the same in each.
struct Outcome {
  Word wrong = 0;  ///< Elements, over all ranks and checked launches.
  std::optional<WrongElement> example;
  bool hung = false;
  std::vector<plans::OpId> stuck;
  std::optional<Measurement> time;  ///< Of one launch.
  std::vector<std::string> devices;
  std::string transport;
  std::uint32_t threadsPerBlock = 0;
};

/// The threads of a block whose plan leaves them open, unless only fewer let all blocks be resident.
inline constexpr std::uint32_t kDefaultThreads = 512;

/// Every process of the cluster calls it alike. Needs program.loadsAt(call.size). Throws Refusal before any
/// launch, and std::runtime_error if a device fails later.
[[nodiscard]] Outcome replay(const plans::Program& program, const Call& call, const Rig& rig,
                             const Regimen& regimen);

/// An element's value as users read it.
[[nodiscard]] std::string describeValue(Word bits, Element element);

}  // namespace planverify::hwexec
