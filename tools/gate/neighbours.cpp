#include "tools/gate/neighbours.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "models/counted.h"

namespace planverify::tools {
namespace {

using plans::SizeRange;

std::string folderOf(const Case& each) { return std::filesystem::path(each.plan).parent_path(); }

/// The message names the other plan by its path from the suite, since the id is made of it.
void note(Case& later, const char* rule, Level level, const std::string& message, std::vector<Place> places) {
  places.back().note = "the other plan";
  Notice notice{rule, level, message, std::move(places), "", idOf(message)};
  const auto isSame = [&](const Notice& other) { return other.rule == rule && other.id == notice.id; };
  if (std::ranges::any_of(later.digest.notices, isSame)) return;  // Both placements can show it.
  notice.remark("see", fmt::format("{}:{}", notice.places.back().file, notice.places.back().line));
  notice.remark("help", ruleNamed(rule).help);
  later.digest.notices.push_back(std::move(notice));
}

/// The sizes at which both load.
SizeRange shared(const SizeRange& a, const SizeRange& b) {
  const std::int64_t factor = a.step.count / std::gcd(a.step.count, b.step.count);
  const std::int64_t step =
      factor > kLargestMessage.count / b.step.count ? 2 * kLargestMessage.count : factor * b.step.count;
  return SizeRange::within(std::max(a.min, b.min), std::min(a.max, b.max), Bytes{step});
}

// Ranges are rounded to their steps, so a gap needs a size in it that each plan would otherwise have loaded
// at.
bool leaveGap(const SizeRange& lower, const SizeRange& upper) {
  return upper.min.count - lower.max.count > std::max(lower.step, upper.step).count;
}

/// One notice for each plan, against the rival that reaches furthest, and not one for each pair.
void compareRanges(std::vector<Case*> rivals) {
  std::ranges::stable_sort(rivals, {}, [](const Case* each) { return each->selection->sizes.min; });
  const Case* furthest = rivals.front();
  for (Case* const each : std::span(rivals).subspan(1)) {
    const Selection& lower = *furthest->selection;
    const Selection& upper = *each->selection;
    const std::string call = fmt::format("{} on {}", nameOf(each->report.subject.collective),
                                         counted(each->report.subject.ranks, "rank"));
    if (const SizeRange both = shared(lower.sizes, upper.sizes); !both.empty()) {
      note(*each, "overlap", Level::Warning,
           fmt::format("this plan and {} both admit {} {}", furthest->plan, call,
                       both.min == both.max
                           ? "at " + toString(both.min)
                           : fmt::format("from {} to {}", toString(both.min), toString(both.max))),
           {upper.lowerPlace, lower.upperPlace});
    } else if (leaveGap(lower.sizes, upper.sizes)) {
      note(*each, "gap", Level::Warning,
           fmt::format("no plan of the folder admits {} above {} and below {}", call,
                       toString(lower.sizes.max), toString(upper.sizes.min)),
           {upper.lowerPlace, lower.upperPlace});
    }
    if (upper.sizes.max > lower.sizes.max) furthest = each;
  }
}

void compareNames(std::vector<Case>& cases) {
  std::map<std::tuple<std::size_t, plans::Format, std::string>, std::vector<const Case*>> bearers;
  for (Case& each : cases) {
    if (!each.selection || each.selection->name.empty()) continue;
    std::vector<const Case*>& earlier =
        bearers[{each.entry, each.report.subject.format, each.selection->name}];
    // Only MSCCL++ keys anything by name, and only among plans that one executor can hold.
    const auto collides = std::ranges::find_if(earlier, [&](const Case* other) {
      return each.report.subject.format == plans::Format::Json &&
             other->report.subject.ranks == each.report.subject.ranks && folderOf(*other) == folderOf(each);
    });
    if (!earlier.empty()) {
      const Case& other = collides != earlier.end() ? **collides : *earlier.front();
      note(each, "same-name", collides != earlier.end() ? Level::Error : Level::Warning,
           fmt::format("{} is also called {}", other.plan, plans::quote(each.selection->name)),
           {each.selection->namePlace, other.selection->namePlace});
    }
    earlier.push_back(&each);
  }
}

}  // namespace

void compareNeighbours(std::vector<Case>& cases) {
  using Call = std::tuple<std::size_t, std::string, plans::Format, std::string_view, plans::Collective,
                          std::size_t, plans::Placement>;
  std::map<Call, std::vector<Case*>> rivals;
  for (Case& each : cases) {
    const Subject& plan = each.report.subject;
    if (!each.selection || each.selection->sizes.empty() || plan.collective == plans::Collective::Unknown)
      continue;
    for (const plans::Placement placement : each.selection->placements)
      rivals[{each.entry, folderOf(each), plan.format, plan.runtime, plan.collective, plan.ranks, placement}]
          .push_back(&each);
  }
  for (const auto& [call, plans] : rivals) compareRanges(plans);
  compareNames(cases);
}

}  // namespace planverify::tools
