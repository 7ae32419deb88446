#include "tools/output.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace planverify::tools {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void failToWrite(std::string_view destination) {
  throw std::system_error(errno, std::generic_category(), fmt::format("cannot write {}", destination));
}

void writeTo(std::FILE* file, std::string_view destination, std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), file) != text.size() || std::fflush(file) != 0) {
    failToWrite(destination);
  }
}

void fill(const fs::path& path, std::string_view destination,
          const std::function<void(const Sink&)>& produce) {
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "wb"), std::fclose);
  if (!file) failToWrite(destination);
  produce([&](std::string_view text) { writeTo(file.get(), destination, text); });
  if (std::fclose(file.release()) != 0) failToWrite(destination);
}

}  // namespace

void print(std::string_view text) { writeTo(stdout, "to standard output", text); }

void printDiagnostic(std::string_view line) { std::fputs((printable(line) + '\n').c_str(), stderr); }

void writeFile(const fs::path& path, const std::function<void(const Sink&)>& produce) {
  // A device or a pipe must be written to, not replaced.
  if (fs::exists(path) && !fs::is_regular_file(path)) return fill(path, path.native(), produce);
  const fs::path target = fs::weakly_canonical(path);
  const fs::path draft = target.parent_path() / fmt::format(".planverify-{}.tmp", getpid());
  try {
    fill(draft, path.native(), produce);
    if (fs::exists(target)) fs::permissions(draft, fs::status(target).permissions());
    if (std::rename(draft.c_str(), target.c_str()) != 0) failToWrite(path.native());
  } catch (...) {
    std::remove(draft.c_str());
    throw;
  }
}

std::string printable(std::string_view text) {
  // The debug format also adds quotes, and escapes them and backslashes, which do no harm.
  const std::string escaped = fmt::format("{:?}", text);
  std::string result;
  for (std::size_t i = 1; i + 1 < escaped.size(); ++i) {
    if (escaped[i] == '\\' && (escaped[i + 1] == '\\' || escaped[i + 1] == '"')) ++i;
    result += escaped[i];
  }
  return result;
}

}  // namespace planverify::tools
