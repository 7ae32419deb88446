// tools/gate/revision.h: the files of a git commit. It changes neither the work tree nor the index.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace planverify::tools {

/// Paths are relative to `folder`, which may be anywhere in the work tree. All throw std::invalid_argument.
class Revision {
 public:
  Revision(const std::filesystem::path& folder, std::string typed);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// As a checkout would write it. It follows links, and renames that git knows of. Nothing for a new file.
  [[nodiscard]] std::optional<std::string> textOf(const std::string& path) const;
  /// Those that have not been renamed since.
  [[nodiscard]] std::vector<std::string> files() const;

 private:
  [[nodiscard]] std::string git(std::vector<std::string> arguments) const;

  std::string name_;
  std::filesystem::path top_;
  std::filesystem::path folder_;
  std::string commit_;
  std::map<std::string, bool> isLink_;           ///< Of every file, by its path from the top.
  std::map<std::string, std::string> oldNames_;  ///< Likewise.
};

}  // namespace planverify::tools
