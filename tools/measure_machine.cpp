#include "tools/measure_machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "hwexec/probes.h"
#include "models/load.h"
#include "sim/simulate.h"
#include "tools/machine_choice.h"
#include "tools/progress.h"

namespace planverify::tools {
namespace {

using hwexec::Elapsed;
using models::Provenance;

constexpr Bytes kProbeSize{16};
constexpr int kRanksSharingADevice = 64;
constexpr std::string_view kNoBottleneck = "1000000 GB/s";

Elapsed simulate(const hwexec::Probe& probe, const models::Machine& machine) {
  const models::Topology topology(machine, probe.program.ranks.size());
  return sim::Simulator(probe.program, topology, {.exact = true}).run(kProbeSize).time;
}

/// Finds the value at which the simulator gives the probe its measured time. Asking the simulator, rather
/// than restating its formulas, keeps the two in step.
void fit(models::Machine& machine, const hwexec::Probe& probe, Elapsed measured, std::string_view backend) {
  constexpr int kHalvings = 14;
  const std::string name(probe.parameter);
  const bool isRate = name.ends_with("bandwidth");
  const bool isSize = name.ends_with("in_flight");
  const double nanoseconds = std::max(1.0, measured.count() * 1e9);
  const double payloadRate = static_cast<double>(probe.payload.count) / nanoseconds;
  // The two ends of the search. A rate can be well above the payload's, as reads and writes may share it.
  double quick = isRate ? 8 * payloadRate : isSize ? 1024 : 0.01;
  double slow = isRate ? payloadRate / 2 : isSize ? 1 : nanoseconds;
  const auto set = [&](double value) {
    const std::string text =
        isSize ? fmt::format("{} B", std::lround(value))
               : fmt::format("{:.{}f} {}", value, value < 100 ? 3 : 1, isRate ? "GB/s" : "ns");
    setParameter(machine,
                 {name, text, Provenance::Fitted, fmt::format("The probe '{}' on {}", probe.name, backend)});
  };
  for (int i = 0; i < kHalvings; ++i) {
    const double middle = std::sqrt(quick * slow);
    set(middle);
    (simulate(probe, machine) < measured ? quick : slow) = middle;
  }
  set(std::sqrt(quick * slow));
}

/// Every cost that a probe will fit starts at nothing.
models::Machine blankMachine(const hwexec::Backend& backend, const std::string& backendName, bool severalGpus,
                             const std::vector<hwexec::Probe>& probes) {
  constexpr std::uint32_t kSmallBlock = 32;
  constexpr std::uint32_t kLargeBlock = 1024;
  const hwexec::DeviceInfo device = backend.describe(0);
  models::Machine machine = models::loadMachine(std::string(kDefaultTopology));
  assumeParameters(machine);
  machine.name = backendName + "-replay";
  machine.description = fmt::format("planverify's interpreter on {}, {} {}", device.name,
                                    device.multiprocessors, backend.isHost() ? "threads" : "multiprocessors");
  const auto assume = [&](const std::string& parameter, std::string_view value, const std::string& reason) {
    setParameter(machine, {parameter, std::string(value), Provenance::Assumed, reason});
  };
  assume("wiring", severalGpus ? "switch" : "shared", "");
  for (const char* absent : {"switch.bandwidth", "switch.reduction", "msccl.posting_threads"})
    assume(absent, "none", "");
  assume("node.devices", "2", "");
  assume("link.bandwidth", kNoBottleneck, "Ranks share one memory");
  assume("link.latency", "0 ns", "Ranks share one memory");
  assume("proxy.request", "0 ns", "Counted in copy_engine.latency");
  assume("copy_engine.count", "1", "The proxy copies on one stream");
  assume("msccl.threads", fmt::to_string(hwexec::kDefaultThreads), "The interpreter's choice");
  const auto perMultiprocessor = [&](std::uint32_t threads) {
    return backend.residentBlocks(0, threads) / device.multiprocessors;
  };
  const std::string reason = backend.isHost() ? "The host takes turns among any number of blocks"
                                              : "The runtime's occupancy for the interpreter";
  assume("device.multiprocessors", fmt::to_string(device.multiprocessors), "As the backend reports");
  assume("multiprocessor.threads",
         fmt::to_string(std::clamp<hwexec::Word>(perMultiprocessor(kLargeBlock), 1, 64) * kLargeBlock),
         reason);
  assume("multiprocessor.blocks",
         fmt::to_string(std::clamp<hwexec::Word>(perMultiprocessor(kSmallBlock), 1, 65'536)), reason);
  for (const hwexec::Probe& probe : probes) {
    const std::string name(probe.parameter);
    if (!name.empty())
      assume(name,
             name.ends_with("bandwidth")   ? kNoBottleneck
             : name.ends_with("in_flight") ? "16 B"
                                           : "0.01 ns",
             "");
  }
  return machine;
}

}  // namespace

std::unique_ptr<hwexec::Backend> openBackend(const BackendChoice& choice, std::uint32_t processesHere) {
  if (choice.name != "host") {
    if (choice.threads) throw std::invalid_argument("--threads is for --backend host");
    return hwexec::loadGpuBackend(choice.name);
  }
  const std::uint32_t share = std::thread::hardware_concurrency() / processesHere;
  return hwexec::makeHostBackend(choice.threads.value_or(std::clamp(share, 1U, hwexec::usableCores())));
}

MeasuredMachine measureMachine(hwexec::Backend& backend, const BackendChoice& choice, bool severalGpus,
                               bool brief) {
  using namespace std::chrono_literals;
  const hwexec::Regimen regimen{.checkedLaunches = 0,
                                .timedSamples = brief ? 5 : choice.samples.value_or(21),
                                .sampleTime = brief ? 300us : 5ms};
  const hwexec::Rig rig{.backend = backend, .ranksPerDevice = severalGpus ? 1 : 2};
  const std::vector<hwexec::Probe> probes = hwexec::makeProbes(backend, severalGpus, brief);
  std::vector<hwexec::Measurement> times;
  Progress progress(probes.size(), "probes");
  for (const hwexec::Probe& probe : probes) {
    const hwexec::Outcome outcome = hwexec::replay(probe.program, {kProbeSize}, rig, regimen);
    if (!outcome.time)
      throw std::runtime_error(fmt::format("the probe '{}' hung on {}", probe.name, choice.name));
    times.push_back(*outcome.time);
    progress.advance();
  }

  MeasuredMachine result{blankMachine(backend, choice.name, severalGpus, probes)};
  // A second pass lets a message's cost and its stream's rate settle against each other.
  for (int pass = 0; pass < (brief ? 1 : 2); ++pass) {
    for (std::size_t i = 0; i < probes.size(); ++i) {
      if (!probes[i].parameter.empty()) fit(result.machine, probes[i], times[i].median, choice.name);
    }
  }

  for (std::size_t i = 0; i < probes.size(); ++i) {
    const hwexec::Probe& probe = probes[i];
    const bool isRate = probe.payload > Bytes{};
    const auto figure = [&](Elapsed time) {
      if (isRate || probe.repeats > 1) time = std::max(time - times.front().median, Elapsed(1e-12));
      return isRate ? static_cast<double>(probe.payload.count) / time.count() / 1e9
                    : time.count() * 1e6 / probe.repeats;
    };
    result.timings.push_back({probe.name, probe.parameter, figure(times[i].median),
                              figure(simulate(probe, result.machine)), times[i].spread, isRate});
  }
  if (!brief) {
    const Bytes size = hwexec::bulkBytes(backend, brief);
    const hwexec::Measurement copy = hwexec::timeNativeCopy(backend, size, regimen.timedSamples);
    result.timings.push_back({"the runtime's own copy",
                              "",
                              static_cast<double>(size.count) / copy.median.count() / 1e9,
                              {},
                              copy.spread,
                              true});
  }
  setParameter(
      result.machine,
      {"node.devices", fmt::to_string(severalGpus ? backend.deviceCount() : kRanksSharingADevice),
       Provenance::Assumed, severalGpus ? "As the backend reports" : "Ranks that share the one device"});
  return result;
}

}  // namespace planverify::tools
