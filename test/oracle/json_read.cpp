#include <map>
#include <nlohmann/json.hpp>

#include "test/oracle/json_plan.h"

namespace planverify::oracle {
namespace {

using Json = nlohmann::json;

const Json& listIn(const Json& object, const char* key) {
  static const Json kEmpty = Json::array();
  return object.contains(key) ? object[key] : kEmpty;
}

Buffer bufferIn(const Json& object, const char* key) { return bufferNamed(object.at(key)); }

Link linkIn(const Json& object, const char* key) {
  const std::string name = object.value(key, "none");
  if (name == "memory" || name == "sm") return Link::Memory;
  if (name == "port" || name == "proxy") return Link::Port;
  if (name == "switch" || name == "nvls") return Link::Switch;
  require(name == "none", "unknown channel type");
  return Link::None;
}

/// What an index into a list of channels stands for.
struct Channel {
  ChannelEnd end;
  Buffer buffer = Buffer::Input;  ///< Of a switch channel.
  std::vector<int> group;
};

/// Ids count only the channels of one kind: the link, and in the first generation also the two buffers.
using Kind = std::tuple<Link, Buffer, Buffer>;
using Channels = std::map<Kind, std::vector<Channel>>;

Kind kindOf(Link link) { return {link, Buffer::Input, Buffer::Input}; }
Kind kindOf(Link link, const Json& object, const char* local, const char* remote) {
  return {link, bufferIn(object, local), bufferIn(object, remote)};
}

class RankReader {
 public:
  RankReader(const Json& gpu, int rank, bool firstGeneration)
      : gpu_(gpu), rank_(rank), old_(firstGeneration) {}

  JsonRank read() {
    JsonRank rank{gpu_.at(old_ ? "inputChunks" : "input_chunks"),
                  gpu_.at(old_ ? "outputChunks" : "output_chunks"),
                  gpu_.at(old_ ? "scratchChunks" : "scratch_chunks"), gpu_.value("chunkGroups", 1)};
    for (const Json& semaphore : listIn(gpu_, "semaphores")) {
      rank.semaphores.push_back(semaphore.at("init_value"));
    }
    for (const Json& entry : listIn(gpu_, "channels")) readRankChannels(entry);
    for (const Json& block : gpu_.at("threadblocks")) {
      readBlockTables(block);
      rank.blocks.push_back(readOps(block));
    }
    return rank;
  }

 private:
  void readRankChannels(const Json& entry) {
    const Link link = linkIn(entry, old_ ? "type" : "channel_type");
    if (link == Link::Switch) {
      const Buffer buffer = bufferIn(entry, old_ ? "buff" : "buffer_type");
      for (const Json& group : entry.at(old_ ? "rankGroups" : "rank_groups")) {
        ofRank_[old_ ? Kind{link, buffer, buffer} : kindOf(link)].push_back({{}, buffer, group.at("ranks")});
      }
      return;
    }
    const Kind kind = old_ ? kindOf(link, entry, "srcbuff", "dstbuff") : kindOf(link);
    for (const int peer : entry.at(old_ ? "connectedTo" : "connected_to")) {
      ofRank_[kind].push_back({{peer, channelsTo_[{link, peer}]++}});
    }
  }

  void readBlockTables(const Json& block) {
    ofBlock_.clear();
    for (const Json& entry : listIn(block, "channels")) {
      const Kind kind =
          old_ ? kindOf(linkIn(entry, "ctype"), entry, "src", "dst") : kindOf(linkIn(entry, "channel_type"));
      for (const std::size_t id : entry.at(old_ ? "cids" : "channel_ids")) {
        ofBlock_[kind].push_back(ofRank_[kind].at(id));
      }
    }
    remoteBuffers_.clear();
    for (const Json& entry : listIn(block, "remote_buffer_refs")) {
      for (const std::size_t id : entry.at("remote_buffer_ids")) {
        remoteBuffers_[linkIn(entry, "access_channel_type")].push_back(&gpu_.at("remote_buffers").at(id));
      }
    }
  }

  std::vector<JsonOp> readOps(const Json& parent) {
    std::vector<JsonOp> ops;
    for (const Json& op : parent.at("ops")) ops.push_back(old_ ? readOldOp(op) : readNewOp(op));
    return ops;
  }

  JsonOp readNewOp(const Json& json) {
    JsonOp op{json.at("name"), linkIn(json, "channel_type")};
    for (const Json& operand : listIn(json, "src_buff")) op.sources.push_back(readOperand(operand, op.link));
    for (const Json& operand : listIn(json, "dst_buff")) op.targets.push_back(readOperand(operand, op.link));
    if (op.link == Link::Port || (op.link == Link::Memory && op.sources.empty())) {
      for (const std::size_t id : listIn(json, "channel_ids")) {
        op.channels.push_back(ofBlock_[kindOf(op.link)].at(id).end);
      }
    }
    for (const int id : listIn(json, "semaphore_ids")) op.semaphores.push_back(id);
    if (json.contains("tbg_info")) {
      op.slice = json["tbg_info"].at("tb_id");
      op.slices = json["tbg_info"].at("tbg_size");
    }
    op.barrierId = json.value("barrier_id", 0);
    op.barrierBlocks = json.value("num_threadblocks", 0);
    if (op.is("pipeline")) {
      op.unitBytes = json.at("iter_context").at("unit_size");
      op.loopChunks = json["iter_context"].at("num_chunks");
      op.body = readOps(json);
    }
    return op;
  }

  Operand readOperand(const Json& json, Link link) {
    Operand operand{{rank_, Buffer::Input, json.at("index")}, json.at("size")};
    if (json.contains("switch_channel_id")) {
      const Channel& channel = ofBlock_[kindOf(Link::Switch)].at(json["switch_channel_id"]);
      operand.first.buffer = channel.buffer;
      operand.group = channel.group;
    } else if (json.contains("buffer_id")) {
      const Json& remote = *remoteBuffers_[link].at(json["buffer_id"]);
      operand.first.rank = remote.at("rank");
      operand.first.buffer = bufferIn(remote, "type");
    } else {
      operand.first.buffer = bufferIn(json, "type");
    }
    return operand;
  }

  JsonOp readOldOp(const Json& json) {
    JsonOp op{respell(json.at("name"), false), linkIn(json, "ctype")};
    op.barrierId = json.value("barrier_id", 0);
    op.barrierBlocks = json.value("nthread_blocks", 0);
    const int chunks = json.value("cnt", 0);
    const auto addLocal = [&](auto& operands, const Json& from, const char* buffer, const char* index) {
      if (from.contains(buffer) && !op.usesChannelsOnly())
        operands.push_back({{rank_, bufferIn(from, buffer), from.at(index)}, chunks});
    };
    const auto addRemote = [&](auto& operands, const char* buffers, const char* ids) {
      for (const Json& entry : listIn(json, ids)) {
        const Kind kind = kindOf(op.link, json.at(buffers), "src", "dst");
        const ChannelEnd end = ofBlock_[kind].at(entry.at("id")).end;
        if (op.usesChannelsOnly() || op.link == Link::Port) op.channels.push_back(end);
        if (op.usesChannelsOnly()) continue;
        operands.push_back({{end.peer, std::get<2>(kind), entry.value("off", 0)}, chunks});
      }
    };
    const bool sourcesAreListed = op.is("get") || (op.hasEntries() && json.contains("srcs"));
    if (!sourcesAreListed) addLocal(op.sources, json, "srcbuff", "srcoff");
    if (!op.hasEntries()) addLocal(op.targets, json, "dstbuff", "dstoff");
    if (op.is("glres")) {
      const auto groupOf = [&](const char* buffer, const char* ids) {
        return ofBlock_[kindOf(Link::Switch, json, buffer, buffer)].at(json.at(ids).at(0).at("id")).group;
      };
      op.sources.at(0).group = groupOf("srcbuff", "i_cids");
      op.targets.at(0).group = groupOf("dstbuff", "o_cids");
      return op;
    }
    for (const Json& operand : listIn(json, "srcs")) addLocal(op.sources, operand, "buff", "off");
    for (const Json& operand : listIn(json, "dsts")) addLocal(op.targets, operand, "buff", "off");
    addRemote(op.sources, "i_buff", "i_cids");
    addRemote(op.targets, "o_buff", "o_cids");
    return op;
  }

  const Json& gpu_;
  int rank_;
  bool old_;
  Channels ofRank_;
  Channels ofBlock_;
  std::map<std::pair<Link, int>, int> channelsTo_;
  std::map<Link, std::vector<const Json*>> remoteBuffers_;
};

}  // namespace

JsonPlan readJsonPlan(const std::string& text) {
  const Json json = Json::parse(text);
  JsonPlan plan;
  plan.firstGeneration = json.at("gpus").at(0).contains("inputChunks");
  plan.collective = collectiveNamed(json.at(json.contains("collective") ? "collective" : "colletive"));
  plan.inPlace = json.at("inplace");
  plan.lowLatency = json.at("protocol") == "LL";
  plan.threads = json.value("num_threads_per_block", 1024);
  if (!plan.firstGeneration) {
    plan.doubleScratch = json.value("use_double_scratch_buffer", false);
    plan.alignment = json.value("buffer_alignment", plan.alignment);
  }
  for (const char* key : {"name", "min_message_size", "max_message_size", "reuse_resources"}) {
    if (json.contains(key)) plan.otherKeys += Json(key).dump() + ": " + json[key].dump() + ", ";
  }
  for (const Json& gpu : json["gpus"]) {
    plan.ranks.push_back(RankReader(gpu, static_cast<int>(plan.ranks.size()), plan.firstGeneration).read());
  }
  return plan;
}

}  // namespace planverify::oracle
