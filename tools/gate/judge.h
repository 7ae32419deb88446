// tools/gate/judge.h: proves and times one plan for the entries that name it, and weighs its times.
#pragma once

#include <filesystem>

#include "tools/gate/case.h"
#include "tools/gate/revision.h"

namespace planverify::tools {

struct Gate {
  Suite suite;
  std::string file;
  std::filesystem::path folder;
  std::optional<Baseline> baseline;  ///< At most one of these two.
  std::optional<Revision> revision;
  std::size_t casesOnPage = 0;  ///< 0 without an HTML page.

  /// From the working directory, for a path from the suite's folder.
  [[nodiscard]] std::string pathOf(const std::string& path) const;
};

/// Reads the plan once, and proves it once for each runtime and set of assumptions.
[[nodiscard]] std::vector<Case> judge(const Gate& gate, const std::string& plan,
                                      const std::vector<std::size_t>& entries);

[[nodiscard]] Case invalidCase(const Gate& gate, const std::string& plan, std::size_t entry, Invalid why);

/// A case with only the replay's findings, notices and account.
[[nodiscard]] Case replayOf(const Gate& gate, const Case& judged);

}  // namespace planverify::tools
