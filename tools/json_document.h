// tools/json_document.h: the frame of every JSON report.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace planverify::tools {

using Json = nlohmann::ordered_json;

/// The fields after the schema's number, as text.
[[nodiscard]] std::string document(const Json& fields);

}  // namespace planverify::tools
