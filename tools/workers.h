// tools/workers.h: runs tasks on all cores. It takes processes, since SystemC has one kernel in each.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace planverify::tools {

/// Returns what `task` gives for each index below `count`, whichever process ran it. This process is one of
/// the `jobs` (by default one for each core), and always runs task 0, so that one alone can leave more behind
/// than its text. Shows its progress as so many of `what`. Throws std::runtime_error if a worker dies.
[[nodiscard]] std::vector<std::string> runOnAllCores(std::size_t count, std::optional<std::size_t> jobs,
                                                     std::string_view what,
                                                     const std::function<std::string(std::size_t)>& task);

}  // namespace planverify::tools
