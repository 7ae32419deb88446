#include "tools/replay_request.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "models/add_once.h"
#include "models/text.h"
#include "tools/option_values.h"

namespace planverify::tools {
namespace {

using hwexec::Element;
using hwexec::Operator;
using models::positionAmong;

constexpr std::array<std::string_view, 12> kElements{"int8",    "uint8",    "int32",      "uint32",
                                                     "int64",   "uint64",   "float16",    "float32",
                                                     "float64", "bfloat16", "float8e4m3", "float8e5m2"};
constexpr std::array<std::string_view, 5> kOperators{"sum", "prod", "min", "max", "avg"};
constexpr std::array<std::string_view, 3> kBackends{"host", "cuda", "hip"};
constexpr std::array<std::string_view, 2> kProcesses{"single", "multi"};
constexpr std::array<std::string_view, 2> kTransports{"auto", "mpi"};
constexpr std::uint32_t kLargestCount = 100'000;

template <class Enum>
std::vector<Enum> firstOf(std::size_t count) {
  std::vector<Enum> all;
  for (std::size_t i = 0; i < count; ++i) all.push_back(idAt<Enum>(i));
  return all;
}

Operator parseOperator(std::string_view name) { return idAt<Operator>(positionAmong(kOperators, name)); }

std::uint32_t parseSmallCount(std::string_view typed, std::uint32_t lowest = 1) {
  return parseCount(typed, lowest, kLargestCount);
}

/// Splits at commas and semicolons, as RCCL does, and drops repeats.
template <class Item, class Parse>
std::vector<Item> parseList(std::string typed, const std::vector<Item>& all, Parse parse) {
  std::ranges::transform(typed, typed.begin(),
                         [](unsigned char c) { return c == ';' ? ',' : std::tolower(c); });
  if (typed == "all" && !all.empty()) return all;
  std::vector<Item> items;
  for (const std::string_view word : models::split(typed, ',')) {
    if (models::trimmed(word).empty()) continue;
    addOnce(items, parse(models::trimmed(word)));
  }
  if (items.empty()) throw std::invalid_argument("the list is empty");
  return items;
}

std::chrono::nanoseconds parseTime(const std::string& typed, std::chrono::nanoseconds shortest) {
  const std::chrono::nanoseconds time = parseWait(typed);
  if (time < shortest) throw std::invalid_argument("give a time above 0, such as 500ms");
  return time;
}

double parsePercent(std::string_view typed) {
  if (typed.ends_with('%')) typed.remove_suffix(1);
  const double percent = models::toNumber<double>(typed).value_or(-1);
  if (!(percent >= 0))
    throw std::invalid_argument(models::inQuotes(typed) + " is not a percentage such as 5");
  return percent;
}

void fromVariable(const char* name, bool isOverridden, const std::function<void(const std::string&)>& take) {
  const char* const value = std::getenv(name);
  if (isOverridden || value == nullptr || *value == '\0') return;
  try {
    take(value);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", name, error.what()));
  }
}

}  // namespace

std::vector<Element> allElements() { return firstOf<Element>(kElements.size()); }
std::vector<Operator> allOperators() { return firstOf<Operator>(kOperators.size()); }
std::string_view nameOf(Element element) { return kElements.at(indexOf(element)); }
std::string_view nameOf(Operator op) { return kOperators.at(indexOf(op)); }

std::vector<OptionSpec> optionsOf(BackendChoice& choice) {
  using Text = const std::string&;
  return {{"--backend", "host|cuda|hip", "What runs the blocks",
           [&](Text typed) { choice.name = kBackends[positionAmong(kBackends, typed)]; }},
          {"--threads", "N", "The host backend's threads (default: one a core)",
           [&](Text typed) { choice.threads = parseCount(typed, 1, 4096); }},
          {"--samples", "N", "Timed samples, whose median is reported",
           [&](Text typed) { choice.samples = parseSmallCount(typed, 0); }}};
}

std::vector<OptionSpec> optionsOf(ReplayOptions& o) {
  using Text = const std::string&;
  using namespace std::chrono_literals;
  std::vector<OptionSpec> all = optionsOf(o.backend);
  all.front().help += " (default: host)";
  all.insert(
      all.end(),
      {{"--force", "", "Run a plan that is not proved", [&](Text) { o.force = true; }},
       {"--launches", "N", "Checked launches, back to back (default: 3; 20 if not proved)",
        [&](Text typed) { o.launches = parseSmallCount(typed); }},
       {"--jitter", "TIME", "The longest random delay in checked launches (default: 0; 200us if not proved)",
        [&](Text typed) { o.jitter = parseTime(typed, 0ns); }},
       {"--seed", "N", "Of the inputs and the delays (default: 1)",
        [&](Text typed) { o.seed = parseCount(typed, 0, ~std::uint64_t{0}); }},
       {"--watchdog", "TIME", "Call a wait a hang after this long (default: UT_TIMEOUT_US, or 5s)",
        [&](Text typed) { o.watchdog = parseTime(typed, 1ns); }},
       {"--max-error", "PCT", "Fail if a prediction is further than this from the measurement",
        [&](Text typed) { o.mostErrorPercent = parsePercent(typed); }},
       {"--matrix", "", "Sweep all types and operators, with and without bias",
        [&](Text) { o.matrix = true; }},
       {"--dtype", "TYPES",
        fmt::format("A list, or all (default: UT_DATATYPES, or float32):\n{}", fmt::join(kElements, ", ")),
        [&](Text typed) { o.elements = parseList(typed, allElements(), parseElement); }},
       {"--op", "OPS",
        fmt::format("{}; a list, or all (default: UT_REDOPS, or sum)", fmt::join(kOperators, ", ")),
        [&](Text typed) { o.operators = parseList(typed, allOperators(), parseOperator); }},
       {"--bias", "", "Fold a bias into an allreduce", [&](Text) { o.bias = true; }},
       {"--ranks-per-gpu", "LIST",
        "Ranks on each GPU, or host thread (default: 1 to UT_MAX_RANKS_PER_GPU, or the fewest)",
        [&](Text typed) {
          o.ranksPerGpu = parseList<std::uint32_t>(
              typed, {}, [](std::string_view word) { return parseSmallCount(word); });
        }},
       {"--min-gpus", "N", "Use at least this many on a node (default: UT_MIN_GPUS)",
        [&](Text typed) { o.fewestGpus = parseSmallCount(typed); }},
       {"--max-gpus", "N", "Use at most this many on a node (default: UT_MAX_GPUS)",
        [&](Text typed) { o.mostGpus = parseSmallCount(typed); }},
       {"--pow2-gpus", "", "Use a power of two (default: UT_POW2_GPUS)",
        [&](Text) { o.powerOfTwoGpus = true; }},
       {"--processes", "single,multi",
        "All ranks in one process, or one each (default: UT_PROCESS_MASK, or multi under mpirun)",
        [&](Text typed) {
          o.processes = parseList(typed, firstOf<Processes>(kProcesses.size()), [](std::string_view word) {
            return idAt<Processes>(positionAmong(kProcesses, word));
          });
        }},
       {"--transport", "auto|mpi", "mpi: the processes of a node share no memory, as if each had its own",
        [&](Text typed) { o.onlyMpi = positionAmong(kTransports, typed) == 1; }}});
  return all;
}

void applyEnvironment(ReplayOptions& o) {
  using Text = const std::string&;
  fromVariable("UT_DATATYPES", !o.elements.empty(),
               [&](Text value) { o.elements = parseList(value, allElements(), parseElement); });
  fromVariable("UT_REDOPS", !o.operators.empty(),
               [&](Text value) { o.operators = parseList(value, allOperators(), parseOperator); });
  fromVariable("UT_MAX_RANKS_PER_GPU", !o.ranksPerGpu.empty(),
               [&](Text value) { o.mostRanksPerGpu = parseSmallCount(value); });
  fromVariable("UT_TIMEOUT_US", o.watchdog.has_value(), [&](Text value) {
    o.watchdog = std::chrono::microseconds(parseCount(value, 1, 1'000'000'000'000));
  });
  fromVariable("UT_PROCESS_MASK", !o.processes.empty(), [&](Text value) {
    const std::uint32_t mask = parseCount(value, 1, 3);
    if ((mask & 1) != 0) o.processes.push_back(Processes::Single);
    if ((mask & 2) != 0) o.processes.push_back(Processes::Multi);
    o.processesAreWishes = true;
  });
  const bool onHost = o.backend.name == "host";
  if (onHost && (o.fewestGpus || o.mostGpus || o.powerOfTwoGpus))
    throw std::invalid_argument("--min-gpus, --max-gpus and --pow2-gpus need --backend cuda or hip");
  fromVariable("UT_MIN_GPUS", onHost || o.fewestGpus,
               [&](Text value) { o.fewestGpus = parseSmallCount(value); });
  fromVariable("UT_MAX_GPUS", onHost || o.mostGpus, [&](Text value) { o.mostGpus = parseSmallCount(value); });
  fromVariable("UT_POW2_GPUS", onHost || o.powerOfTwoGpus,
               [&](Text value) { o.powerOfTwoGpus = parseSmallCount(value, 0) != 0; });
  if (o.mostErrorPercent && o.backend.samples == 0U)
    throw std::invalid_argument("--max-error needs a measurement; drop --samples 0");
}

}  // namespace planverify::tools
