#include "models/presets.h"

#include <fmt/format.h>

#include <stdexcept>

#include "models/machine_file.h"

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

Machine presetMachine(std::string_view name) {
  for (const PresetFile& file : kPresetFiles) {
    if (file.name != name) continue;
    return readMachine(
        parseBuiltInJson(file.text), std::string(name), {},
        [](const std::string& extended, const auto& /*base*/) { return presetMachine(extended); });
  }
  throw std::invalid_argument(
      fmt::format("there is no machine '{}'; the choices are {}", name, fmt::join(presetNames(), ", ")));
}

Topology makePreset(std::string_view name, std::size_t ranks, std::optional<std::size_t> nodes) {
  return {presetMachine(name), ranks, nodes};
}

}  // namespace planverify::models
