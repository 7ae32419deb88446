// tools/plan_files.h: finds the plans that a list of files and folders names.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace planverify::tools {

struct PlanFile {
  std::string path;
  std::optional<std::string> problem;  ///< For a folder that gave no plans, or not all of them.
};

/// A folder stands for its `*.json` and `*.xml` files, at any depth and in order of their paths.
[[nodiscard]] std::vector<PlanFile> findPlanFiles(const std::vector<std::string>& paths);

}  // namespace planverify::tools
