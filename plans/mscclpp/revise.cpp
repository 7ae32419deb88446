#include "plans/mscclpp/revise.h"

#include <fmt/format.h>

#include <algorithm>

#include "plans/mscclpp/json_editor.h"

namespace planverify::plans::mscclpp {
namespace {

std::optional<JsonValue> somePeerList(JsonValue root) {
  for (const JsonValue channel : root["gpus"].at(0)["channels"].items()) {
    for (const std::string_view key : {"connected_to", "connectedTo"}) {
      if (channel.find(key)) return channel[key];
    }
  }
  return std::nullopt;
}

/// The channels that one list of ids counts: of one type and, in the first generation, one pair of buffers.
struct Family {
  ChannelType type;
  Buffer local;
  Buffer remote;
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the 0 in a defaulted comparison.
  friend auto operator<=>(const Family&, const Family&) = default;
};

class Reviser {
 public:
  Reviser(const Source& source, JsonValue root, const Plan& plan, const Revision& revision)
      : plan_(plan), revision_(revision), root_(root), editor_(source, root, somePeerList(root)) {
    for (const JsonValue gpu : root["gpus"].items()) gpus_.push_back(gpu);
  }

  std::string run() {
    for (const auto& [place, ops] : revision_.inserted) {
      for (const Op& op : ops) editor_.insert(listOf(place), positionOf(place), textOf(op, place));
    }
    for (const Place& place : revision_.removed) editor_.remove(listOf(place), positionOf(place));
    for (const auto& [place, code] : revision_.renamed)
      editor_.set(opAt(place), "name", fmt::format("\"{}\"", nameOf(code)));
    for (const auto& [place, entries] : revision_.droppedEntries) dropEntries(opAt(place), entries);
    for (const auto& [block, families] : blockChannels_) listInBlock(block, families);
    for (const auto& [rank, channels] : revision_.channels) {
      for (const ChannelType type : {ChannelType::Memory, ChannelType::Port})
        listInRank(rank, type, channels[indexOf(type)]);
    }
    for (const auto& [rank, initialValues] : revision_.semaphores) declareSemaphores(rank, initialValues);
    if (revision_.doublesScratch) editor_.set(root_, "use_double_scratch_buffer", "true");
    if (revision_.maxSize) editor_.set(root_, "max_message_size", std::to_string(revision_.maxSize->count));
    return editor_.finish();
  }

 private:
  using AddedChannels = std::map<Family, std::vector<std::uint32_t>>;

  [[nodiscard]] JsonValue blockOf(const Place& place) const {
    return gpus_[place.rank]["threadblocks"].at(place.block);
  }
  [[nodiscard]] JsonValue listOf(const Place& place) const {
    const JsonValue ops = blockOf(place)["ops"];
    return place.bodyOp < 0 ? ops : ops.at(place.op)["ops"];
  }
  static std::size_t positionOf(const Place& place) { return place.bodyOp < 0 ? place.op : place.bodyOp; }
  [[nodiscard]] JsonValue opAt(const Place& place) const { return listOf(place).at(positionOf(place)); }

  [[nodiscard]] const char* nameOf(Code code) const {
    return (plan_.firstGeneration ? typeOf(code).first : typeOf(code).second).name;
  }

  [[nodiscard]] std::string_view nameOf(ChannelType type) const {
    if (plan_.oldest.dialect < Dialect::Release07) return type == ChannelType::Memory ? "sm" : "proxy";
    return type == ChannelType::Memory ? "memory" : "port";
  }

  [[nodiscard]] Family familyOf(Rank rank, ChannelType type, std::uint32_t id) const {
    const std::vector<Channel>& old = plan_.ranks[rank].channels[indexOf(type)];
    const Channel& channel =
        id < old.size() ? old[id] : revision_.channels.at(rank)[indexOf(type)][id - old.size()];
    return {type, channel.local, channel.remote};
  }

  // The id that an op of this block has for a channel of its rank.
  std::size_t idInBlock(const Place& place, ChannelType type, std::uint32_t channel) {
    const Family family = familyOf(place.rank, type, channel);
    std::size_t id = 0;
    for (const std::uint32_t listed : plan_.ranks[place.rank].blocks[place.block].channels[indexOf(type)]) {
      if (listed == channel) return id;
      id += familyOf(place.rank, type, listed) == family ? 1 : 0;
    }
    std::vector<std::uint32_t>& added = blockChannels_[{place.rank, place.block}][family];
    if (std::ranges::find(added, channel) == added.end()) added.push_back(channel);
    return id + (std::ranges::find(added, channel) - added.begin());
  }

  std::string textOf(const Op& op, const Place& place) {
    const Code code = op.type->code;
    const std::string name = fmt::format(R"("name":"{}")", nameOf(code));
    if (code == Code::Nop) return fmt::format("{{{}}}", name);
    if (code == Code::Barrier) {
      return fmt::format(R"({{{},"barrier_id":{},"{}":{}}})", name, op.barrierId,
                         plan_.firstGeneration ? "nthread_blocks" : "num_threadblocks", op.barrierBlocks);
    }
    if (op.via == ChannelType::None)
      return fmt::format(R"({{{},"semaphore_ids":[{}]}})", name, fmt::join(op.ids, ","));
    std::vector<std::string> entries;
    for (const std::uint32_t channel : op.ids) {
      const std::size_t id = idInBlock(place, op.via, channel);
      entries.push_back(plan_.firstGeneration ? fmt::format(R"({{"id":{},"off":0}})", id)
                                              : std::to_string(id));
    }
    if (!plan_.firstGeneration) {
      return fmt::format(R"({{{},"channel_ids":[{}],"channel_type":"{}"}})", name, fmt::join(entries, ","),
                         nameOf(op.via));
    }
    const Family family = familyOf(place.rank, op.via, op.ids.front());
    return fmt::format(
        R"({{{0},"{1}_buff":{{"src":"{2}","dst":"{3}"}},"{1}_cids":[{4}],"ctype":"{5}","cnt":1}})", name,
        code == Code::Wait ? 'i' : 'o', letterOf(family.local), letterOf(family.remote),
        fmt::join(entries, ","), nameOf(op.via));
  }

  void dropEntries(JsonValue op, const std::set<std::size_t>& entries) {
    const std::string_view name = op["name"].string();
    const char* key = name.starts_with("sem_") ? "semaphore_ids"
                      : !plan_.firstGeneration ? "channel_ids"
                      : name == "wait"         ? "i_cids"
                                               : "o_cids";
    for (const std::size_t entry : entries) editor_.remove(op[key], entry);
  }

  /// Adds `numbers` under `listKey` of the last entry that matches in `fields`, or else in a new entry.
  void extend(JsonValue entries, const std::vector<std::pair<std::string_view, std::string>>& fields,
              std::string_view listKey, const std::vector<std::uint32_t>& numbers) {
    std::optional<JsonValue> match;
    for (const JsonValue entry : entries.items()) {
      const auto agrees = [&](const auto& field) {
        return entry.find(field.first) && entry[field.first].string() == field.second;
      };
      if (std::ranges::all_of(fields, agrees)) match = entry;
    }
    if (match) {
      for (const std::uint32_t number : numbers) editor_.append((*match)[listKey], std::to_string(number));
      return;
    }
    std::string text = "{";
    for (const auto& [key, value] : fields) text += fmt::format(R"("{}":"{}",)", key, value);
    editor_.append(entries, fmt::format(R"({}"{}":[{}]}})", text, listKey, fmt::join(numbers, ",")));
  }

  void listInBlock(const Place& block, const AddedChannels& families) {
    for (auto [family, ids] : families) {
      const JsonValue entries = blockOf(block)["channels"];
      const std::string type(nameOf(family.type));
      if (!plan_.firstGeneration) {
        extend(entries, {{"channel_type", type}}, "channel_ids", ids);
        continue;
      }
      for (std::uint32_t& id : ids) {
        std::uint32_t inFamily = 0;
        for (std::uint32_t earlier = 0; earlier < id; ++earlier)
          inFamily += familyOf(block.rank, family.type, earlier) == family ? 1 : 0;
        id = inFamily;
      }
      extend(entries,
             {{"src", fmt::to_string(letterOf(family.local))},
              {"dst", fmt::to_string(letterOf(family.remote))},
              {"ctype", type}},
             "cids", ids);
    }
  }

  // At the end of the rank's list, so that no id and no pairing moves.
  void listInRank(Rank rank, ChannelType type, const std::vector<Channel>& channels) {
    const JsonValue entries = gpus_[rank]["channels"];
    for (auto run = channels.begin(); run != channels.end();) {
      const auto end = std::find_if(run, channels.end(), [&](const Channel& channel) {
        return channel.local != run->local || channel.remote != run->remote;
      });
      std::vector<std::uint32_t> peers;
      std::transform(run, end, std::back_inserter(peers),
                     [](const Channel& each) { return indexOf(each.peer); });
      const std::string name(nameOf(type));
      if (!plan_.firstGeneration) {
        extend(entries, {{"channel_type", name}}, "connected_to", peers);
      } else {
        editor_.append(entries,
                       fmt::format(R"({{"srcbuff":"{}","dstbuff":"{}","type":"{}","connectedTo":[{}]}})",
                                   letterOf(run->local), letterOf(run->remote), name, fmt::join(peers, ",")));
      }
      run = end;
    }
  }

  void declareSemaphores(Rank rank, const std::vector<std::int64_t>& initialValues) {
    std::vector<std::string> entries;
    entries.reserve(initialValues.size());
    for (const std::int64_t value : initialValues)
      entries.push_back(fmt::format(R"({{"init_value":{}}})", value));
    if (const std::optional<JsonValue> list = gpus_[rank].find("semaphores")) {
      for (std::string& entry : entries) editor_.append(*list, std::move(entry));
    } else {
      editor_.set(gpus_[rank], "semaphores", fmt::format("[{}]", fmt::join(entries, ",")));
    }
  }

  const Plan& plan_;
  const Revision& revision_;
  JsonValue root_;
  Table<Rank, JsonValue> gpus_;
  JsonEditor editor_;
  std::map<Place, AddedChannels> blockChannels_;  ///< By the block's first place.
};

}  // namespace

std::string revise(const Source& source, const JsonTree& tree, const Plan& plan, const Revision& revision) {
  return Reviser(source, tree.root(), plan, revision).run();
}

}  // namespace planverify::plans::mscclpp
