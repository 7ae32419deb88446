#include "plans/finding.h"

#include <algorithm>
#include <array>

namespace planverify::plans {
namespace {

constexpr std::array<std::string_view, 10> kKindNames{
    "deadlock",      "race",  "weak-order", "launch",    "wrong-result",
    "out-of-bounds", "limit", "runtime",    "sum-order", "redundant"};

}  // namespace

std::string_view nameOf(Kind kind) { return kKindNames[indexOf(kind)]; }

std::optional<Kind> kindNamed(std::string_view name) {
  const auto* found = std::ranges::find(kKindNames, name);
  if (found == kKindNames.end()) return std::nullopt;
  return idAt<Kind>(found - kKindNames.begin());
}

std::vector<std::string_view> kindNames() { return {kKindNames.begin(), kKindNames.end()}; }

void addFolded(std::vector<Finding>& findings, Finding finding) {
  if (finding.pattern.empty()) finding.pattern = finding.message;
  if (finding.ranks.empty() && !finding.locations.empty() && finding.locations[0].site.rank >= 0) {
    finding.ranks = {idAt<Rank>(finding.locations[0].site.rank)};
  }
  const auto same =
      std::ranges::find_if(findings, [&](const Finding& earlier) { return earlier.isLike(finding); });
  if (same == findings.end()) {
    findings.push_back(std::move(finding));
    return;
  }
  same->occurrences += finding.occurrences;
  for (const Rank rank : finding.ranks) {
    const auto place = std::ranges::lower_bound(same->ranks, rank);
    if (place == same->ranks.end() || *place != rank) same->ranks.insert(place, rank);
  }
}

bool hasLike(const std::vector<Finding>& findings, const Finding& finding) {
  return std::ranges::any_of(findings, [&](const Finding& other) { return other.isLike(finding); });
}

void addIfNew(std::vector<Finding>& findings, Finding finding) {
  if (!hasLike(findings, finding)) findings.push_back(std::move(finding));
}

bool hasKind(const std::vector<Finding>& findings, Kind kind) {
  return std::ranges::find(findings, kind, &Finding::kind) != findings.end();
}

bool hasError(const std::vector<Finding>& findings) {
  return std::ranges::any_of(findings,
                             [](const Finding& found) { return found.severity == Severity::Error; });
}

}  // namespace planverify::plans
