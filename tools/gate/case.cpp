#include "tools/gate/case.h"

#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

#include "tools/replay_report.h"

// Binding all members by name makes a new member a compile error here, and not a silent loss.
#define PLANVERIFY_MEMBERS(Type, ...)                                                      \
  template <class Archive>                                                                 \
  void serialize(Archive& archive, Type& whole) { /* NOLINT(bugprone-macro-parentheses) */ \
    auto& [__VA_ARGS__] = whole;                                                           \
    archive(__VA_ARGS__);                                                                  \
  }

namespace cereal {

namespace pv = planverify;
namespace tools = planverify::tools;

// Their pointers and views are of constants, which a fork leaves at the same addresses.
template <class T, class... Plain>
concept OneOf = (std::same_as<T, Plain> || ...);
template <class Archive,
          OneOf<pv::Bytes, pv::Duration, pv::Rate, pv::plans::Site, pv::plans::Arrow, pv::plans::Position,
                pv::plans::SizeRange, pv::hwexec::Call, pv::hwexec::WrongElement, pv::hwexec::Measurement,
                pv::hwexec::Elapsed, std::string_view>
              Plain>
void serialize(Archive& archive, Plain& plain) {
  static_assert(std::is_trivially_copyable_v<Plain>);
  archive(binary_data(&plain, sizeof plain));
}

PLANVERIFY_MEMBERS(pv::plans::Location, site, note)
PLANVERIFY_MEMBERS(pv::plans::Ancestor, location, origin, sources)
PLANVERIFY_MEMBERS(pv::plans::Diagram, arrows, lineage, rightful)
PLANVERIFY_MEMBERS(pv::plans::Finding, kind, message, locations, why, help, severity, seen, cause, minBytes,
                   pattern, ranks, occurrences, diagram)
PLANVERIFY_MEMBERS(pv::verify::Proof, verdict, findings, range, sizes, inWords, goal, root, assumes,
                   undecided, notes)
PLANVERIFY_MEMBERS(pv::sim::Timing, size, time, bound, algbw, busbw, bottleneck)
PLANVERIFY_MEMBERS(pv::hwexec::Outcome, wrong, example, hung, stuck, time, devices, transport, threads)
PLANVERIFY_MEMBERS(tools::ReplayCase, call, asked, processes, ranksPerGpu, scenario)
PLANVERIFY_MEMBERS(tools::ReplayRow, what, outcome, predicted, bound, busFactor)
PLANVERIFY_MEMBERS(tools::ReplayReport, backend, topology, refused, rows, warnings, failures, impossible,
                   reduces, isChecked, status)
PLANVERIFY_MEMBERS(tools::Invalid, message, position)
PLANVERIFY_MEMBERS(tools::Acceptance, runtime, refusal)
PLANVERIFY_MEMBERS(tools::ScenarioReport, devices, error)
PLANVERIFY_MEMBERS(tools::Place, file, line, column, note)
PLANVERIFY_MEMBERS(tools::Notice, rule, level, message, places, details, id, count, excuse)
PLANVERIFY_MEMBERS(tools::Digest, file, entry, verdict, status, required, notices, account, isSuite, speed,
                   change)
PLANVERIFY_MEMBERS(tools::Selection, name, namePlace, sizes, lowerPlace, upperPlace, placements)
PLANVERIFY_MEMBERS(tools::Case, plan, entry, report, digest, selection, times, earlierTimes, budgetsApplied)

template <class Archive>
void serialize(Archive& archive, tools::TimingRow& row) {
  archive(row.asked, row.timing);
}

template <class Archive>
void serialize(Archive& archive, tools::Prediction& p) {
  archive(p.topology, p.nodes, p.elementType, p.rows, p.warnings, p.assumed, p.filledIn, p.scenarios,
          p.groups);
}

template <class Archive>
void serialize(Archive& archive, tools::PlanReport& report) {
  tools::Subject& subject = report.subject;
  std::optional<tools::ReplayReport> replay;
  if (report.replay) replay = *report.replay;
  archive(report.file, report.invalid, subject.format, subject.runtime, subject.collective, subject.ranks,
          report.acceptances, report.proof, report.findings, report.prediction, replay, report.pictures);
  if (replay && !report.replay)
    report.replay = std::make_shared<const tools::ReplayReport>(std::move(*replay));
}

}  // namespace cereal

namespace planverify::tools {

std::string pack(const std::vector<Case>& cases) {
  std::ostringstream bytes;
  cereal::BinaryOutputArchive{bytes}(cases);
  return std::move(bytes).str();
}

std::vector<Case> unpack(const std::string& bytes) {
  std::istringstream stream(bytes);
  std::vector<Case> cases;
  cereal::BinaryInputArchive{stream}(cases);
  return cases;
}

}  // namespace planverify::tools
