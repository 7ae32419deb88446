// tools/option_values.h: reads the values of options. Each function throws std::invalid_argument.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "tools/request.h"

namespace planverify::tools {

using Names = std::vector<std::string_view>;

[[nodiscard]] std::string listed(const Names& names);

[[noreturn]] void refuseChoice(std::string_view typed, const Names& names);

/// Ignores the case of what was typed. `names` are in lower case.
[[nodiscard]] std::size_t positionOf(std::string_view typed, const Names& names);

/// `names` are in the order of the enumeration.
template <class Enum>
[[nodiscard]] Enum choose(std::string_view typed, const Names& names) {
  return idAt<Enum>(positionOf(typed, names));
}

/// In the order of the enumeration, up to `last`.
[[nodiscard]] Names formatNames(ReportFormat last);
/// Reads `sarif=plans.sarif`.
[[nodiscard]] ReportTarget parseReportFile(std::string_view typed);

[[nodiscard]] plans::Collective parseCollective(std::string_view typed);
/// Also takes other common spellings, such as `fp16`, `half` and `ncclFloat16`.
[[nodiscard]] hwexec::Element parseElement(std::string_view typed);
[[nodiscard]] ElementType parseElementType(std::string_view typed);
[[nodiscard]] std::size_t parseCount(std::string_view typed, std::size_t lowest, std::size_t highest);
/// How long to wait. A bare number is seconds.
[[nodiscard]] std::chrono::nanoseconds parseWait(std::string_view typed);
[[nodiscard]] std::chrono::milliseconds parseTimeout(std::string_view typed);

}  // namespace planverify::tools
