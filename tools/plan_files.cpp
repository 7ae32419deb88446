#include "tools/plan_files.h"

#include <algorithm>
#include <filesystem>

namespace planverify::tools {
namespace {

namespace fs = std::filesystem;

// A path that cannot be examined counts as a file, whose reader then says what is wrong with it.
bool isFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

void addFolder(const fs::path& folder, std::vector<PlanFile>& files) {
  std::error_code error;
  std::vector<fs::directory_entry> entries;
  for (fs::directory_iterator next(folder, error); !error && next != fs::directory_iterator();
       next.increment(error)) {
    entries.push_back(*next);
  }
  if (error) files.push_back({folder, "cannot list the folder: " + error.message()});
  std::sort(entries.begin(), entries.end());
  for (const fs::directory_entry& entry : entries) {
    const fs::path& path = entry.path();
    if (isFolder(path)) {
      if (!entry.is_symlink()) addFolder(path, files);  // Links can form cycles.
    } else if (path.extension() == ".json" || path.extension() == ".xml") {
      files.push_back({path});
    }
  }
}

}  // namespace

std::vector<PlanFile> findPlanFiles(const std::vector<std::string>& paths) {
  std::vector<PlanFile> files;
  for (const std::string& path : paths) {
    if (path == "-" || !isFolder(path)) {
      files.push_back({path});
      continue;
    }
    const std::size_t before = files.size();
    addFolder(path, files);
    if (files.size() == before) {
      files.push_back({path, "the folder holds no *.json or *.xml file; name the plans themselves"});
    }
  }
  return files;
}

}  // namespace planverify::tools
