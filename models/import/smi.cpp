// The matrices that nvidia-smi, rocm-smi and the two xpu-smi print.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "models/import/import.h"
#include "models/presets.h"

namespace planverify::models {
namespace {

using Words = std::vector<std::string>;

constexpr std::size_t kMostColumns = 1024;

/// `GPU 0/1` is one word.
Words cellsOf(std::string_view line) {
  Words cells;
  for (const std::string_view word : words(line, " |")) {
    if (!cells.empty() && cells.back() == "GPU" && word.find('/') != std::string_view::npos) {
      cells.back().append(" ").append(word);
    } else {
      cells.emplace_back(word);
    }
  }
  return cells;
}

std::optional<std::uint16_t> numberAfter(std::string_view prefix, std::string_view word) {
  return word.starts_with(prefix) ? toNumber<std::uint16_t>(word.substr(prefix.size())) : std::nullopt;
}

bool isDevice(std::string_view name) {
  return numberAfter("GPU", name) || numberAfter("XPU", name) || name.starts_with("GPU ");
}

bool isHeader(std::string_view line) {
  line = trimmed(line);
  return (line.starts_with("GPU") || line.starts_with("XPU")) && isDevice(cellsOf(line).front());
}

/// A header and the rows under it. Every device has a row; a NIC need not.
struct Matrix {
  struct Row {
    std::size_t line = 0;  ///< 0 if there is no such row.
    Words cells;
    std::string affinity;
  };

  Matrix(std::span<const std::string_view> lines, std::size_t header) {
    for (const std::string& name : cellsOf(lines[header])) {
      if (name == "CPU" || name == "NUMA" || name == "GPU") break;
      if (indexOf(name) < names.size() || names.size() == kMostColumns)
        throw LineError(header + 1,
                        "the header repeats a name or has over 1,024; give the tool's output as printed");
      names.push_back(name);
    }
    rows.resize(names.size());
    for (std::size_t line = header + 1; line < lines.size() && !trimmed(lines[line]).starts_with('='); ++line)
      addRow(cellsOf(lines[line]), line + 1);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (rows[i].line == 0 && isDevice(names[i]))
        throw LineError(header + 1, fmt::format("{} has no row; give the whole matrix", inQuotes(names[i])));
    }
  }

  [[nodiscard]] std::size_t indexOf(const std::string& name) const {
    return std::ranges::find(names, name) - names.begin();
  }

  void addRow(const Words& cells, std::size_t line) {
    if (cells.empty()) return;
    const std::size_t index = indexOf(cells.front());
    if (index == names.size() && !isDevice(cells.front())) return;
    if (index == names.size() || rows[index].line != 0 || cells.size() <= names.size()) {
      throw LineError(line,
                      fmt::format("the row {} is repeated, has no column or has fewer than {} cells; give "
                                  "the matrix once, with no lines wrapped",
                                  inQuotes(cells.front()), names.size()));
    }
    const auto end = cells.begin() + 1 + static_cast<std::ptrdiff_t>(names.size());
    rows[index] = {line, {cells.begin() + 1, end}, fmt::format("{}", fmt::join(end, cells.end(), " "))};
  }

  Words names;
  std::vector<Row> rows;
};

/// What a matrix says of one pair.
struct Bond {
  std::int64_t links = 0;  ///< Direct ones, of the devices' own fabric.
  bool withinCard = false;
  Reach reach = Reach::Unknown;
  friend bool operator==(const Bond&, const Bond&) = default;
};

using BondReader = std::function<Bond(std::size_t row, std::size_t column)>;

/// Both halves of a matrix should agree. Where they do not, the weaker bond holds.
std::vector<std::vector<Bond>> readBonds(const Matrix& matrix, const BondReader& read,
                                         std::vector<std::pair<std::size_t, std::string>>& disagreements) {
  std::vector<std::vector<Bond>> bonds(matrix.names.size(), std::vector<Bond>(matrix.names.size()));
  for (std::size_t i = 0; i < bonds.size(); ++i) {
    for (std::size_t j = i + 1; j < bonds.size(); ++j) {
      const Matrix::Row& first = matrix.rows[i];
      const Matrix::Row& second = matrix.rows[j];
      if (first.line == 0 && second.line == 0) continue;
      const Bond there = first.line != 0 ? read(i, j) : read(j, i);
      const Bond back = second.line != 0 ? read(j, i) : there;
      const bool keepsBack = std::pair(back.links, there.reach) < std::pair(there.links, back.reach);
      bonds[i][j] = bonds[j][i] = keepsBack ? back : there;
      if (there == back) continue;
      disagreements.emplace_back(
          first.line, fmt::format("{0} says {2} for {1}, but {1} says {3} for {0}; the weaker is taken",
                                  matrix.names[i], matrix.names[j], first.cells[j], second.cells[i]));
    }
  }
  return bonds;
}

/// The devices and NICs of a matrix, and what joins them.
class Board {
 public:
  Board(const Matrix& matrix, const BondReader& read) : bonds_(readBonds(matrix, read, disagreements_)) {
    std::uint32_t nics = 0;
    for (std::size_t i = 0; i < matrix.names.size(); ++i) {
      const bool device = isDevice(matrix.names[i]);
      parts_.push_back(device ? Part{0, PartKind::Device, deviceCount_++} : Part{0, PartKind::Nic, nics++});
      affinities_.push_back(matrix.rows[i].affinity);
    }
  }

  template <class Visit>
  void forEachDevicePair(Visit visit) const {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      for (std::size_t j = i + 1; j < parts_.size(); ++j) {
        if (parts_[i].kind == PartKind::Device && parts_[j].kind == PartKind::Device)
          visit(parts_[i], parts_[j], bonds_[i][j]);
      }
    }
  }

  [[nodiscard]] std::uint32_t deviceCount() const { return deviceCount_; }
  void setAffinity(std::size_t index, std::string_view affinity) { affinities_.at(index) = affinity; }

  /// The most direct links that one device has, and that one pair has.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> mostLinks() const {
    std::vector<std::int64_t> ofDevice(deviceCount_);
    std::int64_t ofPair = 0;
    forEachDevicePair([&](Part a, Part b, const Bond& bond) {
      ofDevice[a.number] += bond.links;
      ofDevice[b.number] += bond.links;
      ofPair = std::max(ofPair, bond.links);
    });
    return {std::ranges::max(ofDevice), ofPair};
  }

  [[nodiscard]] bool allPairsHave(std::int64_t links) const {
    bool all = true;
    forEachDevicePair([&](Part, Part, const Bond& bond) { all &= bond.links == links; });
    return all;
  }

  void addHostLinks(Import& import) const {
    for (const auto& [line, message] : disagreements_) import.warn(line, message);
    addPcieTree(import, parts_, [&](std::size_t i, std::size_t j) {
      const bool shareSocket = parts_[i].kind == PartKind::Device && parts_[j].kind == PartKind::Device &&
                               affinities_[i] == affinities_[j];
      return bonds_[i][j].reach == Reach::Unknown && shareSocket ? Reach::Socket : bonds_[i][j].reach;
    });
  }

 private:
  std::vector<std::pair<std::size_t, std::string>> disagreements_;
  std::vector<std::vector<Bond>> bonds_;
  std::vector<Part> parts_;
  Words affinities_;
  std::uint32_t deviceCount_ = 0;
};

[[noreturn]] void refuseCell(const Matrix& matrix, std::size_t row, std::size_t column,
                             std::string_view expected) {
  throw LineError(matrix.rows[row].line,
                  fmt::format("{} from {} to {} is not {}; run the tool again, or write a machine file",
                              inQuotes(matrix.rows[row].cells[column]), inQuotes(matrix.names[row]),
                              inQuotes(matrix.names[column]), expected));
}

Bond bondInCell(const Matrix& matrix, std::size_t row, std::size_t column) {
  constexpr std::int64_t kLanesPerXeLink = 4;
  static const std::map<std::string_view, Bond> kWords{{"PIX", {.reach = Reach::OneSwitch}},
                                                       {"PXB", {.reach = Reach::Switches}},
                                                       {"PHB", {.reach = Reach::Socket}},
                                                       {"NODE", {.reach = Reach::Socket}},
                                                       {"SYS", {.reach = Reach::OtherSocket}},
                                                       {"SOC", {.reach = Reach::OtherSocket}},
                                                       {"MDF", {1, true}},
                                                       {"XL", {1}},
                                                       {"XL*", {}}};
  const std::string& cell = matrix.rows[row].cells[column];
  if (kWords.contains(cell)) return kWords.at(cell);
  if (const auto links = numberAfter("NV", cell)) return {*links};
  if (const auto lanes = numberAfter("XL", cell)) return {(*lanes + kLanesPerXeLink - 1) / kLanesPerXeLink};
  refuseCell(matrix, row, column, "a kind of link, such as NV4, XL, PIX or SYS");
}

void addNvlinks(const Board& board, Import& import) {
  constexpr std::int64_t kMostNvlinks = 18;
  const auto [ofDevice, ofPair] = board.mostLinks();
  const auto& chosen = import.chosenBase();
  // Behind a switch every pair shows all of a GPU's links, which would be too many if each pair had its own.
  const bool isSwitch = board.deviceCount() > 2 && board.allPairsHave(ofPair) &&
                        ofDevice > (chosen && chosen->nvlinks > 0 ? chosen->nvlinks : kMostNvlinks);
  const std::int64_t links = isSwitch ? ofPair : ofDevice;
  import.start("nvidia-smi",
               links == 0    ? "pcie-rtx"
               : links <= 6  ? "dgx1-v100"
               : links <= 12 ? "a100-ndv4"
                             : "h100-ndv5",
               fmt::format("a GPU has {} NVLinks", links));
  const Machine& machine = import.machine;
  const std::int64_t inBase =
      machine.wiring == Wiring::Switch ? std::max<std::int64_t>(machine.nvlinks, 1) : 1;
  if (const std::int64_t inLink = isSwitch ? links : 1; links > 0 && inLink != inBase) {
    setParameter(
        import.machine,
        {"link.bandwidth", fmt::format("{}x", static_cast<double>(inLink) / static_cast<double>(inBase)),
         Provenance::Assumed, fmt::format("{} of the NVLinks of {}", inLink, machine.name)});
  }
  if (isSwitch) {
    import.fillIn(fmt::format("NV{0} on every pair is read as {0} links from each GPU to a switch", links));
    return import.layout.addStar(numberedParts(PartKind::Device, board.deviceCount()), {0, PartKind::Switch});
  }
  board.forEachDevicePair([&](Part a, Part b, const Bond& bond) {
    if (bond.links > 0) import.link({a, b, bond.links});
  });
}

void addXpuLinks(const Board& board, bool isIntel, Import& import) {
  import.start(isIntel ? "xpu-smi-intel" : "xpu-smi-kunlun", isIntel ? "intel-max" : "kunlun-p800",
               "the matrix is of that maker's tool");
  const std::optional<Rate> betweenTiles = presetMachine("intel-max").layout.wires.front().bandwidth;
  board.forEachDevicePair([&](Part a, Part b, const Bond& bond) {
    if (bond.links > 0) import.link({a, b, bond.links, bond.withinCard ? betweenTiles : std::nullopt});
  });
  if (isIntel) {
    import.fillIn(
        fmt::format("Every 4 lanes of Xe Link count as one link, and the tiles of a card exchange {}",
                    toString(*betweenTiles)));
  }
}

/// The sections of `rocm-smi --showtopo`.
struct RocmSections {
  static constexpr unsigned kWeightPerHop = 15;

  explicit RocmSections(std::span<const std::string_view> lines) {
    std::optional<Matrix>* section = nullptr;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const auto mentions = [&](std::string_view text) {
        return lines[i].find(text) != std::string_view::npos;
      };
      if (trimmed(lines[i]).starts_with('=')) {
        section = mentions("Weight") ? &weights
                  : mentions("Hops") ? &hops
                  : mentions("Type") ? &types
                                     : nullptr;
      } else if (section != nullptr && lowerCase(trimmed(lines[i])).starts_with("error")) {
        throw LineError(i + 1,
                        "rocm-smi could not read the links here; run it on devices that are not "
                        "partitioned, or write a machine file");
      } else if (section != nullptr && isHeader(lines[i])) {
        const Matrix& matrix = std::exchange(section, nullptr)->emplace(lines, i);
        if (matrix.names != any().names || (weights && matrix.names != weights->names) ||
            (hops && matrix.names != hops->names))
          throw LineError(i + 1, "the sections list different GPUs; give the output of one run");
      } else if (const auto cells = words(lines[i], " []:"); cells.size() == 6 && cells[4] == "Node") {
        if (const auto gpu = toNumber<std::size_t>(cells[1])) numaNodes[*gpu] = cells[5];
      }
    }
    if (!weights && !hops && !types)
      throw LineError(1, "there is no matrix of links; give the whole output of rocm-smi --showtopo");
  }

  [[nodiscard]] const Matrix& any() const { return types ? *types : hops ? *hops : *weights; }

  static std::optional<unsigned> numberAt(const std::optional<Matrix>& matrix, std::size_t row,
                                          std::size_t column) {
    if (!matrix) return std::nullopt;
    if (const auto number = toNumber<unsigned>(matrix->rows[row].cells[column])) return number;
    refuseCell(*matrix, row, column, "a number");
  }

  [[nodiscard]] Bond bondAt(std::size_t row, std::size_t column) const {
    const std::optional<unsigned> weight = numberAt(weights, row, column);
    const std::optional<unsigned> hopClass = numberAt(hops, row, column);
    bool isXgmi = hopClass ? hopClass == 1 : weight.value_or(0) % kWeightPerHop == 0;
    if (types) {
      const std::string& type = types->rows[row].cells[column];
      if (type != "XGMI" && type != "PCIE") refuseCell(*types, row, column, "XGMI or PCIE");
      isXgmi = type == "XGMI";
    }
    if (isXgmi) return {weight.value_or(0) <= kWeightPerHop ? 1 : 0};
    return {.reach = !hopClass ? Reach::Unknown : hopClass <= 2 ? Reach::Socket : Reach::OtherSocket};
  }

  std::optional<Matrix> weights;
  std::optional<Matrix> hops;
  std::optional<Matrix> types;
  std::map<std::size_t, std::string_view> numaNodes;
};

}  // namespace

bool isRocmSmi(std::string_view text) {
  return std::ranges::any_of(split(text, '\n'), [](std::string_view line) {
    return trimmed(line).starts_with('=') &&
           (line.find("ROCm") != std::string_view::npos || line.find("two GPUs") != std::string_view::npos);
  });
}

bool isDeviceMatrix(std::string_view text) { return std::ranges::any_of(split(text, '\n'), isHeader); }

void readDeviceMatrix(std::string_view text, Import& import) {
  const std::vector<std::string_view> lines = split(text, '\n');
  const Matrix matrix(lines, std::ranges::find_if(lines, isHeader) - lines.begin());
  for (std::size_t i = 0; i < matrix.rows.size(); ++i) {
    const Matrix::Row& row = matrix.rows[i];
    if (row.line != 0 && row.cells[i] != "X" && row.cells[i] != "S")
      refuseCell(matrix, i, i, "X, for itself");
  }
  const Board board(matrix,
                    [&](std::size_t row, std::size_t column) { return bondInCell(matrix, row, column); });
  if (numberAfter("GPU", matrix.names.front())) {
    addNvlinks(board, import);
  } else {
    addXpuLinks(board, matrix.names.front().starts_with("GPU"), import);
  }
  board.addHostLinks(import);
}

void readRocmSmi(std::string_view text, Import& import) {
  const std::vector<std::string_view> lines = split(text, '\n');
  const RocmSections sections(lines);
  if (!std::ranges::all_of(sections.any().names, isDevice))
    throw LineError(1, "a column is no GPU; give the output of rocm-smi --showtopo as printed");
  Board board(sections.any(),
              [&](std::size_t row, std::size_t column) { return sections.bondAt(row, column); });
  for (const auto& [gpu, numaNode] : sections.numaNodes) {
    if (gpu < board.deviceCount()) board.setAffinity(gpu, numaNode);
  }
  const bool isMesh = board.allPairsHave(1);
  import.start("rocm-smi", isMesh ? "mi300x" : "mi250x",
               isMesh ? "all GPUs are linked by xGMI" : "the GPUs form no full xGMI mesh");
  if (!sections.weights) import.fillIn("With no weights, every xGMI pair is taken to be linked directly");
  const std::vector<Wire> inBase = import.machine.layout.wires;
  board.forEachDevicePair([&](Part a, Part b, const Bond& bond) {
    if (bond.links == 0) return;
    const auto same =
        std::ranges::find_if(inBase, [&](const Wire& wire) { return wire.a == a && wire.b == b; });
    import.link({a, b, same == inBase.end() ? 1 : same->count});
    import.fillIn("A pair has as many xGMI links as on the preset, or else one");
  });
  board.addHostLinks(import);
}

}  // namespace planverify::models
