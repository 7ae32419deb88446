#include "models/text_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <cerrno>
#include <cstring>
#include <memory>

#include "models/text.h"

namespace planverify::models {
namespace {

constexpr std::string_view kBinary =
    "the file holds zero bytes, so it is binary, or UTF-16 with no byte-order mark; unpack it, or save it as "
    "UTF-8";

bool isUtf16(std::string_view text) { return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"); }

}  // namespace

std::string asUtf8(std::string text) {
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (!isUtf16(text)) return text;
  const std::size_t high = text[0] == '\xFE' ? 0 : 1;
  std::u16string units;
  units.reserve(text.size() / 2);
  for (std::size_t at = 2; at + 1 < text.size(); at += 2)
    units.push_back(static_cast<std::uint8_t>(text[at + high]) << 8 |
                    static_cast<std::uint8_t>(text[at + 1 - high]));
  return boost::locale::conv::utf_to_utf<char>(units);
}

std::string readTextFile(const std::string& path, Bytes limit) {
  const auto refusal = [&](std::string_view reason) {
    return std::invalid_argument(fmt::format("{}: {}", path, reason));
  };
  const auto unreadable = [&] {
    return refusal(
        fmt::format("cannot read the file: {}; check its name and permissions", std::strerror(errno)));
  };
  const auto checkSize = [&](std::int64_t bytes) {
    if (bytes > limit.count)
      throw refusal(fmt::format("the file is over the limit of {}; check that it is the one you meant",
                                toString(limit)));
  };
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzdopen(descriptor, "rb"), gzclose);
  struct stat status {};
  if (!file || fstat(descriptor, &status) != 0) throw unreadable();
  checkSize(status.st_size);

  std::string text;
  std::array<char, 65'536> buffer;
  for (int count = 0; (count = gzread(file.get(), buffer.data(), buffer.size())) > 0;) {
    checkSize(std::ssize(text) + count);
    text.append(buffer.data(), count);
    if (!isUtf16(text) && text.find('\0', text.size() - count) != std::string::npos) throw refusal(kBinary);
  }
  int error = Z_OK;
  gzerror(file.get(), &error);
  if (error == Z_ERRNO) throw unreadable();
  if (error != Z_OK) throw refusal("cannot unpack the file; it is damaged or cut short, so copy it again");
  text = asUtf8(std::move(text));
  if (text.find('\0') != std::string::npos) throw refusal(kBinary);
  return text;
}

std::string asShown(std::string_view saved) {
  const std::string decoded = asUtf8(std::string(saved));
  std::string_view text = decoded;
  if (text.find('\0') != std::string_view::npos) throw LineError(1, std::string(kBinary));
  std::string clean;
  clean.reserve(text.size());
  while (!text.empty()) {
    std::size_t length = 1;
    if (text.starts_with("\x1B[")) {
      length = std::min(text.find_first_not_of("0123456789;?", 2), text.size() - 1) + 1;
    } else if (text.starts_with("\xC2\xA0")) {
      length = 2;
      clean += ' ';
    } else if (!text.starts_with("\r\n")) {
      clean += text[0] == '\r' ? '\n' : text[0];
    }
    text.remove_prefix(length);
  }
  return clean;
}

std::string cleaned(std::string_view saved) {
  std::string text = asShown(saved);
  std::ranges::replace(text, '\t', ' ');
  return text;
}

}  // namespace planverify::models
