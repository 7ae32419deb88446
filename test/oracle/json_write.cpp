// Writes a resolved plan, building the channel and buffer tables that its ops need.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "test/oracle/json_plan.h"

namespace planverify::oracle {
namespace {

using Texts = std::vector<std::string>;
/// The local and remote buffer of a first-generation channel.
using Key = std::pair<Buffer, Buffer>;
using Multicast = std::pair<Buffer, std::vector<int>>;

template <typename Items>
std::string list(const Items& items, const char* separator = ", ") {
  return fmt::format("[{}]", fmt::join(items, separator));
}

template <typename Item>
int intern(std::vector<Item>& items, const Item& item) {
  const auto at = static_cast<std::size_t>(std::find(items.begin(), items.end(), item) - items.begin());
  if (at == items.size()) items.push_back(item);
  return static_cast<int>(at);
}

const char* nameOf(Link link, bool old) {
  switch (link) {
    case Link::Memory: return "memory";
    case Link::Port: return "port";
    case Link::Switch: return old ? "nvls" : "switch";
    default: return "none";
  }
}

/// The channels of all ranks. Both ranks of a pair list equally many.
class Wiring {
 public:
  explicit Wiring(const JsonPlan& plan) : plan_(plan) {
    forEachOp(plan, [&](int rank, const JsonOp& op) { addNamedChannels(rank, op); });
    if (!plan.firstGeneration) return;
    for (keysSpread_ = true; std::exchange(keysSpread_, false);) {
      forEachOp(plan, [&](int rank, const JsonOp& op) { shareKey(rank, op); });
    }
    forEachOp(plan, [&](int rank, const JsonOp& op) {
      if (op.channels.size() < 2) return;
      for (const ChannelEnd& end : op.channels) endAt(op.link, rank, end) = keyOf(op.link, rank, end);
    });
    forEachOp(plan, [&](int rank, const JsonOp& op) { addAddressing(rank, op); });
  }

  [[nodiscard]] int count(Link link, int rank, int peer) const {
    const auto found = ends_.find({link, rank, peer});
    return found == ends_.end() ? 0 : static_cast<int>(found->second.size());
  }

  [[nodiscard]] Key keyOf(Link link, int rank, ChannelEnd end) const {
    const Buffer named = plan_.ranks[rank].inputChunks == 0 ? Buffer::Output : Buffer::Input;
    return ends_.at({link, rank, end.peer}).at(end.ordinal).value_or(Key{named, named});
  }

  /// The first-generation memory channel through which an op reaches `remote`.
  [[nodiscard]] ChannelEnd reaching(int rank, const JsonOp& op, const Element& remote) const {
    const auto& keys = ends_.at({Link::Memory, rank, remote.rank});
    const auto found = std::find(keys.begin(), keys.end(), keyFor(op, remote));
    return {remote.rank, static_cast<int>(found - keys.begin())};
  }

  [[nodiscard]] const std::set<Multicast>& multicasts() const { return multicasts_; }

 private:
  static Key keyFor(const JsonOp& op, const Element& remote) {
    return {(op.is("get") ? op.targets : op.sources).front().first.buffer, remote.buffer};
  }

  std::optional<Key>& endAt(Link link, int rank, ChannelEnd end) {
    const std::size_t size = std::max(count(link, rank, end.peer), end.ordinal + 1);
    ends_[{link, end.peer, rank}].resize(size);
    ends_[{link, rank, end.peer}].resize(size);
    return ends_[{link, rank, end.peer}][end.ordinal];
  }

  void addNamedChannels(int rank, const JsonOp& op) {
    for (std::size_t entry = 0; entry < op.channels.size(); ++entry) {
      std::optional<Key>& key = endAt(op.link, rank, op.channels[entry]);
      if (plan_.firstGeneration && op.movesData()) key = keyFor(op, op.targets.at(entry).first);
    }
    for (const auto* operands : {&op.sources, &op.targets}) {
      for (const Operand& operand : *operands) {
        if (!operand.group.empty()) multicasts_.emplace(operand.first.buffer, operand.group);
      }
    }
  }

  /// The channels that one first-generation op lists must have the same key.
  void shareKey(int rank, const JsonOp& op) {
    for (const ChannelEnd& from : op.channels) {
      const std::optional<Key> key = endAt(op.link, rank, from);
      for (const ChannelEnd& to : op.channels) {
        if (!key || endAt(op.link, rank, to)) continue;
        endAt(op.link, rank, to) = key;
        keysSpread_ = true;
      }
    }
  }

  // Like real plans, this prefers a channel that also carries signals.
  void addAddressing(int rank, const JsonOp& op) {
    if (op.link != Link::Memory) return;
    for (const auto* operands : {&op.sources, &op.targets}) {
      for (const Operand& operand : *operands) {
        if (operand.first.rank == rank) continue;
        const Key wanted = keyFor(op, operand.first);
        ChannelEnd end{operand.first.rank};
        while (endAt(op.link, rank, end).value_or(wanted) != wanted) ++end.ordinal;
        endAt(op.link, rank, end) = wanted;
      }
    }
  }

  const JsonPlan& plan_;
  std::map<std::tuple<Link, int, int>, std::vector<std::optional<Key>>> ends_;
  std::set<Multicast> multicasts_;
  bool keysSpread_ = false;
};

class RankWriter {
 public:
  RankWriter(const JsonPlan& plan, const Wiring& wiring, int rank)
      : plan_(plan), wiring_(wiring), rank_(rank), old_(plan.firstGeneration) {}

  std::string write() {
    const JsonRank& rank = plan_.ranks[rank_];
    const std::string channels = list(listChannels());
    Texts blocks;
    for (const auto& ops : rank.blocks) blocks.push_back(writeBlock(ops, blocks.size()));
    const std::string tables =
        old_ ? fmt::format(R"("inputChunks": {}, "outputChunks": {}, "scratchChunks": {}, "chunkGroups": {})",
                           rank.inputChunks, rank.outputChunks, rank.scratchChunks, rank.chunkGroups)
             : newTables(rank);
    return fmt::format("\n  {{\"id\": {}, {},\n   \"channels\": {},\n   \"threadblocks\": {}}}", rank_,
                       tables, channels, list(blocks, ","));
  }

 private:
  /// Ids count only the channels of one kind; the second generation ignores the key.
  using Kind = std::pair<Link, Key>;
  using RemoteBuffer = std::pair<int, Buffer>;

  [[nodiscard]] Kind kindOf(Link link, Key key) const { return {link, old_ ? key : Key{}}; }

  Texts listChannels() {
    Texts entries;
    for (const Link link : {Link::Memory, Link::Port}) {
      for (int peer = 0; peer < static_cast<int>(plan_.ranks.size()); ++peer) {
        for (int ordinal = 0; ordinal < wiring_.count(link, rank_, peer); ++ordinal) {
          const Key key = wiring_.keyOf(link, rank_, {peer, ordinal});
          ends_[kindOf(link, key)].push_back({peer, ordinal});
          entries.push_back(
              old_ ? fmt::format(R"({{"srcbuff": "{}", "dstbuff": "{}", "type": "{}", "connectedTo": [{}]}})",
                                 letterOf(key.first), letterOf(key.second), nameOf(link, old_), peer)
                   : fmt::format(R"({{"channel_type": "{}", "connected_to": [{}]}})", nameOf(link, old_),
                                 peer));
        }
      }
    }
    for (const auto& [buffer, group] : wiring_.multicasts()) {
      if (std::find(group.begin(), group.end(), rank_) == group.end()) continue;
      multicasts_[kindOf(Link::Switch, {buffer, buffer})].emplace_back(buffer, group);
      const std::string groups =
          fmt::format(R"([{{"size": {}, "ranks": {}}}])", plan_.ranks[rank_].chunksIn(buffer), list(group));
      entries.push_back(
          old_
              ? fmt::format(R"({{"buff": "{}", "type": "nvls", "rankGroups": {}}})", letterOf(buffer), groups)
              : fmt::format(R"({{"channel_type": "switch", "buffer_type": "{}", "rank_groups": {}}})",
                            letterOf(buffer), groups));
    }
    return entries;
  }

  std::string newTables(const JsonRank& rank) {
    Texts buffers;
    for (const RemoteBuffer& buffer : remoteBuffers_) {
      buffers.push_back(fmt::format(R"({{"rank": {}, "type": "{}", "access_channel_types": ["{}"]}})",
                                    buffer.first, letterOf(buffer.second),
                                    fmt::join(accessTypes_[buffer], R"(", ")")));
    }
    Texts semaphores;
    for (const int initial : rank.semaphores)
      semaphores.push_back(fmt::format(R"({{"init_value": {}}})", initial));
    return fmt::format(R"("input_chunks": {}, "output_chunks": {}, "scratch_chunks": {}, "semaphores": {},)"
                       "\n   \"remote_buffers\": {}",
                       rank.inputChunks, rank.outputChunks, rank.scratchChunks, list(semaphores),
                       list(buffers));
  }

  std::string writeBlock(const std::vector<JsonOp>& ops, std::size_t id) {
    blockChannels_.clear();
    blockBuffers_.clear();
    const std::string opList = writeOps(ops, "\n      ");
    Texts channels;
    for (const auto& [kind, ids] : blockChannels_) {
      const auto& [link, key] = kind;
      channels.push_back(
          old_
              ? fmt::format(R"({{"src": "{}", "dst": "{}", "ctype": "{}", "cids": {}}})", letterOf(key.first),
                            letterOf(key.second), nameOf(link, old_), list(ids))
              : fmt::format(R"({{"channel_type": "{}", "channel_ids": {}}})", nameOf(link, old_), list(ids)));
    }
    Texts buffers;
    for (const auto& [link, ids] : blockBuffers_) {
      buffers.push_back(fmt::format(R"({{"access_channel_type": "{}", "remote_buffer_ids": {}}})",
                                    nameOf(link, old_), list(ids)));
    }
    return fmt::format("\n    {{\"id\": {}, \"channels\": {}, {}\"ops\": {}}}", id, list(channels),
                       old_ ? "" : "\"remote_buffer_refs\": " + list(buffers) + ", ", opList);
  }

  std::string writeOps(const std::vector<JsonOp>& ops, const std::string& indent) {
    Texts lines;
    for (const JsonOp& op : ops) {
      lines.push_back(fmt::format(R"({}{{"name": "{}"{}}})", indent, old_ ? respell(op.name, true) : op.name,
                                  old_ ? oldFields(op) : newFields(op, indent)));
    }
    return list(lines, ",");
  }

  int idOf(Link link, ChannelEnd end) {
    const Kind kind = kindOf(link, wiring_.keyOf(link, rank_, end));
    return intern(blockChannels_[kind], intern(ends_[kind], end));
  }

  int multicastIdOf(const Operand& operand) {
    const Kind kind = kindOf(Link::Switch, {operand.first.buffer, operand.first.buffer});
    return intern(blockChannels_[kind], intern(multicasts_[kind], {operand.first.buffer, operand.group}));
  }

  std::string newOperands(const std::vector<Operand>& operands, Link link) {
    Texts entries;
    for (const Operand& operand : operands) {
      std::string place = fmt::format(R"("type": "{}")", letterOf(operand.first.buffer));
      if (!operand.group.empty()) {
        place = fmt::format(R"("switch_channel_id": {})", multicastIdOf(operand));
      } else if (operand.first.rank != rank_) {
        const RemoteBuffer buffer{operand.first.rank, operand.first.buffer};
        accessTypes_[buffer].insert(nameOf(link, old_));
        place =
            fmt::format(R"("buffer_id": {})", intern(blockBuffers_[link], intern(remoteBuffers_, buffer)));
      }
      entries.push_back(
          fmt::format(R"({{{}, "index": {}, "size": {}}})", place, operand.first.index, operand.chunks));
    }
    return list(entries);
  }

  std::string newFields(const JsonOp& op, const std::string& indent) {
    std::string text;
    if (op.link != Link::None) text += fmt::format(R"(, "channel_type": "{}")", nameOf(op.link, old_));
    std::vector<int> ids;
    for (const ChannelEnd& end : op.channels) ids.push_back(idOf(op.link, end));
    if (!ids.empty()) text += ", \"channel_ids\": " + list(ids);
    if (op.movesData()) {
      text += ", \"src_buff\": " + newOperands(op.sources, op.link);
      text += ", \"dst_buff\": " + newOperands(op.targets, op.link);
    }
    if (op.slices != 1)
      text += fmt::format(R"(, "tbg_info": {{"tb_id": {}, "tbg_size": {}}})", op.slice, op.slices);
    if (!op.semaphores.empty()) text += ", \"semaphore_ids\": " + list(op.semaphores);
    if (op.is("barrier")) {
      text += fmt::format(R"(, "barrier_id": {}, "num_threadblocks": {})", op.barrierId, op.barrierBlocks);
    }
    if (op.is("pipeline")) {
      text += fmt::format(R"(, "iter_context": {{"unit_size": {}, "num_chunks": {}}}, "ops": {})",
                          op.unitBytes, op.loopChunks, writeOps(op.body, indent + "  "));
    }
    return text;
  }

  /// `side` is 'i' or 'o'; each entry is a channel and a chunk of the peer.
  std::string oldChannels(char side, Link link, const std::vector<std::pair<ChannelEnd, int>>& entries) {
    if (entries.empty()) return {};
    const Key key = wiring_.keyOf(link, rank_, entries.front().first);
    Texts ids;
    for (const auto& [end, chunk] : entries) {
      require(wiring_.keyOf(link, rank_, end) == key, "the channels of one list differ in their buffers");
      ids.push_back(fmt::format(R"({{"id": {}, "off": {}}})", idOf(link, end), chunk));
    }
    return fmt::format(R"(, "{0}_buff": {{"src": "{1}", "dst": "{2}"}}, "{0}_cids": {3})", side,
                       letterOf(key.first), letterOf(key.second), list(ids));
  }

  std::string oldOperands(const JsonOp& op, const std::vector<Operand>& operands, const char* role,
                          char side) {
    std::string text;
    Texts locals;
    std::vector<std::pair<ChannelEnd, int>> remotes;
    for (const Operand& operand : operands) {
      const auto [rank, buffer, index] = operand.first;
      if (!operand.group.empty())
        text += fmt::format(R"(, "{}_cids": [{{"id": {}}}])", side, multicastIdOf(operand));
      if (&operand == &operands.front() && !op.hasEntries()) {
        text += fmt::format(R"(, "{0}buff": "{1}", "{0}off": {2})", role, letterOf(buffer), index);
      } else if (rank == rank_) {
        locals.push_back(fmt::format(R"({{"buff": "{}", "off": {}}})", letterOf(buffer), index));
      } else {
        const bool byPort = op.link == Link::Port;
        remotes.emplace_back(
            byPort ? op.channels.at(remotes.size()) : wiring_.reaching(rank_, op, operand.first), index);
      }
    }
    if (!locals.empty()) text += fmt::format(R"(, "{}s": {})", role, list(locals));
    return text + oldChannels(side, op.link, remotes);
  }

  std::string oldFields(const JsonOp& op) {
    if (op.is("nop")) return {};
    if (op.is("barrier")) {
      return fmt::format(R"(, "barrier_id": {}, "nthread_blocks": {})", op.barrierId, op.barrierBlocks);
    }
    std::string text = fmt::format(R"(, "ctype": "{}", "cnt": {})", nameOf(op.link, old_),
                                   op.movesData() ? op.sources.front().chunks : 1);
    if (op.movesData()) {
      text += oldOperands(op, op.sources, "src", 'i');
      return text + oldOperands(op, op.targets, "dst", 'o');
    }
    std::vector<std::pair<ChannelEnd, int>> entries;
    for (const ChannelEnd& end : op.channels) entries.emplace_back(end, 0);
    return text + oldChannels(op.is("wait") ? 'i' : 'o', op.link, entries);
  }

  const JsonPlan& plan_;
  const Wiring& wiring_;
  int rank_;
  bool old_;
  std::map<Kind, std::vector<ChannelEnd>> ends_;
  std::map<Kind, std::vector<Multicast>> multicasts_;
  std::vector<RemoteBuffer> remoteBuffers_;
  std::map<RemoteBuffer, std::set<std::string>> accessTypes_;
  std::map<Kind, std::vector<int>> blockChannels_;
  std::map<Link, std::vector<int>> blockBuffers_;
};

}  // namespace

std::string writeJsonPlan(const JsonPlan& plan) {
  const Wiring wiring(plan);
  Texts ranks;
  for (int rank = 0; rank < static_cast<int>(plan.ranks.size()); ++rank) {
    ranks.push_back(RankWriter(plan, wiring, rank).write());
  }
  const std::string newKeys = fmt::format(R"("use_double_scratch_buffer": {}, "buffer_alignment": {}, )",
                                          plan.doubleScratch, plan.alignment);
  return fmt::format(
      R"({{{}"collective": "{}", "protocol": "{}", "inplace": {}, "num_threads_per_block": {},)"
      "\n {}\"gpus\": {}}}\n",
      plan.otherKeys, nameOf(plan.collective), plan.lowLatency ? "LL" : "Simple", plan.inPlace, plan.threads,
      plan.firstGeneration ? "" : newKeys, list(ranks, ","));
}

}  // namespace planverify::oracle
