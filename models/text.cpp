#include "models/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace planverify::models {

std::string lowerCase(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char c) { return std::tolower(c); });
  return lower;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\n") + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start <= text.size(); start += pieces.back().size() + 1)
    pieces.push_back(text.substr(start, text.find(separator, start) - start));
  return pieces;
}

std::vector<std::string_view> words(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> all;
  for (std::size_t start = text.find_first_not_of(separators); start != std::string_view::npos;
       start = text.find_first_not_of(separators, start + all.back().size())) {
    all.push_back(text.substr(start, text.find_first_of(separators, start) - start));
  }
  return all;
}

std::string inQuotes(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return fmt::format("'{}{}'", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

std::size_t positionAmong(std::span<const std::string_view> names, std::string_view typed) {
  const auto found = std::ranges::find(names, lowerCase(trimmed(typed)), lowerCase);
  if (found == names.end())
    throw std::invalid_argument(fmt::format("{} is not one of {}", inQuotes(typed), fmt::join(names, ", ")));
  return found - names.begin();
}

}  // namespace planverify::models
