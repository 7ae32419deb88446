// tools/gate/suite.h: the files that `check` reads. docs/gate.md describes them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/gate/digest.h"
#include "tools/gate/glob.h"
#include "tools/request.h"

namespace planverify::tools {

struct Budget {
  std::size_t number = 0;  ///< The same in all entries that inherit it.
  std::size_t line = 0;
  std::vector<Glob> plans;   ///< Empty for all of the entry's.
  std::vector<Bytes> sizes;  ///< Likewise.
  std::optional<Duration> longest;
  std::optional<Rate> leastBusBandwidth;

  [[nodiscard]] bool covers(std::string_view plan) const { return plans.empty() || selects(plans, plan); }
};

struct ReplayStep {
  ReplayOptions options;
  std::vector<Bytes> sizes;
  bool required = true;
};

struct MatrixEntry {
  std::string name;
  std::size_t line = 0;
  std::vector<Glob> plans;
  Examination
      examination;  ///< Its sizes are for the times alone. Its machine's file is relative to the suite.
  std::vector<plans::Runtime> runtimes;  ///< At most one for each format.
  std::vector<Budget> budgets;
  double threshold = 0;  ///< A share of the earlier time.
  bool required = true;
  std::optional<ReplayStep> replay;
};

struct AcceptedFinding {
  std::size_t line = 0;
  std::string plan;  ///< As keyOf() gives it.
  std::string kind;
  std::string id;
  std::size_t count = 1;
  std::string reason;
};

struct Suite {
  std::vector<MatrixEntry> matrix;
  std::optional<std::string> baseline;
  std::optional<std::string> acceptedFile;
  std::vector<AcceptedFinding> accepted;
  std::map<std::string, std::optional<Level>> levels;  ///< By rule. None turns it off.
};

/// By the size that was asked for.
using Times = std::map<Bytes, Duration>;

struct Baseline {
  struct Record {
    std::size_t line = 1;
    Times times;
  };
  std::string version;  ///< Of the planverify that wrote it.
  std::map<std::pair<std::string, std::string>, Record>
      records;  ///< By plan and entry, as keyOf() gives them.
};

/// These touch no file. They throw models::LineError.
[[nodiscard]] Suite parseSuite(std::string_view text);
[[nodiscard]] std::vector<AcceptedFinding> parseAccepted(std::string_view text);
[[nodiscard]] Baseline parseBaseline(std::string_view text);

/// Sorted, with a line for each time.
[[nodiscard]] std::string writeBaseline(const Baseline& baseline);
/// A line for the `accept` list, with an empty reason.
[[nodiscard]] std::string writeAccepted(const AcceptedFinding& accepted);

/// A name as the files hold it: control characters and invalid UTF-8 are spelt out.
[[nodiscard]] std::string keyOf(std::string_view name);
[[nodiscard]] bool isAcceptable(std::string_view rule);
/// Reads `5%`. Throws std::invalid_argument.
[[nodiscard]] double parseThreshold(std::string_view typed);

}  // namespace planverify::tools
