// Reads ranks as releases up to 0.7 write them. A channel is tied to a local and a remote buffer, and ids
// count only the channels with the same pair.
#include <fmt/core.h>

#include <map>
#include <tuple>

#include "plans/mscclpp/rank_reader.h"

namespace planverify::plans::mscclpp {
namespace {

using ChannelKey = std::tuple<ChannelType, Buffer, Buffer>;
using ChannelsByKey = std::map<ChannelKey, std::vector<std::uint32_t>>;

class FirstGenerationReader : public RankReader {
 public:
  using RankReader::RankReader;

 private:
  void readTables(JsonValue gpu) override {
    readChunkCounts(gpu, {"inputChunks", "outputChunks", "scratchChunks"});
    if (self_.chunks[0] == 0) needsAtLeast(Dialect::Before06, "\"inputChunks\": 0", self_.site);
    if (const auto groups = gpu.find("chunkGroups")) {
      self_.chunkGroups = groups->integer(1, self_.chunks[0] != 0 ? self_.chunks[0] : self_.chunks[1]);
    } else {
      needsAtMost(Dialect::Prototype, "a rank without \"chunkGroups\"", self_.site);
    }
    for (const JsonValue json : gpu["channels"].items()) {
      const ChannelType type = channelType(json["type"]);
      if (type == ChannelType::Switch) {
        addSwitches(bufferAt(json["buff"]), json["rankGroups"]);
      } else {
        addChannels(type, json["connectedTo"], bufferAt(json["srcbuff"]), bufferAt(json["dstbuff"]));
      }
    }
    for (const ChannelType type : {ChannelType::Memory, ChannelType::Port}) {
      std::uint32_t id = 0;
      for (const Channel& channel : self_.channels[indexOf(type)]) {
        ofRank_[{type, channel.local, channel.remote}].push_back(id++);
      }
    }
    std::uint32_t id = 0;
    for (const SwitchChannel& channel : self_.switches) {
      ofRank_[{ChannelType::Switch, channel.buffer, channel.buffer}].push_back(id++);
    }
  }

  void readBlockTables(JsonValue json, BlockPlan& block) override {
    ofBlock_.clear();
    for (const JsonValue entry : json["channels"].items()) {
      const ChannelType type = channelType(entry["ctype"]);
      const ChannelKey key{type, bufferAt(entry["src"]), bufferAt(entry["dst"])};
      const auto& candidates = ofRank_[key];
      for (const JsonValue cid : entry["cids"].items()) {
        const std::uint32_t id =
            candidates[cid.indexInto(candidates.size(), "rank's channels of this type and buffer pair")];
        ofBlock_[key].push_back(id);
        block.channels[indexOf(type)].push_back(id);
      }
    }
  }

  void readArguments(JsonValue json, const BlockPlan&, Op& op) override {
    if (const auto type = json.find("ctype")) op.via = channelType(*type);
    if (const auto count = json.find("cnt")) op.chunkCount = chunkAt(*count);
    switch (op.type->code) {
      case Code::Nop: return;
      case Code::Barrier: return readBarrier(json, "nthread_blocks", op);
      case Code::Signal:
      case Code::Flush: return readSync(json, "o_buff", "o_cids", op);
      case Code::Wait: return readSync(json, "i_buff", "i_cids", op);
      case Code::SwitchReduce:
        op.sources = {multicast(json["i_cids"], local(json["srcbuff"], json["srcoff"], op))};
        op.targets = {multicast(json["o_cids"], local(json["dstbuff"], json["dstoff"], op))};
        break;
      case Code::Get:
        addRemote(json, "i_buff", "i_cids", op, op.sources);
        addLocal(json["dsts"].items(), op, op.targets);
        op.channelBuffer = bufferAt(json["i_buff"]["src"]);
        break;
      default: op.type->pairsEntries ? readPut(json, op) : readReduction(json, op);
    }
    assignRoles(op.sources, op.type->sources);
    assignRoles(op.targets, op.type->targets);
  }

  void readSync(JsonValue json, std::string_view pairKey, std::string_view listKey, Op& op) {
    if (op.via == ChannelType::None || op.via == ChannelType::Switch) return;
    std::vector<Operand> entries;
    addRemote(json, pairKey, listKey, op, entries);
    for (const Operand& entry : entries) op.syncChunks.push_back(entry.index);
  }

  void readPut(JsonValue json, Op& op) {
    addRemote(json, "o_buff", "o_cids", op, op.targets);
    op.channelBuffer = bufferAt(json["o_buff"]["src"]);
    if (op.type->code == Code::PutPackets && !json.find("srcs")) {
      op.sources.assign(op.targets.size(), local(json["srcbuff"], json["srcoff"], op));
      needsAtMost(Dialect::Release050, "ppkt with \"srcoff\" in place of \"srcs\"", op.site);
      return;
    }
    if (op.type->code == Code::PutPackets) needsAtLeast(Dialect::Release052, "ppkt with \"srcs\"", op.site);
    addLocal(json["srcs"].items(), op, op.sources);
    if (op.sources.size() == 1 && op.targets.size() > 1)
      json["srcs"].fail("\"srcs\" needs one entry for each of \"o_cids\"");
  }

  void readReduction(JsonValue json, Op& op) {
    op.sources = {local(json["srcbuff"], json["srcoff"], op)};
    op.targets = {local(json["dstbuff"], json["dstoff"], op)};
    if (op.type->sources.repeats() && op.type->sources.at(1).reach == Reach::Remote) {
      addRemote(json, "i_buff", "i_cids", op, op.sources);
      op.channelBuffer = bufferAt(json["i_buff"]["src"]);
    } else if (op.type->sources.repeats()) {
      addLocal(json["srcs"].items(), op, op.sources);
    }
    if (op.type->targets.repeats()) addRemote(json, "o_buff", "o_cids", op, op.targets);
  }

  [[nodiscard]] Operand local(JsonValue buffer, JsonValue index, const Op& op) const {
    return {.buffer = bufferAt(buffer), .owner = rank_, .index = chunkAt(index), .size = op.chunkCount};
  }

  void addLocal(JsonList entries, const Op& op, std::vector<Operand>& list) const {
    for (const JsonValue entry : entries) list.push_back(local(entry["buff"], entry["off"], op));
  }

  void addRemote(JsonValue json, std::string_view pairKey, std::string_view listKey, Op& op,
                 std::vector<Operand>& list) {
    if (op.via != ChannelType::Memory && op.via != ChannelType::Port) {
      json.fail(fmt::format("{} reaches another rank, so it needs a memory or port \"ctype\"", op.site.name));
    }
    const JsonValue pair = json[pairKey];
    const Buffer remote = bufferAt(pair["dst"]);
    for (const JsonValue entry : json[listKey].items()) {
      const std::uint32_t id = blockChannel({op.via, bufferAt(pair["src"]), remote}, entry["id"]);
      op.ids.push_back(id);
      list.push_back({.buffer = remote,
                      .owner = self_.channels[indexOf(op.via)][id].peer,
                      .index = chunkAt(entry["off"]),
                      .size = op.chunkCount});
    }
  }

  [[nodiscard]] Operand multicast(JsonValue entries, Operand operand) {
    if (entries.items().empty()) entries.fail("glres needs one nvls channel in this list");
    operand.switchId =
        blockChannel({ChannelType::Switch, operand.buffer, operand.buffer}, (*entries.items().begin())["id"]);
    return operand;
  }

  [[nodiscard]] std::uint32_t blockChannel(const ChannelKey& key, JsonValue id) {
    const auto& candidates = ofBlock_[key];
    return candidates[id.indexInto(candidates.size(), "block's channels of this type and buffer pair")];
  }

  static void assignRoles(std::vector<Operand>& list, const Shape& shape) {
    for (std::size_t i = 0; i < list.size(); ++i) list[i].role = shape.at(i);
  }

  ChannelsByKey ofRank_;
  ChannelsByKey ofBlock_;
};

}  // namespace

void readFirstGenerationRank(Plan& plan, Rank rank, JsonValue gpu) {
  FirstGenerationReader(plan, rank).read(gpu);
}

}  // namespace planverify::plans::mscclpp
