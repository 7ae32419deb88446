// models/text_file.h: gets the text of a file, however it was saved.
#pragma once

#include <string>
#include <string_view>

#include "models/units.h"

namespace planverify::models {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// Drops a byte-order mark. If the mark is UTF-16's, as PowerShell's `>` writes it, converts the rest.
[[nodiscard]] std::string asUtf8(std::string text);

/// Reads a file or pipe, or standard input for `-`, unpacking gzip, as UTF-8. Throws std::invalid_argument,
/// with the file's name, as soon as it turns out binary or longer than `limit`.
[[nodiscard]] std::string readTextFile(const std::string& path, Bytes limit);

/// As a terminal would show it: UTF-8 without colour codes, with `\n` for each kind of line end and a space
/// for a no-break one. Throws LineError if it is binary.
[[nodiscard]] std::string asShown(std::string_view saved);

/// The same with a space for each tab, which YAML forbids and editors put in JSON.
[[nodiscard]] std::string cleaned(std::string_view saved);

}  // namespace planverify::models
