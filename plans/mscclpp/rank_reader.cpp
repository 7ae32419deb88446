#include "plans/mscclpp/rank_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

namespace planverify::plans::mscclpp {
namespace {

constexpr std::int64_t kLargestInt = std::numeric_limits<std::int32_t>::max();

void checkIdIsPosition(JsonValue json, std::size_t position) {
  const JsonValue id = json["id"];
  if (id.integer(0, kLargestInt) != static_cast<std::int64_t>(position)) {
    id.fail(fmt::format("\"id\" must equal the entry's position in its list, which is {}", position));
  }
}

void checkCount(JsonValue json, const Op& op, const Shape& shape, std::size_t count, std::string_view what) {
  if (count < shape.fewest() || (count > shape.fewest() && !shape.repeats())) {
    json.fail(fmt::format("{} takes {} {} {} operand(s), not {}", op.site.name,
                          shape.repeats() ? "at least" : "exactly", shape.fewest(), what, count));
  }
}

void checkOperandCounts(JsonValue json, const Op& op) {
  checkCount(json, op, op.type->sources, op.sources.size(), "source");
  checkCount(json, op, op.type->targets, op.targets.size(), "destination");
  const bool fansOut = op.type->code == Code::ForwardPackets && op.sources.size() == 1;
  if (op.type->pairsEntries && !fansOut && op.sources.size() != op.targets.size()) {
    json.fail(
        fmt::format("{} pairs each source with a destination, but has {} and {}; make the lists equally long",
                    op.site.name, op.sources.size(), op.targets.size()));
  }
}

}  // namespace

void RankReader::read(JsonValue gpu) {
  checkIdIsPosition(gpu, indexOf(rank_));
  self_.site = siteOf(gpu);
  readTables(gpu);
  for (const JsonValue json : gpu["threadblocks"].items()) {
    checkIdIsPosition(json, self_.blocks.size());
    BlockPlan block{.site = siteOf(json)};
    block.site.block = static_cast<std::int32_t>(self_.blocks.size());
    readBlockTables(json, block);
    const JsonList ops = json["ops"].items();
    block.ops.reserve(ops.size());
    Site site = block.site;
    for (const JsonValue op : ops) {
      ++site.op;
      block.ops.push_back(readOp(op, block, site));
    }
    self_.blocks.push_back(std::move(block));
  }
}

Op RankReader::readOp(JsonValue json, const BlockPlan& block, Site site) {
  site.offset = json.offset();
  Op op{.type = &typeNamed(json["name"], site), .site = site};
  const OpSpelling& spelling = plan_.firstGeneration ? op.type->first : op.type->second;
  op.site.name = spelling.name;
  needsAtLeast(spelling.since, spelling.name, op.site);
  readArguments(json, block, op);
  checkOperandCounts(json, op);
  return op;
}

const OpType& RankReader::typeNamed(JsonValue name, const Site& site) {
  std::string_view wanted = name.string();
  if (plan_.firstGeneration && wanted == "reduce") {
    refuse(site, "no release knows the op name \"reduce\"",
           "rename it \"re\", or regenerate the plan with a newer DSL");
    wanted = "re";
  }
  const auto spelling = plan_.firstGeneration ? &OpType::first : &OpType::second;
  for (const OpType& type : opTypes()) {
    if (!wanted.empty() && (type.*spelling).name == wanted) return type;
  }
  if (wanted == "glre") {
    name.fail(
        "no release loads \"glre\"; follow the in-switch reduce with a broadcast, which the DSL fuses into "
        "glres");
  }
  std::vector<std::string_view> known;
  for (const OpType& type : opTypes()) known.emplace_back((type.*spelling).name);
  std::erase(known, "");
  name.fail(fmt::format("unknown op {}; this generation of the format has {}", quote(wanted),
                        fmt::join(known, ", ")));
}

void RankReader::readChunkCounts(JsonValue gpu, const std::array<std::string_view, 3>& keys) {
  self_.chunks = {chunkAt(gpu[keys[0]]), chunkAt(gpu[keys[1]]), gpu[keys[2]].integer(0, kLargestInt)};
  if (self_.chunks[0] != 0 || self_.chunks[1] != 0) return;
  if (!plan_.firstGeneration && collectiveNamed(plan_.collective) == Collective::Unknown) {
    // A fragment that only synchronises. Any chunk size will do, and the load checks report the other 0.
    self_.chunks[0] = 1;
  } else {
    gpu[keys[0]].fail(
        fmt::format("\"{}\" and \"{}\" are both 0, so a chunk has no size; set one", keys[0], keys[1]));
  }
}

void RankReader::addChannels(ChannelType type, JsonValue peers, Buffer local, Buffer remote) {
  if (type == ChannelType::None) peers.fail("a channel needs a type other than \"none\"");
  for (const JsonValue json : peers.items()) {
    const Rank peer = rankAt(json);
    self_.channels[indexOf(type)].push_back(
        {peer, channelsTo_[{type, peer}]++, json.offset(), local, remote});
  }
}

void RankReader::addSwitches(Buffer buffer, JsonValue groups) {
  for (const JsonValue group : groups.items()) {
    SwitchChannel channel{.buffer = buffer, .offset = group.offset()};
    for (const JsonValue member : group["ranks"].items()) channel.members.push_back(rankAt(member));
    std::ranges::sort(channel.members);
    if (!std::ranges::binary_search(channel.members, rank_) ||
        std::ranges::adjacent_find(channel.members) != channel.members.end()) {
      group["ranks"].fail(
          fmt::format("a switch group must list its own rank, {}, and no rank twice", indexOf(rank_)));
    }
    self_.switches.push_back(std::move(channel));
  }
}

void RankReader::readBarrier(JsonValue json, std::string_view countKey, Op& op) {
  op.barrierId = static_cast<std::uint32_t>(json["barrier_id"].integer(0, kLargestInt));
  op.barrierBlocks = static_cast<std::uint32_t>(json[countKey].integer(1, kLargestInt));
}

ChannelType RankReader::channelType(JsonValue json) {
  const std::string_view name = json.string();
  if (name == "memory" || name == "port") {
    needsAtLeast(Dialect::Release07, "the channel types \"memory\" and \"port\"", siteOf(json));
  }
  if (name == "memory" || name == "sm") return ChannelType::Memory;
  if (name == "port" || name == "proxy") return ChannelType::Port;
  if (name == "none") return ChannelType::None;
  const std::string_view multicast = plan_.firstGeneration ? "nvls" : "switch";
  if (name != multicast)
    json.fail(fmt::format("unknown channel type {}; use memory, port or {}", quote(name), multicast));
  needsAtLeast(Dialect::Before06, "in-switch channels", siteOf(json));
  return ChannelType::Switch;
}

Rank RankReader::rankAt(JsonValue json) const {
  return idAt<Rank>(json.indexInto(plan_.ranks.size(), "ranks"));
}

Buffer RankReader::bufferAt(JsonValue json) {
  const std::optional<Buffer> buffer = bufferLettered(json.string());
  if (!buffer) json.fail(fmt::format("unknown buffer {}; use \"i\", \"o\" or \"s\"", quote(json.string())));
  return *buffer;
}

std::int32_t RankReader::chunkAt(JsonValue json) {
  return static_cast<std::int32_t>(json.integer(0, input_limits::kChunks));
}

Site RankReader::siteOf(JsonValue json) const { return {json.offset(), static_cast<std::int32_t>(rank_)}; }

void RankReader::needsAtLeast(Dialect dialect, std::string_view feature, const Site& site) {
  if (dialect > plan_.oldest.dialect) plan_.oldest = {dialect, std::string(feature), site};
}

void RankReader::needsAtMost(Dialect dialect, std::string_view feature, const Site& site) {
  if (dialect < plan_.newest.dialect) plan_.newest = {dialect, std::string(feature), site};
}

void RankReader::refuse(const Site& site, std::string message, std::string help) {
  addFolded(
      plan_.refusals,
      {.kind = Kind::Runtime, .message = std::move(message), .locations = {{site}}, .help = std::move(help)});
}

}  // namespace planverify::plans::mscclpp
