// tools/gate/glob.h: the patterns with which a suite names its plans.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace planverify::tools {

/// `*`, `?` and `[a-z]` match within a name and `**` any number of folders; none matches a leading dot.
/// A folder, or a last `*`, stands for `*.json` and `*.xml` files only.
class Glob {
 public:
  /// A leading `!` makes it exclude. Throws std::invalid_argument.
  Glob(std::string_view pattern, std::size_t where);

  [[nodiscard]] bool matches(std::string_view path) const;
  /// The matching files, relative to `folder`. Throws std::filesystem::filesystem_error.
  [[nodiscard]] std::vector<std::string> filesIn(const std::filesystem::path& folder) const;

  std::string text;
  std::size_t line;
  bool excludes;

 private:
  using States = std::vector<bool>;  ///< For each count of parts, whether a path can have used that many.

  [[nodiscard]] States statesAfter(std::string_view path) const;
  void walk(const std::filesystem::path& folder, const std::string& path,
            std::vector<std::string>& found) const;

  std::vector<std::string> parts_;
};

/// Whether the last pattern that matches is one that includes.
[[nodiscard]] bool selects(const std::vector<Glob>& globs, std::string_view path);

}  // namespace planverify::tools
