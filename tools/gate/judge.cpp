#include "tools/gate/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "plans/mscclpp/json_tree.h"
#include "plans/read.h"
#include "plans/side_by_side.h"
#include "tools/examine.h"
#include "tools/gate/weigh.h"
#include "tools/page/page.h"
#include "tools/replay.h"
#include "tools/replay_report.h"
#include "tools/sweep.h"
#include "verify/machine_checks.h"

namespace planverify::tools {
namespace {

using plans::Program;

plans::LowerOptions loweringFor(const MatrixEntry& entry, const plans::Plan& plan) {
  plans::LowerOptions options = entry.examination.lowering;
  if (entry.runtimes.empty()) return options;
  const bool isXml = std::holds_alternative<plans::msccl::Plan>(plan.content);
  const auto reads = std::ranges::find_if(entry.runtimes, [&](const plans::Runtime& runtime) {
    return runtime.isIdeal || isXml == (runtime.format == plans::Format::Xml);
  });
  if (reads == entry.runtimes.end()) {
    throw std::invalid_argument(
        fmt::format("runtime {} does not read this format; list one for each format in the suite, such as "
                    "[mscclpp-main, rccl]",
                    entry.runtimes.front().name));
  }
  options.runtime = *reads;
  return options;
}

Subject subjectOf(const Program& program) {
  return {program.source, program.format, program.runtime.name, program.collective, program.ranks.size()};
}

/// Those of `wanted` that the runtime would pick the plan for.
std::vector<Bytes> admitted(const Program& program, const std::set<Bytes>& wanted) {
  const plans::SizeRange& range = program.sizes;
  std::vector<Bytes> sizes;
  for (const Bytes size : wanted) {
    const Bytes rounded{size.count / range.step.count * range.step.count};
    if (range.contains(rounded) && rounded <= program.largestAddressable) sizes.push_back(size);
  }
  return sizes;
}

/// A plan that admits none is timed at the ends of its range, or it could slow down unseen.
std::vector<Bytes> sizesToTime(const Program& program, const std::set<Bytes>& wanted) {
  std::vector<Bytes> sizes = admitted(program, wanted);
  if (!sizes.empty()) return sizes;
  const Bytes largest = std::min(program.sizes.max, program.largestAddressable);
  return admitted(
      program, {program.sizes.min, largest.count < kLargestMessage.count / 2 ? largest : program.sizes.min});
}

Times timesIn(const PlanReport& report) {
  Times times;
  if (!report.prediction) return times;
  // A baseline holds whole nanoseconds.
  for (const TimingRow& row : report.prediction->rows)
    times[row.asked] = std::chrono::ceil<std::chrono::nanoseconds>(row.timing.time);
  return times;
}

void time(const Program& program, const MatrixEntry& entry, std::vector<Bytes> sizes, PlanReport& report,
          bool explains = false) {
  Examination examination = entry.examination;
  examination.sizes = std::move(sizes);
  examination.timing->explains = explains;
  if (!examination.sizes.empty()) addPredictions(program, examination, report);
}

/// What a proof on the entry's machine finds beyond a proof on none. With a mapping, every group counts.
void addMachineLimits(const Program& program, const Examination& examination, PlanReport& report) {
  const WhatIf& whatIf = *examination.timing->whatIf;
  const std::size_t groups = whatIf.groupsFor(program.ranks.size()).size();
  const std::optional<Program> copies =
      groups > 1 ? std::optional(sideBySide(program, groups)) : std::nullopt;
  const Program& all = copies ? *copies : program;
  const Setting setting = whatIf.settingOf(0, examination.machine, program.ranks.size());
  verify::checkMachine(all, limitsOf(setting.topology, all), report.findings);
  std::ranges::stable_sort(report.findings, {},
                           [](const plans::Finding& f) { return std::pair(f.severity, f.kind); });
  if (program.runtime.isIdeal) return;
  std::erase_if(report.proof->assumes,
                [](const std::string& clause) { return clause.ends_with("resident at once"); });
}

/// The name and the places of the bounds, which no runtime changes.
Selection labelsOf(const plans::Plan& plan, const std::string& file) {
  const Subject subject{plan.source};
  if (const auto* xml = std::get_if<plans::msccl::Plan>(&plan.content)) {
    const Place place = placeOf({xml->site}, file, subject);
    return {xml->name.value_or(""), place, {}, place, place};
  }
  const plans::mscclpp::JsonTree tree(*plan.source);
  const auto place = [&](std::string_view key) {
    return placeOf({{tree.root().find(key).value_or(tree.root()).offset()}}, file, subject);
  };
  const auto name = tree.root().find("name");
  const bool isText = name && plan.source->text()[indexOf(name->offset())] == '"';
  return {std::string(isText ? name->string() : ""),
          place("name"),
          {},
          place("min_message_size"),
          place("max_message_size")};
}

Selection selectionOf(Selection labels, const plans::Plan& plan, const Program& program) {
  labels.sizes = program.sizes;
  labels.placements = program.placements;
  // The NCCL shims of these releases pick a plan only below its max_message_size.
  const auto* json = std::get_if<plans::mscclpp::Plan>(&plan.content);
  const plans::Dialect dialect = program.runtime.json.dialect;
  if (json != nullptr && json->maxSize == labels.sizes.max &&
      (dialect == plans::Dialect::Release07 || dialect == plans::Dialect::Release08)) {
    labels.sizes.max.count -= labels.sizes.step.count;
  }
  return labels;
}

class Judge {
 public:
  Judge(const Gate& gate, const std::string& name, const plans::Plan& plan, const Program& byDefault)
      : gate_(gate),
        name_(name),
        plan_(plan),
        byDefault_(byDefault),
        labels_(labelsOf(plan, plan.source->name())) {}

  Case run(std::size_t index) {
    const MatrixEntry& entry = gate_.suite.matrix[index];
    const Proved& proved = prove(entry);
    const Program& program = proved.program ? *proved.program : byDefault_;
    Case result{name_, index, proved.report};
    std::set<Bytes> wanted(entry.examination.sizes.begin(), entry.examination.sizes.end());
    for (const Budget& budget : entry.budgets) {
      if (budget.covers(name_)) wanted.insert(budget.sizes.begin(), budget.sizes.end());
    }
    std::optional<std::string> untimed;
    try {
      addMachineLimits(program, entry.examination, result.report);
      time(program, entry, sizesToTime(program, wanted), result.report);
    } catch (const std::invalid_argument& error) {
      untimed = error.what();
    }
    result.digest = digestOf(result.report);
    if (program.hasMeaning) result.selection = selectionOf(labels_, plan_, program);
    if (untimed) {
      result.digest.notices.push_back(
          {"invalid", Level::Error, *untimed, {{result.report.file}}, "", idOf(*untimed)});
      return result;
    }
    result.times = timesIn(result.report);

    Scales scales{gate_, result, [&](Bytes size) { return costliestOp(program, entry, size); }};
    scales.weighBudgets();
    if (gate_.baseline) scales.weighBaseline();
    if (gate_.revision) weighRevision(entry, wanted, scales);
    if (gate_.casesOnPage > 0) {
      Examination examination = entry.examination;
      examination.plansOnPage = gate_.casesOnPage;
      const bool fails = std::ranges::any_of(result.digest.notices, &Notice::fails);
      result.report.pictures = drawPictures(program, examination, result.report, fails);
    }
    return result;
  }

 private:
  struct Proved {
    std::optional<Program> program;  ///< Unless it is the default.
    PlanReport report;
  };

  const Proved& prove(const MatrixEntry& entry) {
    const Examination proving{.lowering = loweringFor(entry, plan_), .proof = entry.examination.proof};
    const auto& [runtime, collective] = std::tie(proving.lowering.runtime, proving.lowering.collective);
    const bool isDefault = !collective && (!runtime || (runtime->name == byDefault_.runtime.name &&
                                                        byDefault_.passedOver.empty() && !runtime->isIdeal));
    const ProofKey key{isDefault || !runtime ? "" : runtime->name, collective, proving.proof->allowed,
                       proving.proof->denied, proving.proof->timeout};
    if (proofs_.contains(key)) return proofs_.at(key);
    Proved proved;
    if (!isDefault) proved.program = plans::lower(plan_, proving.lowering);
    const Program& program = proved.program ? *proved.program : byDefault_;
    proved.report = {.file = plan_.source->name(), .subject = subjectOf(program)};
    addProof(plan_, program, proving, proved.report);
    return proofs_[key] = std::move(proved);
  }

  [[nodiscard]] Place costliestOp(const Program& program, const MatrixEntry& entry, Bytes size) const {
    PlanReport report{.subject = subjectOf(program)};
    time(program, entry, {size}, report, true);
    const std::vector<sim::CriticalOp>& path = report.prediction->rows.at(0).why->path;
    if (path.empty()) return {plan_.source->name()};
    const auto cost = [](const sim::CriticalOp& op) {
      return std::accumulate(op.costs.begin(), op.costs.end(), Duration{});
    };
    const sim::CriticalOp& op = *std::ranges::max_element(path, {}, cost);
    return placeOf({op.site, fmt::format("takes the most of the critical path at {}, {:.2f} us",
                                         toString(size), inMicroseconds(cost(op)))},
                   plan_.source->name(), report.subject);
  }

  void weighRevision(const MatrixEntry& entry, std::set<Bytes> wanted, Scales& scales) {
    if (!earlier_) {
      std::optional<std::string> text = gate_.revision->textOf(name_);
      earlier_ = text ? std::make_shared<const plans::Source>(name_, std::move(*text)) : nullptr;
    }
    const std::shared_ptr<const plans::Source>& source = *earlier_;
    if (!source) return scales.lackEarlier(Level::Note, "the plan is new");
    const std::optional<plans::Offset> change = firstDifference(source->text(), plan_.source->text());
    if (!change) return scales.weighRevision(scales.result.times, {});
    PlanReport report;
    try {
      if (!earlierPlan_) earlierPlan_ = plans::readPlan(source);
      const Program program = plans::lower(*earlierPlan_, loweringFor(entry, *earlierPlan_));
      report.subject = subjectOf(program);
      for (const auto& [size, ignored] : scales.result.times) wanted.insert(size);
      time(program, entry, sizesToTime(program, wanted), report);
    } catch (const std::exception& error) {
      return scales.lackEarlier(Level::Warning,
                                fmt::format("the plan could not be timed ({})", error.what()));
    }
    scales.weighRevision(timesIn(report),
                         placeOf({{*change}, "the first change"}, plan_.source->name(), {plan_.source}));
  }

  using ProofKey = std::tuple<std::string_view, std::optional<plans::Collective>, std::set<plans::Kind>,
                              std::set<plans::Kind>, std::chrono::milliseconds>;

  const Gate& gate_;
  const std::string& name_;
  const plans::Plan& plan_;
  const Program& byDefault_;
  Selection labels_;
  std::map<ProofKey, Proved> proofs_;
  std::optional<std::shared_ptr<const plans::Source>> earlier_;  ///< Once asked for. Null for a new plan.
  std::optional<plans::Plan> earlierPlan_;
};

}  // namespace

std::string Gate::pathOf(const std::string& path) const {
  const std::filesystem::path whole = folder / path;
  // Shortening `link/..` would name another file.
  std::error_code absent;
  const bool isSame =
      path.find("..") == std::string::npos || equivalent(whole, whole.lexically_normal(), absent);
  return isSame ? whole.lexically_normal() : whole;
}

std::vector<Case> judge(const Gate& gate, const std::string& plan, const std::vector<std::size_t>& entries) {
  std::vector<Case> cases;
  const PlanReport read =
      examine({gate.pathOf(plan)}, {}, [&](const plans::Plan& content, const Program& program, PlanReport&) {
        Judge judge(gate, plan, content, program);
        for (const std::size_t entry : entries) {
          try {
            cases.push_back(judge.run(entry));
          } catch (const std::invalid_argument& error) {
            cases.push_back(invalidCase(gate, plan, entry, {error.what()}));
          }
        }
      });
  while (cases.size() < entries.size())
    cases.push_back(invalidCase(gate, plan, entries[cases.size()], *read.invalid));
  return cases;
}

Case invalidCase(const Gate& gate, const std::string& plan, std::size_t entry, Invalid why) {
  Case result{plan, entry, {gate.pathOf(plan), std::move(why)}};
  result.digest = digestOf(result.report);
  return result;
}

Case replayOf(const Gate& gate, const Case& judged) {
  const MatrixEntry& entry = gate.suite.matrix[judged.entry];
  ReplayRequest request{{.examination = entry.examination}, entry.replay->options};
  request.plans.examination.sizes = entry.replay->sizes;
  request.plans.examination.lowering.runtime = plans::runtimeNamed(judged.report.subject.runtime);
  request.options.force = judged.report.verdict() != "proved";  // Its faults are accepted.
  Case result{.report = replayAlone({judged.report.file}, request)};
  if (result.report.invalid) throw std::invalid_argument(result.report.invalid->message);
  if (const ReplayReport& replay = *result.report.replay; replay.rows.empty())
    throw std::invalid_argument(replay.refused.value_or("the plan admits none of the sizes to replay"));
  result.report.proof.reset();
  std::erase_if(result.report.findings,
                [](const plans::Finding& found) { return !found.seen.starts_with("replay"); });
  result.digest = digestOf(result.report);
  result.digest.account = describeReplay(*result.report.replay);
  return result;
}

}  // namespace planverify::tools
