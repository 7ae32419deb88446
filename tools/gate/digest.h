// tools/gate/digest.h: what a CI system is told of a plan: a verdict, and notices at lines of files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plans/finding.h"
#include "tools/exit_status.h"

namespace planverify::tools {

struct PlanReport;
struct Subject;

enum class Level : std::uint8_t { Error, Warning, Note };

/// A kind of finding, or another reason for a notice.
struct Rule {
  std::string_view name;
  std::string_view summary;
  std::string_view help;
  ExitStatus status = ExitStatus::Fault;  ///< Of an error.
};

/// The name must exist.
[[nodiscard]] const Rule& ruleNamed(std::string_view name);
[[nodiscard]] std::string_view nameOf(Level level);

struct Place {
  std::string file;
  std::uint32_t line = 1;
  std::uint32_t column = 0;  ///< In characters; 0 for the whole line.
  std::string note;
};

struct Notice {
  std::string rule;
  Level level = Level::Error;
  std::string message;
  std::vector<Place> places;  ///< Never empty. The first is the one to point at.
  std::string details;        ///< Whole lines, already printable.
  /// Tells it from others of its rule and file, and stays the same when the file's lines move.
  std::string id;
  std::size_t count = 1;              ///< Of the same mistake.
  std::optional<std::string> excuse;  ///< Why it does not fail the run.

  [[nodiscard]] bool fails() const { return level == Level::Error && !excuse; }
  /// Adds `= label: text` to the details.
  void remark(std::string_view label, std::string_view text);
};

/// One plan, or for `check` one plan in one entry of the matrix.
struct Digest {
  std::string file;
  std::string entry;
  std::string verdict;
  ExitStatus status = ExitStatus::Done;
  bool required = true;  ///< If not, its status does not count.
  std::vector<Notice> notices;
  std::string account;   ///< The sizes, assumptions and times, as printable lines.
  bool isSuite = false;  ///< It holds what concerns no single case.
  std::string speed;     ///< At the smallest and the largest size.
  std::string change;    ///< Of the times since a baseline, in a few words.
};

/// One notice, and all the entries that gave it.
struct Sighting {
  const Notice* notice = nullptr;
  Level level{};  ///< An error is a warning if no required entry gave it, and a note if it is excused.
  std::vector<std::string_view> entries;

  /// The notice's, with the entries and any excuse.
  [[nodiscard]] std::string message() const;
  /// Like a compiler's diagnostic.
  [[nodiscard]] std::string text() const;
};

[[nodiscard]] std::string idOf(std::string_view essence);
[[nodiscard]] Place placeOf(const plans::Location& location, const std::string& file, const Subject& subject);
[[nodiscard]] Digest digestOf(const PlanReport& report);

/// The gravest first, and otherwise in the order of the digests, which must outlive them.
[[nodiscard]] std::vector<Sighting> sightingsIn(const std::vector<Digest>& digests);

/// `passed`, `failed`, `undecided` or `invalid`.
[[nodiscard]] std::string_view outcomeOf(ExitStatus status);
[[nodiscard]] ExitStatus statusOf(const std::vector<Digest>& digests);
/// `12 cases: 11 passed, 1 failed`
[[nodiscard]] std::string tally(const std::vector<Digest>& digests);

}  // namespace planverify::tools
