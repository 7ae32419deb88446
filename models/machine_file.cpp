#include "models/machine_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace planverify::models {
namespace {

using Type = Entry::Type;

constexpr int kSchema = 1;
constexpr std::string_view kUnlimitedName = "unlimited";
constexpr std::array<std::string_view, 13> kFileKeys{
    "schema", "name",    "description", "extends", "base",  "inherited",      "wiring",
    "fabric", "nvlinks", "parameters",  "links",   "notes", "devices_forward"};
constexpr std::array<std::string_view, 3> kValueKeys{"value", "provenance", "source"};
constexpr std::array<std::string_view, 4> kLinkKeys{"between", "count", "bandwidth", "latency"};

std::optional<std::string> textOf(const Entry& map, std::string_view key) {
  const Entry* const entry = map.find(key);
  return entry == nullptr ? std::nullopt : std::optional(entry->text());
}

/// Whether the entry is the second of two words.
bool isSecond(const Entry* entry, std::array<std::string_view, 2> choices) {
  return entry != nullptr && entry->here([&] { return positionAmong(choices, entry->text()); }) == 1;
}

std::int64_t countIn(const Entry& entry) {
  const std::uint16_t count = toNumber<std::uint16_t>(entry.text()).value_or(0);
  if (count == 0) entry.fail(fmt::format("{} is not a count from 1 to 65535", inQuotes(entry.text())));
  return count;
}

/// `nic: {bandwidth: ...}` means `nic.bandwidth`.
void readParameters(const Entry& group, const std::string& prefix, const std::string& source,
                    Machine& machine) {
  for (const Entry& entry : group.childrenOf(Type::Map)) {
    Parameter parameter{prefix + entry.key, "", Provenance::Given, source};
    if (entry.type != Type::Map) {
      parameter.value = entry.text();
    } else if (entry.find("value") != nullptr) {
      entry.allowOnly(kValueKeys);
      parameter.value = entry.at("value").text();
      parameter.source = textOf(entry, "source").value_or(source);
      parameter.provenance =
          entry.here([&] { return parseProvenance(textOf(entry, "provenance").value_or("given")); });
    } else {
      readParameters(entry, parameter.name + ".", source, machine);
      continue;
    }
    entry.here([&] { setParameter(machine, parameter); });
  }
}

/// One name, which may hold ranges, or a list of them.
std::vector<Part> partsIn(const Entry& end) {
  if (end.type != Type::List) return parseParts(end.text());
  std::vector<Part> parts;
  for (const Entry& name : end.children) {
    const std::vector<Part> named = parseParts(name.text());
    parts.insert(parts.end(), named.begin(), named.end());
    if (parts.size() > kMostLinks) name.fail("this list names too many parts; shorten it");
  }
  return parts;
}

void readLink(const Entry& entry, std::map<std::pair<Part, Part>, std::size_t>& listed, Layout& layout) {
  if (entry.type == Type::Map) entry.allowOnly(kLinkKeys);
  const std::vector<Entry>& ends = entry.type == Type::Map ? entry.at("between").children : entry.children;
  if (ends.size() != 2) entry.fail("a link joins two parts; write [gpu0, gpu1] or {between: [gpu0, gpu1]}");
  Wire wire;
  if (const Entry* count = entry.find("count")) wire.count = countIn(*count);
  if (const auto rate = textOf(entry, "bandwidth"))
    wire.bandwidth = rate == kUnlimitedName ? kUnlimited : parseRate(*rate);
  if (const auto latency = textOf(entry, "latency")) wire.latency = parseDuration(*latency);

  const std::size_t before = layout.wires.size();
  const std::vector<Part> seconds = partsIn(ends[1]);
  const std::vector<Part> firsts = partsIn(ends[0]);
  if (firsts.size() * seconds.size() > kMostLinks)
    entry.fail(fmt::format("this makes more links than the limit of {}; narrow the ranges", kMostLinks));
  for (const Part a : firsts) {
    for (const Part b : seconds) {
      if (a == b) continue;
      const auto [place, isNew] = listed.try_emplace(std::minmax(a, b), layout.wires.size());
      if (place->second < before) {
        entry.fail(fmt::format("{} and {} are already linked; give one link a count", nameOf(a, a.node > 0),
                               nameOf(b, b.node > 0)));
      }
      wire.a = a;
      wire.b = b;
      if (isNew) layout.add(wire);
    }
  }
  if (layout.wires.size() == before) entry.fail("this links a part to itself; name two different parts");
}

Layout readLinks(const Entry& links) {
  Layout layout;
  std::map<std::pair<Part, Part>, std::size_t> listed;
  for (const Entry& entry : links.childrenOf(Type::List))
    entry.here([&] { readLink(entry, listed, layout); });
  return layout;
}

/// Devices of one node count as able to map each other, so its own links must join them.
void checkNodesAreJoined(const Layout& layout, const std::vector<Part>& devices) {
  std::map<Part, Part> joinedTo;
  const auto rootOf = [&](Part part) {
    Part root = part;
    while (joinedTo.contains(root)) root = joinedTo.at(root);
    while (part != root) part = std::exchange(joinedTo.at(part), root);
    return root;
  };
  for (const Wire& wire : layout.wires) {
    const auto [first, second] = std::minmax({rootOf(wire.a), rootOf(wire.b)});
    if (!wire.leavesNode() && first != second) joinedTo.emplace(second, first);
  }
  for (const Part device : devices) {
    if (rootOf(device) == Part{device.node}) continue;
    throw std::invalid_argument(
        fmt::format("no links inside the node join {} to gpu0; add some, or give it a node of its own",
                    nameOf(device, devices.back().node > 0)));
  }
}

std::string writeLink(const Wire& wire, bool withNodes) {
  std::string text =
      fmt::format(R"({{"between": ["{}", "{}"])", nameOf(wire.a, withNodes), nameOf(wire.b, withNodes));
  if (wire.count != 1) text += fmt::format(R"(, "count": {})", wire.count);
  if (wire.bandwidth) {
    text += fmt::format(R"(, "bandwidth": "{}")",
                        wire.bandwidth == kUnlimited ? kUnlimitedName : toString(*wire.bandwidth));
  }
  if (wire.latency) text += fmt::format(R"(, "latency": "{}")", toString(*wire.latency));
  return text + "}";
}

std::string block(std::string_view key, std::string_view brackets, const std::vector<std::string>& items) {
  if (items.empty()) return "";
  return fmt::format(",\n  \"{}\": {}\n    {}\n  {}", key, brackets[0], fmt::join(items, ",\n    "),
                     brackets[1]);
}

}  // namespace

void setLayout(Machine& machine, Layout layout, const std::string& source) {
  const std::vector<Part> devices = layout.partsOf(PartKind::Device);
  const std::uint32_t lastNode = layout.wires.empty() ? 0 : layout.parts().back().node;
  const auto refuse = [&](Part missing) {
    throw std::invalid_argument(
        fmt::format("no link reaches {}; number the nodes, and the devices of each, from 0 without gaps",
                    nameOf(missing, lastNode > 0)));
  };
  if (devices.empty() || devices.front() != Part{}) refuse({});
  for (std::size_t i = 1; i < devices.size(); ++i) {
    const Part last = devices[i - 1];
    const Part next = devices[i].node == last.node ? Part{last.node, PartKind::Device, last.number + 1}
                                                   : Part{last.node + 1};
    if (devices[i] != next) refuse(next);
  }
  if (devices.back().node != lastNode) refuse({devices.back().node + 1});
  checkNodesAreJoined(layout, devices);
  machine.wiring = Wiring::Graph;
  machine.layout = std::move(layout);
  const std::int64_t perNode = std::ranges::count(devices, 0U, &Part::node);
  if (perNode != machine.devicesPerNode)
    setParameter(machine, {"node.devices", std::to_string(perNode), Provenance::Given, source});
}

Machine readMachine(const Entry& file, const std::string& fileName, Machine blank,
                    const MachineFinder& find) {
  if (file.find("schema") == nullptr) file.fail("a machine file states its version; add \"schema\": 1");
  if (const Entry& schema = file.at("schema"); toNumber<double>(schema.text()) != kSchema) {
    schema.fail(fmt::format("this planverify reads schema {}, not {}; use a version that does", kSchema,
                            inQuotes(schema.text())));
  }
  file.allowOnly(kFileKeys);

  const std::string name = textOf(file, "name").value_or(blank.name);
  Machine machine = std::move(blank);
  if (const Entry* extends = file.find("extends")) {
    machine = extends->here([&] { return find(extends->text(), textOf(file, "base")); });
    machine.description = "Extends " + machine.name;
    machine.format = Machine{}.format;
  } else if (const Entry* base = file.find("base")) {
    base->fail("base goes with extends, and names the preset that completes another tool's file");
  }
  if (isSecond(file.find("inherited"), {"kept", "assumed"})) assumeParameters(machine);
  machine.name = name;
  machine.description = textOf(file, "description").value_or(machine.description);
  if (const Entry* nvlinks = file.find("nvlinks")) machine.nvlinks = countIn(*nvlinks);
  if (const Entry* notes = file.find("notes")) {
    for (const Entry& note : notes->childrenOf(Type::List)) machine.filledIn.push_back(note.text());
  }

  const Entry* const links = file.find("links");
  for (const std::string key : {"wiring", "fabric"}) {
    const Entry* const entry = file.find(key);
    if (entry == nullptr) continue;
    if (key != "wiring" || links == nullptr) {
      entry->here([&] { setParameter(machine, {key, entry->text()}); });
    } else if (entry->text() != nameOf(Wiring::Graph)) {
      entry->fail("the links say how the machine is wired; leave out wiring");
    }
  }
  const Entry* const parameters = file.find("parameters");
  if (parameters != nullptr) readParameters(*parameters, "", fileName, machine);
  if (links != nullptr) links->here([&] { setLayout(machine, readLinks(*links), fileName); });
  if (const Entry* forward = file.find("devices_forward"))
    machine.layout.devicesForward = isSecond(forward, {"false", "true"});

  const Layout& layout = machine.layout;
  if (machine.fabric != Fabric::Flat && layout.isWholeCluster())
    file.fail("the links list the whole network; leave out fabric");
  if (const auto listed = std::ranges::count(layout.partsOf(PartKind::Device), 0U, &Part::node);
      machine.wiring == Wiring::Graph && listed != machine.devicesPerNode) {
    file.fail(fmt::format("node.devices is {} and the inherited links join {}; give wiring or links too",
                          machine.devicesPerNode, listed));
  }
  return machine;
}

std::string writeMachine(const Machine& machine) {
  std::string text = fmt::format(
      "{{\n  \"schema\": {},\n  \"name\": {},\n  \"description\": {},\n  \"wiring\": \"{}\",\n  \"fabric\": "
      "\"{}\"",
      kSchema, jsonString(machine.name), jsonString(machine.description), nameOf(machine.wiring),
      nameOf(machine.fabric));
  if (machine.nvlinks > 0) text += fmt::format(",\n  \"nvlinks\": {}", machine.nvlinks);
  if (machine.layout.devicesForward) text += ",\n  \"devices_forward\": true";
  std::vector<std::string> notes;
  for (const std::string& note : machine.filledIn) notes.push_back(jsonString(note));
  std::vector<std::string> parameters;
  for (const Parameter& parameter : machine.parameters) {
    parameters.push_back(fmt::format(
        "\"{}\": {{\"value\": {}, \"provenance\": \"{}\",\n      \"source\": {}}}", parameter.name,
        jsonString(parameter.value), nameOf(parameter.provenance), jsonString(parameter.source)));
  }
  std::vector<std::string> links;
  const bool withNodes = machine.layout.isWholeCluster();
  for (const Wire& wire : machine.layout.wires) links.push_back(writeLink(wire, withNodes));
  return text + block("notes", "[]", notes) + block("parameters", "{}", parameters) +
         block("links", "[]", links) + "\n}\n";
}

}  // namespace planverify::models
