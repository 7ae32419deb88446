// models/load.h: gets a machine from a preset's name or from a file in any format that is read.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "models/machine.h"

namespace planverify::models {

/// A preset's name wins over a file's. `base` names the preset that completes another tool's file.
/// Throws std::invalid_argument, with the file and line.
[[nodiscard]] Machine loadMachine(const std::string& nameOrFile, const std::optional<std::string>& base = {});

/// The same for the text of a file. Its name gives the machine's, and the folder of any file that it extends.
[[nodiscard]] Machine parseMachine(std::string_view text, const std::filesystem::path& file = "machine",
                                   const std::optional<std::string>& base = {});

}  // namespace planverify::models
