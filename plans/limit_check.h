// plans/limit_check.h: reports what a runtime would refuse, in one wording for both formats.
#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "plans/finding.h"
#include "plans/runtime.h"

namespace planverify::plans {

class LimitCheck {
 public:
  LimitCheck(const Runtime& runtime, std::vector<Finding>& findings)
      : runtime_(runtime), findings_(findings) {}

  /// `what` completes "holds at most 64 ...".
  void atMost(std::int64_t count, std::int64_t limit, std::string_view what, const Site& site,
              std::string_view help) {
    if (count <= limit) return;
    addFolded(findings_, {.kind = Kind::Limit,
                          .message = fmt::format("{} holds at most {} {}", runtime_.name, limit, what),
                          .locations = {{site, fmt::format("needs {}", count)}},
                          .help = std::string(help)});
  }

  /// `what` completes a sentence that starts with the runtime's name.
  void refuse(std::string_view what, const Site& site, std::string_view help) {
    addFolded(findings_, {.kind = Kind::Runtime,
                          .message = fmt::format("{} {}", runtime_.name, what),
                          .locations = {{site}},
                          .help = std::string(help)});
  }

 private:
  const Runtime& runtime_;
  std::vector<Finding>& findings_;
};

}  // namespace planverify::plans
