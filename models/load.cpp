#include "models/load.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/import/import.h"
#include "models/machine_file.h"
#include "models/presets.h"
#include "models/text_file.h"

namespace planverify::models {
namespace {

namespace fs = std::filesystem;
using Base = std::optional<std::string>;

constexpr Bytes kLargestFile{16 * kMiB};
constexpr int kLongestChain = 8;
constexpr std::string_view kStandIn = "h100-ndv5";

std::string contentOf(const fs::path& file) {
  if (std::error_code error; file != "-" && !fs::exists(file, error) && !error) {
    throw std::invalid_argument(fmt::format("there is no machine or file '{}'; the presets are {}",
                                            file.native(), fmt::join(presetNames(), ", ")));
  }
  return readTextFile(file, kLargestFile);
}

/// What a file that extends nothing starts from: plausible costs, all assumed, and no special abilities.
Machine blankMachine() {
  Machine machine = presetMachine(kStandIn);
  assumeParameters(machine);
  setParameter(machine, {"switch.reduction", "none"});
  for (const char* name : {"link.fan_cost", "mscclpp.move", "msccl.posting_threads", "msccl.packet_cost"})
    setParameter(machine, {name, "none"});
  machine.description.clear();
  machine.nvlinks = 0;
  return machine;
}

Machine load(const fs::path& folder, const std::string& name, const Base& base, int depth);

Machine readOwnFormat(const Entry& document, const fs::path& file, int depth) {
  Machine blank = blankMachine();
  blank.name = file.stem();
  return readMachine(document, file.filename(), blank, [&](const std::string& name, const Base& base) {
    if (depth == kLongestChain)
      throw std::invalid_argument("the files extend each other in a circle, or over 8 deep; end in a preset");
    return load(file.parent_path(), name, base, depth + 1);
  });
}

/// YAML takes a second for each MiB, so a long file of another kind, such as a plan, is left unparsed.
Entry parseIfPromising(const std::string& text) {
  const bool isPromising = std::ssize(text) < 64 * kKiB || text.find("schema") != std::string::npos ||
                           text.find("npus_count") != std::string::npos;
  return isPromising ? parseYaml(text) : Entry{};
}

/// The format is told from the content.
Machine parseClean(const std::string& text, const fs::path& file, const Base& base, int depth) {
  Import import(file, base);
  if (trimmed(text).starts_with('<')) {
    readNcclXml(text, import);
  } else if (isRocmSmi(text)) {
    readRocmSmi(text, import);
  } else if (isDeviceMatrix(text)) {
    readDeviceMatrix(text, import);
  } else if (isSimAi(text)) {
    readSimAi(text, import);
  } else if (const Entry document = parseIfPromising(text); document.find("npus_count") != nullptr) {
    readAstraSim(document, import);
  } else if (document.type != Entry::Type::Map) {
    document.fail(
        "this is no machine file, NCCL topology XML, output of nvidia-smi, rocm-smi or xpu-smi, or "
        "network of ASTRA-sim or SimAI; give one of those");
  } else if (base) {
    document.fail("a base completes only another tool's file; write extends in this one");
  } else {
    return readOwnFormat(document, file, depth);
  }
  return Entry{}.here([&] { return std::move(import).finish(); });
}

Machine parse(std::string_view text, const fs::path& file, const Base& base, int depth) {
  try {
    return parseClean(cleaned(text), file, base, depth);
  } catch (const LineError& error) {
    throw std::invalid_argument(fmt::format("{}:{}: {}", file.native(), error.line, error.what()));
  }
}

Machine load(const fs::path& folder, const std::string& name, const Base& base, int depth) {
  const std::vector<std::string> presets = presetNames();
  if (std::ranges::find(presets, lowerCase(name)) == presets.end())
    return parse(contentOf(folder / name), folder / name, base, depth);
  if (base) throw std::invalid_argument(fmt::format("{} is a preset and needs no base", name));
  return presetMachine(lowerCase(name));
}

}  // namespace

Machine loadMachine(const std::string& nameOrFile, const Base& base) { return load({}, nameOrFile, base, 0); }

Machine parseMachine(std::string_view text, const fs::path& file, const Base& base) {
  return parse(text, file, base, 0);
}

}  // namespace planverify::models
