#include "tools/examine.h"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "plans/msccl/load_checks.h"
#include "plans/read.h"
#include "tools/output.h"
#include "tools/page/page.h"
#include "tools/progress.h"
#include "tools/sweep.h"

namespace planverify::tools {
namespace {

using plans::Kind;

constexpr const char* kOutOfMemory = "out of memory; examine this plan on a machine with more";

// Runs only the load checks, and only those that lowering has not run already.
std::vector<Acceptance> acceptancesOf(const plans::Plan& plan, const plans::Program& program,
                                      bool chosenByUser) {
  const auto* xml = std::get_if<plans::msccl::Plan>(&plan.content);
  std::vector<Acceptance> acceptances;
  for (const plans::Runtime& runtime : plans::runtimes()) {
    if (xml == nullptr || runtime.format != plans::Format::Xml) continue;
    const std::size_t place = acceptances.size();
    Acceptance& acceptance = acceptances.emplace_back(Acceptance{runtime.name});
    if (place < program.passedOver.size()) {
      acceptance.refusal = program.passedOver[place];
    } else if (chosenByUser || runtime.name != program.runtime.name) {
      const std::vector<plans::Finding> refusals =
          plans::msccl::refusals(*xml, *plan.source, runtime, plans::msccl::Wanted::First);
      if (!refusals.empty()) acceptance.refusal = refusals.front().message;
    }
  }
  return acceptances;
}

}  // namespace

verify::Options proofOptions(const plans::Program& program, const Examination& examination) {
  const ProofRequest& request = *examination.proof;
  verify::Options options{.sizes = examination.sizes,
                          .allow = {.relaxedOrderPublishes = request.allowed.contains(Kind::WeakOrder),
                                    .barrierBetweenLaunches = request.allowed.contains(Kind::Launch)},
                          .engine = request.engine,
                          .timeout = request.timeout};
  if (examination.machine.topology)
    options.machine = limitsOf(examination.machine.topologyFor(program.ranks.size()), program);
  if (request.obligationFolder) {
    std::filesystem::create_directories(*request.obligationFolder);
    options.onObligation = [&folder = *request.obligationFolder](const verify::Obligation& obligation) {
      writeFile(folder / (obligation.name + ".smt2"), [&](const Sink& sink) { sink(obligation.text); });
    };
  }
  return options;
}

verify::MachineLimits limitsOf(const models::Topology& topology, const plans::Program& program) {
  verify::MachineLimits limits{.name = topology.name(),
                               .residentBlocks = topology.residentBlocks(program.threadsPerBlock),
                               .hasSwitchReduction = topology.hasSwitchReduction()};
  for (std::size_t i = 0; i < program.ranks.size(); ++i)
    limits.mappingDomains.push_back(topology.nodeOf(idAt<Rank>(i)));
  return limits;
}

void addProof(const plans::Plan& plan, const plans::Program& program, const Examination& examination,
              PlanReport& report) {
  const Progress progress("proving " + plan.source->name());
  report.acceptances = acceptancesOf(plan, program, examination.lowering.runtime.has_value());
  report.proof = verify::prove(plan, program, proofOptions(program, examination));
  if (examination.machine.topology && !examination.timing) {
    for (const std::string& note : examination.machine.machine().filledIn)
      report.proof->notes.push_back(note);
  }
  report.findings = std::exchange(report.proof->findings, {});
  for (plans::Finding& finding : report.findings) {
    if (examination.proof->denied.contains(finding.kind)) finding.severity = plans::Severity::Error;
  }
  std::ranges::stable_sort(report.findings, {}, &plans::Finding::severity);
  // These two were assumed away in the proof; what remains of them, the assumption does not mend.
  report.tolerated = examination.proof->allowed;
  report.tolerated.erase(Kind::WeakOrder);
  report.tolerated.erase(Kind::Launch);
}

namespace {

PlanReport examinePlan(const std::string& path, const Examination& examination, const Sequel& sequel) {
  std::optional<Progress> progress;
  if (path != "-") progress.emplace("reading " + path);  // The user may be typing it.
  const plans::Plan plan = plans::readPlan(plans::Source::load(path));
  const plans::Program program = plans::lower(plan, examination.lowering);
  progress.reset();
  PlanReport report{.file = path,
                    .subject = {plan.source, program.format, program.runtime.name, program.collective,
                                program.ranks.size()}};
  if (examination.proof) addProof(plan, program, examination, report);
  if (examination.timing) {
    const Progress timing("timing " + path);
    addPredictions(program, examination, report);
  }
  if (sequel) sequel(plan, program, report);
  if (examination.plansOnPage > 0) report.pictures = drawPictures(program, examination, report);
  return report;
}

}  // namespace

PlanReport examine(const PlanFile& file, const Examination& examination, const Sequel& sequel) {
  const auto invalid = [&](std::string message, std::optional<plans::Position> position = {}) {
    return PlanReport{file.path, Invalid{std::move(message), position}};
  };
  if (file.problem) return invalid(*file.problem);
  try {
    return examinePlan(file.path, examination, sequel);
  } catch (const plans::InputError& error) {
    return invalid(error.what(), error.position);
  } catch (const std::invalid_argument& error) {
    return invalid(error.what());
  } catch (const std::bad_alloc&) {
    return invalid(kOutOfMemory);
  } catch (const std::system_error&) {
    throw;
  } catch (const std::exception& error) {
    if (error.what() == std::string_view("out of memory")) return invalid(kOutOfMemory);  // Z3's.
    return invalid(fmt::format("internal error: {}; please report it with this plan", error.what()));
  }
}

}  // namespace planverify::tools
