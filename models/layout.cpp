#include "models/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "models/text.h"

namespace planverify::models {
namespace {

constexpr std::array<std::string_view, 8> kPartKinds{"gpu", "switch", "pcie", "cpu",
                                                     "nic", "net",    "leaf", "spine"};
constexpr std::array<std::string_view, 5> kLinkClasses{"link", "pcie", "cpu", "nic", "fabric"};

struct Numbers {
  std::uint32_t first = 0;
  std::uint32_t last = 0;
};

/// `3` or `0..7`.
std::optional<Numbers> parseNumbers(std::string_view text) {
  const std::size_t dots = text.find("..");
  const auto first = toNumber<std::uint32_t>(text.substr(0, dots));
  const auto last = dots == std::string_view::npos ? first : toNumber<std::uint32_t>(text.substr(dots + 2));
  if (!first || !last || *last < *first || *last >= kMostPartsOfAKind) return std::nullopt;
  return Numbers{*first, *last};
}

}  // namespace

LinkClass Wire::linkClass() const {
  if (a.inNetwork() && b.inNetwork()) return LinkClass::Fabric;
  if (leavesNode()) return LinkClass::Nic;
  if (a.kind == PartKind::Cpu && b.kind == PartKind::Cpu) return LinkClass::Cpu;
  return std::max(a.kind, b.kind) <= PartKind::Switch ? LinkClass::Link : LinkClass::Pcie;
}

void Layout::add(const Wire& wire) {
  if (wires.size() == kMostLinks) {
    throw std::invalid_argument(
        fmt::format("the machine has more links than the limit of {}; describe a smaller one", kMostLinks));
  }
  wires.push_back(wire);
}

void Layout::addTorus(std::span<const Part> parts, std::span<const std::int64_t> shape, Wire like) {
  std::size_t stride = 1;
  for (const std::size_t length : shape) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const bool wraps = i / stride % length == length - 1;
      if (wraps && length <= 2) continue;
      like.a = parts[i];
      like.b = parts[wraps ? i - (length - 1) * stride : i + stride];
      add(like);
    }
    stride *= length;
  }
}

void Layout::addMesh(std::span<const Part> parts, Wire like) {
  for (std::size_t i = 0; i < parts.size(); ++i) addStar(parts.first(i), parts[i], like);
}

void Layout::addStar(std::span<const Part> parts, Part hub, Wire like) {
  like.b = hub;
  for (const Part part : parts) {
    like.a = part;
    add(like);
  }
}

bool Layout::isWholeCluster() const {
  const auto isBeyondNode = [](Part part) {
    return part.inNetwork() ? part != Part{0, PartKind::Net} : part.node > 0;
  };
  return std::ranges::any_of(wires,
                             [&](const Wire& wire) { return isBeyondNode(wire.a) || isBeyondNode(wire.b); });
}

bool Layout::has(LinkClass linkClass) const {
  return std::ranges::find(wires, linkClass, &Wire::linkClass) != wires.end();
}

std::vector<Part> Layout::parts() const {
  std::vector<Part> all;
  all.reserve(2 * wires.size());
  for (const Wire& wire : wires) all.insert(all.end(), {wire.a, wire.b});
  std::ranges::stable_sort(all);
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

std::vector<Part> Layout::partsOf(PartKind kind) const {
  std::vector<Part> all = parts();
  std::erase_if(all, [&](Part part) { return part.kind != kind; });
  return all;
}

std::vector<Part> numberedParts(PartKind kind, std::size_t count) {
  std::vector<Part> parts;
  for (std::uint32_t number = 0; number < count; ++number) parts.push_back({0, kind, number});
  return parts;
}

std::string_view nameOf(PartKind kind) { return kPartKinds.at(indexOf(kind)); }
std::string_view nameOf(LinkClass linkClass) { return kLinkClasses.at(indexOf(linkClass)); }

std::string nameOf(Part part, bool withNode) {
  const std::string node = withNode && !part.inNetwork() ? fmt::format("node{}.", part.node) : "";
  return fmt::format("{}{}{}", node, nameOf(part.kind), part.number);
}

std::vector<Part> parseParts(std::string_view text) {
  constexpr std::string_view kNode = "node";
  const std::string lower = lowerCase(trimmed(text));
  std::string_view rest = lower;
  std::optional<Numbers> nodes = Numbers{};
  if (rest.starts_with(kNode)) {
    const std::size_t name = std::min(rest.find_first_not_of("0123456789.", kNode.size()), rest.size());
    nodes = rest[name - 1] == '.' ? parseNumbers(rest.substr(kNode.size(), name - 1 - kNode.size()))
                                  : std::nullopt;
    rest.remove_prefix(name);
  }
  const std::size_t digits = std::min(rest.find_first_of("0123456789"), rest.size());
  const auto* const name = std::ranges::find(kPartKinds, rest.substr(0, digits));
  const auto kind = idAt<PartKind>(name - kPartKinds.begin());
  const std::optional<Numbers> numbers = parseNumbers(rest.substr(digits));
  if (!nodes || !numbers || name == kPartKinds.end() || (kind >= PartKind::Net && rest != lower) ||
      std::size_t{nodes->last - nodes->first + 1} * (numbers->last - numbers->first + 1) > kMostLinks) {
    throw std::invalid_argument(fmt::format(
        "{} names no part; give one of {} and a number below {}, such as gpu3, node1.nic0 or gpu0..7",
        inQuotes(text), fmt::join(kPartKinds, ", "), kMostPartsOfAKind));
  }
  std::vector<Part> parts;
  for (std::uint32_t node = nodes->first; node <= nodes->last; ++node) {
    for (std::uint32_t number = numbers->first; number <= numbers->last; ++number)
      parts.push_back({node, kind, number});
  }
  return parts;
}

}  // namespace planverify::models
