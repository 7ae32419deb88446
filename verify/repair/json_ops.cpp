#include "verify/repair/json_ops.h"

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <tuple>

namespace planverify::verify {
namespace {

using plans::BlockId;
using plans::mscclpp::Channel;
using plans::mscclpp::ChannelType;

using plans::mscclpp::Op;

/// One direction of the k-th channel between two ranks.
struct Line {
  ChannelType via{};
  Rank poster{};
  Rank waiter{};
  std::uint32_t ordinal = 0;
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the 0 in a defaulted comparison.
  friend auto operator<=>(const Line&, const Line&) = default;
};

struct Uses {
  std::vector<Slot> posts;
  std::vector<Slot> waits;
};

bool posts(Code code) {
  return code == Code::Signal || code == Code::RelaxedSignal || code == Code::PutSignal ||
         code == Code::PutSignalFlush;
}

class Translation {
 public:
  Translation(const plans::mscclpp::Plan& plan, const plans::Program& program, Channels channels,
              Draft& draft)
      : plan_(plan),
        program_(program),
        slots_(program),
        channels_(channels),
        draft_(draft),
        nodes_(plan.ranks.size()) {}

  plans::mscclpp::Revision run(const std::set<Edit>& edits) {
    if (std::ranges::find(edits, EditKind::Signal, &Edit::kind) != edits.end()) surveyChannels();
    for (const Edit& edit : edits) add(edit);
    numberBarriers();
    for (auto& [slot, ops] : fresh_) {
      std::vector<Op>& list = revision_.inserted[placeOf(program_, slot)];
      list.insert(list.end(), ops.begin(), ops.end());
      changed_.insert(slot.block);
    }
    for (const BlockId block : changed_) {
      const plans::Block& declared = program_.blocks[block];
      trace(plan_.ranks[declared.rank].blocks[declared.number].ops, {block}, {block});
    }
    return std::move(revision_);
  }

 private:
  [[nodiscard]] Rank rankOf(const Slot& slot) const { return program_.blocks[slot.block].rank; }

  [[nodiscard]] const Op& opAt(const Slot& slot) const {
    const Op& op = plan_.ranks[rankOf(slot)].blocks[program_.blocks[slot.block].number].ops[slot.op];
    return slot.bodyOp < 0 ? op : op.body[slot.bodyOp];
  }

  void add(const Edit& edit) {
    switch (edit.kind) {
      case EditKind::Nop: fresh_[edit.at] = {{&typeOf(Code::Nop)}}; break;
      case EditKind::Strengthen:
      case EditKind::Relax:
        setStrength(edit.at, edit.kind == EditKind::Relax);
        if (edit.to) setStrength(*edit.to, edit.kind == EditKind::Relax);
        break;
      case EditKind::FlushWithPut:
        revision_.renamed[placeOf(program_, edit.at)] = Code::PutSignalFlush;
        break;
      case EditKind::Flush:
        addEntry(edit.at, Code::Flush, ChannelType::Port, opAt(*edit.about).ids.at(edit.entry));
        break;
      case EditKind::Wait: addMissingWait(edit); break;
      case EditKind::Signal: addSignal(edit); break;
      case EditKind::Semaphore: addSemaphore(edit); break;
      case EditKind::Barrier: meetings_.emplace_back(edit.at, *edit.to); break;
      case EditKind::DoubleScratch: revision_.doublesScratch = true; break;
      case EditKind::Remove:
        remove(edit.at, edit.entry);
        if (edit.to) remove(*edit.to, edit.toEntry);
        break;
      case EditKind::Demote:
        if (opAt(edit.at).type->code == Code::Barrier) {
          replace(edit.at, {&typeOf(Code::Nop)});
        } else {
          revision_.renamed.try_emplace(placeOf(program_, edit.at), Code::PutSignal);
        }
        break;
      case EditKind::Dependency: break;
    }
  }

  void setStrength(const Slot& slot, bool relaxed) {
    const plans::Place place = placeOf(program_, slot);
    if (revision_.removed.contains(place)) return;
    revision_.renamed[place] = posts(opAt(slot).type->code) ? (relaxed ? Code::RelaxedSignal : Code::Signal)
                                                            : (relaxed ? Code::RelaxedWait : Code::Wait);
  }

  void remove(const Slot& slot, std::int32_t entry) {
    const plans::Place place = placeOf(program_, slot);
    const Op& op = opAt(slot);
    std::set<std::size_t>& entries = entriesGone_[slot];
    entries.insert(entry);
    const bool whole = entry == Edit::kWholeOp || entries.size() == op.ids.size();
    if (op.type->movesData()) {
      if (whole) revision_.renamed[place] = Code::Put;
    } else if (!whole) {
      revision_.droppedEntries[place] = entries;
    } else {
      revision_.droppedEntries.erase(place);
      revision_.renamed.erase(place);
      revision_.removed.insert(place);
      changed_.insert(slot.block);
    }
  }

  void replace(const Slot& slot, const Op& op) {
    if (!slot.isNew()) revision_.removed.insert(placeOf(program_, slot));
    fresh_[slot] = {op};
  }

  [[nodiscard]] std::size_t channelCount(Rank rank, ChannelType via) {
    const auto added = revision_.channels.find(rank);
    return plan_.ranks[rank].channels[indexOf(via)].size() +
           (added == revision_.channels.end() ? 0 : added->second[indexOf(via)].size());
  }

  [[nodiscard]] const Channel& channelOf(Rank rank, ChannelType via, std::size_t id) const {
    const std::vector<Channel>& old = plan_.ranks[rank].channels[indexOf(via)];
    return id < old.size() ? old[id] : revision_.channels.at(rank)[indexOf(via)][id - old.size()];
  }

  [[nodiscard]] std::vector<std::uint32_t> channelsTo(Rank rank, ChannelType via, Rank peer) {
    std::vector<std::uint32_t> ids;
    for (std::uint32_t id = 0; id < channelCount(rank, via); ++id) {
      if (channelOf(rank, via, id).peer == peer) ids.push_back(id);
    }
    return ids;
  }

  // Declares the channel, and any before it that the rank left to its peer, if need be.
  std::uint32_t endOf(Rank rank, ChannelType via, Rank peer, std::uint32_t ordinal) {
    std::vector<std::uint32_t> ids = channelsTo(rank, via, peer);
    while (ids.size() <= ordinal) {
      // The first generation shares only buffers that some channel names already.
      Channel channel;
      for (const std::vector<Channel>& others : plan_.ranks[rank].channels) {
        if (!others.empty()) channel = others.front();
      }
      if (!ids.empty()) channel = channelOf(rank, via, ids.back());
      channel.peer = peer;
      channel.ordinal = static_cast<std::uint32_t>(ids.size());
      ids.push_back(static_cast<std::uint32_t>(channelCount(rank, via)));
      revision_.channels[rank][indexOf(via)].push_back(channel);
    }
    return ids[ordinal];
  }

  void addEntry(const Slot& slot, Code code, ChannelType via, std::uint32_t id) {
    const plans::JsonProfile& limits = program_.runtime.json;
    const auto buffersOf = [&](std::uint32_t each) {
      const Channel& channel = channelOf(rankOf(slot), via, each);
      return std::pair(channel.local, channel.remote);
    };
    std::vector<Op>& ops = fresh_[slot];
    auto op = std::ranges::find_if(ops, [&](const Op& each) {
      if (each.via != via) return false;
      if (via == ChannelType::None) return std::ssize(each.ids) < limits.semaphoresPerOp;
      return std::ssize(each.ids) < limits.channelsPerOp && buffersOf(each.ids.front()) == buffersOf(id);
    });
    if (op == ops.end()) op = ops.insert(op, {.type = &typeOf(code), .via = via});
    if (code != Code::Flush || std::ranges::find(op->ids, id) == op->ids.end()) op->ids.push_back(id);
  }

  [[nodiscard]] Line lineOf(const Slot& slot, std::size_t entry) const {
    const Op& op = opAt(slot);
    const Channel& channel = channelOf(rankOf(slot), op.via, op.ids.at(entry));
    return {op.via, rankOf(slot), channel.peer, channel.ordinal};
  }

  void addWait(const Slot& slot, const Line& line) {
    addEntry(slot, Code::Wait, line.via, endOf(line.waiter, line.via, line.poster, line.ordinal));
    uses_[line].waits.push_back(slot);
  }

  void addMissingWait(const Edit& edit) {
    const Op& post = opAt(*edit.about);
    if (post.type->code == Code::SemRelease)
      return addEntry(edit.at, Code::SemAcquire, ChannelType::None, post.ids.at(edit.entry));
    addWait(edit.at, lineOf(*edit.about, edit.entry));
  }

  void surveyChannels() {
    for (const plans::Site& site : program_.ops) {
      const Slot slot = slots_.of(site);
      const Op& op = opAt(slot);
      const Code code = op.type->code;
      usesPorts_ |= op.via == ChannelType::Port;
      for (const auto* operands : {&op.sources, &op.targets}) {
        for (const plans::mscclpp::Operand& operand : *operands) {
          if (op.via == ChannelType::Memory) nodes_.union_set<std::size_t>(site.rank, indexOf(operand.owner));
        }
      }
      if (op.via > ChannelType::Port || !(posts(code) || code == Code::Wait || code == Code::RelaxedWait))
        continue;
      for (std::size_t entry = 0; entry < op.ids.size(); ++entry) {
        Line line = lineOf(slot, entry);
        if (line.via == ChannelType::Memory) nodes_.union_set<std::size_t>(site.rank, indexOf(line.waiter));
        if (!posts(code)) std::swap(line.poster, line.waiter);
        (posts(code) ? uses_[line].posts : uses_[line].waits).push_back(slot);
      }
    }
  }

  // The new wait must take the new signal, and each old wait the signal that it took before.
  bool hasRoom(const Line& line, const Slot& post, const Slot& wait) {
    const auto tally = [](const std::vector<Slot>& uses,
                          const Slot& mine) -> std::optional<std::array<int, 2>> {
      std::array<int, 2> before{};
      for (const Slot& use : uses) {
        if (use.block != mine.block || use == mine) return std::nullopt;
        before[use.bodyOp < 0 ? 0 : 1] += use < mine ? 1 : 0;
      }
      return before;
    };
    const Uses& uses = uses_[line];
    return tally(uses.posts, post) && tally(uses.posts, post) == tally(uses.waits, wait);
  }

  Line chooseLine(const Edit& edit) {
    Line line{ChannelType::Memory, rankOf(edit.at), rankOf(*edit.to)};
    if (usesPorts_ && nodes_.find_set<std::size_t>(indexOf(line.poster)) !=
                          nodes_.find_set<std::size_t>(indexOf(line.waiter)))
      line.via = ChannelType::Port;
    const std::size_t declared = std::max(channelsTo(line.poster, line.via, line.waiter).size(),
                                          channelsTo(line.waiter, line.via, line.poster).size());
    for (; line.ordinal < declared; ++line.ordinal) {
      const bool isUnused = uses_[line].posts.empty() && uses_[line].waits.empty();
      if (!isUnused && (channels_ == Channels::New || !hasRoom(line, edit.at, *edit.to))) continue;
      draft_.reusesChannels |= !isUnused;
      return line;
    }
    draft_.withNewChannel.insert(edit);
    return line;
  }

  void addSignal(const Edit& edit) {
    const Line line = edit.about ? lineOf(*edit.about, edit.entry) : chooseLine(edit);
    addEntry(edit.at, Code::Signal, line.via, endOf(line.poster, line.via, line.waiter, line.ordinal));
    uses_[line].posts.push_back(edit.at);
    addWait(*edit.to, line);
  }

  void addSemaphore(const Edit& edit) {
    std::vector<std::int64_t>& added = revision_.semaphores[rankOf(edit.at)];
    const auto id = static_cast<std::uint32_t>(plan_.ranks[rankOf(edit.at)].semaphores.size() + added.size());
    added.push_back(edit.lead);
    addEntry(edit.at, Code::SemRelease, ChannelType::None, id);
    addEntry(*edit.to, Code::SemAcquire, ChannelType::None, id);
  }

  // Meetings that share a slot are one barrier. The same blocks can use one id again and again.
  void numberBarriers() {
    if (meetings_.empty()) return;
    std::map<Slot, std::size_t> numbers;
    for (const auto& [a, b] : meetings_) {
      for (const Slot& slot : {a, b}) numbers.try_emplace(slot, numbers.size());
    }
    boost::disjoint_sets_with_storage<> joined(numbers.size());
    for (const auto& [a, b] : meetings_) joined.union_set(numbers[a], numbers[b]);
    std::map<std::size_t, std::vector<Slot>> barriers;
    for (const auto& [slot, number] : numbers) barriers[joined.find_set(number)].push_back(slot);

    Table<Rank, std::map<std::uint32_t, std::set<BlockId>>> users(plan_.ranks.size());
    for (const plans::Site& site : program_.ops) {
      const Op& op = opAt(slots_.of(site));
      if (op.type->code == Code::Barrier)
        users[idAt<Rank>(site.rank)][op.barrierId].insert(slots_.of(site).block);
    }
    for (const auto& [root, members] : barriers) {
      std::set<BlockId> blocks;
      for (const Slot& slot : members) blocks.insert(slot.block);
      auto& ids = users[rankOf(members.front())];
      std::uint32_t id = 0;
      while (ids.try_emplace(id, blocks).first->second != blocks) ++id;
      for (const Slot& slot : members)
        replace(slot, {.type = &typeOf(Code::Barrier),
                       .barrierId = id,
                       .barrierBlocks = static_cast<std::uint32_t>(blocks.size())});
    }
  }

  // Records where each op of a list comes from. `from` and `to` are its first slot, before and after.
  void trace(const std::vector<Op>& ops, Slot from, Slot to) {
    std::map<Slot, Slot>& origins = draft_.origins[from.block];
    const auto advance = [](Slot& slot) { ++(slot.bodyOp < 0 ? slot.op : slot.bodyOp); };
    for (std::size_t i = 0;; ++i, advance(from)) {
      Slot earliest = from;
      earliest.order = -Slot::kOwn;
      for (auto each = fresh_.lower_bound(earliest); each != fresh_.end() && each->first <= from; ++each) {
        for (std::size_t count = each->second.size(); count > 0; --count, advance(to))
          origins[to] = each->first;
      }
      if (revision_.removed.contains(placeOf(program_, from))) continue;
      origins[to] = from;
      if (i == ops.size()) return;
      if (ops[i].type->code == Code::Pipeline)
        trace(ops[i].body, {from.block, from.op, 0}, {to.block, to.op, 0});
      advance(to);
    }
  }

  const plans::mscclpp::Plan& plan_;
  const plans::Program& program_;
  Slots slots_;
  Channels channels_;
  Draft& draft_;
  plans::mscclpp::Revision revision_;
  std::map<Slot, std::vector<Op>> fresh_;
  std::map<Slot, std::set<std::size_t>> entriesGone_;
  std::set<BlockId> changed_;
  std::vector<std::pair<Slot, Slot>> meetings_;
  std::map<Line, Uses> uses_;
  boost::disjoint_sets_with_storage<> nodes_;  ///< Ranks that can map each other's memory.
  bool usesPorts_ = false;
};

}  // namespace

plans::mscclpp::Revision toJsonOps(const plans::mscclpp::Plan& plan, const plans::Program& program,
                                   const std::set<Edit>& edits, Channels channels, Draft& draft) {
  return Translation(plan, program, channels, draft).run(edits);
}

}  // namespace planverify::verify
