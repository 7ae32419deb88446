#include "tools/gate/revision.h"

#include <fmt/core.h>

#include <set>

#include "models/text.h"
#include "tools/gate/child.h"

namespace planverify::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kZero("\0", 1);

ChildResult tryGit(const fs::path& folder, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"git", "-C", folder});
  // Git sets these for its hooks, where they hold for the hook's own folder.
  return runProgram(std::move(arguments), {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"});
}

std::string withoutLineEnd(std::string line) {
  if (line.ends_with('\n')) line.pop_back();
  return line;
}

}  // namespace

Revision::Revision(const fs::path& folder, std::string typed)
    : name_(std::move(typed)), top_(fs::canonical(folder.empty() ? "." : folder)), folder_(top_) {
  top_ = fs::canonical(withoutLineEnd(git({"rev-parse", "--show-toplevel"})));
  const ChildResult found =
      tryGit(top_, {"rev-parse", "--verify", "--quiet", "--end-of-options", name_ + "^{commit}"});
  if (found.failure) {
    const bool isShallow = git({"rev-parse", "--is-shallow-repository"}).starts_with("true");
    throw std::invalid_argument(
        fmt::format("--against: this {} has no revision {}; {}", isShallow ? "shallow clone" : "repository",
                    models::inQuotes(name_),
                    isShallow ? "run git fetch --unshallow, or give actions/checkout fetch-depth: 0"
                              : "check its name, or fetch it"));
  }
  commit_ = withoutLineEnd(found.output);

  const std::string tree = git({"ls-tree", "-r", "-z", commit_});
  for (const std::string_view line : models::words(tree, kZero))
    isLink_.emplace(line.substr(line.find('\t') + 1), line.starts_with("120000"));
  const std::string renames =
      git({"diff-index", "-M", "-z", "--name-status", "--diff-filter=R", commit_, "--"});
  const std::vector<std::string_view> fields = models::words(renames, kZero);
  for (std::size_t i = 0; i + 2 < fields.size(); i += 3) oldNames_.emplace(fields[i + 2], fields[i + 1]);
}

std::string Revision::git(std::vector<std::string> arguments) const {
  const std::string command = arguments.front();
  ChildResult result = tryGit(top_, std::move(arguments));
  if (result.failure)
    throw std::invalid_argument(fmt::format("--against: git {} failed: {}", command, *result.failure));
  return std::move(result.output);
}

std::optional<std::string> Revision::textOf(const std::string& path) const {
  constexpr int kMostLinks = 8;
  fs::path file = (folder_ / path).lexically_normal().lexically_relative(top_);
  if (!isLink_.contains(file)) file = fs::weakly_canonical(folder_ / path).lexically_relative(top_);
  if (oldNames_.contains(file)) file = oldNames_.at(file);
  for (int links = 0; links < kMostLinks && isLink_.contains(file); ++links) {
    const std::string object = fmt::format("{}:{}", commit_, file.native());
    if (!isLink_.at(file)) return git({"cat-file", "--filters", object});
    file = (file.parent_path() / git({"cat-file", "blob", object})).lexically_normal();
  }
  return std::nullopt;
}

std::vector<std::string> Revision::files() const {
  std::set<std::string_view> renamed;
  for (const auto& [name, oldName] : oldNames_) renamed.insert(oldName);
  std::vector<std::string> paths;
  for (const auto& [file, isLink] : isLink_) {
    if (!renamed.contains(file)) paths.push_back((top_ / file).lexically_relative(folder_));
  }
  return paths;
}

}  // namespace planverify::tools
