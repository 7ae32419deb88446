#include "tools/fix.h"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "models/counted.h"
#include "plans/lower.h"
#include "tools/commands.h"
#include "tools/examine.h"
#include "tools/output.h"
#include "tools/predict.h"
#include "tools/progress.h"
#include "tools/text_finding.h"

namespace planverify::tools {
namespace {

std::vector<TimingRow> timesOf(const plans::Program& program, const models::Topology& topology,
                               std::vector<Bytes> sizes) {
  PlanReport report;
  addPrediction(program, topology, {.sizes = std::move(sizes), .timing = TimingRequest{}}, report);
  return std::move(report.prediction->rows);
}

// The product of the times of a small and a large message, so that both count alike.
std::optional<double> estimate(const plans::Program& program, const models::Topology& topology,
                               const std::vector<Bytes>& asked) {
  const auto admitted = [&](std::int64_t size) {
    return std::max(program.sizes.min, std::min(Bytes{size}, program.sizes.max));
  };
  const std::vector<Bytes> sizes = asked.empty() ? std::vector{admitted(16 * kKiB), admitted(4 * kMiB)}
                                                 : std::vector{asked.front(), asked.back()};
  const std::vector<TimingRow> rows = timesOf(program, topology, sizes);
  if (rows.size() != sizes.size()) return std::nullopt;
  return inMicroseconds(rows[0].timing.time) * inMicroseconds(rows[1].timing.time);
}

std::vector<Gain> gainsOf(const plans::Program& before, const plans::Program& after,
                          const models::Topology& topology, const std::vector<Bytes>& sizes) {
  const std::vector<TimingRow> old = timesOf(before, topology, sizes);
  std::vector<Gain> gains;
  for (const TimingRow& row : timesOf(after, topology, sizes)) {
    const auto same =
        std::ranges::find(old, row.timing.size, [](const TimingRow& each) { return each.timing.size; });
    if (same != old.end()) gains.push_back({row.timing.size, same->timing.time, row.timing.time});
  }
  return gains;
}

void mend(const FixRequest& request, const plans::Plan& plan, const plans::Program& program,
          PlanReport& report) {
  const Examination& examination = request.plans.examination;
  const models::Topology topology = examination.machine.topologyFor(program.ranks.size());
  const auto fix = std::make_shared<FixReport>(
      FixReport{.input = report.file, .source = plan.source, .opsBefore = program.ops.size()});
  report.fix = fix;
  verify::Proof proof = *report.proof;
  proof.findings = report.findings;
  const Progress progress(request.trims ? "trimming" : "repairing");
  fix->repair = verify::repair(
      plan, program, proof,
      {proofOptions(program, examination), request.trims, request.narrows,
       [&](const plans::Program& draft) { return estimate(draft, topology, examination.sizes); }});
  if (!fix->repair.plan) return;

  const plans::Plan& mended = *fix->repair.plan;
  const plans::Program after = plans::lower(mended, {program.runtime, program.collective});
  fix->opsAfter = after.ops.size();
  if (request.trims && !fix->repair.changes.empty()) {
    fix->topology = topology.name();
    fix->gains = gainsOf(program, after, topology, examination.sizes);
  }
  report.subject.source = mended.source;
  report.acceptances.clear();
  report.proof = fix->repair.proof;
  report.findings = std::exchange(report.proof->findings, {});
  if (!request.file) return report.findings.clear();
  report.file = *(fix->written = request.file->string());
  writeFile(*request.file, [&](const Sink& sink) {
    sink(plan.source->byteOrderMark());
    sink(mended.source->text());
  });
}

}  // namespace

std::vector<OptionSpec> optionsOf(FixRequest& request) {
  return {{"-o,--output", "FILE", "Where to write the plan, or - (default: only list the edits)",
           [&](const std::string& typed) { request.file = typed; }},
          {"--in-place", "", "Overwrite the plan", [&](const std::string&) { request.inPlace = true; }},
          {"--trim", "", "Also remove or weaken what the proof does not need",
           [&](const std::string&) { request.trims = true; }},
          {"--narrow", "", "Take the sizes at which the plan can hang out of its range",
           [&](const std::string&) { request.narrows = true; }}};
}

ExitStatus run(const FixRequest& request) {
  const std::string& input = request.plans.paths.front();
  if (request.plans.paths.size() > 1 || std::filesystem::is_directory(input))
    throw std::invalid_argument("fix takes one plan at a time; name one file");
  FixRequest checked = request;
  std::error_code absent;
  if (request.inPlace) {
    if (input == "-" || request.file)
      throw std::invalid_argument("--in-place needs a plan in a file, and no -o");
    checked.file = input;
  } else if (request.file && std::filesystem::equivalent(input, *request.file, absent)) {
    throw std::invalid_argument("-o names the plan itself; pass --in-place to overwrite it");
  }
  // The plan alone goes to standard output, so that it can be piped.
  if (request.file == "-") printToStandardError();
  if (request.plans.examination.machine.topology) request.plans.examination.machine.printWarnings();
  return reportEach(1, request.plans, [&](std::size_t) {
    return examine({input}, request.plans.examination,
                   [&](const plans::Plan& plan, const plans::Program& program, PlanReport& report) {
                     mend(checked, plan, program, report);
                   });
  });
}

std::string describeChanges(const FixReport& fix) {
  constexpr std::size_t kChangesShown = 40;
  std::string text;
  const auto addLine = [&](const std::string& line) { text += printable(line) + '\n'; };
  const std::vector<verify::Change>& changes = fix.repair.changes;
  for (const verify::Change& change : std::span(changes).first(std::min(changes.size(), kChangesShown))) {
    addLine(fmt::format("edit[{}]: {}", change.kind, change.action));
    std::set<Rank> ranks;
    for (const plans::Site& site : change.sites) ranks.insert(idAt<Rank>(site.rank));
    addLine(change.sites.empty() ? "  --> " + fix.input
                                 : fmt::format("  --> {}:{}", fix.input,
                                               fix.source->position(change.sites.front().offset).line));
    addLine("   = why:  " + change.reason);
    if (change.places > 1)
      addLine(fmt::format("   = also: {} times in all, on {} {}", change.places,
                          ranks.size() > 1 ? "ranks" : "rank", listRanks({ranks.begin(), ranks.end()})));
    if (!change.inDsl.empty()) addLine("   = DSL:  " + change.inDsl);
    text += '\n';
  }
  if (changes.size() > kChangesShown)
    text += fmt::format("... {}; --format json lists them\n\n",
                        counted(changes.size() - kChangesShown, "more edit"));
  return text;
}

std::string describeRepair(const FixReport& fix) {
  const verify::Repair& repair = fix.repair;
  if (!repair.plan) {
    std::string text = fmt::format("\nNot repaired, and nothing written: {}.\n", printable(repair.obstacle));
    if (repair.narrowTo)
      text += fmt::format("Up to {} it can be proved; --narrow writes it with that range.\n",
                          toString(*repair.narrowTo));
    return text;
  }
  std::string text = repair.changes.empty()
                         ? "\nNothing to change"
                         : fmt::format("\n{}: {} before, {} after", counted(repair.changes.size(), "edit"),
                                       counted(fix.opsBefore, "op"), fix.opsAfter);
  text += fix.written ? fmt::format(". Wrote {}\n", printable(*fix.written))
                      : ". Nothing written; -o FILE or --in-place writes it\n";
  if (!repair.triedEachOp)
    text += "The plan is large, so some ops were tried only together with their symmetric twins.\n";
  if (fix.gains.empty()) return text;
  text +=
      fmt::format("\n# Predicted on {}\n#{:>13}{:>13}{:>13}{:>9}\n#{:>13}{:>13}{:>13}{:>9}\n",
                  printable(fix.topology), "size", "before", "after", "gain", "(B)", "(us)", "(us)", "(%)");
  for (const auto& [size, before, after] : fix.gains) {
    text += fmt::format("{:14} {:12.2f} {:12.2f} {:8.1f}\n", size.count, inMicroseconds(before),
                        inMicroseconds(after), 100 * (1 - inMicroseconds(after) / inMicroseconds(before)));
  }
  return text;
}

}  // namespace planverify::tools
