#include "tools/text_finding.h"

#include <fmt/format.h>

#include <algorithm>

#include "tools/output.h"

namespace planverify::tools {
namespace {

constexpr std::size_t kFirstLocations = 8;
constexpr std::size_t kLastLocations = 2;
constexpr std::size_t kRankRuns = 6;

struct Row {
  std::string position;
  std::string_view name;
  std::string place;
  std::string_view note;
};

std::string positionOf(const plans::Site& site, const plans::Source& source) {
  const plans::Position position = source.position(site.offset);
  return source.isMinified() ? fmt::format("{}:{}", position.line, position.column)
                             : fmt::to_string(position.line);
}

std::string placeOf(const plans::Site& site, plans::Format format) {
  if (site.rank < 0) return "the plan";
  std::string place = fmt::format("rank {}", site.rank);
  if (site.block >= 0) place += fmt::format(", block {}", site.block);
  if (site.op >= 0) place += fmt::format(", {} {}", format == plans::Format::Json ? "op" : "step", site.op);
  if (site.bodyOp >= 0) place += fmt::format(".{}", site.bodyOp);
  return place;
}

class Diagnostic {
 public:
  Diagnostic(const plans::Finding& finding, const PlanReport& report) : finding_(finding), report_(report) {
    const std::size_t count = finding.locations.size();
    const std::size_t shown = kFirstLocations + kLastLocations;
    omitted_ = count > shown + 1 ? count - shown : 0;
    for (std::size_t i = 0; i < count; i += i + 1 == kFirstLocations ? omitted_ + 1 : 1) {
      const auto& [site, note] = finding.locations[i];
      const Row& row = rows_.emplace_back(Row{positionOf(site, *report.subject.source), site.name,
                                              placeOf(site, report.subject.format), note});
      gutter_ = std::max(gutter_, row.position.size());
      nameWidth_ = std::max(nameWidth_, row.name.empty() ? 0 : row.name.size() + 3);
      placeWidth_ = std::max(placeWidth_, row.place.size());
    }
  }

  std::string text() && {
    addLine(fmt::format("{}[{}]: {}{}", nameOf(finding_.severity), nameOf(finding_.kind), finding_.message,
                        report_.tolerated.contains(finding_.kind) ? " (allowed)" : ""));
    addLine(fmt::format("{:{}}--> {}{}", "", gutter_, report_.file, firstPlace()));
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const Row& row = rows_[i];
      if (i == kFirstLocations && omitted_ > 0) {
        addLine(fmt::format("{:{}} ... {} more; --format json lists them", "", gutter_, omitted_));
      }
      addLine(fmt::format("{:>{}} | {:{}}{:{}}   {}", row.position, gutter_, row.name, nameWidth_, row.place,
                          placeWidth_, row.note));
    }
    addRemark("why:", finding_.why);
    addRemark("seen:", describeSighting(finding_));
    addRemark("cause:", finding_.cause);
    addRemark("help:", finding_.help);
    return std::move(text_);
  }

 private:
  [[nodiscard]] std::string firstPlace() const {
    if (rows_.empty()) return "";
    const Subject& subject = report_.subject;
    // Each XML step has a line of its own, and few people read XPath.
    const bool helps = subject.format == plans::Format::Json || subject.source->isMinified();
    const std::string pointer = helps ? pointerTo(finding_.locations.front().site, subject.format) : "";
    return fmt::format(":{}{}", rows_.front().position, pointer.empty() ? "" : " (" + pointer + ")");
  }

  void addRemark(std::string_view label, std::string_view remark) {
    if (!remark.empty()) addLine(fmt::format("{:{}} = {:5} {}", "", gutter_, label, remark));
  }

  void addLine(std::string_view line) {
    text_ += printable(line.substr(0, line.find_last_not_of(' ') + 1)) + '\n';
  }

  const plans::Finding& finding_;
  const PlanReport& report_;
  std::vector<Row> rows_;
  std::size_t omitted_ = 0;
  std::size_t gutter_ = 2;
  std::size_t nameWidth_ = 0;
  std::size_t placeWidth_ = 0;
  std::string text_;
};

}  // namespace

std::string listRanks(const std::vector<Rank>& ranks) {
  std::vector<std::string> runs;
  std::size_t next = 0;
  while (next < ranks.size() && runs.size() < kRankRuns) {
    const std::uint32_t first = indexOf(ranks[next++]);
    std::uint32_t last = first;
    for (; next < ranks.size() && indexOf(ranks[next]) == last + 1; ++next) ++last;
    runs.push_back(first == last ? fmt::to_string(first) : fmt::format("{}-{}", first, last));
  }
  return fmt::format("{}{}", fmt::join(runs, ", "),
                     next < ranks.size() ? fmt::format(" and {} more", ranks.size() - next) : "");
}

std::string describeSighting(const plans::Finding& finding) {
  std::vector<std::string> parts;
  if (!finding.seen.empty()) parts.push_back(finding.seen);
  if (finding.minBytes) parts.push_back("smallest size " + toString(*finding.minBytes));
  if (finding.ranks.size() > 1) {
    const bool oncePerRank = finding.occurrences <= finding.ranks.size();
    parts.push_back(fmt::format("the same on ranks {}{}", listRanks(finding.ranks),
                                oncePerRank ? "" : fmt::format(", {} times in all", finding.occurrences)));
  } else if (finding.occurrences > 1) {
    parts.push_back(fmt::format("{} times in all", finding.occurrences));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string describeFinding(const plans::Finding& finding, const PlanReport& report) {
  return Diagnostic(finding, report).text();
}

}  // namespace planverify::tools
