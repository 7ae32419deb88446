// tools/output.h: writes to the terminal and to files, and notices when that fails.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace planverify::tools {

using Sink = std::function<void(std::string_view)>;

/// From here on, Ctrl-C and its like remove unfinished files before they end the process. A closed pipe, or a
/// cap on file size, fails the write and is reported like a full disk. std::terminate for lack of memory is
/// an error like any other.
void handleSignals();

/// Writes to standard output at once. Throws std::system_error, as for a closed pipe or a full disk.
void print(std::string_view text);

/// Sends what print() gets to standard error, so that standard output can carry a file.
void printToStandardError();

/// Writes one line to standard error.
void printDiagnostic(std::string_view line);

/// Replaces a file with what `produce` writes, or throws and leaves it as it was. Links, owner and
/// permissions stay. A device, a pipe, an open descriptor such as /dev/stdout, and `-` are written to in
/// place.
void writeFile(const std::filesystem::path& path, const std::function<void(const Sink&)>& produce);

/// Escapes control characters and invalid UTF-8, so that users' text cannot steer a terminal or forge a line.
[[nodiscard]] std::string printable(std::string_view text);

}  // namespace planverify::tools
