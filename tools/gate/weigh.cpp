#include "tools/gate/weigh.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/counted.h"

namespace planverify::tools {
namespace {

constexpr std::string_view kUpdate = "planverify check --update-baseline";

/// A size, and by what share it misses.
struct Miss {
  Bytes size;
  double share = 0;
  std::string figures;
};

Miss worstOf(const std::vector<Miss>& misses) { return *std::ranges::max_element(misses, {}, &Miss::share); }

void listMisses(const std::vector<Miss>& misses, Notice& notice) {
  constexpr std::size_t kListed = 6;
  std::vector<Miss> worst = misses;
  std::ranges::stable_sort(worst, std::greater{}, &Miss::share);
  worst.resize(std::min(worst.size(), kListed));
  std::ranges::sort(worst, {}, &Miss::size);
  for (const Miss& miss : worst)
    notice.details += fmt::format("   | {:>9}  {}\n", toString(miss.size), miss.figures);
  if (worst.size() < misses.size())
    notice.details += fmt::format("   | ... and {}\n", counted(misses.size() - worst.size(), "more size"));
  for (const Place& place : notice.places) {
    if (place.note.empty()) continue;
    const bool isElsewhere = place.file != notice.places.front().file;
    notice.remark("see",
                  fmt::format("{}{}: {}", isElsewhere ? place.file + ":" : "line ", place.line, place.note));
  }
}

std::vector<std::string> sizesMissing(const Times& from, const Times& in) {
  std::vector<std::string> sizes;
  for (const auto& [size, time] : in) {
    if (!from.contains(size)) sizes.push_back(toString(size));
  }
  return sizes;
}

double ratio(Duration time, Duration other) {
  return static_cast<double>(time.count()) / static_cast<double>(other.count());
}

}  // namespace

Notice& Scales::add(const char* rule, Level level, std::string message, std::vector<Place> places) {
  if (places.empty()) places.push_back({result.report.file});
  const std::string id = idOf(gate.suite.matrix[result.entry].name);
  return result.digest.notices.emplace_back(
      Notice{rule, level, std::move(message), std::move(places), "", id});
}

void Scales::weighBudgets() {
  if (!result.report.prediction) return;
  for (const Budget& budget : gate.suite.matrix[result.entry].budgets) {
    if (!budget.covers(result.plan)) continue;
    std::vector<Miss> misses;
    for (const TimingRow& row : result.report.prediction->rows) {
      const sim::Timing& timing = row.timing;
      if (!budget.sizes.empty() && !std::ranges::binary_search(budget.sizes, row.asked)) continue;
      result.budgetsApplied.insert(budget.number);
      if (budget.longest && timing.time > *budget.longest) {
        misses.push_back({row.asked, ratio(timing.time, *budget.longest),
                          fmt::format("the time is {:.2f} us, over the budget of {}",
                                      inMicroseconds(timing.time), toString(*budget.longest))});
      }
      if (const auto& least = budget.leastBusBandwidth; least && timing.busBandwidth < *least) {
        misses.push_back({row.asked, least->bytesPerSecond / timing.busBandwidth.bytesPerSecond,
                          fmt::format("busbw is {:.2f} GB/s, under the budget of {}",
                                      inGigabytesPerSecond(timing.busBandwidth), toString(*least))});
      }
    }
    if (misses.empty()) continue;
    const Miss worst = worstOf(misses);
    Notice& notice =
        add("budget", Level::Error, fmt::format("at {} {}", toString(worst.size), worst.figures),
            {costliestOp(worst.size), {gate.file, static_cast<std::uint32_t>(budget.line), 0, "the budget"}});
    listMisses(misses.size() > 1 ? misses : std::vector<Miss>(), notice);
  }
}

Notice* Scales::compare(const Times& earlier, std::string_view source,
                        const std::optional<Place>& firstChange) {
  const double threshold = gate.suite.matrix[result.entry].threshold;
  result.earlierTimes = earlier;
  std::vector<Miss> slower;
  std::vector<Miss> faster;
  std::vector<double> changes;
  std::string figures = gate.suite.matrix[result.entry].name;
  for (const auto& [size, time] : result.times) {
    if (!earlier.contains(size)) continue;
    const double change = changes.emplace_back(ratio(time, earlier.at(size)) - 1);
    if (std::abs(change) <= threshold) continue;
    const Miss& miss = (change > 0 ? slower : faster)
                           .emplace_back(Miss{size, std::abs(change),
                                              fmt::format("{:10.2f} -> {:10.2f} us  {:+.1f}%",
                                                          inMicroseconds(earlier.at(size)),
                                                          inMicroseconds(time), 100 * change)});
    figures += miss.figures;
  }
  if (changes.empty()) return nullptr;
  const auto [least, most] = std::ranges::minmax(changes);
  result.digest.change =
      least == 0 && most == 0 ? "same" : fmt::format("{:+.1f}% to {:+.1f}%", 100 * least, 100 * most);
  const auto summary = [&](const std::vector<Miss>& misses, std::string_view direction) {
    return fmt::format("the time is up to {:.1f}% {} than {}, past the threshold of {:g}% at {} of {}",
                       100 * worstOf(misses).share, direction, source, 100 * threshold, misses.size(),
                       counted(changes.size(), "size"));
  };
  if (gate.baseline && !faster.empty())
    add("speedup", Level::Note, summary(faster, "shorter"), {})
        .remark("help", fmt::format("{} keeps the gain", kUpdate));
  if (slower.empty()) return nullptr;
  std::vector<Place> places{costliestOp(worstOf(slower).size)};
  if (firstChange) places.insert(places.begin(), *firstChange);
  Notice& notice = add("slowdown", Level::Error, summary(slower, "longer"), std::move(places));
  notice.id = idOf(figures);  // Accepting one slowdown must not accept the next.
  listMisses(slower, notice);
  return &notice;
}

// A fault that keeps a size from being timed has its own notice.
std::vector<std::string> Scales::sizesNoLongerTimed() const {
  if (plans::hasError(result.report.findings)) return {};
  return sizesMissing(result.times, result.earlierTimes);
}

void Scales::weighBaseline() {
  const auto& records = gate.baseline->records;
  const auto record = records.find({keyOf(result.plan), keyOf(gate.suite.matrix[result.entry].name)});
  const bool isNew = record == records.end();
  if (Notice* slowdown = compare(isNew ? Times() : record->second.times, "in the baseline", {})) {
    if (gate.baseline->version != PLANVERIFY_VERSION) {
      slowdown->remark(
          "note", fmt::format("planverify {} wrote the baseline, and its model may differ from this one's",
                              gate.baseline->version));
    }
    slowdown->remark("help", fmt::format("if the cost is meant, run {}", kUpdate));
  }
  if (isNew) result.digest.change = "new";
  if (const auto unrecorded = sizesMissing(result.earlierTimes, result.times); !unrecorded.empty()) {
    add("no-baseline", Level::Error,
        isNew ? "the baseline has no times for this plan"
              : fmt::format("the baseline has no time at {}", fmt::join(unrecorded, ", ")),
        {})
        .remark("help", fmt::format("run {}, and commit the file", kUpdate));
  }
  if (const auto lost = sizesNoLongerTimed(); !lost.empty()) {
    add("vanished", Level::Error, fmt::format("the plan is no longer timed at {}", fmt::join(lost, ", ")),
        {result.selection->lowerPlace})
        .remark("help",
                fmt::format("if its range or the suite's sizes were meant to change, run {}", kUpdate));
  }
}

void Scales::weighRevision(const Times& earlier, const std::optional<Place>& firstChange) {
  compare(earlier, "at " + gate.revision->name(), firstChange);
  if (result.digest.change.empty() && !result.times.empty())
    return lackEarlier(Level::Warning, "the plan ran at none of today's sizes");
  if (const auto lost = sizesNoLongerTimed(); !lost.empty()) {
    add("vanished", Level::Warning,
        fmt::format("the plan no longer admits {}, as it did at {}", fmt::join(lost, ", "),
                    gate.revision->name()),
        {*firstChange});
  }
}

void Scales::lackEarlier(Level level, std::string_view why) {
  result.digest.change = "new";
  add("no-baseline", level, fmt::format("no times to compare with at {}: {}", gate.revision->name(), why), {})
      .id = idOf("");
}

std::optional<plans::Offset> firstDifference(std::string_view before, std::string_view now) {
  constexpr std::string_view kBlanks = " \t\r\n";
  if (before == now) return std::nullopt;
  std::size_t old = 0;
  std::size_t next = 0;
  for (;; ++old, ++next) {
    old = std::min(before.find_first_not_of(kBlanks, old), before.size());
    next = std::min(now.find_first_not_of(kBlanks, next), now.size());
    if (old == before.size() || next == now.size() || before[old] != now[next]) break;
  }
  if (old == before.size() && next == now.size()) return std::nullopt;
  return idAt<plans::Offset>(std::min(next, now.size() - 1));
}

}  // namespace planverify::tools
