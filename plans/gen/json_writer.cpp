// Formats the text itself: a document tree of a 1,024-rank ring, ten million ops, would take gigabytes.
#include <fmt/format.h>

#include <algorithm>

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

struct Tables {
  Numbering<Channel> channels;
  Numbering<RemoteBuffer> buffers;

  void add(const Block& block) {
    for (const Op& op : block) {
      for (const Channel& channel : op.channels) channels.add(channel);
      for (const auto* operands : {&op.sources, &op.targets}) {
        for (const Operand& operand : *operands) {
          if (operand.peer) buffers.add({*operand.peer, operand.place.buffer});
        }
      }
    }
  }
};

class RankWriter {
 public:
  RankWriter(const RankPlan& plan, const Schedule& schedule) : plan_(plan), schedule_(schedule) {
    for (const Channel& channel : plan.connections) ofRank_.channels.add(channel);
    for (const Block& block : plan.blocks) ofRank_.add(block);
  }

  std::string text() && {
    write(
        "{}\n    {{\n      \"id\": {}, \"input_chunks\": {}, \"output_chunks\": {}, \"scratch_chunks\": "
        "{},\n",
        separator(schedule_.rank()), schedule_.rank(), schedule_.chunksOf(Buffer::Input),
        schedule_.chunksOf(Buffer::Output), plan_.scratchChunks);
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

  // Channels and remote buffers are all of one type, so each table has one entry or none.
  template <class Id>
  void writeTable(std::string_view table, std::string_view typeKey, std::string_view listKey,
                  const std::vector<Id>& ids) {
    write(R"("{}": [)", table);
    if (!ids.empty()) write(R"({{"{}": "memory", "{}": [{}]}})", typeKey, listKey, fmt::join(ids, ", "));
    write("],\n");
  }

  void writeRankTables() {
    std::vector<std::int32_t> peers;
    for (const Channel& channel : ofRank_.channels.keys()) peers.push_back(channel.peer);
    write("      ");
    writeTable("channels", "channel_type", "connected_to", peers);
    write("      \"remote_buffers\": [");
    std::size_t position = 0;
    for (const auto& [peer, buffer] : ofRank_.buffers.keys()) {
      write("{}\n        {{\"rank\": {}, \"type\": \"{}\", \"access_channel_types\": [\"memory\"]}}",
            separator(position++), peer, letterOf(buffer));
    }
    const std::vector<std::string_view> semaphores(plan_.semaphores, R"({"init_value": 0})");
    write("\n      ],\n      \"semaphores\": [{}],\n", fmt::join(semaphores, ", "));
  }

  void writeBlock(std::size_t id) {
    const Block& block = plan_.blocks[id];
    ofBlock_ = {};
    ofBlock_.add(block);
    write("{}\n        {{\n          \"id\": {},\n          ", separator(id), id);
    writeTable("channels", "channel_type", "channel_ids", ofRank_.channels.idsOf(ofBlock_.channels.keys()));
    write("          ");
    writeTable("remote_buffer_refs", "access_channel_type", "remote_buffer_ids",
               ofRank_.buffers.idsOf(ofBlock_.buffers.keys()));
    write("          \"ops\": [");
    for (const Op& op : block) {
      write("{}\n            ", separator(&op - block.data()));
      writeOp(op);
    }
    write("\n          ]\n        }}");
  }

  void writeOp(const Op& op) {
    const auto types = mscclpp::opTypes();
    write(R"({{"name": "{}")", std::ranges::find(types, op.code, &mscclpp::OpType::code)->second.name);
    const bool readsPeers = writeOperands("src_buff", op.sources);
    const bool writesPeers = writeOperands("dst_buff", op.targets);
    if (!op.channels.empty())
      write(R"(, "channel_ids": [{}])", fmt::join(ofBlock_.channels.idsOf(op.channels), ", "));
    if (readsPeers || writesPeers || !op.channels.empty()) write(R"(, "channel_type": "memory")");
    if (op.semaphore) write(R"(, "semaphore_ids": [{}])", *op.semaphore);
    text_.push_back('}');
  }

  // Returns whether any of them is a peer's.
  bool writeOperands(std::string_view key, const std::vector<Operand>& operands) {
    if (operands.empty()) return false;
    write(R"(, "{}": [)", key);
    for (const Operand& operand : operands) {
      if (&operand != operands.data()) write(", ");
      if (operand.peer) {
        write(R"({{"buffer_id": {})", ofBlock_.buffers.idOf({*operand.peer, operand.place.buffer}));
      } else {
        write(R"({{"type": "{}")", letterOf(operand.place.buffer));
      }
      write(R"(, "index": {}, "size": 1}})", operand.place.index);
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
  const Recipe& recipe = schedule.recipe();
  return fmt::format(R"({{
  "name": "{}",
  "collective": "{}",
  "protocol": "{}",
  "inplace": false,
  "num_threads_per_block": 1024,
  "use_double_scratch_buffer": {},
  "gpus": [)",
                     schedule.planName(), nameOf(recipe.collective), nameOf(recipe.protocol),
                     recipe.protocol == Protocol::LL);
}

std::string textOf(const RankPlan& plan, const Schedule& schedule) {
  return RankWriter(plan, schedule).text();
}

}  // namespace planverify::plans::gen::json
