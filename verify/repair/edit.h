// verify/repair/edit.h: the changes to a plan's synchronisation that a repair or a trim can make.
#pragma once

#include <compare>
#include <optional>
#include <vector>

#include "plans/mscclpp/ops.h"
#include "plans/place.h"
#include "plans/program.h"

namespace planverify::verify {

using plans::mscclpp::Code;

/// For sync ops and plain reduces, which all dialects that have them spell alike.
[[nodiscard]] inline bool is(const plans::Site& site, Code code) {
  return std::string_view(site.name) == typeOf(code).second.name;
}

/// New ops between two old ones stand in this order, so that signals go out before anyone waits.
enum class Phase : std::uint8_t { Lead, Post, Flush, Wait, Trail, Count };

/// An op of a plan, or room for a new one before it.
struct Slot {
  static constexpr std::int32_t kOwn = 1 << 20;

  plans::BlockId block{};
  std::int32_t op = 0;  ///< As in plans::Place.
  std::int32_t bodyOp = -1;
  std::int32_t order = kOwn;  ///< A Phase, plus whole rounds of phases; or the op itself.

  [[nodiscard]] bool isNew() const { return order != kOwn; }
  [[nodiscard]] Slot in(Phase phase) const { return {block, op, bodyOp, static_cast<std::int32_t>(phase)}; }
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the 0 in a defaulted comparison.
  friend auto operator<=>(const Slot&, const Slot&) = default;
};

enum class EditKind : std::uint8_t {
  Nop,            ///< A nop `at`.
  Strengthen,     ///< The relaxed ops among `at` and `to` become strong.
  FlushWithPut,   ///< The pws `at` becomes pwsf.
  Flush,          ///< A flush `at`, of the channel of `about`.
  Wait,           ///< The missing wait or acquire `at`, for the signal or release `about`.
  Signal,         ///< A signal `at` and its wait `to`; on the channel of `about`, if that is set.
  Semaphore,      ///< A release `at` and its acquire `to`, `lead` iterations later.
  Barrier,        ///< The blocks of `at` and `to` meet there. A slot that is a nop is taken over.
  Dependency,     ///< The XML step `to` waits for the step `at`.
  DoubleScratch,  ///< Launches take turns with two scratch buffers.
  Remove,         ///< `at` goes, and `to`; or only the given entries. An XML step loses its wait.
  Relax,          ///< The signal `at` and the wait `to` become relaxed.
  Demote,         ///< The barrier `at` becomes a nop, or the pwsf a pws.
};

struct Edit {
  static constexpr std::int32_t kWholeOp = -1;

  EditKind kind = EditKind::Nop;
  Slot at;
  std::optional<Slot> to;
  std::optional<Slot> about;
  std::int32_t entry = kWholeOp;  ///< In the list of `about`, or else of `at`.
  std::int32_t toEntry = kWholeOp;
  std::int32_t lead = 0;
  bool needsNop = false;  ///< Of a dependency: the step waits for another block already.

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the 0 in a defaulted comparison.
  friend auto operator<=>(const Edit&, const Edit&) = default;
};

using Edits = std::vector<Edit>;

/// The ops that an edit adds. Edits share those that fall on one slot.
[[nodiscard]] std::vector<Slot> newOpsOf(const Edit& edit);

[[nodiscard]] inline plans::Place placeOf(const plans::Program& program, const Slot& slot) {
  return {program.blocks[slot.block].rank, program.blocks[slot.block].number, slot.op, slot.bodyOp};
}

/// Makes the slots and edits of symmetric blocks equal: those of blocks with the same ops in the same order.
class Shapes {
 public:
  explicit Shapes(const plans::Program& program);

  [[nodiscard]] Slot of(Slot slot) const {
    slot.block = firstAlike_[slot.block];
    return slot;
  }
  [[nodiscard]] Edit of(const Edit& edit) const;

 private:
  Table<plans::BlockId, plans::BlockId> firstAlike_;
};

/// Finds a program's ops by their slots, and the reverse.
class Slots {
 public:
  explicit Slots(const plans::Program& program);

  [[nodiscard]] plans::BlockId blockOf(Rank rank, std::uint32_t number) const {
    return idAt<plans::BlockId>(firstBlock_[rank] + number);
  }
  /// The site is an op's.
  [[nodiscard]] Slot of(const plans::Site& site) const {
    return {blockOf(idAt<Rank>(site.rank), site.block), site.op, site.bodyOp};
  }
  [[nodiscard]] std::span<const plans::Site> opsOf(plans::BlockId block) const;
  /// The op that the slot is, or comes before; nullptr at the end of a list.
  [[nodiscard]] const plans::Site* opAt(const Slot& slot) const;
  [[nodiscard]] bool holds(const Slot& slot, Code code) const {
    const plans::Site* site = opAt(slot);
    return site != nullptr && is(*site, code);
  }
  /// The op that the slot is or stands next to, or else its rank.
  [[nodiscard]] const plans::Site& near(const Slot& slot) const;

 private:
  [[nodiscard]] const plans::Site* firstFrom(const Slot& slot) const;

  const plans::Program& program_;
  Table<Rank, std::uint32_t> firstBlock_;
};

}  // namespace planverify::verify
