#include "models/load.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "models/import/import.h"
#include "models/machine_file.h"
#include "models/presets.h"

namespace planverify::models {
namespace {

namespace fs = std::filesystem;
using Base = std::optional<std::string>;

constexpr std::size_t kLargestFile = 16 * kMiB;
constexpr int kLongestChain = 8;
constexpr std::string_view kStandIn = "h100-ndv5";

/// Drops a byte-order mark, terminal escapes and carriage returns, and makes every kind of blank a space.
std::string cleaned(std::string_view text) {
  if (text.find('\0') != std::string_view::npos)
    throw LineError(1, "the file holds zero bytes, as UTF-16 does; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::string clean;
  clean.reserve(text.size());
  while (!text.empty()) {
    std::size_t length = 1;
    if (text.starts_with("\x1B[")) {
      length = std::min(text.find_first_not_of("0123456789;?", 2), text.size() - 1) + 1;
    } else if (text.starts_with("\xC2\xA0")) {
      length = 2;
      clean += ' ';
    } else if (!text.starts_with("\r\n")) {
      clean += text[0] == '\t' ? ' ' : text[0] == '\r' ? '\n' : text[0];
    }
    text.remove_prefix(length);
  }
  return clean;
}

std::string contentOf(const fs::path& file) {
  std::ifstream in(file, std::ios::binary);
  if (!in && errno == ENOENT) {
    throw std::invalid_argument(fmt::format("there is no machine or file '{}'; the presets are {}",
                                            file.native(), fmt::join(presetNames(), ", ")));
  }
  std::string text;
  for (std::array<char, 65'536> buffer{}; in && text.size() <= kLargestFile;)
    text.append(buffer.data(), in.read(buffer.data(), buffer.size()).gcount());
  if (text.size() > kLargestFile) {
    throw std::invalid_argument(
        fmt::format("{} is over the limit of 16 MiB; check that it is the machine you meant", file.native()));
  }
  if (!in.eof())
    throw std::invalid_argument(fmt::format("cannot read {}: {}", file.native(), std::strerror(errno)));
  return text;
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
  } else if (const Entry document = parseYaml(text); document.find("npus_count") != nullptr) {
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
