// plans/source.h: the text of a plan file, positions in it, and the error for a file that is no plan.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "models/units.h"

namespace planverify::plans {

/// Past any of these a file is refused at once.
namespace input_limits {
inline constexpr std::int64_t kFileBytes = 4 * kGiB - 1;
inline constexpr std::int64_t kRanks = 65'536;
inline constexpr std::int64_t kOps = 50'000'000;
inline constexpr std::int64_t kChunks = 1 << 21;  ///< The largest chunk index or count in an op.
inline constexpr int kNesting = 64;
}  // namespace input_limits

/// Bytes from the start of Source::text().
enum class Offset : std::uint32_t {};

/// Both count from 1; a column counts bytes.
struct Position {
  std::uint32_t line = 1;
  std::uint32_t column = 1;
};

class InputError : public std::runtime_error {
 public:
  InputError(Position where, const std::string& message) : std::runtime_error(message), position(where) {}
  Position position;
};

class Source {
 public:
  /// Readable bytes past the end of text(), which lets the JSON parser work in place.
  static constexpr std::size_t kPadding = 64;

  Source(std::string name, std::string text);

  /// Reads a file, or standard input for `-`. Throws InputError.
  [[nodiscard]] static std::shared_ptr<const Source> load(const std::string& path);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::string_view text() const { return text_; }
  /// What stood before text() in a UTF-8 file, if anything.
  [[nodiscard]] std::string_view byteOrderMark() const { return byteOrderMark_; }
  [[nodiscard]] Position position(Offset offset) const;

  /// Whether lines are too long for a line number to point at one op.
  [[nodiscard]] bool isMinified() const;

  [[noreturn]] void fail(Offset offset, const std::string& message) const;

 private:
  [[nodiscard]] const std::vector<std::uint32_t>& lineStarts() const;

  std::string name_;
  std::string_view byteOrderMark_;
  std::string text_;
  mutable std::once_flag linesCounted_;  ///< A proved plan never needs its lines.
  mutable std::vector<std::uint32_t> lineStarts_;
};

/// Text from a file, made safe to put in a message: quoted, escaped and cut short.
[[nodiscard]] std::string quote(std::string_view text);

}  // namespace planverify::plans
