// Formats the text itself: a document tree of a 1,024-rank ring, ten million ops, would take gigabytes.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "plans/gen/json_rank.h"

namespace planverify::plans::gen::json {
namespace {

using RemoteBuffer = std::pair<std::int32_t, Buffer>;

// Numbers things by their sorted order, which for channels makes both ends agree on the pairing.
template <class Key>
class Numbering {
 public:
  void add(const Key& key) {
    const auto place = std::ranges::lower_bound(keys_, key);
    if (place == keys_.end() || *place != key) keys_.insert(place, key);
  }
  [[nodiscard]] const std::vector<Key>& keys() const { return keys_; }
  [[nodiscard]] std::ptrdiff_t idOf(const Key& key) const {
    return std::ranges::lower_bound(keys_, key) - keys_.begin();
  }
  [[nodiscard]] std::vector<std::ptrdiff_t> idsOf(const std::vector<Key>& keys) const {
    std::vector<std::ptrdiff_t> ids(keys.size());
    std::ranges::transform(keys, ids.begin(), [&](const Key& key) { return idOf(key); });
    return ids;
  }

 private:
  std::vector<Key> keys_;
};

/// By Op::viaPort.
constexpr std::array<std::string_view, 2> kChannelTypes{"memory", "port"};

struct Tables {
  std::array<Numbering<Channel>, 2> channels;
  std::array<Numbering<RemoteBuffer>, 2> buffers;
  Numbering<RemoteBuffer> allBuffers;
  Numbering<Buffer> switches;

  void add(const Block& block) {
    for (const Op& op : block) {
      add(op.body);
      for (const Channel& channel : op.channels) channels[op.viaPort].add(channel);
      for (const auto* operands : {&op.sources, &op.targets}) {
        for (const Operand& operand : *operands) {
          if (operand.multicast) switches.add(operand.place.buffer);
          if (!operand.peer) continue;
          buffers[op.viaPort].add({*operand.peer, operand.place.buffer});
          allBuffers.add({*operand.peer, operand.place.buffer});
        }
      }
    }
  }
};

class RankWriter {
 public:
  RankWriter(const RankPlan& plan, const Schedule& schedule) : plan_(plan), schedule_(schedule) {
    for (const Channel& channel : plan.connections) ofRank_.channels[0].add(channel);
    for (const Block& block : plan.blocks) ofRank_.add(block);
  }

  std::string text() && {
    write(
        "{}\n    {{\n      \"id\": {}, \"input_chunks\": {}, \"output_chunks\": {}, \"scratch_chunks\": "
        "{},\n",
        separator(schedule_.rank()), schedule_.rank(),
        schedule_.chunksOf(Buffer::Input) * schedule_.recipe().instances,
        schedule_.chunksOf(Buffer::Output) * schedule_.recipe().instances, plan_.scratchChunks);
    writeRankTables();
    write("      \"threadblocks\": [");
    for (std::size_t id = 0; id < plan_.blocks.size(); ++id) writeBlock(id);
    write("\n      ]\n    }}");
    return fmt::to_string(text_);
  }

 private:
  template <class... Arguments>
  void write(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    fmt::format_to(fmt::appender(text_), format, std::forward<Arguments>(arguments)...);
  }

  static std::string_view separator(std::size_t position) { return position == 0 ? "" : ","; }

  using Entries = std::vector<std::string>;

  template <class Id>
  static void addEntry(Entries& table, std::string_view typeKey, std::string_view type,
                       std::string_view listKey, const std::vector<Id>& ids) {
    if (!ids.empty())
      table.push_back(
          fmt::format(R"({{"{}": "{}", "{}": [{}]}})", typeKey, type, listKey, fmt::join(ids, ", ")));
  }

  void writeRankTables() {
    Entries channels;
    for (const bool port : {false, true}) {
      std::vector<std::int32_t> peers;
      for (const Channel& channel : ofRank_.channels[port].keys()) peers.push_back(channel.peer);
      addEntry(channels, "channel_type", kChannelTypes[port], "connected_to", peers);
    }
    for (const Buffer buffer : ofRank_.switches.keys()) {
      std::vector<std::int32_t> members(schedule_.recipe().ranks);
      std::iota(members.begin(), members.end(), 0);
      channels.push_back(fmt::format(
          R"({{"channel_type": "switch", "buffer_type": "{}", "rank_groups": [{{"size": {}, "ranks": [{}]}}]}})",
          letterOf(buffer), schedule_.chunksOf(buffer), fmt::join(members, ", ")));
    }
    write("      \"channels\": [{}],\n      \"remote_buffers\": [", fmt::join(channels, ", "));
    std::size_t position = 0;
    for (const RemoteBuffer& remote : ofRank_.allBuffers.keys()) {
      std::vector<std::string_view> types;
      for (const bool port : {false, true}) {
        if (std::ranges::binary_search(ofRank_.buffers[port].keys(), remote))
          types.push_back(kChannelTypes[port]);
      }
      write("{}\n        {{\"rank\": {}, \"type\": \"{}\", \"access_channel_types\": [\"{}\"]}}",
            separator(position++), remote.first, letterOf(remote.second), fmt::join(types, "\", \""));
    }
    const std::vector<std::string_view> semaphores(plan_.semaphores, R"({"init_value": 0})");
    write("\n      ],\n      \"semaphores\": [{}],\n", fmt::join(semaphores, ", "));
  }

  void writeBlock(std::size_t id) {
    const Block& block = plan_.blocks[id];
    ofBlock_ = {};
    ofBlock_.add(block);
    Entries channels;
    Entries buffers;
    for (const bool port : {false, true}) {
      addEntry(channels, "channel_type", kChannelTypes[port], "channel_ids",
               ofRank_.channels[port].idsOf(ofBlock_.channels[port].keys()));
      addEntry(buffers, "access_channel_type", kChannelTypes[port], "remote_buffer_ids",
               ofRank_.allBuffers.idsOf(ofBlock_.buffers[port].keys()));
    }
    addEntry(channels, "channel_type", "switch", "channel_ids",
             ofRank_.switches.idsOf(ofBlock_.switches.keys()));
    write("{}\n        {{\n          \"id\": {},\n          \"channels\": [{}],\n", separator(id), id,
          fmt::join(channels, ", "));
    write("          \"remote_buffer_refs\": [{}],\n          \"ops\": [", fmt::join(buffers, ", "));
    writeOps(block, "            ");
    write("\n          ]\n        }}");
  }

  void writeOps(const Block& ops, std::string_view indent) {
    for (const Op& op : ops) {
      write("{}\n{}", separator(&op - ops.data()), indent);
      writeOp(op);
    }
  }

  void writeOp(const Op& op) {
    const auto types = mscclpp::opTypes();
    write(R"({{"name": "{}")", std::ranges::find(types, op.code, &mscclpp::OpType::code)->second.name);
    const bool readsPeers = writeOperands("src_buff", op.sources, op.viaPort);
    const bool writesPeers = writeOperands("dst_buff", op.targets, op.viaPort);
    if (!op.channels.empty())
      write(R"(, "channel_ids": [{}])", fmt::join(ofBlock_.channels[op.viaPort].idsOf(op.channels), ", "));
    if (readsPeers || writesPeers || !op.channels.empty())
      write(R"(, "channel_type": "{}")", kChannelTypes[op.viaPort]);
    if (!op.targets.empty() && op.targets.front().multicast) write(R"(, "channel_type": "switch")");
    if (op.semaphore) write(R"(, "semaphore_ids": [{}])", *op.semaphore);
    if (op.slice.count > 1)
      write(R"(, "tbg_info": {{"tb_id": {}, "tbg_size": {}}})", op.slice.index, op.slice.count);
    if (op.barrierBlocks > 0) write(R"(, "barrier_id": 0, "num_threadblocks": {})", op.barrierBlocks);
    if (!op.body.empty()) {
      write(R"(, "iter_context": {{"unit_size": {}, "num_chunks": 1}}, "ops": [)", op.pipelineUnit.count);
      writeOps(op.body, "              ");
      text_.push_back(']');
    }
    text_.push_back('}');
  }

  // Returns whether any of them is a peer's.
  bool writeOperands(std::string_view key, const std::vector<Operand>& operands, bool viaPort) {
    if (operands.empty()) return false;
    write(R"(, "{}": [)", key);
    for (const Operand& operand : operands) {
      if (&operand != operands.data()) write(", ");
      if (operand.multicast) {
        write(R"({{"switch_channel_id": {})", ofBlock_.switches.idOf(operand.place.buffer));
      } else if (operand.peer) {
        write(R"({{"buffer_id": {})", ofBlock_.buffers[viaPort].idOf({*operand.peer, operand.place.buffer}));
      } else {
        write(R"({{"type": "{}")", letterOf(operand.place.buffer));
      }
      write(R"(, "index": {}, "size": {}}})", operand.place.index, operand.count);
    }
    text_.push_back(']');
    return std::ranges::any_of(operands, [](const Operand& operand) { return operand.peer.has_value(); });
  }

  const RankPlan& plan_;
  const Schedule& schedule_;
  Tables ofRank_;
  Tables ofBlock_;
  fmt::memory_buffer text_;
};

}  // namespace

std::string head(const Schedule& schedule) {
  const Settings& recipe = schedule.recipe();
  return fmt::format(R"({{
  "name": "{}",
  "collective": "{}",
  "protocol": "{}",
  "inplace": {},
  "num_threads_per_block": {},
  "use_double_scratch_buffer": {},
  "gpus": [)",
                     schedule.planName(), nameOf(recipe.collective), nameOf(recipe.protocol), recipe.inPlace,
                     recipe.threads, recipe.protocol == Protocol::LL);
}

std::string textOf(const RankPlan& plan, const Schedule& schedule) {
  return RankWriter(plan, schedule).text();
}

}  // namespace planverify::plans::gen::json
