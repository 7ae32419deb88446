// plans/splices.h: changes parts of a text and keeps every other byte.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace planverify::plans {

class Splices {
 public:
  /// Ranges must not overlap. Insertions at one place keep their order.
  void replace(std::size_t begin, std::size_t end, std::string text) {
    splices_.push_back({begin, end, std::move(text)});
  }

  [[nodiscard]] std::string appliedTo(std::string_view text) {
    std::ranges::stable_sort(splices_, {},
                             [](const Splice& each) { return std::pair(each.begin, each.end); });
    std::string result;
    result.reserve(text.size() + text.size() / 8);
    std::size_t copied = 0;
    for (const Splice& splice : splices_) {
      result.append(text.substr(copied, splice.begin - copied)).append(splice.text);
      copied = splice.end;
    }
    return std::move(result.append(text.substr(copied)));
  }

 private:
  struct Splice {
    std::size_t begin;
    std::size_t end;
    std::string text;
  };
  std::vector<Splice> splices_;
};

/// The blanks and line breaks that end just before `end`.
[[nodiscard]] inline std::string_view blanksBefore(std::string_view text, std::size_t end) {
  const std::size_t begin = text.find_last_not_of(" \t\r\n", end - 1) + 1;
  return text.substr(begin, end - begin);
}

}  // namespace planverify::plans
