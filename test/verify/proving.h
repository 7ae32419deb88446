// test/verify/proving.h: proves a plan given as text, and looks at the outcome.
#pragma once

#include <algorithm>
#include <set>
#include <string>

#include "plans/lower.h"
#include "test/plans/samples.h"
#include "verify/prove.h"

namespace planverify::test {

struct Request {
  std::string runtime;  ///< Empty for the plan's default.
  verify::Options options;
};

using plans::samples::readText;

inline verify::Proof proveText(std::string text, const Request& request = {}) {
  const plans::Plan plan = readText(std::move(text));
  plans::LowerOptions lowering;
  if (!request.runtime.empty()) lowering.runtime = plans::runtimeNamed(request.runtime);
  return verify::prove(plan, plans::lower(plan, lowering), request.options);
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
