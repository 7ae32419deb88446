#include "models/mapping.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <stdexcept>

#include "models/text.h"

namespace planverify::models {
namespace {

constexpr std::size_t kLargestWorld = 65'536;
constexpr std::array<std::string_view, 6> kParallelisms{"tp", "cp", "pp", "moe_tp", "moe_ep", "moe_cluster"};
constexpr std::array<std::string_view, 9> kKeys{"tp",          "cp",    "pp",      "moe_tp",       "moe_ep",
                                                "moe_cluster", "order", "cp_type", "gpus_per_node"};
constexpr std::array<std::string_view, 2> kOrders{"current", "older"};
constexpr std::array<std::string_view, 4> kContextModes{"ulysses", "star", "ring", "helix"};

/// Also takes the spellings of TensorRT-LLM's own options, such as `tp_size` and `ep_size`.
std::string keyFor(std::string_view typed) {
  std::string key = lowerCase(trimmed(typed));
  std::ranges::replace(key, '-', '_');
  if (key.ends_with("_size")) key.resize(key.rfind('_'));
  return key == "ep" ? "moe_ep" : key;
}

class Settings {
 public:
  explicit Settings(std::string_view text) {
    for (const std::string_view item : split(text, ',')) {
      const std::vector<std::string_view> sides = split(item, '=');
      if (sides.size() != 2)
        throw std::invalid_argument(
            fmt::format("{} is not NAME=VALUE, as in tp=2,pp=2,cp=4", inQuotes(item)));
      const std::string_view key = kKeys.at(positionAmong(kKeys, keyFor(sides[0])));
      if (!values_.emplace(key, trimmed(sides[1])).second)
        throw std::invalid_argument(fmt::format("{} is given twice; keep one", key));
    }
  }

  [[nodiscard]] std::optional<std::size_t> size(std::string_view key) const {
    if (!values_.contains(key)) return std::nullopt;
    const std::size_t size = toNumber<std::size_t>(values_.at(key)).value_or(0);
    if (size >= 1 && size <= kLargestWorld) return size;
    throw std::invalid_argument(
        fmt::format("{} is {}; give a size from 1 to {}", key, inQuotes(values_.at(key)), kLargestWorld));
  }

  /// The first is the default.
  [[nodiscard]] std::string_view choice(std::string_view key, std::span<const std::string_view> names) const {
    return names[values_.contains(key) ? positionAmong(names, values_.at(key)) : 0];
  }

 private:
  std::map<std::string_view, std::string_view> values_;
};

void shareAmongExperts(Mapping& mapping, const Settings& settings) {
  const std::string_view mode = settings.choice("cp_type", kContextModes);
  const bool leavesOutContext = mapping.tensorRanksAdjacent && mode == "ulysses";
  const std::size_t ranks = leavesOutContext ? mapping.tp : mapping.tp * mapping.cp;
  const std::optional<std::size_t> tensor = settings.size("moe_tp");
  mapping.moeCluster = settings.size("moe_cluster").value_or(1);
  const auto rest = [&](std::size_t given) {
    return std::max<std::size_t>(1, ranks / given / mapping.moeCluster);
  };
  mapping.moeEp = settings.size("moe_ep").value_or(tensor ? rest(*tensor) : 1);
  mapping.moeTp = tensor.value_or(rest(mapping.moeEp));
  if (mapping.moeTp * mapping.moeEp * mapping.moeCluster != ranks) {
    throw std::invalid_argument(
        fmt::format("moe_tp x moe_ep x moe_cluster is {} x {} x {} and must equal {}, {}", mapping.moeTp,
                    mapping.moeEp, mapping.moeCluster, leavesOutContext ? "tp" : "tp x cp", ranks));
  }
  if (mapping.moeCluster > 1 && mapping.moeEp > 1)
    throw std::invalid_argument("moe_cluster above 1 needs moe_ep=1");
  if (mapping.moeEp > 1 && mapping.cp > 1 &&
      (mapping.tensorRanksAdjacent ? mode != "helix" : mode == "ring")) {
    throw std::invalid_argument(
        fmt::format("with cp above 1, expert parallelism {}", mapping.tensorRanksAdjacent
                                                                  ? "in the older order needs cp_type=helix"
                                                                  : "needs a cp_type other than ring"));
  }
}

std::pair<std::size_t, std::size_t> sizeAndStride(const Mapping& mapping, Parallelism parallelism) {
  switch (parallelism) {
    case Parallelism::Tensor: return {mapping.tp, mapping.tensorRanksAdjacent ? 1 : mapping.cp};
    case Parallelism::Context: return {mapping.cp, mapping.tensorRanksAdjacent ? mapping.tp : 1};
    case Parallelism::Pipeline: return {mapping.pp, mapping.tp * mapping.cp};
    case Parallelism::MoeTensor: return {mapping.moeTp, mapping.moeEp * mapping.moeCluster};
    case Parallelism::MoeCluster: return {mapping.moeCluster, mapping.moeEp};
    case Parallelism::MoeExpert: break;
  }
  return {mapping.moeEp, 1};
}

}  // namespace

Mapping parseMapping(std::string_view text) {
  const Settings settings(text);
  Mapping mapping{.tp = settings.size("tp").value_or(1),
                  .pp = settings.size("pp").value_or(1),
                  .cp = settings.size("cp").value_or(1),
                  .tensorRanksAdjacent = settings.choice("order", kOrders) == "older",
                  .gpusPerNode = settings.size("gpus_per_node")};
  if (mapping.worldSize() > kLargestWorld) {
    throw std::invalid_argument(
        fmt::format("tp x pp x cp is {} ranks, and the limit is {}", mapping.worldSize(), kLargestWorld));
  }
  shareAmongExperts(mapping, settings);
  return mapping;
}

Parallelism parseParallelism(std::string_view text) {
  return idAt<Parallelism>(positionAmong(kParallelisms, keyFor(text)));
}

std::string_view nameOf(Parallelism parallelism) { return kParallelisms.at(indexOf(parallelism)); }

Groups groupsOf(const Mapping& mapping, Parallelism parallelism) {
  const auto [size, stride] = sizeAndStride(mapping, parallelism);
  Groups groups;
  for (std::size_t first = 0; first < mapping.worldSize(); ++first) {
    if (first / stride % size != 0) continue;
    std::vector<Rank>& group = groups.emplace_back();
    for (std::size_t i = 0; i < size; ++i) group.push_back(idAt<Rank>(first + i * stride));
  }
  return groups;
}

}  // namespace planverify::models
