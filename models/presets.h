// models/presets.h: the machines built into the binary, from the files in models/presets/.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/topology.h"

namespace planverify::models {

[[nodiscard]] std::vector<std::string> presetNames();

/// Throws std::invalid_argument, naming the choices.
[[nodiscard]] Machine presetMachine(std::string_view name);

/// Throws std::invalid_argument, naming the choices, or if the nodes cannot hold the ranks.
[[nodiscard]] Topology makePreset(std::string_view name, std::size_t ranks,
                                  std::optional<std::size_t> nodes = std::nullopt);

}  // namespace planverify::models
