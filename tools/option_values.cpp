#include "tools/option_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

#include "models/quantity.h"
#include "models/text.h"

namespace planverify::tools {

std::string listed(const Names& names) { return fmt::format("{}", fmt::join(names, ", ")); }

void refuseChoice(std::string_view typed, const Names& names) {
  throw std::invalid_argument(fmt::format("{} is not one of {}", models::inQuotes(typed), listed(names)));
}

std::size_t positionOf(std::string_view typed, const Names& names) {
  return models::positionAmong(names, typed);
}

Names formatNames(ReportFormat last) {
  Names names{"text", "json", "sarif", "junit", "github", "markdown", "csv"};
  names.resize(indexOf(last) + 1);
  return names;
}

ReportTarget parseReportFile(std::string_view typed) {
  const std::size_t equals = typed.find('=');
  if (equals == std::string_view::npos || equals + 1 == typed.size())
    throw std::invalid_argument("give a format and a file, such as sarif=plans.sarif");
  Names names = formatNames(ReportFormat::Markdown);
  names.erase(names.begin());  // Text is printed as the work goes on.
  return {idAt<ReportFormat>(positionOf(typed.substr(0, equals), names) + 1), typed.substr(equals + 1)};
}

plans::Collective parseCollective(std::string_view typed) {
  const plans::Collective collective = plans::collectiveNamed(typed);
  if (collective == plans::Collective::Unknown) refuseChoice(typed, plans::collectiveNames());
  return collective;
}

hwexec::Element parseElement(std::string_view typed) {
  static const std::map<std::string_view, std::string_view> kAliases{
      {"float", "float32"}, {"fp32", "float32"},   {"half", "float16"},
      {"fp16", "float16"},  {"bf16", "bfloat16"},  {"double", "float64"},
      {"fp64", "float64"},  {"fp8", "float8e4m3"}, {"float8", "float8e4m3"}};
  std::string name = models::lowerCase(typed);
  if (name.starts_with("nccl")) name.erase(0, 4);
  Names names;
  for (const hwexec::Element element : allElements()) names.push_back(nameOf(element));
  return choose<hwexec::Element>(kAliases.contains(name) ? kAliases.at(name) : name, names);
}

ElementType parseElementType(std::string_view typed) {
  const hwexec::Element element = parseElement(typed);
  const Bytes size{traitsOf(element).bytes};
  const bool namesNoFormat = typed.ends_with('8') && element == hwexec::Element::Float8e4m3;
  return {namesNoFormat ? "float8" : nameOf(element), size};
}

std::size_t parseCount(std::string_view typed, std::size_t lowest, std::size_t highest) {
  const std::optional<std::size_t> count = models::toNumber<std::size_t>(models::trimmed(typed));
  if (count && lowest <= *count && *count <= highest) return *count;
  throw std::invalid_argument(
      fmt::format("{} is not a whole number from {} to {}", models::inQuotes(typed), lowest, highest));
}

std::chrono::nanoseconds parseWait(std::string_view typed) {
  constexpr double kLongest = 1e16;  // Months; far more would overflow a clock's deadline.
  const auto [number, unit] = splitQuantity(typed);
  const double nanoseconds = inPicoseconds({number, unit.empty() ? "s" : unit == "m" ? "min" : unit}) / 1e3;
  if (!(nanoseconds >= 0))
    throw std::invalid_argument("give seconds, or a duration such as 500ms, 90s or 2min");
  return std::chrono::nanoseconds(std::llround(std::min(nanoseconds, kLongest)));
}

std::chrono::milliseconds parseTimeout(std::string_view typed) {
  return std::chrono::round<std::chrono::milliseconds>(parseWait(typed));
}

}  // namespace planverify::tools
