#include "verify/repair/describe.h"

#include <algorithm>

#include "verify/repair/search.h"
#include "verify/wording.h"

namespace planverify::verify {
namespace {

using plans::Site;

std::string_view nameOf(EditKind kind) {
  switch (kind) {
    case EditKind::Nop: return "nop";
    case EditKind::Strengthen: return "strengthen";
    case EditKind::FlushWithPut:
    case EditKind::Flush: return "flush";
    case EditKind::Wait: return "wait";
    case EditKind::Signal: return "signal";
    case EditKind::Semaphore: return "semaphore";
    case EditKind::Barrier: return "barrier";
    case EditKind::Dependency: return "dependency";
    case EditKind::DoubleScratch: return "double-scratch";
    case EditKind::Remove: return "remove";
    case EditKind::Relax: return "relax";
    case EditKind::Demote: return "weaken";
  }
  return {};
}

class Wording {
 public:
  explicit Wording(const plans::Program& program) : program_(program), slots_(program) {}

  [[nodiscard]] std::string action(const Edit& edit) const {
    const auto both = [&] {
      return edit.to ? fmt::format("{} and {}", op(edit.at), op(*edit.to)) : op(edit.at);
    };
    switch (edit.kind) {
      case EditKind::Nop: return fmt::format(R"(insert {{"name": "nop"}} {})", room(edit.at));
      case EditKind::Strengthen:
        return fmt::format("turn {} into {}", both(),
                           edit.to                                      ? "signal and wait"
                           : slots_.holds(edit.at, Code::RelaxedSignal) ? "signal"
                                                                        : "wait");
      case EditKind::FlushWithPut: return fmt::format("turn {} into pwsf", op(edit.at));
      case EditKind::Flush: return fmt::format("flush the channel of {} {}", op(*edit.about), room(edit.at));
      case EditKind::Wait:
        return fmt::format("{} {}, for {}", isSemaphore(*edit.about) ? "acquire" : "wait", roomIn(edit.at),
                           op(*edit.about));
      case EditKind::Signal:
        return fmt::format("signal {}{}, and wait {}",
                           edit.about ? fmt::format("on the channel of {} ", op(*edit.about)) : "",
                           roomIn(edit.at), roomIn(*edit.to));
      case EditKind::Semaphore:
        return fmt::format("release a new semaphore of init_value {} {}, and acquire it {}", edit.lead,
                           roomIn(edit.at), roomIn(*edit.to));
      case EditKind::Barrier:
        return fmt::format("put a barrier {} and {}", roomIn(edit.at), roomIn(*edit.to));
      case EditKind::Dependency:
        if (edit.needsNop) {
          return fmt::format(
              R"(set hasdep="1" at {}, and insert a nop step with depid="{}" deps="{}" before {}, renumbering s and deps)",
              place(edit.at), blockOf(edit.at), edit.at.op, place(*edit.to));
        }
        return fmt::format(R"(set hasdep="1" at {}, and depid="{}" deps="{}" at {})", place(edit.at),
                           blockOf(edit.at), edit.at.op, place(*edit.to));
      case EditKind::DoubleScratch: return R"(set "use_double_scratch_buffer": true)";
      case EditKind::Remove:
        if (program_.lockstep) return fmt::format("remove the dependency of {}", op(edit.at));
        return fmt::format("remove {}{}", isPut(edit.at) ? "the signal of " : "", both());
      case EditKind::Relax: return fmt::format("turn {} into rlxsignal and rlxwait", both());
      case EditKind::Demote:
        return fmt::format("turn {} into {}", op(edit.at), isPut(edit.at) ? "pws" : "a nop");
    }
    return {};
  }

  // The first generation's DSL, and that of XML, work out nops and dependencies by themselves.
  [[nodiscard]] std::string inDsl(const Edit& edit) const {
    if (program_.lockstep) return {};
    const bool second = program_.dialect >= plans::Dialect::Release08;
    const auto call = [&](const Slot& slot, std::string_view name) {
      if (second) return fmt::format("channel.{}(tb={})", name, blockOf(slot));
      return fmt::format("chunk.{}(..., {}tb={})", name, name == "wait" ? "recv" : "send", blockOf(slot));
    };
    const auto useSemaphore = [&](const Slot& slot, std::string_view name) {
      return fmt::format("semaphore.{}(tb={})", name, blockOf(slot));
    };
    switch (edit.kind) {
      case EditKind::Nop: return second ? dataSync(edit.at, "") : "";
      case EditKind::Strengthen: return "relaxed=False";
      case EditKind::FlushWithPut: return second ? "put_with_signal_and_flush" : call(edit.at, "flush");
      case EditKind::Flush: return call(edit.at, "flush");
      case EditKind::Wait:
        return isSemaphore(*edit.about) ? useSemaphore(edit.at, "acquire") : call(edit.at, "wait");
      case EditKind::Signal: return fmt::format("{}, {}", call(edit.at, "signal"), call(*edit.to, "wait"));
      case EditKind::Semaphore:
        return fmt::format("Semaphore(rank, {}), {}, {}", edit.lead, useSemaphore(edit.at, "release"),
                           useSemaphore(*edit.to, "acquire"));
      case EditKind::Barrier:
        return fmt::format("rank.barrier(tb_list=[{}, {}])", blockOf(edit.at), blockOf(*edit.to));
      case EditKind::DoubleScratch: return "use_double_scratch_buffer=True";
      case EditKind::Relax: return "relaxed=True";
      case EditKind::Remove:
        if (slots_.holds(edit.at, Code::Nop)) return second ? dataSync(edit.at, "drop ") : "";
        return isPut(edit.at) ? "put, and no wait" : edit.to ? "delete the two calls" : "delete the call";
      case EditKind::Demote:
        return !isPut(edit.at) ? "delete the barrier" : second ? "put_with_signal" : "delete the flush";
      case EditKind::Dependency: break;
    }
    return {};
  }

  [[nodiscard]] std::string reason(const Edit& edit, const Found& found) const {
    const auto purpose = found.purposes.find(edit);
    if (purpose == found.purposes.end()) {
      if (edit.kind == EditKind::Relax) return "it need only show that the peer has got this far";
      if (edit.kind == EditKind::Demote)
        return isPut(edit.at) ? "nothing relies on the flush" : "no order between the blocks relies on it";
      return found.purposes.empty() ? "no order that the proof needs relies on it"
                                    : "with the other edits, no order relies on it";
    }
    const auto& [first, second, isLeftover] = purpose->second;
    if (isLeftover)
      return fmt::format("no wait takes {}, so it would carry over into the next launch", op(first));
    if (first.op < 0)
      return fmt::format("rank {}'s launch must have begun before {}", first.rank, op(second));
    if (second.op < 0)
      return fmt::format("{} must be over before rank {}'s launch ends", op(first), second.rank);
    return fmt::format("{} must be over before {}", op(first), op(second));
  }

  [[nodiscard]] const Slots& slots() const { return slots_; }

 private:
  [[nodiscard]] std::uint32_t blockOf(const Slot& slot) const { return program_.blocks[slot.block].number; }
  [[nodiscard]] bool isAny(const Slot& slot, std::initializer_list<Code> codes) const {
    return std::ranges::any_of(codes, [&](Code code) { return slots_.holds(slot, code); });
  }
  [[nodiscard]] bool isSemaphore(const Slot& slot) const { return slots_.holds(slot, Code::SemRelease); }
  [[nodiscard]] bool isPut(const Slot& slot) const {
    return isAny(slot, {Code::PutSignal, Code::PutSignalFlush});
  }
  [[nodiscard]] std::string place(const Slot& slot) const { return placeOf(program_, slots_.near(slot)); }
  [[nodiscard]] std::string op(const Site& site) const {
    return fmt::format("the {} at {}", site.name, placeOf(program_, site));
  }
  [[nodiscard]] std::string op(const Slot& slot) const { return op(slots_.near(slot)); }

  [[nodiscard]] std::string room(const Slot& slot) const {
    if (!slot.isNew()) return "in place of " + op(slot);
    if (slots_.opAt(slot) != nullptr) return "before " + place(slot);
    if (slots_.opsOf(slot.block).empty()) return "in the empty block";
    const bool afterBody = slot.bodyOp < 0 && slots_.near(slot).bodyOp >= 0;
    return afterBody ? "after the pipeline at " + place({slot.block, slot.op - 1}) : "after " + place(slot);
  }

  [[nodiscard]] std::string roomIn(const Slot& slot) const {
    if (program_.source->isMinified() && !slots_.opsOf(slot.block).empty()) return room(slot);
    return fmt::format("{} (rank {}, block {})", room(slot), indexOf(program_.blocks[slot.block].rank),
                       blockOf(slot));
  }

  [[nodiscard]] std::string dataSync(const Slot& nop, std::string_view verb) const {
    const auto neighbour = [&](int distance) {
      Slot slot = nop;
      (slot.bodyOp < 0 ? slot.op : slot.bodyOp) += distance;
      return slot;
    };
    if (isAny(neighbour(nop.isNew() ? 0 : 1), {Code::Signal, Code::RelaxedSignal, Code::SemRelease}))
      return fmt::format("{}data_sync=SyncType.before", verb);
    if (isAny(neighbour(-1), {Code::Wait, Code::RelaxedWait, Code::SemAcquire, Code::Flush}) ||
        nop.order == static_cast<int>(Phase::Trail))
      return fmt::format("{}data_sync=SyncType.after", verb);
    return {};
  }

  const plans::Program& program_;
  Slots slots_;
};

// A barrier of many blocks is many edits, and is told once.
void describeWholeBarrier(const plans::Program& program, const Edits& edits, Change& change) {
  std::set<std::uint32_t> blocks;
  for (const Edit& edit : edits) {
    if (program.blocks[edit.at.block].rank == program.blocks[edits.front().at.block].rank)
      blocks.insert({program.blocks[edit.at.block].number, program.blocks[edit.to->block].number});
  }
  if (blocks.size() <= 2) return;
  change.action += fmt::format(", and likewise in blocks {}", fmt::join(blocks, ", "));
  change.inDsl = fmt::format("rank.barrier(tb_list=[{}])", fmt::join(blocks, ", "));
}

}  // namespace

std::string describeHelp(const plans::Program& program, const Edits& edits) {
  const Wording wording(program);
  std::vector<std::string> parts;
  for (const Edit& edit : edits) {
    const bool besideLink = edit.kind == EditKind::Nop && edits.front().kind != EditKind::Nop &&
                            edits.front().kind != EditKind::Strengthen;
    const std::string dsl = wording.inDsl(edit);
    if (besideLink) {
      parts.emplace_back(edit.at.order == static_cast<int>(Phase::Lead) ? "with a nop before it"
                                                                        : "with a nop after it");
    } else {
      parts.push_back(wording.action(edit) + (dsl.empty() ? "" : fmt::format(" (in the DSL: {})", dsl)));
    }
  }
  return fmt::format("{}", fmt::join(parts, ", and "));
}

std::vector<Change> describeChanges(const plans::Program& program, const Found& found,
                                    std::optional<Bytes> largest) {
  const Wording wording(program);
  const Shapes shapes(program);
  std::map<Edit, Edits> alike;
  for (const Edit& edit : found.edits) alike[shapes.of(edit)].push_back(edit);
  std::vector<Edits> groups;
  groups.reserve(alike.size());
  for (auto& [shape, edits] : alike) groups.push_back(std::move(edits));
  std::ranges::stable_sort(groups, {}, [](const Edits& edits) { return edits.front().at; });

  std::vector<Change> changes;
  if (largest) {
    changes.push_back({"narrow", fmt::format("end the plan's range of sizes at {}", toString(*largest)),
                       "above that it can hang",
                       program.lockstep ? "" : fmt::format("max_message_size={}", largest->count)});
  }
  for (const Edits& edits : groups) {
    const Edit& edit = edits.front();
    Change& change =
        changes.emplace_back(Change{nameOf(edit.kind), wording.action(edit), wording.reason(edit, found),
                                    wording.inDsl(edit), edits.size()});
    if (edit.kind == EditKind::Barrier) describeWholeBarrier(program, edits, change);
    if (std::ranges::any_of(edits,
                            [&](const Edit& each) { return found.draft->withNewChannel.contains(each); }))
      change.action += ", on a new channel";
    if (edit.kind == EditKind::DoubleScratch) continue;
    std::set<Slot> slots;
    for (const Edit& each : edits) slots.insert({each.at, each.to.value_or(each.at)});
    for (const Slot& slot : slots) change.sites.push_back(wording.slots().near(slot));
  }
  return changes;
}

}  // namespace planverify::verify
