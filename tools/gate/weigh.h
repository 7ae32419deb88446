// tools/gate/weigh.h: holds a case's times against its budgets and against earlier times.
#pragma once

#include <functional>

#include "tools/gate/judge.h"

namespace planverify::tools {

/// Each function adds its notices to the case.
struct Scales {
  const Gate& gate;
  Case& result;
  std::function<Place(Bytes)> costliestOp;

  void weighBudgets();
  void weighBaseline();
  void weighRevision(const Times& earlier, const std::optional<Place>& firstChange);
  /// `why` says what held at the revision.
  void lackEarlier(Level level, std::string_view why);

 private:
  Notice& add(const char* rule, Level level, std::string message, std::vector<Place> places);
  /// Returns the notice of a slowdown, which holds until the next is added.
  Notice* compare(const Times& earlier, std::string_view source, const std::optional<Place>& firstChange);
  [[nodiscard]] std::vector<std::string> sizesNoLongerTimed() const;
};

/// Where `now` first departs from `before`, blanks and line ends aside.
[[nodiscard]] std::optional<plans::Offset> firstDifference(std::string_view before, std::string_view now);

}  // namespace planverify::tools
