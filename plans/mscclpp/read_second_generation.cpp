// Reads ranks as releases from 0.8 write them. Channels only count signals; data ops name remote buffers.
#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "plans/mscclpp/rank_reader.h"

namespace planverify::plans::mscclpp {
namespace {

struct RemoteBuffer {
  Rank owner{};
  Buffer buffer = Buffer::Input;
  std::array<bool, 2> reachedBy{};  ///< By ChannelType.
};

class SecondGenerationReader : public RankReader {
 public:
  using RankReader::RankReader;

 private:
  void readTables(JsonValue gpu) override {
    readChunkCounts(gpu, {"input_chunks", "output_chunks", "scratch_chunks"});
    for (const JsonValue json : gpu["channels"].items()) {
      const ChannelType type = channelType(json["channel_type"]);
      if (type != ChannelType::Switch) {
        addChannels(type, json["connected_to"]);
      } else if (!json.find("buffer_type") && json.find("buff")) {
        refuse(siteOf(json), "no release loads a switch channel without \"buffer_type\"",
               "rename \"buff\" to \"buffer_type\"");
        addSwitches(bufferAt(json["buff"]), json["rank_groups"]);
      } else {
        addSwitches(bufferAt(json["buffer_type"]), json["rank_groups"]);
      }
    }
    for (const JsonValue json : gpu["remote_buffers"].items()) {
      RemoteBuffer remote{rankAt(json["rank"]), bufferAt(json["type"])};
      for (const JsonValue type : json["access_channel_types"].items())
        remote.reachedBy[accessType(type)] = true;
      self_.portBuffers += remote.reachedBy[indexOf(ChannelType::Port)] ? 1 : 0;
      remotes_.push_back(remote);
    }
    for (const JsonValue json : gpu.itemsOf("semaphores")) {
      using Int = std::numeric_limits<std::int32_t>;
      self_.semaphores.push_back(json["init_value"].integer(Int::min(), Int::max()));
    }
  }

  void readBlockTables(JsonValue json, BlockPlan& block) override {
    for (const JsonValue entry : json["channels"].items()) {
      const ChannelType type = channelType(entry["channel_type"]);
      if (type == ChannelType::None)
        entry["channel_type"].fail("a block's channels need a type other than \"none\"");
      const std::size_t declared =
          type == ChannelType::Switch ? self_.switches.size() : self_.channels[indexOf(type)].size();
      for (const JsonValue id : entry["channel_ids"].items()) {
        block.channels[indexOf(type)].push_back(id.indexInto(declared, "rank's channels of this type"));
      }
    }
    blockRemotes_ = {};
    for (const JsonValue entry : json.itemsOf("remote_buffer_refs")) {
      const std::uint32_t type = accessType(entry["access_channel_type"]);
      for (const JsonValue id : entry["remote_buffer_ids"].items()) {
        const RemoteBuffer& remote = remotes_[id.indexInto(remotes_.size(), "rank's remote buffers")];
        if (!remote.reachedBy[type]) {
          refuse(siteOf(id),
                 "a block uses a remote buffer through a channel type that the buffer does not list, "
                 "so the runtime silently takes another buffer",
                 "add the type to that buffer's \"access_channel_types\"");
        }
        blockRemotes_[type].push_back(remote);
      }
      block.mostRemoteBuffers = std::max(block.mostRemoteBuffers, blockRemotes_[type].size());
    }
  }

  void readArguments(JsonValue json, const BlockPlan& block, Op& op) override {
    if (const auto type = json.find("channel_type")) op.via = channelType(*type);
    switch (op.type->code) {
      case Code::Nop: return;
      case Code::Barrier: return readBarrier(json, "num_threadblocks", op);
      case Code::Pipeline: return readPipeline(json, block, op);
      case Code::SemAcquire:
      case Code::SemRelease:
        for (const JsonValue id : json["semaphore_ids"].items()) {
          op.ids.push_back(id.indexInto(self_.semaphores.size(), "rank's semaphores"));
        }
        return;
      default: op.type->movesData() ? readDataOp(json, block, op) : readChannelIds(json, block, op);
    }
  }

  void readPipeline(JsonValue json, const BlockPlan& block, Op& op) {
    if (op.site.bodyOp >= 0) json.fail("pipelines cannot nest; move this one out of the other");
    op.unit = Bytes{json["iter_context"]["unit_size"].integer(1, 4 * kGiB - 1)};
    op.loopChunks = chunkAt(json["iter_context"]["num_chunks"]);
    Site site = op.site;
    for (const JsonValue inner : json["ops"].items()) {
      ++site.bodyOp;
      op.body.push_back(readOp(inner, block, site));
    }
  }

  static void readChannelIds(JsonValue json, const BlockPlan& block, Op& op) {
    if (op.via != ChannelType::Memory && op.via != ChannelType::Port) return;
    const auto& channels = block.channels[indexOf(op.via)];
    for (const JsonValue id : json.itemsOf("channel_ids")) {
      op.ids.push_back(channels[id.indexInto(channels.size(), "block's channels of this type")]);
    }
  }

  void readDataOp(JsonValue json, const BlockPlan& block, Op& op) {
    op.sources = readOperands(json["src_buff"], op.type->sources, block, op);
    op.targets = readOperands(json["dst_buff"], op.type->targets, block, op);
    if (const auto reduction = json.find("reduce_op")) op.reduction = reduction->string();
    if (const auto group = json.find("tbg_info")) {
      op.slices = static_cast<std::int32_t>((*group)["tbg_size"].integer(1, 65'536));
      op.slice = static_cast<std::int32_t>((*group)["tb_id"].indexInto(op.slices, "slices"));
    }
    const Code code = op.type->code;
    if (op.via == ChannelType::Port || code == Code::PutSignal || code == Code::PutSignalFlush)
      readChannelIds(json, block, op);
    if (op.via == ChannelType::Port && op.ids.size() < op.targets.size()) {
      // The runtime's table is zeroed, so a missing id means the block's first channel.
      const auto& ports = block.channels[indexOf(ChannelType::Port)];
      if (ports.empty()) json.fail("a port op needs a port channel in its block's \"channels\"");
      op.ids.resize(op.targets.size(), ports[0]);
    }
    if (code == Code::ForwardPackets) dateForwarding(op);
  }

  void dateForwarding(const Op& op) {
    if (op.sources.size() == 1 && op.targets.size() > 1) {
      needsAtLeast(Dialect::Release09, "rppkt with one source and several destinations", op.site);
    }
    if (std::ranges::any_of(op.sources,
                            [&](const Operand& source) { return source.index != op.sources[0].index; })) {
      plan_.writtenFor = Dialect::Release08;
    }
  }

  std::vector<Operand> readOperands(JsonValue list, const Shape& shape, const BlockPlan& block, Op& op) {
    std::vector<Operand> operands;
    operands.reserve(list.items().size());
    for (const JsonValue json : list.items()) {
      if (operands.size() == shape.fewest() && !shape.repeats()) {
        json.fail(fmt::format("{} takes only {} operand(s) in this list; split it into several ops",
                              op.site.name, shape.fewest()));
      }
      Operand operand{.role = shape.at(operands.size()),
                      .owner = rank_,
                      .index = chunkAt(json["index"]),
                      .size = chunkAt(json["size"])};
      if (operand.role.reach == Reach::Local) {
        operand.buffer = bufferAt(json["type"]);
      } else if (operand.role.reach == Reach::Remote) {
        resolveRemote(json["buffer_id"], op, operand);
      } else {
        const auto& switches = block.channels[indexOf(ChannelType::Switch)];
        operand.switchId =
            switches[json["switch_channel_id"].indexInto(switches.size(), "block's switch channels")];
        operand.buffer = self_.switches[operand.switchId].buffer;
      }
      operands.push_back(operand);
    }
    return operands;
  }

  void resolveRemote(JsonValue id, Op& op, Operand& operand) {
    if (op.via != ChannelType::Memory && op.via != ChannelType::Port) {
      refuse(op.site,
             fmt::format(
                 "no release loads a {} that names a remote buffer but no memory or port \"channel_type\"",
                 op.site.name),
             "add \"channel_type\": \"memory\"");
      op.via = ChannelType::Memory;
    }
    const auto& remotes = blockRemotes_[indexOf(op.via)];
    operand.bufferId = id.indexInto(remotes.size(), "block's remote buffers of this channel type");
    operand.owner = remotes[operand.bufferId].owner;
    operand.buffer = remotes[operand.bufferId].buffer;
  }

  std::uint32_t accessType(JsonValue json) {
    const ChannelType type = channelType(json);
    if (type != ChannelType::Memory && type != ChannelType::Port)
      json.fail("a remote buffer is reached by \"memory\" or \"port\"");
    return indexOf(type);
  }

  std::vector<RemoteBuffer> remotes_;
  std::array<std::vector<RemoteBuffer>, 2> blockRemotes_;  ///< By ChannelType.
};

}  // namespace

void readSecondGenerationRank(Plan& plan, Rank rank, JsonValue gpu) {
  SecondGenerationReader(plan, rank).read(gpu);
}

}  // namespace planverify::plans::mscclpp
