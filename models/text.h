// models/text.h: the small steps that every reader of machines takes with text.
#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace planverify::models {

/// A fault at a line of the file being read, counted from 1. Whoever knows the file's name adds it.
class LineError : public std::invalid_argument {
 public:
  LineError(std::size_t where, const std::string& message) : std::invalid_argument(message), line(where) {}
  std::size_t line;
};

[[nodiscard]] std::string lowerCase(std::string_view text);
[[nodiscard]] std::string_view trimmed(std::string_view text);
/// Keeps empty pieces.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
/// What lies between runs of the separators.
[[nodiscard]] std::vector<std::string_view> words(std::string_view text, std::string_view separators = " ");
/// In single quotes, and cut short.
[[nodiscard]] std::string inQuotes(std::string_view text);

/// Ignores case. Throws std::invalid_argument, listing the names.
[[nodiscard]] std::size_t positionAmong(std::span<const std::string_view> names, std::string_view typed);

/// Nothing unless all of the text is the number.
template <class Number>
[[nodiscard]] std::optional<Number> toNumber(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace planverify::models
