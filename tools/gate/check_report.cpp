#include "tools/gate/check_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "tools/gate/ci_formats.h"
#include "tools/json_document.h"
#include "tools/json_report.h"
#include "tools/output.h"
#include "tools/page/page.h"
#include "tools/replay_report.h"

namespace planverify::tools {
namespace {

std::string asText(const std::vector<Digest>& digests, bool lacksEarlierTimes) {
  std::string text;
  const std::string* entry = nullptr;
  for (const Digest& digest : digests) {
    if (digest.isSuite) continue;
    if (entry == nullptr || *entry != digest.entry)
      text += fmt::format("# {}{}\n", printable(digest.entry), digest.required ? "" : " (not required)");
    entry = &digest.entry;
    text += fmt::format("  {:10}{}: {}{}{}{}{}\n", outcomeOf(digest.status), printable(digest.file),
                        digest.verdict, digest.speed.empty() ? "" : "; ", digest.speed,
                        digest.change.empty() ? "" : "; time: ", digest.change);
  }
  if (lacksEarlierTimes) text += "# No slowdown can show: name a baseline in the suite, or give --against.\n";
  // The gravest come last, where a terminal or a job's log ends.
  std::vector<Sighting> sightings = sightingsIn(digests);
  std::ranges::stable_sort(sightings, std::greater{}, &Sighting::level);
  for (const Sighting& sighting : sightings) text += '\n' + sighting.text();
  return fmt::format("{}\n{}: {}\n", text, outcomeOf(statusOf(digests)), tally(digests));
}

Json asJson(const std::vector<Notice>& notices) {
  Json list = Json::array();
  for (const Notice& notice : notices) {
    Json entry{{"rule", notice.rule},
               {"level", nameOf(notice.level)},
               {"message", notice.message},
               {"id", notice.id}};
    if (notice.excuse) entry["accepted"] = *notice.excuse;
    for (const Place& place : notice.places) {
      Json& location = entry["locations"].emplace_back(Json{{"file", place.file}, {"line", place.line}});
      if (place.column > 0) location["column"] = place.column;
      if (!place.note.empty()) location["note"] = place.note;
    }
    list.push_back(std::move(entry));
  }
  return list;
}

/// Puts back what a worker could not hand over, for as long as one report takes.
PlanReport wholeReport(const Gate& gate, const Case& each) {
  PlanReport report = each.report;
  if (report.prediction) report.prediction->whatIf = gate.suite.matrix[each.entry].examination.timing->whatIf;
  if (!report.findings.empty()) report.subject.source = plans::Source::load(report.file);
  return report;
}

Json asJson(const Gate& gate, const Case& each) {
  PlanReport report = wholeReport(gate, each);
  Json replay;
  if (report.replay) addReplay(replay, *std::exchange(report.replay, nullptr));
  Json json = planAsJson(report);
  json["entry"] = each.digest.entry;
  json["required"] = each.digest.required;
  json["outcome"] = outcomeOf(each.digest.status);
  json["notices"] = asJson(each.digest.notices);
  if (!replay.is_null()) json["replay"] = std::move(replay);
  for (std::size_t i = 0; report.prediction && i < report.prediction->rows.size(); ++i) {
    if (const auto earlier = each.earlierTimes.find(report.prediction->rows[i].asked);
        earlier != each.earlierTimes.end())
      json["timings"][i]["baseline_us"] = inMicroseconds(earlier->second);
  }
  return json;
}

/// The JSON report, and the notices' details.
void writePage(const std::filesystem::path& file, const Gate& gate, const std::vector<Case>& cases,
               const Digest& suite, ExitStatus status) {
  const auto detailed = [](Json json, const Digest& digest) {
    for (std::size_t i = 0; i < digest.notices.size(); ++i)
      json["notices"][i]["details"] = digest.notices[i].details;
    return json;
  };
  Page page(file, cases.size());
  for (const Case& each : cases) page.add(wholeReport(gate, each), detailed(asJson(gate, each), each.digest));
  page.finish(detailed(
      {{"suite", suite.file}, {"outcome", outcomeOf(status)}, {"notices", asJson(suite.notices)}}, suite));
}

}  // namespace

ExitStatus reportCheck(const CheckRequest& request, const Gate& gate, const std::vector<Case>& cases,
                       const Digest& suite) {
  std::vector<Digest> digests{suite};
  for (const Case& each : cases) digests.push_back(each.digest);
  const ExitStatus status = statusOf(digests);
  std::vector<ReportTarget> targets{{request.format}};
  targets.insert(targets.end(), request.reportFiles.begin(), request.reportFiles.end());
  for (const ReportTarget& target : targets) {
    if (target.format == ReportFormat::Json) {
      Json json{{"suite", suite.file},
                {"outcome", outcomeOf(status)},
                {"notices", asJson(suite.notices)},
                {"plans", Json::array()}};
      for (const Case& each : cases) json["plans"].push_back(asJson(gate, each));
      target.write(document(json));
    } else if (target.format != ReportFormat::Text) {
      target.write(render(target.format, digests));
    } else if (suite.notices.empty() ||
               suite.notices.back().rule != "invalid") {  // That went to standard error.
      target.write(asText(digests, !gate.baseline && !gate.revision && !request.updatesBaseline));
    }
  }
  if (request.page) writePage(*request.page, gate, cases, suite, status);
  return status;
}

}  // namespace planverify::tools
