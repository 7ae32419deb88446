#include "plans/gen/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <stdexcept>

#include "plans/source.h"

namespace planverify::plans::gen {
namespace {

using enum Collective;

constexpr std::int32_t kRanksPerNode = 8;
constexpr std::int32_t kMostThreads = 1024;
constexpr std::int32_t kMostInstances = 1024;

/// The ranks that a kernel is written for.
enum class Scope : std::uint8_t { Any, OneNode, TwoNodes };

struct Entry {
  std::string_view name;
  std::array<std::optional<Collective>, 4> collectives;
  std::int32_t blocks = 0;  ///< A kernel's default. Negative: so many for each peer.
  std::int32_t threads = kMostThreads;
  Scope scope = Scope::Any;
  Protocol protocol = Protocol::Simple;
};

constexpr std::array<Entry, 22> kEntries{{
    {"ring", {AllReduce, AllGather, ReduceScatter}},
    {"allpairs", {AllReduce, AllGather, ReduceScatter, AllToAll}},
    {"split-ring", {AllReduce, AllGather, ReduceScatter}},
    {"tree", {AllReduce}},
    {"halving-doubling", {AllReduce, AllGather, ReduceScatter}},
    {"hierarchical", {AllReduce, AllGather, ReduceScatter}},
    {"switch-direct", {AllReduce, AllGather}, 8},
    {"switch-grid-barrier", {AllReduce, AllGather}, 32},
    {"ll-one-phase", {AllReduce}, -4, 512, Scope::OneNode, Protocol::LL},
    {"ll-one-phase-2node", {AllReduce}, -1, kMostThreads, Scope::TwoNodes, Protocol::LL},
    {"ll-two-phase", {AllReduce}, -8, 512, Scope::OneNode, Protocol::LL},
    {"read-rsag", {AllReduce}, 24, kMostThreads, Scope::OneNode},
    {"write-rsag", {AllReduce}, 35, 512, Scope::OneNode},
    {"rsag-direct", {AllReduce}, 64, kMostThreads, Scope::OneNode},
    {"rsag-pipeline", {AllReduce}, 128, kMostThreads, Scope::OneNode},
    {"alltoall-staged-put", {AllToAll}, 64, kMostThreads, Scope::OneNode},
    {"alltoall-staged-get", {AllToAll}, 64, kMostThreads, Scope::OneNode},
    {"port-allgather-steps", {AllGather}, 1},
    {"port-allgather-2node", {AllGather}, 1, kMostThreads, Scope::TwoNodes},
    {"port-allgather-host", {AllGather}, 1},
    {"port-ring", {AllReduce}, 24},
    {"port-alltoall-burst", {AllToAll}, -1},
}};

template <class... Arguments>
void require(bool holds, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (!holds) throw std::invalid_argument(fmt::format(format, std::forward<Arguments>(arguments)...));
}

std::string squeezed(std::string_view name) {
  std::string letters;
  for (const unsigned char letter : name) {
    if (letter != '-' && letter != '_') letters.push_back(static_cast<char>(std::tolower(letter)));
  }
  return letters;
}

void settleKernel(const Recipe& recipe, const Entry& entry, Settings& settings) {
  using enum Algorithm;
  const std::string_view name = entry.name;
  require(recipe.format == Format::Json, "MSCCL XML cannot express {}; choose JSON", name);
  require(settings.protocol == entry.protocol, "{} has only the {} protocol", name, nameOf(entry.protocol));
  require(!recipe.channels && !recipe.ranksPerNode, "{} has its own channels and nodes", name);
  const std::int32_t nodes = entry.scope == Scope::TwoNodes ? 2 : 1;
  settings.ranksPerNode = recipe.ranks / nodes;
  require(settings.ranksPerNode >= 2, "{} needs at least {} ranks", name, 2 * nodes);
  require(entry.scope == Scope::Any || (settings.ranksPerNode <= kRanksPerNode && recipe.ranks % nodes == 0),
          "{} is for {} of up to {} ranks", name, nodes == 1 ? "one node" : "two equal nodes", kRanksPerNode);

  const std::int32_t peers = settings.ranksPerNode - 1;
  settings.blocks = recipe.instances.value_or(entry.blocks > 0 ? entry.blocks : -entry.blocks * peers);
  settings.instances = 1;
  require(entry.blocks > 0 || settings.blocks % peers == 0,
          "{} splits its blocks over {} peers; give a multiple of that", name, peers);
  settings.inPlace =
      recipe.algorithm == PortSteps || recipe.algorithm == PortTwoNodes || recipe.algorithm == PortHost;
  require(!settings.inPlace || settings.blocks == 1, "{} has one block", name);
  switch (recipe.algorithm) {
    case OnePhasePackets:
    case OnePhasePacketsTwoNodes: settings.chunks = 1; break;
    case PortRing: settings.chunks *= 2; break;
    case PortTwoNodes: settings.chunks *= 3; break;
    case PipelinedScatterGather:
      require(settings.blocks % 4 == 0, "{} needs a multiple of 4 blocks", name);
      settings.chunks *= settings.blocks / 2;
      break;
    case StagedPut:
    case StagedGet:
      // The two halves of a block's warps work apart, which a plan can only say with two blocks.
      require(settings.threads % 64 == 0, "{} needs a multiple of 64 threads", name);
      settings.threads /= 2;
      break;
    default: break;
  }
}

void settleAlgorithm(const Recipe& recipe, Settings& settings) {
  using enum Algorithm;
  const bool isJson = recipe.format == Format::Json;
  require(isJson || (!recipe.channels && !recipe.threads),
          "the runtime chooses the channels and threads of an XML plan");
  require(!isJson || recipe.algorithm != SplitRing,
          "split-ring is for XML, whose blocks own connections; in JSON choose ring");
  const bool isDirect = recipe.algorithm == Ring || recipe.algorithm == AllPairs;
  settings.channels =
      recipe.channels.value_or(isDirect && !recipe.ranksPerNode ? Channels::Memory : Channels::Mixed);
  settings.inRounds = !isDirect || (isJson && settings.channels != Channels::Memory);
  if (recipe.algorithm == Tree) settings.chunks = 2;
  if (recipe.algorithm == HalvingDoubling) {
    settings.chunks = static_cast<std::int32_t>(std::bit_floor(static_cast<std::uint32_t>(recipe.ranks)));
    require(settings.chunks == recipe.ranks || recipe.collective == AllReduce,
            "a halving-doubling {} needs a power of two of ranks", nameOf(recipe.collective));
  }
  require(recipe.algorithm != Hierarchical || recipe.ranks % settings.ranksPerNode == 0,
          "{} ranks do not fill nodes of {}; change the ranks per node", recipe.ranks, settings.ranksPerNode);
}

}  // namespace

std::string_view nameOf(Algorithm algorithm) { return kEntries.at(indexOf(algorithm)).name; }

std::vector<std::string_view> algorithmNames() {
  std::vector<std::string_view> names(kEntries.size());
  std::ranges::transform(kEntries, names.begin(), &Entry::name);
  return names;
}

std::optional<Algorithm> algorithmNamed(std::string_view name) {
  const auto* const entry =
      std::ranges::find(kEntries, squeezed(name), [](const Entry& each) { return squeezed(each.name); });
  return entry == kEntries.end() ? std::nullopt : std::optional(idAt<Algorithm>(entry - kEntries.begin()));
}

std::vector<Collective> collectivesOf(Algorithm algorithm) {
  std::vector<Collective> collectives;
  for (const std::optional<Collective>& collective : kEntries.at(indexOf(algorithm)).collectives) {
    if (collective) collectives.push_back(*collective);
  }
  return collectives;
}

Settings settle(const Recipe& recipe) {
  const Entry& entry = kEntries.at(indexOf(recipe.algorithm));
  require(recipe.ranks >= 1 && recipe.ranks <= input_limits::kRanks, "a plan has from 1 to {} ranks, not {}",
          input_limits::kRanks, recipe.ranks);
  std::vector<std::string_view> offered;
  for (const Collective collective : collectivesOf(recipe.algorithm)) offered.push_back(nameOf(collective));
  require(std::ranges::count(offered, nameOf(recipe.collective)) > 0, "there is no {} {}; choose from {}",
          entry.name, nameOf(recipe.collective), fmt::join(offered, ", "));
  Settings settings{.algorithm = recipe.algorithm,
                    .collective = recipe.collective,
                    .ranks = recipe.ranks,
                    .protocol = recipe.protocol.value_or(entry.protocol),
                    .format = recipe.format,
                    .instances = recipe.instances.value_or(1),
                    .threads = recipe.threads.value_or(entry.threads),
                    .ranksPerNode = std::min(recipe.ranksPerNode.value_or(kRanksPerNode), recipe.ranks),
                    .chunks = recipe.ranks};
  require(settings.protocol != Protocol::LL128 || recipe.format == Format::Xml,
          "MSCCL++ has no LL128; choose LL, or XML");
  require(settings.instances >= 1 && settings.instances <= kMostInstances,
          "a plan has from 1 to {} instances or blocks", kMostInstances);
  require(settings.threads >= 32 && settings.threads <= kMostThreads && settings.threads % 32 == 0,
          "a block has a multiple of 32 threads, up to {}", kMostThreads);
  require(settings.ranksPerNode >= 1, "a node has at least one rank");
  entry.blocks == 0 ? settleAlgorithm(recipe, settings) : settleKernel(recipe, entry, settings);
  require(std::int64_t{settings.chunks} * settings.instances * 8 <= input_limits::kChunks,
          "the plan would have too many chunks; use fewer ranks or instances");
  return settings;
}

void checkOpsOfRank(std::int64_t ops, const Settings& settings) {
  require(ops * settings.ranks <= input_limits::kOps,
          "the plan would be past the input limit of {} ops; use fewer ranks, instances or blocks",
          input_limits::kOps);
}

}  // namespace planverify::plans::gen
