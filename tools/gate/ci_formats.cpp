#include "tools/gate/ci_formats.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "models/counted.h"
#include "models/text.h"
#include "tools/output.h"

namespace planverify::tools {
namespace {

namespace fs = std::filesystem;

void addTestCase(pugi::xml_node suite, const Digest& digest) {
  pugi::xml_node test = suite.append_child("testcase");
  test.append_attribute("name") = printable(digest.file).c_str();
  test.append_attribute("classname") = suite.attribute("name").value();
  test.append_attribute("file") = printable(pathInCheckout(digest.file).native()).c_str();
  std::string failures;
  std::string output = digest.account;
  const Notice* gravest = nullptr;
  for (const Notice& notice : digest.notices) {
    const bool fails = notice.fails() && digest.status != ExitStatus::Done;
    (fails ? failures : output) += Sighting{&notice, notice.excuse ? Level::Note : notice.level}.text();
    if (fails && gravest == nullptr) gravest = &notice;
  }
  if (digest.status != ExitStatus::Done) {
    const auto [element, counter] = !digest.required ? std::pair("skipped", "skipped")
                                    : digest.status == ExitStatus::BadInput
                                        ? std::pair("error", "errors")
                                        : std::pair("failure", "failures");
    pugi::xml_node outcome = test.append_child(element);
    outcome.append_attribute("message") = printable(gravest ? gravest->message : digest.verdict).c_str();
    if (digest.required && gravest != nullptr) outcome.append_attribute("type") = gravest->rule.c_str();
    if (gravest != nullptr && gravest->places.front().file == digest.file)
      test.append_attribute("line") = gravest->places.front().line;
    outcome.text() = failures.c_str();
    for (const pugi::xml_node node : {suite, suite.parent()})
      node.attribute(counter) = node.attribute(counter).as_uint() + 1;
  }
  for (const pugi::xml_node node : {suite, suite.parent()})
    node.attribute("tests") = node.attribute("tests").as_uint() + 1;
  if (!output.empty()) test.append_child("system-out").text() = output.c_str();
}

std::string asJunit(const std::vector<Digest>& digests) {
  const auto addGroup = [](pugi::xml_node parent, const char* element, const std::string& name) {
    pugi::xml_node group = parent.append_child(element);
    group.append_attribute("name") = name.empty() ? "planverify" : printable(name).c_str();
    for (const char* counter : {"tests", "failures", "errors", "skipped"})
      group.append_attribute(counter) = 0;
    return group;
  };
  pugi::xml_document document;
  const pugi::xml_node root = addGroup(document, "testsuites", "");
  std::map<std::string, pugi::xml_node> suites;
  for (const Digest& digest : digests) {
    pugi::xml_node& suite = suites[digest.entry];
    if (!suite) suite = addGroup(root, "testsuite", digest.entry);
    addTestCase(suite, digest);
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

// GitHub decodes line ends, `%` and the characters of `also`. Other control characters stay spelt out.
std::string escapedForGithub(std::string_view text, std::string_view also = "") {
  std::vector<std::string> lines;
  for (const std::string_view line : models::split(text, '\n')) {
    std::string& escaped = lines.emplace_back();
    for (const char c : printable(line)) {
      escaped += c == '%' || also.find(c) != std::string_view::npos
                     ? fmt::format("%{:02X}", static_cast<int>(c))
                     : std::string(1, c);
    }
  }
  return fmt::format("{}", fmt::join(lines, "%0A"));
}

std::string asGithubCommands(const std::vector<Digest>& digests) {
  std::string text;
  for (const Sighting& sighting : sightingsIn(digests)) {
    const Notice& notice = *sighting.notice;
    const Place& place = notice.places.front();
    std::string where;
    if (place.file != "-") {
      where = fmt::format("file={},line={},", escapedForGithub(pathInCheckout(place.file).native(), ":,"),
                          place.line);
      if (place.column > 0) where += fmt::format("col={},", place.column);
    }
    // The job's log shows only the message, so that names the place too.
    const std::string message = fmt::format("{}\n  --> {}:{}\n{}", printable(sighting.message()),
                                            printable(place.file), place.line, notice.details);
    text += fmt::format("::{} {}title=planverify {}::{}\n",
                        sighting.level == Level::Note ? "notice" : nameOf(sighting.level), where, notice.rule,
                        escapedForGithub(models::trimmed(message)));
  }
  return fmt::format("{}planverify: {}\n", text, tally(digests));
}

// Code is the one place where GitHub makes no links of addresses, @names and #numbers.
std::string asCode(std::string_view name) {
  const std::string text = printable(name);
  if (text.find_first_of("`|\\<>&") == std::string::npos) return fmt::format("`{}`", text);
  std::string escaped;
  for (const char c : text) {
    escaped += std::ispunct(static_cast<unsigned char>(c)) != 0 ? fmt::format("&#{};", static_cast<int>(c))
                                                                : std::string(1, c);
  }
  return fmt::format("<code>{}</code>", escaped);
}

std::string fenced(std::string_view lines) {
  std::string fence = "```";
  while (lines.find(fence) != std::string_view::npos) fence += fence;
  return fmt::format("\n{0}text\n{1}{0}\n", fence, lines);
}

// As many of the pieces as fit, and then how many did not.
std::string within(std::size_t room, const std::vector<std::string>& pieces, std::string_view noun) {
  std::string text;
  std::size_t shown = 0;
  while (shown < pieces.size() && text.size() + pieces[shown].size() <= room) text += pieces[shown++];
  if (shown == pieces.size()) return text;
  return fmt::format("{}\n... and {}; the JSON report has them all.\n", text,
                     counted(pieces.size() - shown, fmt::format("more {}", noun)));
}

std::string folded(std::string_view title, std::string_view content) {
  return fmt::format("\n<details><summary>{}</summary>\n{}\n</details>\n", title, content);
}

std::string outcomeCell(const Digest& digest) {
  if (digest.status == ExitStatus::Done) return "passed";
  return digest.required ? fmt::format("**{}**", outcomeOf(digest.status))
                         : fmt::format("{}, not required", outcomeOf(digest.status));
}

// All of it stays within the 65,536 characters of a comment on a pull request.
std::string asMarkdown(const std::vector<Digest>& digests) {
  using Cells = std::vector<std::string>;
  const auto isUsed = [&](std::string Digest::*field) {
    return std::ranges::any_of(digests, [&](const Digest& digest) { return !(digest.*field).empty(); });
  };
  const std::array shown{true, isUsed(&Digest::entry), true,
                         true, isUsed(&Digest::speed), isUsed(&Digest::change)};
  const auto row = [&](const Cells& cells) {
    std::string text = "|";
    for (std::size_t i = 0; i < cells.size(); ++i) text += shown.at(i) ? fmt::format(" {} |", cells[i]) : "";
    return text + '\n';
  };
  std::vector<std::string> failing;
  std::vector<std::string> passing;
  std::vector<std::string> accounts;
  for (const Digest& digest : digests) {
    if (digest.isSuite) continue;
    (digest.status == ExitStatus::Done ? passing : failing)
        .push_back(row({asCode(digest.file), asCode(digest.entry), digest.verdict, outcomeCell(digest),
                        digest.speed, digest.change}));
    if (!digest.account.empty()) accounts.push_back(fenced(digest.account));
  }
  std::vector<std::string> notices;
  for (const Sighting& sighting : sightingsIn(digests)) notices.push_back(fenced(sighting.text()));

  const std::string heading = '\n' +
                              row({"Plan", "Entry", "Verdict", "Outcome", "Predicted", "Change of time"}) +
                              row(Cells(shown.size(), "---"));
  std::string text = fmt::format("## planverify: {}\n\n{}\n", outcomeOf(statusOf(digests)), tally(digests));
  if (!failing.empty()) text += heading + within(10'000, failing, "row");
  text += within(24'000, notices, "notice");
  if (!passing.empty())
    text += folded(fmt::format("{} passed", passing.size()), heading + within(14'000, passing, "row"));
  if (!accounts.empty()) text += folded("Sizes, assumptions and times", within(16'000, accounts, "report"));
  return text;
}

class CiReporter : public Reporter {
 public:
  explicit CiReporter(ReportTarget target) : target_(std::move(target)) {}
  void add(const PlanReport& report) override { digests_.push_back(digestOf(report)); }
  void finish() override { target_.write(render(target_.format, digests_)); }

 private:
  ReportTarget target_;
  std::vector<Digest> digests_;
};

}  // namespace

void ReportTarget::write(std::string_view text) const {
  file ? writeFile(*file, [&](const Sink& sink) { sink(text); }) : print(text);
}

std::string render(ReportFormat format, const std::vector<Digest>& digests) {
  return format == ReportFormat::Sarif    ? asSarif(digests)
         : format == ReportFormat::Junit  ? asJunit(digests)
         : format == ReportFormat::Github ? asGithubCommands(digests)
                                          : asMarkdown(digests);
}

std::unique_ptr<Reporter> makeCiReporter(const ReportTarget& target) {
  return std::make_unique<CiReporter>(target);
}

fs::path pathInCheckout(const std::string& file) {
  if (file.empty() || file == "-") return "stdin";
  const char* const workspace = std::getenv("GITHUB_WORKSPACE");
  std::error_code absent;
  const fs::path root = fs::canonical(workspace != nullptr && *workspace != '\0' ? workspace : ".", absent);
  // A link among the folders is resolved, since annotations attach only to the files that git tracks.
  const fs::path given = fs::absolute(file);
  fs::path whole = fs::weakly_canonical(given.parent_path(), absent) / given.filename();
  if (absent) whole = given;
  const fs::path relative = whole.lexically_relative(root);
  return relative.empty() || *relative.begin() == ".." ? whole : relative;
}

}  // namespace planverify::tools
