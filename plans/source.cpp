#include "plans/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "models/text_file.h"

namespace planverify::plans {
namespace {

[[noreturn]] void failToRead() {
  throw InputError(
      {}, fmt::format("cannot read the file: {}; check its name and permissions", std::strerror(errno)));
}

void checkFileSize(std::uintmax_t bytes) {
  if (bytes > input_limits::kFileBytes) {
    throw InputError({}, "the file is over the limit of 4 GiB; check that it is the plan you meant");
  }
}

bool mayStartPlan(const std::string& start) {
  const std::string text = models::asUtf8(start);
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  return first == std::string::npos || text[first] == '{' || text[first] == '<';
}

/// Stops early in what is no plan, which may be huge or never end. Its start is enough to say so.
std::string readAll(std::FILE* file, std::size_t expected) {
  std::string text;
  const auto readMore = [&](std::size_t wanted) {
    const std::size_t held = text.size();
    text.resize(held + wanted);
    text.resize(held + std::fread(text.data() + held, 1, wanted, file));
    checkFileSize(text.size());
    return text.size() == held + wanted;
  };
  if (readMore(4 * kKiB) && mayStartPlan(text)) {
    text.reserve(expected + 1 + Source::kPadding);
    for (std::size_t wanted = std::max(expected, text.size()) - text.size() + 1; readMore(wanted);)
      wanted = kMiB;
  }
  if (std::ferror(file) != 0) failToRead();
  return text;
}

}  // namespace

Source::Source(std::string name, std::string text)
    : name_(std::move(name)),
      byteOrderMark_(text.starts_with(models::kByteOrderMark) ? models::kByteOrderMark : ""),
      text_(models::asUtf8(std::move(text))) {
  checkFileSize(text_.size());
  text_.reserve(text_.size() + kPadding);
}

std::shared_ptr<const Source> Source::load(const std::string& path) {
  if (path == "-") return std::make_shared<Source>(path, readAll(stdin, 0));
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) failToRead();
  std::error_code notRegular;
  std::uintmax_t size = std::filesystem::file_size(path, notRegular);
  if (notRegular) size = 0;
  checkFileSize(size);
  return std::make_shared<Source>(path, readAll(file.get(), size));
}

const std::vector<std::uint32_t>& Source::lineStarts() const {
  std::call_once(linesCounted_, [this] {
    lineStarts_.push_back(0);
    for (auto end = text_.find('\n'); end != std::string::npos; end = text_.find('\n', end + 1)) {
      lineStarts_.push_back(static_cast<std::uint32_t>(end + 1));
    }
  });
  return lineStarts_;
}

Position Source::position(Offset offset) const {
  const auto& starts = lineStarts();
  const auto next = std::ranges::upper_bound(starts, indexOf(offset));
  return {static_cast<std::uint32_t>(next - starts.begin()), indexOf(offset) - *(next - 1) + 1};
}

bool Source::isMinified() const {
  return lineStarts().size() <= 2 || text_.size() / lineStarts().size() > 400;
}

void Source::fail(Offset offset, const std::string& message) const {
  throw InputError(position(offset), message);
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

}  // namespace planverify::plans
