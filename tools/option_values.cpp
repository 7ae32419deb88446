#include "tools/option_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/case_conv.hpp>
#include <charconv>
#include <cmath>
#include <map>
#include <stdexcept>

namespace planverify::tools {
namespace {

constexpr std::array<ElementType, 11> kElementTypes{{{"float32", {4}},
                                                     {"float16", {2}},
                                                     {"bfloat16", {2}},
                                                     {"float64", {8}},
                                                     {"float8", {1}},
                                                     {"int8", {1}},
                                                     {"uint8", {1}},
                                                     {"int32", {4}},
                                                     {"uint32", {4}},
                                                     {"int64", {8}},
                                                     {"uint64", {8}}}};

}  // namespace

std::string listed(const Names& names) { return fmt::format("{}", fmt::join(names, ", ")); }

void refuseChoice(std::string_view typed, const Names& names) {
  throw std::invalid_argument(fmt::format("{} is not one of {}", plans::quote(typed), listed(names)));
}

std::size_t positionOf(std::string_view typed, const Names& names) {
  const auto found = std::ranges::find(names, boost::to_lower_copy(std::string(typed)));
  if (found == names.end()) refuseChoice(typed, names);
  return found - names.begin();
}

plans::Collective parseCollective(std::string_view typed) {
  const plans::Collective collective = plans::collectiveNamed(typed);
  if (collective == plans::Collective::Unknown) refuseChoice(typed, plans::collectiveNames());
  return collective;
}

ElementType parseElementType(std::string_view typed) {
  static const std::map<std::string_view, std::string_view> kAliases{
      {"float", "float32"}, {"fp32", "float32"},   {"half", "float16"}, {"fp16", "float16"},
      {"bf16", "bfloat16"}, {"double", "float64"}, {"fp64", "float64"}, {"fp8", "float8"}};
  Names names;
  for (const ElementType& type : kElementTypes) names.push_back(type.name);
  return kElementTypes[positionOf(kAliases.contains(typed) ? kAliases.at(typed) : typed, names)];
}

std::size_t parseCount(std::string_view typed, std::size_t lowest, std::size_t highest) {
  std::size_t count = 0;
  const char* const last = typed.data() + typed.size();
  const auto [end, error] = std::from_chars(typed.data(), last, count);
  if (error != std::errc{} || end != last || count < lowest || count > highest) {
    throw std::invalid_argument(
        fmt::format("{} is not a whole number from {} to {}", plans::quote(typed), lowest, highest));
  }
  return count;
}

std::chrono::milliseconds parseTimeout(std::string typed) {
  constexpr double kLongest = 1e10;  // Months; far more would overflow a clock's deadline.
  static const std::map<std::string_view, double> kMilliseconds{{"", 1e3},   {"ms", 1},     {"s", 1e3},
                                                                {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}};
  std::erase(typed, ' ');
  double number = NAN;
  const auto unit =
      kMilliseconds.find(std::from_chars(typed.data(), typed.data() + typed.size(), number).ptr);
  if (unit == kMilliseconds.end() || !(number >= 0)) {
    throw std::invalid_argument("give seconds, or a duration such as 500ms, 90s or 2min");
  }
  return std::chrono::milliseconds(std::llround(std::min(number * unit->second, kLongest)));
}

}  // namespace planverify::tools
