// tools/gate/child.h: runs a function or a program in a process of its own, which may crash.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace planverify::tools {

struct ChildResult {
  std::string output;
  std::optional<std::string> failure;  ///< The signal that ended it, or what it said was wrong.
};

/// Both throw std::system_error if no process can be started.
[[nodiscard]] ChildResult runInChild(const std::function<std::string()>& work);
/// No shell is involved. The program does not inherit the variables in `unset`.
[[nodiscard]] ChildResult runProgram(std::vector<std::string> arguments,
                                     const std::vector<const char*>& unset);

}  // namespace planverify::tools
