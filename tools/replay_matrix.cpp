#include "tools/replay_matrix.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace planverify::tools {
namespace {

using hwexec::Element;
using hwexec::Operator;
using plans::Collective;

constexpr std::int64_t kStepsSearched = 65'536;

bool holdsWholeElements(const plans::Program& program, Bytes size, Element element) {
  const std::int64_t bytes = traitsOf(element).bytes;
  const std::int64_t shares = plans::splitsByRank(program.collective) ? std::ssize(program.ranks) : 1;
  if (size.count % (bytes * shares) != 0) return false;
  // JSON chunks may be uneven, but are cut at the plan's alignment.
  if (program.format == plans::Format::Json && bytes <= 4) return true;
  return plans::Evaluator<std::int64_t>(program.exprs, size.count)(program.ranks.front().chunkBytes) %
             bytes ==
         0;
}

/// The nearest size that can run, from `from` on, going down for a `direction` of -1 and up for 1.
std::optional<Bytes> nearestRunning(const plans::Program& program, Bytes from, Element element,
                                    int direction) {
  const std::int64_t step = program.sizes.step.count;
  Bytes size{(from.count + (direction > 0 ? step - 1 : 0)) / step * step};
  for (std::int64_t i = 0; i < kStepsSearched && size.count > 0 && size <= kLargestMessage; ++i) {
    if (program.loadsAt(size) && holdsWholeElements(program, size, element)) return size;
    size.count += direction * step;
  }
  return std::nullopt;
}

/// Each pair is the size asked for and the size to run.
std::vector<std::pair<Bytes, Bytes>> sizesFor(const plans::Program& program, const SizeChoice& choice,
                                              Element element, bool onHost) {
  std::vector<std::pair<Bytes, Bytes>> sizes;
  for (const Bytes wanted : choice.asked) {
    std::optional<Bytes> size = nearestRunning(program, wanted, element, -1);
    if (!size) size = nearestRunning(program, wanted, element, 1);
    if (!size) {
      throw std::invalid_argument(
          fmt::format("the plan loads at no size near {} that holds whole {} elements", toString(wanted),
                      nameOf(element)));
    }
    sizes.emplace_back(wanted, *size);
  }
  if (!choice.asked.empty()) return sizes;
  std::vector<Bytes> defaults;
  for (const Bytes witness : choice.witnesses) {
    const std::optional<Bytes> size = nearestRunning(program, witness, element, 1);
    if (size && size->count <= 256 * kMiB) defaults.push_back(*size);
  }
  for (Bytes size{kKiB}; size.count <= (onHost ? kMiB : 256 * kMiB); size.count *= onHost ? 32 : 4)
    defaults.push_back(size);
  std::ranges::sort(defaults);
  for (const Bytes near : defaults) {
    const std::optional<Bytes> size = nearestRunning(program, near, element, -1);
    if (size && admits(program, *size) && (sizes.empty() || sizes.back().second != *size))
      sizes.emplace_back(*size, *size);
  }
  if (!sizes.empty()) return sizes;
  const std::optional<Bytes> smallest = nearestRunning(program, program.sizes.min, element, 1);
  if (!smallest) throw std::invalid_argument("the plan loads at no size; planverify verify says why");
  return {{*smallest, *smallest}};
}

std::vector<Operator> operatorsFor(const plans::Program& program, const ReplayOptions& options,
                                   std::vector<std::string>& notes) {
  if (!reduces(program.collective)) return {Operator::Sum};
  std::vector<Operator> operators = options.operators;
  if (operators.empty()) operators = options.matrix ? allOperators() : std::vector{Operator::Sum};
  if (program.runtime.isIdeal) return operators;
  const bool onlyAdds = program.runtime.format == plans::Format::Json;
  std::vector<std::string_view> dropped;
  std::erase_if(operators, [&](Operator op) {
    const bool honoured = onlyAdds ? op == Operator::Sum : op != Operator::Avg;
    if (!honoured) dropped.push_back(nameOf(op));
    return !honoured;
  });
  if (dropped.empty()) return operators;
  const std::string reason =
      fmt::format("{} not run: {} {}; --runtime ideal takes every operator", fmt::join(dropped, ", "),
                  program.runtime.name,
                  onlyAdds ? "adds, whatever the caller's operator" : "does not use a plan for an average");
  if (operators.empty()) throw std::invalid_argument(reason);
  notes.push_back(reason);
  return operators;
}

std::vector<bool> biasesFor(const plans::Program& program, const ReplayOptions& options) {
  const bool applies = program.collective == Collective::AllReduce;
  if (options.bias && !applies) throw std::invalid_argument("--bias is for an allreduce");
  return options.matrix && applies && !options.bias ? std::vector{false, true} : std::vector{options.bias};
}

std::vector<Processes> processesFor(std::size_t ranks, const ReplayOptions& options, const Premises& premises,
                                    std::vector<std::string>& notes) {
  std::vector<Processes> modes = options.processes;
  if (premises.processes > 1) {
    if (!modes.empty()) return modes;
    return options.matrix ? std::vector{Processes::Single, Processes::Multi} : std::vector{Processes::Multi};
  }
  const std::string remedy = fmt::format("start it as mpirun -np {} planverify replay ...", ranks);
  if (options.onlyMpi) throw std::invalid_argument("--transport mpi needs several processes; " + remedy);
  if (std::erase(modes, Processes::Multi) > 0) {
    if (modes.empty() || !options.processesAreWishes)
      throw std::invalid_argument("one process a rank was asked for; " + remedy);
    notes.push_back("not run with one process a rank; for that, " + remedy);
  }
  return {Processes::Single};
}

/// `ranks` are those on one node.
std::vector<std::optional<std::uint32_t>> sharingsFor(std::uint32_t ranks, const ReplayOptions& options,
                                                      const Premises& premises) {
  const std::uint32_t most = std::min(premises.gpus.value_or(ranks), options.mostGpus.value_or(ranks));
  const auto fits = [&](std::uint32_t each) {
    const std::uint32_t gpus = (ranks + each - 1) / each;
    return options.fewestGpus.value_or(1) <= gpus && gpus <= most &&
           (!options.powerOfTwoGpus.value_or(false) || std::has_single_bit(gpus));
  };
  const auto refuse = [&](std::string_view each) {
    throw std::invalid_argument(
        fmt::format("{} ranks at {} a GPU do not fit the {} GPUs here, within --min-gpus, --max-gpus, "
                    "--pow2-gpus and their UT_ variables",
                    ranks, each, premises.gpus.value_or(0)));
  };
  std::vector<std::optional<std::uint32_t>> sharings;
  for (const std::uint32_t each : options.ranksPerGpu) {
    if (!fits(each)) refuse(fmt::to_string(each));
    sharings.emplace_back(each);
  }
  if (!sharings.empty()) return sharings;
  if (!premises.gpus && !options.mostRanksPerGpu) return {std::nullopt};
  const std::uint32_t limit = std::min(ranks, options.mostRanksPerGpu.value_or(ranks));
  for (std::uint32_t each = 1; each <= limit && (options.mostRanksPerGpu || sharings.empty()); ++each) {
    if (fits(each)) sharings.emplace_back(each);
  }
  if (sharings.empty()) refuse(fmt::format("up to {}", limit));
  return sharings;
}

void nameScenarios(std::vector<ReplayCase>& cases) {
  const auto nameIfVaries = [&](auto name) {
    if (std::ranges::all_of(cases, [&](const ReplayCase& each) { return name(each) == name(cases.front()); }))
      return;
    for (ReplayCase& each : cases) each.scenario += (each.scenario.empty() ? "" : ",") + name(each);
  };
  using Case = const ReplayCase&;
  nameIfVaries([](Case c) {
    return fmt::format("processes={}", c.processes == Processes::Multi ? "multi" : "single");
  });
  nameIfVaries([](Case c) { return fmt::format("ranks_per_gpu={}", c.ranksPerGpu.value_or(0)); });
  nameIfVaries([](Case c) { return fmt::format("dtype={}", nameOf(c.call.element)); });
  nameIfVaries([](Case c) { return fmt::format("op={}", nameOf(c.call.op)); });
  nameIfVaries([](Case c) { return fmt::format("bias={}", c.call.bias ? "on" : "off"); });
}

}  // namespace

bool reduces(Collective collective) {
  return collective == Collective::AllReduce || collective == Collective::ReduceScatter ||
         collective == Collective::Reduce;
}

bool admits(const plans::Program& program, Bytes size) {
  return program.sizes.contains(size) && size <= program.largestAddressable;
}

std::vector<ReplayCase> listCases(const plans::Program& program, const SizeChoice& sizes,
                                  const ReplayOptions& options, const Premises& premises,
                                  std::vector<std::string>& notes) {
  std::vector<Element> elements = options.elements;
  if (elements.empty()) elements = options.matrix ? allElements() : std::vector{Element::Float32};
  const std::vector<Operator> operators = operatorsFor(program, options, notes);
  std::vector<ReplayCase> calls;
  for (const Element element : elements) {
    const auto running = sizesFor(program, sizes, element, !premises.gpus);
    for (const Operator op : operators) {
      for (const bool bias : biasesFor(program, options)) {
        for (const auto& [asked, size] : running) calls.push_back({{size, element, op, bias}, asked});
      }
    }
  }
  std::vector<ReplayCase> cases;
  const auto ranks = static_cast<std::uint32_t>(program.ranks.size());
  for (const Processes mode : processesFor(ranks, options, premises, notes)) {
    for (const auto& sharing :
         sharingsFor(mode == Processes::Multi ? premises.processesPerNode : ranks, options, premises)) {
      for (ReplayCase each : calls) {
        each.processes = mode;
        each.ranksPerGpu = sharing;
        cases.push_back(std::move(each));
      }
    }
  }
  nameScenarios(cases);
  return cases;
}

}  // namespace planverify::tools
