#include "sim/measurements.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/tokenizer.hpp>
#include <cmath>
#include <map>

#include "models/text.h"
#include "models/text_file.h"
#include "sim/clock.h"

namespace planverify::sim {
namespace {

using models::inQuotes;
using models::LineError;
using models::toNumber;
using plans::Placement;

constexpr std::string_view kBlanks = " \t";

/// Without the tags that mpirun and srun put before a rank's output.
std::vector<std::string> cleanLines(std::string_view saved) {
  const std::string text = models::asShown(saved);
  std::vector<std::string> lines;
  for (const std::string_view raw : models::split(text, '\n')) {
    std::string& line = lines.emplace_back(raw);
    constexpr std::string_view kMpiTag = "<stdout>:";
    const std::size_t label = line.find_first_not_of(" 0123456789");
    if (const std::size_t tag = line.find(kMpiTag); tag != std::string::npos) {
      line.erase(0, tag + kMpiTag.size());
    } else if (label != std::string::npos && label > 0 && line[label] == ':') {
      line.erase(0, label + 1);
    }
  }
  return lines;
}

std::optional<Duration> toTime(std::string_view microseconds) {
  const double ticks = toNumber<double>(microseconds).value_or(NAN) * 1e6;
  if (!(ticks >= 1 && ticks <= static_cast<double>(kLongestRun.count()))) return std::nullopt;
  return Duration(std::llround(ticks));
}

class LogReader {
 public:
  static bool isHeader(std::string_view line) {
    const auto names = models::words(line, " \t#");
    return line.find('#') != std::string_view::npos && names.size() > 2 && names[0] == "size" &&
           names[1] == "count";
  }

  std::vector<Measurement> read(const std::vector<std::string>& lines) && {
    for (const std::string& line : lines) {
      ++number_;
      const std::size_t in = line.find("in-place");
      const std::size_t out = line.find("out-of-place");
      if (in != std::string::npos && out != std::string::npos) inPlaceFirst_ = in < out;
      isHeader(line) ? readHeader(line) : readRow(line);
    }
    return std::move(rows_);
  }

 private:
  void readHeader(std::string_view line) {
    names_ = models::words(line.substr(line.find('#') + 1), kBlanks);
    header_ = line;
    times_.clear();
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (names_[i] == "cputime")
        throw LineError(number_, "cputime is not a collective's time; run without -C 1");
      if (names_[i] == "time") times_.push_back(i);
    }
    if (times_.empty() || times_.size() > 2)
      throw LineError(number_, "the header needs one or two time columns");
  }

  // Everything else that the libraries print fails one of these tests.
  void readRow(std::string_view line) {
    std::vector<std::string_view> cells = models::words(line, kBlanks);
    if (names_.empty() || cells.size() < 3 || !toNumber<std::int64_t>(cells[1])) return;
    const std::int64_t size = toNumber<std::int64_t>(cells[0]).value_or(0);
    if (size <= 0) return;
    if (size > kLargestMessage.count)
      throw LineError(number_, "the size is above " + toString(kLargestMessage));
    // Old versions leave `redop` blank where there is none.
    if (cells.size() + 1 == names_.size() && std::ranges::count(names_, "redop") > 0 && times_[0] > 3)
      cells.insert(cells.begin() + 3, std::string_view{});
    const std::size_t halfWidth = times_.back() - times_.front();
    std::size_t firstHalf = 0;
    if (halfWidth > 0 && cells.size() == times_[0] + halfWidth) {
      // The half that did not run is blank, so only the position tells which one this is.
      const auto endOf = [](std::string_view word, std::string_view within) {
        return word.end() - within.begin();
      };
      const std::ptrdiff_t end = endOf(cells[times_[0]], line);
      firstHalf = std::abs(end - endOf(names_[times_[0]], header_)) >
                          std::abs(end - endOf(names_[times_[1]], header_))
                      ? 1
                      : 0;
    }
    for (std::size_t half = firstHalf; half < times_.size(); ++half) {
      const std::size_t at = times_[half - firstHalf];
      const std::optional<Duration> time = at + 2 < cells.size() ? toTime(cells[at]) : std::nullopt;
      if (!time) continue;
      Measurement& row = rows_.emplace_back(Measurement{number_, {size}, *time});
      if (names_[2] == "type") row.elementType = cells[2];
      if (times_.size() == 2)
        row.placement = (half == 0) == inPlaceFirst_ ? Placement::InPlace : Placement::OutOfPlace;
      row.wrong = at + 3 < std::min(cells.size(), names_.size()) && names_[at + 3] == "#wrong" &&
                  toNumber<double>(cells[at + 3]).value_or(0) > 0;
    }
  }

  std::size_t number_ = 0;
  std::string_view header_;
  std::vector<std::string_view> names_;
  std::vector<std::size_t> times_;  ///< The columns named so.
  bool inPlaceFirst_ = false;
  std::vector<Measurement> rows_;
};

class TableReader {
 public:
  std::vector<Measurement> read(const std::vector<std::string>& lines) && {
    std::vector<Measurement> rows;
    for (const std::string& line : lines) {
      ++number_;
      if (line.find_first_not_of(" \t,;") == std::string::npos || line.starts_with('#') ||
          line.starts_with("sep="))
        continue;
      if (columns_.empty()) {
        readHeader(line);
      } else {
        cut(line);
        rows.push_back(row());
      }
    }
    if (!columns_.empty()) return rows;
    throw LineError(1,
                    "expected a log of nccl-tests, rccl-tests or mscclpp-test with its header lines, or a "
                    "table with the columns bytes and time_us");
  }

 private:
  void readHeader(const std::string& line) {
    const std::size_t first = line.find_first_of("\t,;");
    separator_ = first == std::string::npos ? '\t' : line[first];
    cut(line);
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      // `Time (us)` is `time_us`.
      const std::string name = models::lowerCase(cells_[i]);
      columns_.emplace(fmt::format("{}", fmt::join(models::words(name, " ()[]"), "_")), i);
    }
    if (!columns_.contains("bytes") || !columns_.contains("time_us")) columns_.clear();  // A title.
  }

  void cut(const std::string& line) {
    using Separator = boost::escaped_list_separator<char>;
    cells_.clear();
    for (const std::string& cell : boost::tokenizer<Separator>(line, Separator("", {separator_}, "\"")))
      cells_.emplace_back(models::trimmed(cell));
  }

  [[nodiscard]] std::string cell(const std::string& name) const {
    const auto column = columns_.find(name);
    return column == columns_.end() || column->second >= cells_.size() ? "" : cells_[column->second];
  }

  [[nodiscard]] std::optional<std::size_t> count(const std::string& name) const {
    const auto value = toNumber<std::uint16_t>(cell(name));
    if (!cell(name).empty() && value.value_or(0) == 0)
      throw LineError(number_, fmt::format("{} is {}, which is not a count", name, inQuotes(cell(name))));
    return value;
  }

  [[nodiscard]] Measurement row() const {
    Measurement row{.line = number_,
                    .elementType = cell("dtype"),
                    .plan = cell(columns_.contains("plan") ? "plan" : "algorithm"),
                    .collective = cell("collective"),
                    .certainty = cell("certainty"),
                    .runtime = cell("runtime"),
                    .ranks = count("ranks"),
                    .nodes = count("nodes")};
    try {
      row.size = parseBytes(cell("bytes"));
    } catch (const std::invalid_argument& error) {
      throw LineError(number_, error.what());
    }
    std::string time = cell("time_us");
    if (separator_ == ';') std::ranges::replace(time, ',', '.');
    row.time = toTime(time).value_or(Duration{});
    if (row.time == Duration{})
      throw LineError(number_, fmt::format("time_us is {}; give microseconds, such as 12.5", inQuotes(time)));
    if (row.runtime.empty() && cell("library").starts_with("RCCL")) row.runtime = "rccl";
    return row;
  }

  std::size_t number_ = 0;
  char separator_ = '\t';
  std::map<std::string, std::size_t> columns_;
  std::vector<std::string> cells_;
};

}  // namespace

Measurements readMeasurements(std::string_view text) {
  const std::vector<std::string> lines = cleanLines(text);
  const bool isLog = std::ranges::any_of(lines, LogReader::isHeader);
  Measurements read{isLog, isLog ? LogReader().read(lines) : TableReader().read(lines)};
  if (read.rows.empty()) throw LineError(lines.size(), "the file holds no timings");
  return read;
}

}  // namespace planverify::sim
