// plans/mscclpp/json_syntax.h: says where and why a text is not JSON.
#pragma once

#include <string_view>

#include "plans/source.h"

namespace planverify::plans::mscclpp {

/// Throws InputError for a text that simdjson refused with `reason`; simdjson gives no position for most
/// errors.
[[noreturn]] void failAtSyntaxError(const Source& source, std::string_view reason);

}  // namespace planverify::plans::mscclpp
