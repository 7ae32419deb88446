#include "tools/gate/digest.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <map>
#include <utility>

#include "models/text.h"
#include "tools/explain.h"
#include "tools/output.h"
#include "tools/replay_report.h"
#include "tools/text_finding.h"
#include "tools/text_report.h"

namespace planverify::tools {
namespace {

using plans::Kind;

constexpr std::size_t kMostPlaces = 50;

std::vector<Rule> allRules() {
  std::vector<Rule> rules{
      {"invalid", "the file could not be examined", "Mend the file at the position given.",
       ExitStatus::BadInput},
      {"undecided", "the proof did not finish, so the plan may have a fault",
       "Allow the proof more time, name the collective, or narrow the plan's size range.",
       ExitStatus::Undecided},
      {"replay", "a replay failed", "Run planverify replay on the plan to see its measurements."},
      {"not-replayed", "a replay could not run",
       "Run it on a machine with that backend, or make the replay optional.", ExitStatus::BadInput},
      {"slowdown", "the plan is predicted to be slower than its baseline",
       "planverify sim --why shows the critical path. If the cost is meant, update the baseline or accept "
       "it."},
      {"speedup", "the plan is predicted to be faster than its baseline",
       "Update the baseline, so that a later change cannot lose the gain unnoticed."},
      {"budget", "a predicted time or bandwidth misses its budget",
       "planverify sim --why shows the critical path. Make the plan faster, or change the budget."},
      {"no-baseline", "there is no earlier time to compare with",
       "Record the times with planverify check --update-baseline."},
      {"vanished", "a plan or size of the baseline is no longer timed",
       "Restore it, or drop it with planverify check --update-baseline."},
      {"gap", "no plan of a folder covers some sizes between those that others do",
       "The runtime falls back to its built-in algorithm there. Make the ranges meet."},
      {"overlap", "two plans of a folder admit the same call",
       "The runtime takes the first that matches, so the order of the files decides. Part the ranges."},
      {"same-name", "two plans have one name",
       "MSCCL++ caches a plan's context under its name, so one plan can run with the other's. Rename one."},
      {"stale", "an accepted finding no longer occurs", "Delete it, or it would excuse the fault's return."},
      {"no-match", "a pattern or budget of the suite applies to nothing",
       "Correct it or delete it. Patterns are relative to the suite file.", ExitStatus::BadInput}};
  for (const std::string_view name : plans::kindNames()) {
    const std::string_view help = explanationOf(*plans::kindNamed(name));
    const std::size_t start = help.find(": ") + 2;
    rules.push_back({name, help.substr(start, help.find(".\n") - start), help});
  }
  return rules;
}

// The buffers and numbers of a sentence, so that rewording it changes no id.
std::string factsIn(std::string_view sentence) {
  std::string facts;
  for (const std::string_view word : models::words(sentence, " ,;")) {
    if (word.find_first_of("0123456789") != std::string_view::npos) facts.append(word).append(" ");
  }
  return facts;
}

// Leaves out lines and the ops' numbers, which an unrelated edit moves.
std::string essenceOf(const plans::Finding& finding) {
  const bool opsTellAll = finding.kind <= Kind::Launch && !finding.locations.empty();
  std::string essence = fmt::format("{} {}", nameOf(finding.kind), opsTellAll ? "" : finding.message);
  for (const auto& [site, note] : finding.locations)
    essence += fmt::format("|{} {} {} {}", site.rank, site.block, site.name, factsIn(note));
  // The proof reports one hang, however many there are.
  if (finding.kind == Kind::Deadlock)
    essence += fmt::format("|{} {}", finding.minBytes.value_or(Bytes{}).count, finding.ranks.size());
  return essence;
}

std::string speedOf(const PlanReport& report) {
  if (!report.prediction || report.prediction->rows.empty() || report.prediction->scenarios.size() > 1)
    return "";
  const auto [small, large] = std::ranges::minmax_element(report.prediction->rows, {}, &TimingRow::asked);
  return fmt::format("{:.1f} us at {}, busbw {:.1f} GB/s at {}", inMicroseconds(small->timing.time),
                     toString(small->asked), inGigabytesPerSecond(large->timing.busBandwidth),
                     toString(large->asked));
}

Notice noticeOf(const plans::Finding& finding, const PlanReport& report) {
  Notice notice{.rule = std::string(nameOf(finding.kind)),
                .level = finding.severity == plans::Severity::Error ? Level::Error : Level::Warning,
                .message = finding.message,
                .details = describeFinding(finding, report),
                .id = idOf(essenceOf(finding)),
                .count = finding.occurrences};
  // The message and the first place are fields of their own.
  notice.details.erase(0, notice.details.find('\n', notice.details.find('\n') + 1) + 1);
  for (std::size_t i = 0; i < std::min(finding.locations.size(), kMostPlaces); ++i)
    notice.places.push_back(placeOf(finding.locations[i], report.file, report.subject));
  if (notice.places.empty()) notice.places.push_back({report.file});
  if (report.tolerated.contains(finding.kind)) notice.excuse = "--allow " + notice.rule;
  return notice;
}

}  // namespace

const Rule& ruleNamed(std::string_view name) {
  static const std::vector<Rule> kRules = allRules();
  return kRules.at(std::ranges::find(kRules, name, &Rule::name) - kRules.begin());
}

std::string_view nameOf(Level level) {
  return level == Level::Error ? "error" : level == Level::Warning ? "warning" : "note";
}

void Notice::remark(std::string_view label, std::string_view text) {
  details += fmt::format("   = {:5} {}\n", fmt::format("{}:", label), printable(text));
}

std::string Sighting::message() const {
  std::string text = notice->message;
  if (!entries.empty()) text += fmt::format(" (on {})", fmt::join(entries, ", "));
  if (notice->excuse) return fmt::format("{} (accepted: {})", text, *notice->excuse);
  return level == notice->level ? text : text + " (not required)";
}

std::string Sighting::text() const {
  const Place& place = notice->places.front();
  return fmt::format("{}[{}]: {}\n  --> {}:{}{}\n{}", nameOf(level), notice->rule, printable(message()),
                     printable(place.file), place.line,
                     place.column > 0 ? fmt::format(":{}", place.column) : "", notice->details);
}

std::string idOf(std::string_view essence) {
  return fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(essence.data()), essence.size()));
}

Place placeOf(const plans::Location& location, const std::string& file, const Subject& subject) {
  const auto& [site, note] = location;
  const plans::Position position = subject.source->position(site.offset);
  const std::string_view text = subject.source->text();
  const std::string_view before =
      text.substr(indexOf(site.offset) + 1 - position.column, position.column - 1);
  const auto characters = std::ranges::count_if(before, [](char c) { return (c & 0xC0) != 0x80; });
  const std::string op =
      site.op < 0 ? "" : fmt::format("{} of rank {}, block {}: ", site.name, site.rank, site.block);
  return {file, position.line, static_cast<std::uint32_t>(characters + 1), op + note};
}

Digest digestOf(const PlanReport& report) {
  Digest digest{.file = report.file,
                .verdict = std::string(report.verdict().value_or("timed")),
                .status = report.exitStatus()};
  const auto add = [&](const char* rule, const std::string& message) -> Notice& {
    return digest.notices.emplace_back(
        Notice{.rule = rule, .message = message, .places = {{report.file}}, .id = idOf(message)});
  };
  if (const auto& invalid = report.invalid) {
    Place& place = add("invalid", invalid->message).places.front();
    if (invalid->position) place = {report.file, invalid->position->line, invalid->position->column};
    return digest;
  }
  digest.account = describeOutcome(report);
  digest.speed = speedOf(report);
  for (const plans::Finding& finding : report.findings) digest.notices.push_back(noticeOf(finding, report));
  if (report.proof && !report.proof->undecided.empty()) {
    add("undecided", fmt::format("not proved: {}", fmt::join(report.proof->undecided, "; "))).id = idOf("");
  }
  for (std::size_t i = 0; report.prediction && i < report.prediction->scenarios.size(); ++i) {
    if (const std::string& error = report.prediction->scenarios[i].error; !error.empty())
      add("invalid", fmt::format("with {}, {}", report.prediction->whatIf->nameOf(i), error));
  }
  if (const auto& replay = report.replay) {
    for (const std::string& failure : replay->failures) add("replay", failure);
    for (const std::string& reason : replay->impossible) add("not-replayed", reason);
    if (replay->refused) add("not-replayed", *replay->refused).level = Level::Warning;
  }
  return digest;
}

std::vector<Sighting> sightingsIn(const std::vector<Digest>& digests) {
  std::vector<Sighting> sightings;
  std::map<std::string, std::size_t> known;
  for (const Digest& digest : digests) {
    for (const Notice& notice : digest.notices) {
      const Level level = notice.excuse     ? Level::Note
                          : digest.required ? notice.level
                                            : std::max(notice.level, Level::Warning);
      const Place& place = notice.places.front();
      const std::string key = fmt::format("{:?} {} {} {} {} {} {}", place.file, place.line, place.column,
                                          notice.rule, notice.id, notice.excuse.has_value(), notice.message);
      const auto [index, isNew] = known.try_emplace(key, sightings.size());
      if (isNew) sightings.push_back({&notice, level});
      Sighting& sighting = sightings[index->second];
      if (level < sighting.level) sighting = {&notice, level, std::move(sighting.entries)};
      if (!digest.entry.empty()) sighting.entries.push_back(digest.entry);
    }
  }
  std::ranges::stable_sort(sightings, {}, &Sighting::level);
  return sightings;
}

std::string_view outcomeOf(ExitStatus status) {
  constexpr std::array kOutcomes{"passed", "failed", "invalid", "undecided"};
  return kOutcomes.at(indexOf(status));
}

ExitStatus statusOf(const std::vector<Digest>& digests) {
  ExitStatus status = ExitStatus::Done;
  for (const Digest& digest : digests) {
    if (digest.required) status = worse(status, digest.status);
  }
  return status;
}

std::string tally(const std::vector<Digest>& digests) {
  std::map<std::pair<bool, ExitStatus>, std::size_t> counts;
  std::size_t total = 0;
  std::size_t suiteErrors = 0;
  bool hasSuite = false;
  for (const Digest& digest : digests) {
    if (digest.isSuite) {
      hasSuite = true;
      suiteErrors += std::ranges::count_if(digest.notices, &Notice::fails);
      continue;
    }
    ++total;
    ++counts[{!digest.required && digest.status != ExitStatus::Done, digest.status}];
  }
  std::string text = counted(total, hasSuite ? "case" : "plan");
  const char* separator = ":";
  for (const auto& [key, count] : counts) {
    text += fmt::format("{} {} {}{}", std::exchange(separator, ","), count, outcomeOf(key.second),
                        key.first ? " but not required" : "");
  }
  return suiteErrors == 0 ? text : fmt::format("{}; {} in the suite", text, counted(suiteErrors, "error"));
}

}  // namespace planverify::tools
