// tools/command_line.h: the commands and their options.
#pragma once

#include "tools/request.h"

namespace planverify::tools {

/// Throws std::invalid_argument, saying what to type instead.
[[nodiscard]] Request parseCommandLine(int argc, const char* const* argv);

}  // namespace planverify::tools
