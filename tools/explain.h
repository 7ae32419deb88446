// tools/explain.h: what each kind of finding means and how to mend it.
#pragma once

#include <string_view>

#include "plans/finding.h"

namespace planverify::tools {

[[nodiscard]] std::string_view explanationOf(plans::Kind kind);

}  // namespace planverify::tools
