// NCCL's and RCCL's topology XML, at the rates that those libraries plan with.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <pugixml.hpp>

#include "models/fabric.h"
#include "models/import/import.h"

namespace planverify::models {
namespace {

using Element = pugi::xml_node;

constexpr int kDeepest = 64;
constexpr std::int64_t kMostNvlinks = 18;
constexpr double kFastestPort = 400;  ///< In GB/s.

Rate gigabytes(double count) { return {count * 1e9}; }
std::string_view textOf(Element element, const char* attribute) {
  return element.attribute(attribute).value();
}
bool isGpuClass(std::string_view code) { return code.starts_with("0x03") || code.starts_with("0x120000"); }

/// The libraries take any speed that they do not know for PCIe 3.
std::optional<double> gigabytesPerLane(std::string_view speed) {
  static const std::map<double, double> kByTransfers{{2.5, 0.1875}, {5, 0.375}, {8, 0.75},
                                                     {16, 1.5},     {32, 3},    {64, 6}};
  const auto found = kByTransfers.find(toNumber<double>(speed.substr(0, speed.find(" GT/s"))).value_or(0));
  return found == kByTransfers.end() ? std::nullopt : std::optional(found->second);
}

Rate rateBetweenCpus(Element cpu) {
  if (textOf(cpu, "arch").starts_with("ppc")) return gigabytes(32);
  if (textOf(cpu, "vendor") == "AuthenticAMD") return gigabytes(16);
  if (textOf(cpu, "vendor") != "GenuineIntel" || cpu.attribute("familyid").as_int() != 6) return gigabytes(6);
  const int model = cpu.attribute("modelid").as_int();
  return gigabytes(model >= 207 ? 40 : model >= 143 ? 22 : model >= 85 ? 10 : 6);
}

struct Model {
  std::string_view preset;
  double linkGigabytes = 0;
  std::string name;
};

Model modelOf(Element gpu) {
  std::string_view gcn = textOf(gpu, "gcn");
  if (gcn.starts_with("gfx")) gcn.remove_prefix(3);
  if (!gcn.empty()) {
    const std::string name = fmt::format("gcn {}", inQuotes(textOf(gpu, "gcn")));
    if (gcn.starts_with("95")) return {"mi350x", 48, name};
    if (gcn.starts_with("94")) return {"mi300x", 48, name};
    return {"mi250x", gcn.starts_with("90a") || gcn == "910" ? 36.0 : 24.0, name};
  }
  const int sm = gpu.attribute("sm").as_int();
  const std::string name = fmt::format("sm {}", sm);
  if (sm == 75 || sm == 86 || sm == 89 || sm >= 120)
    return {"pcie-rtx", sm == 86 ? 12 : sm >= 120 ? 40.1 : 20, name};
  if (sm >= 100) return {"b200", 40.1, name};
  if (sm >= 90) return {"h100-ndv5", 20.6, name};
  return {sm >= 80 ? "a100-ndv4" : "dgx1-v100", sm >= 70 ? 20.0 : 18.0, name};
}

class XmlReader {
 public:
  XmlReader(std::string_view text, Import& import) : text_(text), import_(import) {}

  void read() {
    const pugi::xml_parse_result parsed =
        document_.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
    if (parsed.status == pugi::status_out_of_memory) throw std::bad_alloc();
    if (!parsed)
      throw LineError(lineAt(parsed.offset), fmt::format("this is not XML: {}", parsed.description()));
    const Element system = document_.document_element();
    if (std::string_view(system.name()) != "system") {
      fail(system, fmt::format("the root is {}, not 'system'; {}give the file that NCCL_TOPO_DUMP_FILE names",
                               inQuotes(system.name()),
                               document_.child("graphs") ? "this holds NCCL's chosen rings, so " : ""));
    }
    isHint_ =
        system.find_node([](Element element) { return std::string_view(element.name()) == "gpu"; }).empty();
    for (const Element cpu : system.children("cpu")) findGpus(cpu, hostOf(cpu), 0);
    if (gpus_.empty()) {
      fail(system, isHint_ ? "no pci element has a GPU's class; give the file that NCCL_TOPO_DUMP_FILE names"
                           : "no gpu element has a rank; dump the topology from a running job");
    }
    numberGpus();
    start();
    for (const Element cpu : system.children("cpu")) addCpu(cpu);
    for (const auto& [from, target] : joinedSwitches_) {
      const auto to = switches_.find({from.node, target});
      if (to != switches_.end() && from != to->second)
        import_.link({from, to->second, 1, kUnlimited, Duration{}});
    }
    for (const Gpu& gpu : gpus_) countLinks(gpu);
    addGpuLinks();
    import_.adoptValues();
    if (isHint_) addPresetsLinks();
  }

 private:
  struct Gpu {
    Element pci;
    Part part;
  };
  using Address = std::pair<std::uint32_t, std::string>;  ///< The host, and the bus id in lower case.

  [[nodiscard]] std::size_t lineAt(std::ptrdiff_t offset) const {
    return 1 + std::ranges::count(text_.substr(0, offset), '\n');
  }
  [[noreturn]] void fail(Element at, const std::string& message) const {
    throw LineError(lineAt(at.offset_debug()), message);
  }
  void warn(Element at, const std::string& message) {
    if (!import_.hasWarnedEnough()) import_.warn(lineAt(at.offset_debug()), message);
  }

  [[nodiscard]] double numberOf(Element element, const char* attribute, double lowest, double highest) const {
    const std::string_view text = trimmed(textOf(element, attribute));
    const double number = text.empty() ? 0 : toNumber<double>(text).value_or(NAN);
    if (!(number >= lowest && number <= highest))
      fail(element,
           fmt::format("{} is {}; give a number from {} to {}", attribute, inQuotes(text), lowest, highest));
    return number;
  }

  std::uint32_t hostOf(Element cpu) {
    return hosts_.try_emplace(textOf(cpu, "host_hash"), hosts_.size()).first->second;
  }
  Part nextPart(std::uint32_t host, PartKind kind) { return {host, kind, counts_[{host, kind}]++}; }

  void findGpus(Element parent, std::uint32_t host, int depth) {
    if (depth > kDeepest) fail(parent, "pci elements nest more than 64 deep; check that this is a topology");
    for (const Element pci : parent.children("pci")) {
      if (isHint_ ? isGpuClass(textOf(pci, "class")) : !pci.child("gpu").attribute("rank").empty())
        gpus_.push_back({pci, {host}});
      findGpus(pci, host, depth + 1);
    }
  }

  /// By rank or, in a hint file, by bus id.
  void numberGpus() {
    std::ranges::stable_sort(gpus_, {}, [&](const Gpu& gpu) {
      return std::pair(numberOf(gpu.pci.child("gpu"), "rank", -1, 1e9), lowerCase(textOf(gpu.pci, "busid")));
    });
    for (Gpu& gpu : gpus_) {
      gpu.part = nextPart(gpu.part.node, PartKind::Device);
      if (!gpusAt_.try_emplace({gpu.part.node, lowerCase(textOf(gpu.pci, "busid"))}, gpu.part).second)
        fail(gpu.pci, "two GPUs have this bus id; give each its own");
    }
  }

  void start() {
    const Element first = gpus_.front().pci;
    if (isHint_) {
      const bool isFast = gigabytesPerLane(textOf(first, "link_speed")) >= 3;
      const bool isAmd = textOf(first, "class").starts_with("0x12") || textOf(first, "vendor") == "0x1002";
      import_.start(
          "nccl-xml",
          isAmd    ? "mi300x"
          : isFast ? "h100-ndv5"
                   : "a100-ndv4",
          fmt::format("it names no GPU model, and its PCIe is {}generation 5", isFast ? "" : "older than "));
      return;
    }
    const Element gpu = first.child("gpu");
    const Model model = modelOf(gpu);
    import_.start("nccl-xml", model.preset, "its GPUs have " + model.name);
    if (!textOf(gpu, "gcn").empty() && gpu.attribute("sm").as_int() > 0)
      import_.give("device.multiprocessors", std::to_string(std::llround(numberOf(gpu, "sm", 1, 65'536))));
  }

  void addCpu(Element cpu) {
    const Part part = nextPart(hostOf(cpu), PartKind::Cpu);
    for (std::uint32_t other = 0; other < part.number; ++other)
      import_.link({{part.node, PartKind::Cpu, other}, part, 1, rateBetweenCpus(cpu)});
    cpus_[cpu] = part;
    for (const Element nic : cpu.children("nic")) addNic(nic, {.b = part, .bandwidth = kUnlimited});
    for (const Element pci : cpu.children("pci")) addPci(pci, part);
  }

  Rate pcieRate(Element pci) {
    const std::optional<double> perLane = gigabytesPerLane(textOf(pci, "link_speed"));
    if (!perLane) import_.fillIn("A PCIe link with no known speed counts as generation 3, as in NCCL");
    const double width = numberOf(pci, "link_width", 0, 255);
    return gigabytes(perLane.value_or(0.75) * (width < 1 ? 16 : width));
  }

  void addPci(Element pci, Part parent) {
    const Address address{parent.node, lowerCase(textOf(pci, "busid"))};
    const std::string_view code = textOf(pci, "class");
    Wire wire{.b = parent, .bandwidth = pcieRate(pci)};
    if (!pci.child("nic").empty() || code.starts_with("0x02")) return addNic(pci.child("nic"), wire);
    if (isGpuClass(code) || !pci.child("gpu").empty()) {
      if (!gpusAt_.contains(address)) return;
      wire.a = gpusAt_.at(address);
      return import_.link(wire);
    }
    wire.a = switches_[address] = nextPart(parent.node, PartKind::Pcie);
    import_.link(wire);
    for (const Element link : pci.children("pcilink"))
      joinedSwitches_.emplace_back(wire.a, lowerCase(textOf(link, "target")));
    for (const Element child : pci.children("pci")) addPci(child, wire.a);
  }

  /// Each port is a NIC. Those of one card meet in a switch, so that they share the card's link to the host.
  void addNic(Element nic, Wire toHost) {
    const std::uint32_t host = toHost.b.node;
    std::vector<Element> ports(nic.children("net").begin(), nic.children("net").end());
    if (ports.size() > 1) {
      toHost.a = nextPart(host, PartKind::Pcie);
      import_.link(toHost);
      toHost = {.b = toHost.a, .bandwidth = kUnlimited, .latency = Duration{}};
    }
    if (ports.empty()) ports.emplace_back();
    for (const Element port : ports) {
      toHost.a = nextPart(host, PartKind::Nic);
      import_.link(toHost);
      Wire wire{toHost.a, {0, PartKind::Net}};
      if (!port.empty()) {
        const double megabits = numberOf(port, "speed", -1, 1e12);
        wire.bandwidth = gigabytes((megabits >= 1 ? megabits : 10'000) / 8000);
        if (wire.bandwidth > gigabytes(kFastestPort)) {
          warn(port,
               fmt::format("speed is in Mb/s, so this port has {}, which no NIC does; it is taken as written",
                           toString(*wire.bandwidth)));
        }
        if (const double microseconds = numberOf(port, "latency", 0, 1e6); microseconds > 0)
          wire.latency = Duration(std::llround(microseconds * 1e6));
      }
      import_.link(wire);
    }
  }

  [[nodiscard]] Part cpuAbove(Element element) const {
    while (!cpus_.contains(element)) element = element.parent();
    return cpus_.at(element);
  }

  void countLinks(const Gpu& from) {
    const Element gpu = from.pci.child("gpu");
    const Rate each = gigabytes(modelOf(gpu).linkGigabytes);
    std::int64_t nvlinks = 0;
    for (const Element link : gpu.children()) {
      const std::string_view name = link.name();
      if (name != "nvlink" && name != "xgmi" && name != "c2c") continue;
      const std::int64_t count = std::llround(numberOf(link, "count", 0, 1024));
      const std::string_view code = textOf(link, "tclass");
      const auto peer = gpusAt_.find({from.part.node, lowerCase(textOf(link, "target"))});
      if (count == 0) continue;
      if (name == "nvlink") nvlinks += count;
      if (name == "c2c" || code.starts_with("0x068001")) {
        const Rate rate = name == "c2c" ? gigabytes(numberOf(link, "bw", 1, 1e7) / 1000) : each;
        import_.link({from.part, cpuAbove(gpu), 1, Rate{rate.bytesPerSecond * static_cast<double>(count)}});
      } else if (!isGpuClass(code)) {
        tally(from.part, {from.part.node, PartKind::Switch}, count, each, link);
      } else if (peer != gpusAt_.end() && peer->second == from.part) {
        warn(link, fmt::format("{} is linked to itself; the link is ignored", nameOf(from.part, false)));
      } else if (peer != gpusAt_.end()) {
        tally(from.part, peer->second, count, each, link);
      }
    }
    if (nvlinks > kMostNvlinks) {
      warn(gpu, fmt::format("{} has {} NVLinks and no GPU has over {}; they are taken as written, and those "
                            "whose tclass is a switch's all go to the switch",
                            nameOf(from.part, false), nvlinks, kMostNvlinks));
    }
  }

  void tally(Part from, Part to, std::int64_t count, Rate each, Element at) {
    Tally& tally = tallies_.try_emplace({from, to}, Tally{0, each, at}).first->second;
    tally.count += count;
  }

  /// A file lists each direction apart.
  void addGpuLinks() {
    for (const auto& [ends, there] : tallies_) {
      const auto [from, to] = ends;
      if (to.kind == PartKind::Switch) {
        import_.link({from, to, 1, Rate{there.each.bytesPerSecond * static_cast<double>(there.count)}});
        continue;
      }
      const auto found = tallies_.find({to, from});
      const std::int64_t back = found == tallies_.end() ? 0 : found->second.count;
      if (back < there.count) {
        warn(there.at, fmt::format("{} has {} links to {}, and {} lead back; the smaller number is taken",
                                   nameOf(from, false), there.count, nameOf(to, false), back));
      }
      if (from < to && back > 0) import_.link({from, to, std::min(there.count, back), there.each});
    }
  }

  void addPresetsLinks() {
    Machine base = import_.machine;
    base.devicesPerNode = counts_[{0, PartKind::Device}];
    if (base.layout.has(LinkClass::Link) && base.devicesPerNode != import_.machine.devicesPerNode) {
      fail(gpus_.front().pci,
           fmt::format("the file has {} GPUs and the links of {} join {}; choose another --base",
                       base.devicesPerNode, base.name, import_.machine.devicesPerNode));
    }
    for (const Wire& wire : wiringOf(base).wires) {
      if (wire.linkClass() == LinkClass::Link) import_.link(wire);
    }
    import_.fillIn(fmt::format(
        "A hint file lists only PCIe, so the links between GPUs and the NICs' rate are those of {}",
        base.name));
  }

  struct Tally {
    std::int64_t count = 0;
    Rate each;
    Element at;
  };

  std::string_view text_;
  Import& import_;
  pugi::xml_document document_;
  bool isHint_ = false;
  std::vector<Gpu> gpus_;
  std::map<std::string_view, std::uint32_t> hosts_;
  std::map<std::pair<std::uint32_t, PartKind>, std::uint32_t> counts_;
  std::map<Element, Part> cpus_;
  std::map<Address, Part> gpusAt_;
  std::map<Address, Part> switches_;
  std::vector<std::pair<Part, std::string>> joinedSwitches_;
  std::map<std::pair<Part, Part>, Tally> tallies_;
};

}  // namespace

void readNcclXml(std::string_view text, Import& import) { XmlReader(text, import).read(); }

}  // namespace planverify::models
