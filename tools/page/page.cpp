#include "tools/page/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <system_error>

#include "tools/json_report.h"
#include "tools/output.h"
#include "tools/page/files.h"
#include "tools/page/pictures.h"
#include "tools/progress.h"
#include "tools/text_finding.h"
#include "tools/what_if_report.h"

namespace planverify::tools {
namespace {

constexpr std::size_t kMostPlansWithTimelines = 256;
constexpr std::size_t kMostLocations = 16;
constexpr std::size_t kMostComparisons = 64;

std::size_t findingsShown(std::size_t plans) { return std::clamp<std::size_t>(1200 / plans, 3, 20); }
std::size_t timingsShown(std::size_t plans) { return std::max<std::size_t>(8000 / plans, 64); }

/// Returns how many entries it drops.
std::size_t keepFirst(Json& list, std::size_t count) {
  const std::size_t dropped = list.size() - std::min(list.size(), count);
  list.erase(list.end() - static_cast<std::ptrdiff_t>(dropped), list.end());
  return dropped;
}

/// The op as the file has it, on one line.
std::string excerptOf(const plans::Site& site, const Subject& subject) {
  constexpr std::size_t kSearched = 2000;
  constexpr std::size_t kShown = 240;
  const std::string_view text = subject.source->text().substr(indexOf(site.offset), kSearched);
  const std::string_view brackets = subject.format == plans::Format::Json ? "{}" : "<>";
  std::string excerpt;
  int depth = 0;
  for (const char c : text) {
    const bool isSpace = std::isspace(static_cast<unsigned char>(c)) != 0;
    if (!isSpace || !excerpt.ends_with(' ')) excerpt += isSpace ? ' ' : c;
    depth += c == brackets[0] ? 1 : c == brackets[1] ? -1 : 0;
    if (c == brackets[1] && depth <= 0) return excerpt;
    if (excerpt.size() == kShown) break;
  }
  return excerpt + "...";
}

void shortenFindings(Json& plan, const PlanReport& report, std::size_t plans) {
  plan["finding_count"] = report.findings.size();
  plan["error_count"] =
      std::ranges::count(report.findings, plans::Severity::Error, &plans::Finding::severity);
  keepFirst(plan["findings"], findingsShown(plans));
  for (std::size_t i = 0; i < plan["findings"].size(); ++i) {
    Json& json = plan["findings"][i];
    const plans::Finding& finding = report.findings[i];
    json.erase("ranks");
    json["seen"] = describeSighting(finding);
    json["omitted_locations"] = keepFirst(json["locations"], kMostLocations);
    for (std::size_t k = 0; k < json["locations"].size(); ++k) {
      const plans::Site& site = finding.locations[k].site;
      if (site.op >= 0) json["locations"][k]["text"] = excerptOf(site, report.subject);
    }
  }
}

void shortenTimings(Json& plan, const PlanReport& report, std::size_t plans) {
  plan["omitted_timings"] = keepFirst(plan["timings"], timingsShown(plans));
  for (std::size_t i = 0; i < plan["timings"].size(); ++i) {
    Json& timing = plan["timings"][i];
    timing.erase("why");
    if (report.prediction)
      timing["nominal_bytes"] = nominalSize(*report.prediction, report.prediction->rows[i]).count;
  }
  if (plan.contains("groups")) plan["groups"] = plan["groups"].size();
  for (const Json& scenario : plan.value("scenarios", Json::array())) {
    if (scenario.contains("error") && plan["untimed"].size() < kMostLocations)
      plan["untimed"].push_back({scenario["scenario"], scenario["error"]});
  }
  plan.erase("scenarios");
}

/// A `<` could end the script element that holds the text.
std::string embeddable(const Json& json) {
  return boost::replace_all_copy(json.dump(-1, ' ', false, Json::error_handler_t::replace), "<", "\\u003c");
}

/// A notice that repeats a finding only lends it its level and its excuse.
void shortenNotices(Json& owner) {
  constexpr std::size_t kMostNotices = 20;
  Json& findings = owner["findings"];  // First, since adding a key moves the others.
  Json& notices = owner["notices"];
  for (Json& finding : findings) {
    const auto same = std::find_if(notices.begin(), notices.end(), [&](const Json& notice) {
      return notice["rule"] == finding["kind"] && notice["message"] == finding["message"];
    });
    if (same == notices.end()) continue;
    finding["severity"] = (*same)["level"];
    if (same->contains("accepted")) finding["accepted"] = (*same)["accepted"];
    notices.erase(same);
  }
  owner["omitted_notices"] = keepFirst(notices, kMostNotices);
}

/// For viewers that forbid scripts, as some CI servers do. It is markup.
std::string inPlainWords(const std::string& heading, const Json& owner, std::string_view findings) {
  std::string text = printable(heading) + '\n';
  if (owner.contains("error")) text += printable(owner["error"].value("message", "")) + '\n';
  for (const Json& notice : owner.value("notices", Json::array()))
    text += printable(fmt::format("{}: {}", notice.value("rule", ""), notice.value("message", ""))) + '\n';
  text += findings;
  boost::replace_all(text, "&", "&amp;");
  boost::replace_all(text, "<", "&lt;");
  return text;
}

}  // namespace

Page::Page(std::filesystem::path file, std::size_t plans) : file_(std::move(file)), plans_(plans) {
  if (is_directory(absolute(file_).parent_path()) && !is_directory(file_)) return;
  const std::errc reason =
      is_directory(file_) ? std::errc::is_a_directory : std::errc::no_such_file_or_directory;
  throw std::system_error(make_error_code(reason), "cannot write " + file_.native());
}

void Page::add(const PlanReport& report) { add(report, planAsJson(report)); }

void Page::add(const PlanReport& report, Json plan) {
  if (plan.contains("notices")) shortenNotices(plan);
  shortenFindings(plan, report, plans_);
  if (plan.contains("timings")) shortenTimings(plan, report, plans_);
  entries_ += fmt::format(R"({}{{"plan":{},"pictures":{}}})", entries_.empty() ? "" : ",\n", embeddable(plan),
                          report.pictures.empty() ? "{}" : report.pictures);
  std::string heading = fmt::format("{}: {}", report.file, report.verdict().value_or("timed"));
  if (plan.contains("entry"))
    heading += fmt::format("; {} on {}", plan.value("outcome", ""), plan.value("entry", ""));
  std::string findings;
  for (std::size_t i = 0; i < plan["findings"].size(); ++i)
    findings += describeFinding(report.findings[i], report) + '\n';
  plainWords_ += inPlainWords(heading, plan, findings);
  comparer_.add(report);
}

void Page::finish() { finish(Json::object()); }

void Page::finish(Json run) {
  run.update({{"version", kPageFiles.version}, {"comparisons", Json::array()}});
  addComparisons(run, comparer_.finish());
  keepFirst(run["comparisons"], kMostComparisons);
  if (run.contains("suite")) {
    shortenNotices(run);
    plainWords_.insert(
        0, inPlainWords(fmt::format("{}: {}", run.value("suite", ""), run.value("outcome", "")), run, "\n"));
  }
  writeFile(file_, [&](const Sink& sink) {
    sink(fmt::format(fmt::runtime(kPageFiles.frame), fmt::arg("style", kPageFiles.style),
                     fmt::arg("style_hash", kPageFiles.styleHash),
                     fmt::arg("script", fmt::to_string(fmt::join(kPageFiles.scripts, ""))),
                     fmt::arg("script_hash", kPageFiles.scriptHash), fmt::arg("plain_words", plainWords_),
                     fmt::arg("run", embeddable(run)), fmt::arg("entries", entries_)));
  });
}

OptionSpec pageOption(std::optional<std::filesystem::path>& file) {
  return {"--html", "FILE", "Also write the report as one page with pictures, which works offline",
          [&file](const std::string& typed) {
            file = typed;
            // Whoever forgets the name must not lose the plan or suite that follows.
            for (const char* extension : {".json", ".xml", ".yml", ".yaml"}) {
              if (file->extension() == extension)
                throw std::invalid_argument(fmt::format(
                    "{} is no name for a page; give one such as report.html", plans::quote(typed)));
            }
          }};
}

std::string drawPictures(const plans::Program& program, const Examination& examination,
                         const PlanReport& report, bool matters) {
  const Progress progress("drawing " + report.file);
  Json json{{"finding_count", report.findings.size()}, {"findings", Json::array()}};
  for (std::size_t i = 0; i < std::min(report.findings.size(), findingsShown(examination.plansOnPage)); ++i)
    json["findings"].push_back(pictureOf(report.findings[i], program));
  if (!report.prediction || report.prediction->rows.empty()) return embeddable(json);
  // A picture that fails must not change the verdict.
  try {
    if (matters || examination.plansOnPage <= kMostPlansWithTimelines) {
      json["times"] = picturesOfTimes(program, examination, *report.prediction);
    } else {
      json["no_times"] = "the page has too many plans; run this one alone";
    }
  } catch (const sim::Stalled& stalled) {
    json["no_times"] = stalled.what();
  } catch (const std::bad_alloc&) {
    json["no_times"] = "out of memory";
  }
  return embeddable(json);
}

}  // namespace planverify::tools
