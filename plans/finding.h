// plans/finding.h: a fault in a plan, as data. Lowering and the proof both report these.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/units.h"
#include "plans/source.h"

namespace planverify::plans {

enum class Kind : std::uint8_t {
  Deadlock,
  Race,
  WeakOrder,
  Launch,
  WrongResult,
  OutOfBounds,
  Limit,
  Runtime,
  SumOrder,
  Redundant,
};

enum class Severity : std::uint8_t { Error, Warning };

[[nodiscard]] std::string_view nameOf(Kind kind);
[[nodiscard]] std::optional<Kind> kindNamed(std::string_view name);
[[nodiscard]] std::vector<std::string_view> kindNames();

/// A place in a plan: the file, a rank, a block or an op. Levels that do not apply are -1.
struct Site {
  Offset offset{};
  std::int32_t rank = -1;
  std::int32_t block = -1;
  std::int32_t op = -1;
  std::int32_t bodyOp = -1;  ///< The position inside pipeline `op`.
  const char* name = "";     ///< The op as the file spells it.
};

struct Location {
  Site site;
  std::string note;  ///< What happens there.
};

/// How one site stands to another.
enum class Relation : std::uint8_t {
  Conflicts,     ///< They touch the same bytes, and the first may not be over when the second begins.
  Lacks,         ///< A link that is missing from a chain that would order a conflict.
  Orders,        ///< A link of that chain that holds.
  WeaklyOrders,  ///< A link that shows progress, and publishes no store.
  Awaits,        ///< The first is stuck until the second has run.
};

struct Arrow {
  Site from;
  Site to;
  Relation relation{};
};

/// An op that one wrong byte passed through, or a place where part of it started.
struct Ancestor {
  enum class Origin : std::uint8_t { Op, Input, MisplacedInput, Undefined };
  Location location;  ///< Without an op, the rank that holds the bytes.
  Origin origin{};
  std::vector<std::uint32_t> sources;  ///< What the op adds up. They come later in the lineage.
};

/// What a picture of a finding needs beyond its locations.
struct Diagram {
  std::vector<Arrow> arrows;
  std::vector<Ancestor> lineage;  ///< Of a wrong result, from its last writer back.
  std::optional<Rank> rightful;   ///< Whose input the result should be; none for the sum of all.
};

struct Finding {
  Kind kind = Kind::Race;
  std::string message;
  std::vector<Location> locations;  ///< The first is the one to point an editor at.
  std::string why;
  std::string help;
  Severity severity = Severity::Error;
  std::string seen;               ///< The launch and placement of the example.
  std::string cause;              ///< The runtime's deviation, where the plain meaning has no such fault.
  std::optional<Bytes> minBytes;  ///< The smallest checked size that shows it; none if size plays no part.
  std::string pattern;            ///< Equal for findings that are one mistake repeated.
  std::vector<Rank> ranks;        ///< Where the pattern occurs, ascending.
  std::size_t occurrences = 1;
  Diagram diagram;

  [[nodiscard]] bool isLike(const Finding& other) const {
    return kind == other.kind && pattern == other.pattern;
  }
};

/// Adds a finding, or folds it into an earlier one of the same kind and pattern.
void addFolded(std::vector<Finding>& findings, Finding finding);

[[nodiscard]] bool hasLike(const std::vector<Finding>& findings, const Finding& finding);

/// Adds a finding unless one of its kind and pattern is there, as when another size shows the same fault.
void addIfNew(std::vector<Finding>& findings, Finding finding);

[[nodiscard]] bool hasError(const std::vector<Finding>& findings);
[[nodiscard]] bool hasKind(const std::vector<Finding>& findings, Kind kind);

}  // namespace planverify::plans
