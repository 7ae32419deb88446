// test/verify/proving.h: proves a plan given as text, and looks at the outcome.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <set>
#include <string>

#include "plans/lower.h"
#include "test/plans/samples.h"
#include "verify/repair/repair.h"

namespace planverify::test {

struct Request {
  std::string runtime;  ///< Empty for the plan's default.
  verify::Options options;
};

using plans::samples::readText;

inline plans::Program lowerFor(const plans::Plan& plan, const Request& request) {
  plans::LowerOptions lowering;
  if (!request.runtime.empty()) lowering.runtime = plans::runtimeNamed(request.runtime);
  return plans::lower(plan, lowering);
}

inline verify::Proof proveText(std::string text, const Request& request = {}) {
  const plans::Plan plan = readText(std::move(text));
  return verify::prove(plan, lowerFor(plan, request), request.options);
}

inline verify::Repair repairText(std::string text, const Request& request = {},
                                 verify::RepairOptions options = {}) {
  const plans::Plan plan = readText(std::move(text));
  const plans::Program program = lowerFor(plan, request);
  options.proof = request.options;
  return verify::repair(plan, program, verify::prove(plan, program, request.options), options);
}

inline std::string textOf(const verify::Repair& repair) {
  return std::string(repair.plan.value().source->text());
}

/// The oracle follows the first generation's offset formula as it stands, also where it wraps.
inline plans::Runtime oracleRuntime() {
  plans::Runtime runtime = plans::idealRuntime();
  runtime.deviations.add(plans::Deviation::ChunkOffsetsWrap);
  return runtime;
}

/// For running a seeded test at length.
inline std::uint64_t fromEnvironment(const char* name, std::uint64_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoull(value) : otherwise;
}

/// `proved`, `undecided`, or the kinds of error in alphabetical order: `launch,race`.
inline std::string summaryOf(const verify::Proof& proof) {
  if (proof.verdict != verify::Verdict::Faulty)
    return proof.verdict == verify::Verdict::Proved ? "proved" : "undecided";
  std::set<std::string_view> kinds;
  for (const plans::Finding& finding : proof.findings) {
    if (finding.severity == plans::Severity::Error) kinds.insert(nameOf(finding.kind));
  }
  std::string summary;
  for (const std::string_view kind : kinds) summary.append(summary.empty() ? "" : ",").append(kind);
  return summary;
}

/// The first finding of a kind, or nullptr.
inline const plans::Finding* findingOf(const verify::Proof& proof, plans::Kind kind) {
  const auto found = std::ranges::find(proof.findings, kind, &plans::Finding::kind);
  return found == proof.findings.end() ? nullptr : &*found;
}

}  // namespace planverify::test
