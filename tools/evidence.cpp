#include "tools/evidence.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "models/counted.h"
#include "models/text.h"
#include "models/text_file.h"
#include "plans/gen/generate.h"
#include "plans/lower.h"
#include "plans/read.h"
#include "sim/measurements.h"
#include "sim/simulate.h"

namespace planverify::tools {
namespace {

namespace fs = std::filesystem;
using sim::Measurement;

constexpr Bytes kLongestLog{256 * kMiB};

/// From the bits in a name such as `float16` or `fp8_e4m3`, or from C's name.
Bytes elementBytesOf(const std::string& type) {
  if (type == "half") return {2};
  if (type == "double") return {8};
  const std::size_t digits = type.find_first_of("0123456789");
  const long bits = digits == std::string::npos ? 32 : std::strtol(type.c_str() + digits, nullptr, 10);
  return {std::clamp<std::int64_t>(bits / 8, 1, 8)};
}

/// Of `ll-two-phase`, or with blocks and threads `ll-two-phase 56x512`. Nothing for any other text.
std::optional<plans::gen::Recipe> recipeOf(const Measurement& row) {
  const std::vector<std::string_view> words = models::words(row.plan);
  const auto algorithm = words.empty() ? std::nullopt : plans::gen::algorithmNamed(words.front());
  if (!algorithm) return std::nullopt;
  plans::gen::Recipe recipe{*algorithm, row.collective.empty() ? collectivesOf(*algorithm).front()
                                                               : plans::collectiveNamed(row.collective)};
  recipe.ranks = static_cast<std::int32_t>(row.ranks.value_or(recipe.ranks));
  if (const auto launch = models::split(words.back(), 'x'); words.size() == 2 && launch.size() == 2) {
    recipe.instances = models::toNumber<std::int32_t>(launch[0]).value_or(0);
    // Its threads only queue requests, while the plan's also copy the rank's own slice.
    if (*algorithm != plans::gen::Algorithm::PortBurst)
      recipe.threads = models::toNumber<std::int32_t>(launch[1]).value_or(0);
  }
  return recipe;
}

class Gatherer {
 public:
  Gatherer(const TimingFiles& files, const models::Machine& machine) : files_(files), machine_(machine) {}

  GatheredEvidence gather() && {
    for (const std::string& path : files_.paths) {
      try {
        addFile(path);
      } catch (const models::LineError& error) {
        throw std::invalid_argument(fmt::format("{}:{}: {}", path, error.line, error.what()));
      }
    }
    if (files_.plans.size() > filesWithoutPlans_)
      throw std::invalid_argument("there are more --plan options than files that name no plan");
    for (const auto& [reason, count] : skipped_)
      result_.notes.push_back(
          fmt::format("{}: left out {} {}", reason.first, counted(count, "timing"), reason.second));
    if (result_.evidence.samples.empty())
      throw std::invalid_argument(fmt::format("no timing is left to fit to; {}", result_.notes.front()));
    return std::move(result_);
  }

 private:
  void addFile(const std::string& path) {
    sim::Measurements read = sim::readMeasurements(models::readTextFile(path, kLongestLog));
    const bool namesPlans =
        std::ranges::any_of(read.rows, [](const Measurement& row) { return !row.plan.empty(); });
    const std::size_t given = files_.plans.size() == 1 ? 0 : filesWithoutPlans_;
    if (!namesPlans && given >= files_.plans.size())
      throw models::LineError(read.rows.front().line,
                              "the file does not say which plan ran; name it with --plan");
    filesWithoutPlans_ += namesPlans ? 0 : 1;
    for (Measurement& row : read.rows) {
      if (!row.nodes) row.nodes = files_.nodes;
      if (!namesPlans) row.plan = files_.plans[given];
      try {
        addRow(path, namesPlans ? fs::path(path).parent_path() : fs::path(), row);
      } catch (const std::invalid_argument& error) {
        throw models::LineError(row.line, error.what());
      }
    }
  }

  void addRow(const std::string& path, const fs::path& folder, const Measurement& row) {
    const auto skip = [&](const std::string& reason) { ++skipped_[{path, reason}]; };
    if (!row.certainty.empty() && std::ranges::count(files_.certainties, row.certainty) == 0)
      return skip("of certainty " + models::inQuotes(row.certainty));
    const std::size_t index = benchmarkOf(path, folder, row);
    const sim::Benchmark& benchmark = result_.evidence.benchmarks[index];
    const plans::Program& program = *benchmark.program;
    const plans::Placement placement = files_.placement.value_or(program.placements.front());
    if (row.placement && row.placement != placement) {
      return skip(placement == plans::Placement::InPlace ? "out of place; --placement out takes them"
                                                         : "in place; --placement in takes them");
    }
    if (row.wrong) return skip("with wrong results");
    // An XML runtime passes over a plan whose chunks would split an element.
    const std::int64_t step =
        program.sizes.step.count * (program.lockstep ? benchmark.elementBytes.count : 1);
    if (!program.sizes.contains(row.size) || row.size.count % step != 0 || !program.loadsAt(row.size))
      return skip("at sizes where the runtime would not use the plan");
    try {
      (void)simulators_[index].run(row.size);
    } catch (const sim::Stalled&) {
      return skip("at sizes where the plan hangs, so another one ran");
    }
    result_.evidence.samples.push_back({index, row.size, row.time});
  }

  std::size_t benchmarkOf(const std::string& path, const fs::path& folder, const Measurement& row) {
    if (row.plan.empty()) throw std::invalid_argument("the row names no plan");
    const fs::path file = folder / row.plan;
    std::error_code unreadable;
    const std::optional<plans::gen::Recipe> recipe =
        fs::exists(file, unreadable) ? std::nullopt : recipeOf(row);
    // A generated plan's time does not depend on the elements.
    const Bytes element = recipe ? Bytes{4} : elementBytesOf(row.elementType);
    const auto [entry, isNew] = known_.try_emplace(
        fmt::format("{}\n{}\n{}\n{}\n{}\n{} {} {}", path, row.plan, row.certainty, row.runtime,
                    row.collective, row.ranks.value_or(0), row.nodes.value_or(0), element.count),
        known_.size());
    if (!isNew) return entry->second;

    const auto program = std::make_shared<const plans::Program>(programOf(file, recipe, row));
    if (row.ranks.value_or(program->ranks.size()) != program->ranks.size())
      throw std::invalid_argument(
          fmt::format("the row has {} ranks and the plan {}", *row.ranks, program->ranks.size()));
    result_.evidence.benchmarks.push_back(
        {recipe ? row.plan : file.filename().string(), program, row.nodes, element,
         recipe ? std::string(nameOf(recipe->algorithm)) : file.lexically_normal().string()});
    result_.groups.push_back(fs::path(path).filename().string() +
                             (row.certainty.empty() ? "" : ", " + row.certainty));
    simulators_.emplace_back(*program, models::Topology(machine_, program->ranks.size(), row.nodes),
                             sim::Options{element});
    return entry->second;
  }

  [[nodiscard]] plans::Program programOf(const fs::path& file,
                                         const std::optional<plans::gen::Recipe>& recipe,
                                         const Measurement& row) const {
    try {
      const plans::Plan plan = plans::readPlan(std::make_shared<const plans::Source>(
          row.plan, recipe ? generate(*recipe)
                           : models::readTextFile(file, Bytes{plans::input_limits::kFileBytes + 1})));
      plans::Program program = plans::lower(plan);
      const std::optional<plans::Runtime> runtime =
          row.runtime.empty() ? files_.runtime : plans::runtimeNamed(row.runtime);
      if (runtime && (runtime->format == program.format || runtime->isIdeal))
        program = plans::lower(plan, {runtime});
      if (!program.hasMeaning)
        throw std::invalid_argument(
            fmt::format("{} cannot be timed; planverify verify says why", file.string()));
      return program;
    } catch (const plans::InputError& error) {
      throw std::invalid_argument(fmt::format("{}:{}: {}", file.string(), error.position.line, error.what()));
    }
  }

  const TimingFiles& files_;
  const models::Machine& machine_;
  GatheredEvidence result_;
  std::size_t filesWithoutPlans_ = 0;
  std::map<std::string, std::size_t> known_;
  std::vector<sim::Simulator> simulators_;                              ///< By benchmark.
  std::map<std::pair<std::string, std::string>, std::size_t> skipped_;  ///< By file and reason.
};

}  // namespace

GatheredEvidence gatherEvidence(const TimingFiles& files, const models::Machine& machine) {
  return Gatherer(files, machine).gather();
}

}  // namespace planverify::tools
