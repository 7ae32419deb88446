#include "models/presets.h"

#include <fmt/format.h>

#include <stdexcept>

namespace planverify::models {
namespace {

struct PresetFile {
  std::string_view name;
  std::string_view text;
};

constexpr PresetFile kPresetFiles[] = {
#include "preset_files.inc"
};

}  // namespace

std::vector<std::string> presetNames() {
  std::vector<std::string> names;
  for (const PresetFile& file : kPresetFiles) names.emplace_back(file.name);
  return names;
}

Topology makePreset(std::string_view name, std::size_t ranks, std::optional<std::size_t> nodes) {
  for (const PresetFile& file : kPresetFiles) {
    if (file.name == name) return {parseMachine(file.text), ranks, nodes};
  }
  throw std::invalid_argument(
      fmt::format("there is no machine '{}'; the choices are {}", name, fmt::join(presetNames(), ", ")));
}

}  // namespace planverify::models
