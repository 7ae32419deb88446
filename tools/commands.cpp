#include "tools/commands.h"

#include <fmt/core.h>

#include "tools/examine.h"
#include "tools/fix.h"
#include "tools/gate/check.h"
#include "tools/gate/ci_formats.h"
#include "tools/json_report.h"
#include "tools/output.h"
#include "tools/page/page.h"
#include "tools/progress.h"
#include "tools/replay.h"
#include "tools/text_report.h"
#include "tools/what_if_report.h"

namespace planverify::tools {
namespace {

void printProblem(const std::string& file, const Invalid& invalid) {
  const std::string position =
      invalid.position ? fmt::format(":{}:{}", invalid.position->line, invalid.position->column) : "";
  printDiagnostic(fmt::format("{}{}: error: {}", file, position, invalid.message));
}

void refuseToOverwrite(const std::vector<std::string>& plans, const std::filesystem::path& report) {
  std::error_code absent;
  for (const std::string& plan : plans) {
    if (std::filesystem::equivalent(plan, report, absent))
      throw std::invalid_argument(
          fmt::format("a report would overwrite the plan {}; name another file", plan));
  }
}

std::unique_ptr<Reporter> reporterFor(const ReportTarget& target) {
  switch (target.format) {
    case ReportFormat::Text: return makeTextReporter();
    case ReportFormat::Json: return makeJsonReporter(target);
    case ReportFormat::Csv: return makeCsvReporter();
    default: return makeCiReporter(target);
  }
}

}  // namespace

ExitStatus carryOut(const Request& request) {
  return std::visit([](const auto& each) { return run(each); }, request);
}

ExitStatus run(const PlanRequest& request) {
  // A bad machine file is one error, and not one for each plan.
  if (request.examination.machine.topology) request.examination.machine.printWarnings();
  if (const auto& timing = request.examination.timing) timing->whatIf->check(request.examination.machine);
  const std::vector<PlanFile> files = findPlanFiles(request.paths);
  if (const auto& timing = request.examination.timing) {
    if (timing->trace && files.size() > 1)
      throw std::invalid_argument("a trace holds one plan; name only one");
    if ((timing->trace || timing->explains) && timing->whatIf->count() > 1)
      throw std::invalid_argument(
          "--why and --trace follow one scenario; give one value in place of each list");
    if (timing->explains && request.format == ReportFormat::Csv)
      throw std::invalid_argument("CSV has no room for --why; choose text or json");
  }
  return reportEach(files.size(), request, [&](std::size_t i) {
    Examination examination = request.examination;
    if (examination.timing) examination.timing->compares = files.size() > 1;
    if (request.page) examination.plansOnPage = files.size();
    if (files.size() > 1 && examination.proof && examination.proof->obligationFolder) {
      // Names of obligations repeat between plans, and names of plans between folders.
      *examination.proof->obligationFolder /=
          fmt::format("{}-{}", i + 1, std::filesystem::path(files[i].path).stem().native());
    }
    return examine(files[i], examination);
  });
}

ExitStatus reportEach(std::size_t count, const PlanRequest& request,
                      const std::function<PlanReport(std::size_t)>& make) {
  for (const ReportTarget& target : request.reportFiles) refuseToOverwrite(request.paths, *target.file);
  if (request.page) refuseToOverwrite(request.paths, *request.page);
  std::vector<std::unique_ptr<Reporter>> reporters;
  reporters.push_back(reporterFor({request.format}));
  for (const ReportTarget& target : request.reportFiles) reporters.push_back(reporterFor(target));
  if (request.page) reporters.push_back(std::make_unique<Page>(*request.page, count));
  ExitStatus status = ExitStatus::Done;
  Progress progress(count, "plans");
  for (std::size_t i = 0; i < count; ++i, progress.advance()) {
    const PlanReport report = make(i);
    if (report.invalid) printProblem(report.file, *report.invalid);
    if (report.prediction) printFailedScenarios(report.file, *report.prediction);
    for (const auto& reporter : reporters) reporter->add(report);
    status = worse(status, report.exitStatus());
  }
  for (const auto& reporter : reporters) reporter->finish();
  return status;
}

ExitStatus run(const GenerateRequest& request) {
  const Progress progress("generating");
  writeFile(request.file.value_or("-"), [&](const Sink& sink) { plans::gen::write(request.recipe, sink); });
  if (const std::optional<std::string> reason = plans::gen::whyOnlyIdeal(request.recipe)) {
    printDiagnostic(fmt::format("planverify: warning: only --runtime ideal holds this plan: {}", *reason));
  }
  return ExitStatus::Done;
}

ExitStatus run(const TextRequest& request) {
  print(request.text);
  return ExitStatus::Done;
}

}  // namespace planverify::tools
