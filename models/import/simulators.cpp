// The network files of ASTRA-sim and SimAI.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "models/import/import.h"

namespace planverify::models {
namespace {

enum class Arrangement : std::uint8_t { Ring, FullyConnected, Switch };

struct Dimension {
  Arrangement arrangement{};
  std::int64_t length = 0;
  Wire like;
};

double numberIn(const Entry& entry, double lowest) {
  const double number = toNumber<double>(entry.text()).value_or(NAN);
  if (!(number >= lowest && number <= 1e9)) {
    entry.fail(
        fmt::format("{} holds {}; give a number from {} to 1e9", entry.key, inQuotes(entry.text()), lowest));
  }
  return number;
}

std::string inGibibytes(Rate rate) { return fmt::format("{} GiB/s", rate.bytesPerSecond / kGiB); }

std::vector<Dimension> readDimensions(const Entry& file) {
  constexpr std::array<std::string_view, 3> kArrangements{"Ring", "FullyConnected", "Switch"};
  const Entry& counts = file.at("npus_count");
  std::vector<Dimension> dimensions(counts.childrenOf(Entry::Type::List).size());
  if (dimensions.empty()) counts.fail("npus_count is empty; give one entry for each dimension");
  double devices = 1;
  for (std::size_t i = 0; i < dimensions.size(); ++i) {
    const auto entryIn = [&](std::string_view key) -> const Entry& {
      if (file.at(key).childrenOf(Entry::Type::List).size() != dimensions.size())
        file.at(key).fail(fmt::format("{} needs {} entries, as npus_count has", key, dimensions.size()));
      return file.at(key).children[i];
    };
    const Entry& kind = entryIn("topology");
    const double length = numberIn(counts.children[i], 2);
    devices *= length;
    if (length != std::floor(length) || devices > kMostPartsOfAKind)
      counts.fail(
          fmt::format("npus_count takes whole numbers, with a product of at most {}", kMostPartsOfAKind));
    dimensions[i] = {idAt<Arrangement>(kind.here([&] { return positionAmong(kArrangements, kind.text()); })),
                     std::llround(length),
                     {.bandwidth = Rate{numberIn(entryIn("bandwidth"), 1e-3) * kGiB},
                      .latency = Duration(std::llround(numberIn(entryIn("latency"), 0) * 1e3))}};
  }
  return dimensions;
}

class SimAiReader {
 public:
  SimAiReader(std::string_view text, Import& import) : lines_(split(text, '\n')), import_(import) {}

  void read() {
    const std::vector<std::string_view> header = nextLine();
    const std::size_t headerLine = line_;
    idCount_ = number(header[0]);
    perServer_ = number(header[1]);
    if (perServer_ == 0) fail("a server needs at least 1 GPU");
    const std::size_t linkCount = number(header[4]);
    readSwitches(number(header[2]), number(header[3]));
    start(header.size() > 5 ? header[5] : "");
    if (number(header[2]) == 0 && std::exchange(perServer_, 1) > 1)
      import_.fillIn("With no NVSwitch, each GPU is a node of its own");

    std::size_t links = 0;
    for (auto fields = nextLine(); !fields.empty(); fields = nextLine(), ++links) readLink(fields);
    line_ = headerLine;
    if (links != linkCount)
      fail(
          fmt::format("this line announces {} links and the file has {}; make them agree", linkCount, links));
    const std::size_t linked = import_.layout.partsOf(PartKind::Device).size();
    if (linked + switchIds_.size() != idCount_) {
      fail(fmt::format("this line announces {} GPUs and links reach {}; make them agree",
                       idCount_ - switchIds_.size(), linked));
    }
    import_.adoptValues();
  }

 private:
  [[noreturn]] void fail(const std::string& message) const { throw LineError(line_, message); }

  std::vector<std::string_view> nextLine() {
    std::vector<std::string_view> fields;
    while (fields.empty() && line_ < lines_.size()) fields = words(lines_[line_++]);
    return fields;
  }

  [[nodiscard]] std::uint32_t number(std::string_view field) const {
    if (const auto value = toNumber<std::uint32_t>(field)) return *value;
    fail(fmt::format("{} is not a whole number", inQuotes(field)));
  }

  [[nodiscard]] std::uint32_t id(std::string_view field) const {
    if (number(field) >= idCount_)
      fail(fmt::format("id {} is beyond the {} that line 1 announces", field, idCount_));
    return number(field);
  }

  void readSwitches(std::size_t nvSwitches, std::size_t networkSwitches) {
    std::uint32_t nets = 0;
    for (const std::string_view field :
         nvSwitches + networkSwitches == 0 ? std::vector<std::string_view>{} : nextLine()) {
      const bool isNvSwitch = switchIds_.size() < nvSwitches;
      if (!switches_
               .try_emplace(id(field),
                            isNvSwitch ? std::nullopt : std::optional(Part{0, PartKind::Net, nets++}))
               .second)
        fail(fmt::format("switch {} is listed twice; keep one", field));
      switchIds_.push_back(id(field));
    }
    if (switchIds_.size() != nvSwitches + networkSwitches) {
      fail(fmt::format("{} switches are announced and {} listed; make them agree",
                       nvSwitches + networkSwitches, switchIds_.size()));
    }
    if (std::max<std::size_t>(idCount_ - switchIds_.size(), nets) > kMostPartsOfAKind)
      fail(fmt::format("the limit is {} GPUs and as many switches", kMostPartsOfAKind));
    std::ranges::sort(switchIds_);
  }

  void start(std::string_view gpuType) {
    static const std::map<std::string, std::string_view> kPresets{
        {"v100", "dgx1-v100"}, {"a100", "a100-ndv4"}, {"a800", "a100-ndv4"}, {"h100", "h100-ndv5"},
        {"h800", "h100-ndv5"}, {"h20", "h100-ndv5"},  {"h200", "h200"},      {"b200", "b200"}};
    const auto preset = kPresets.find(lowerCase(gpuType));
    import_.start("simai", preset == kPresets.end() ? "a100-ndv4" : preset->second,
                  fmt::format("its GPU type is {}{}", inQuotes(gpuType),
                              preset == kPresets.end() ? ", which no preset has" : ""));
  }

  /// Nothing for an NVSwitch that no link has yet tied to a server.
  [[nodiscard]] std::optional<Part> partOf(std::uint32_t id) const {
    if (const auto found = switches_.find(id); found != switches_.end()) return found->second;
    const std::uint32_t gpu = id - (std::ranges::lower_bound(switchIds_, id) - switchIds_.begin());
    return Part{gpu / perServer_, PartKind::Device, gpu % perServer_};
  }

  void readLink(const std::vector<std::string_view>& fields) {
    if (fields.size() != 5) fail("a link is: id id rate delay error_rate, such as 0 8 400Gbps 0.0005ms 0");
    std::array ids{id(fields[0]), id(fields[1])};
    if (ids[0] == ids[1]) fail("this links an id to itself; name two different ones");
    if (!partOf(ids[0])) std::swap(ids[0], ids[1]);
    const std::optional<Part> first = partOf(ids[0]);
    if (!partOf(ids[1]) && first && !first->inNetwork())
      switches_[ids[1]] = Part{first->node, PartKind::Switch, nvSwitchesOn_[first->node]++};
    if (!partOf(ids[1])) fail("this NVSwitch has no GPU yet; list its links to GPUs first");
    Wire wire{*first, *partOf(ids[1])};
    if (wire.leavesNode() && (wire.a.kind == PartKind::Switch || wire.b.kind == PartKind::Switch))
      fail("an NVSwitch serves one server; raise the GPUs per server in line 1 to its size");
    try {
      wire.bandwidth = parseRate(fields[2]);
      wire.latency = parseDuration(fields[3]);
    } catch (const std::invalid_argument& error) {
      fail(error.what());
    }
    if (toNumber<double>(fields[4]) != 0.0) import_.warn(line_, "the link's error rate is ignored");
    import_.link(wire);
  }

  std::vector<std::string_view> lines_;
  Import& import_;
  std::size_t line_ = 0;  ///< The latest that was read, from 1.
  std::uint32_t idCount_ = 0;
  std::uint32_t perServer_ = 0;
  std::map<std::uint32_t, std::optional<Part>> switches_;
  std::vector<std::uint32_t> switchIds_;
  std::map<std::uint32_t, std::uint32_t> nvSwitchesOn_;
};

}  // namespace

void readAstraSim(const Entry& file, Import& import) {
  const std::vector<Dimension> dimensions = readDimensions(file);
  import.start("astra-sim", "h100-ndv5", "the file names no device");
  if (!import.chosenBase()) setParameter(import.machine, {"switch.reduction", "none"});
  if (dimensions.size() > 1)
    import.fillIn("The first dimension is a node, whose devices can map each other's memory");

  const std::size_t perNode = dimensions.front().length;
  std::size_t devices = 1;
  for (const Dimension& dimension : dimensions) devices *= dimension.length;
  std::size_t stride = 1;
  std::uint32_t switches = 0;
  for (const auto& [arrangement, length, like] : dimensions) {
    for (std::size_t first = 0; first < devices; ++first) {
      if (first / stride % length != 0) continue;
      std::vector<Part> group;
      for (std::size_t device = first; device < first + length * stride; device += stride)
        group.push_back(
            {idAt<std::uint32_t>(device / perNode), PartKind::Device, idAt<std::uint32_t>(device % perNode)});
      if (arrangement == Arrangement::Ring) import.layout.addTorus(group, {&length, 1}, like);
      if (arrangement == Arrangement::FullyConnected) import.layout.addMesh(group, like);
      if (arrangement == Arrangement::Switch) {
        import.layout.addStar(
            group, stride == 1 ? Part{group[0].node, PartKind::Switch} : Part{0, PartKind::Net, switches++},
            like);
      }
    }
    stride *= length;
  }
  import.layout.devicesForward = dimensions.size() > 2;
  import.adoptValues(inGibibytes);
}

bool isSimAi(std::string_view text) {
  text = trimmed(text);
  const std::vector<std::string_view> fields = words(text.substr(0, text.find('\n')));
  return (fields.size() == 5 || fields.size() == 6) && toNumber<std::uint64_t>(fields[0]) &&
         toNumber<std::uint64_t>(fields[1]);
}

void readSimAi(std::string_view text, Import& import) { SimAiReader(text, import).read(); }

}  // namespace planverify::models
