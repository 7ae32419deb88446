#include "tools/gate/glob.h"

#include <fnmatch.h>

#include <algorithm>

#include "models/text.h"

namespace planverify::tools {
namespace {

namespace fs = std::filesystem;

bool isLiteral(std::string_view part) { return part.find_first_of("*?[\\") == std::string_view::npos; }

}  // namespace

Glob::Glob(std::string_view pattern, std::size_t where)
    : text(pattern), line(where), excludes(pattern.starts_with('!')) {
  pattern.remove_prefix(excludes ? 1 : 0);
  if (pattern.empty())
    throw std::invalid_argument("the pattern is empty; put one that starts with ! or * in quotes");
  if (pattern.starts_with('/'))
    throw std::invalid_argument("the pattern is an absolute path; write it relative to the suite file");
  for (const fs::path& part : fs::path(pattern).lexically_normal()) {
    if (!part.empty() && part != ".") parts_.push_back(part);
  }
}

Glob::States Glob::statesAfter(std::string_view path) const {
  const auto closed = [&](States states) {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (states[i] && parts_[i] == "**") states[i + 1] = true;
    }
    return states;
  };
  States states{true};
  states.resize(parts_.size() + 1);
  states = closed(states);
  for (const std::string_view word : models::words(path, "/")) {
    const std::string name(word);
    States next(states.size());
    for (std::size_t i = 0; i < states.size(); ++i) {
      if (!states[i]) continue;
      if (i == parts_.size() || parts_[i] == "**") {
        if (!name.starts_with('.')) next[i] = true;
      } else if (name == parts_[i] || fnmatch(parts_[i].c_str(), name.c_str(), FNM_PERIOD) == 0) {
        next[i + 1] = true;
      }
    }
    states = closed(next);
  }
  return states;
}

bool Glob::matches(std::string_view path) const {
  const std::string name(path.substr(path.rfind('/') + 1));
  const bool namesFile = !parts_.empty() && !parts_.back().ends_with('*') &&
                         fnmatch(parts_.back().c_str(), name.c_str(), 0) == 0;
  return (namesFile || name.ends_with(".json") || name.ends_with(".xml")) && statesAfter(path).back();
}

void Glob::walk(const fs::path& folder, const std::string& path, std::vector<std::string>& found) const {
  if (!fs::is_directory(folder / path)) {
    // A broken link counts, so that its reader says what is wrong. A pipe would never end.
    if (fs::exists(fs::symlink_status(folder / path)) && !fs::is_other(folder / path) && matches(path))
      found.push_back(path);
    return;
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / path)) {
    const std::string child = fs::path(path) / entry.path().filename();
    const States states = statesAfter(child);
    const bool canCycle = entry.is_symlink() && entry.is_directory();
    if (!canCycle && std::ranges::find(states, true) != states.end()) walk(folder, child, found);
  }
}

std::vector<std::string> Glob::filesIn(const fs::path& folder) const {
  fs::path start;
  for (auto part = parts_.begin(); part != parts_.end() && isLiteral(*part); ++part) start /= *part;
  std::vector<std::string> found;
  walk(folder.empty() ? "." : folder, start, found);
  return found;
}

bool selects(const std::vector<Glob>& globs, std::string_view path) {
  const auto last =
      std::find_if(globs.rbegin(), globs.rend(), [&](const Glob& glob) { return glob.matches(path); });
  return last != globs.rend() && !last->excludes;
}

}  // namespace planverify::tools
