#include "verify/repair/thinning.h"

#include <algorithm>
#include <map>

namespace planverify::verify {
namespace {

using plans::BlockId;
using plans::Site;

/// Edits that make sense only together, such as for all the ops of one barrier.
using Move = Edits;
using Moves = std::vector<Move>;

// In primitives tried: a second or two, and a tenth of that.
constexpr std::size_t kMuchWork = 1'000'000;
constexpr std::size_t kLittleWork = 100'000;

class Thinner {
 public:
  Thinner(Trials& trials, std::set<Edit>& edits, bool provesEach)
      : trials_(trials), edits_(edits), provesEach_(provesEach), shapes_(trials.drafter().program()) {}

  /// Makes as many of the moves as it can, trying symmetric ones together. Returns the rest, by symmetry.
  std::vector<Moves> tryTogether(const Moves& moves, std::size_t budget = SIZE_MAX) {
    std::map<Edit, Moves> alike;
    for (const Move& move : moves) alike[groupOf(move.front())].push_back(move);
    std::vector<Moves> groups;
    groups.reserve(alike.size());
    for (auto& [shape, group] : alike) groups.push_back(std::move(group));
    for (const std::size_t before = trials_.work(); Moves & group : groups) {
      if (trials_.work() - before > budget) break;
      if (make(group)) {
        group.clear();
        continue;
      }
      // The fault may lie in some of the blocks only.
      const auto racing = std::stable_partition(group.begin(), group.end(), [&](const Move& move) {
        return std::ranges::none_of(move, [&](const Edit& edit) {
          return racing_.contains(edit.at.block) || (edit.to && racing_.contains(edit.to->block));
        });
      });
      if (racing != group.begin() && racing != group.end() && make({group.begin(), racing}))
        group.erase(group.begin(), racing);
      if (group.size() == 1 && racing == group.begin()) group.clear();
    }
    return groups;
  }

  /// Returns false if the budget for that ran out.
  bool tryAlone(const std::vector<Moves>& groups, std::size_t budget) {
    for (const Moves& group : groups) {
      for (const Move& move : group) {
        const std::size_t before = trials_.work();
        if (spent_ > budget) return false;
        make({&move, 1});
        spent_ += trials_.work() - before;
      }
    }
    return true;
  }

  /// An edit that is there already is taken back.
  bool make(std::span<const Move> moves) {
    std::set<Edit> changed = edits_;
    for (const Move& move : moves) {
      for (const Edit& edit : move)
        edits_.contains(edit) ? (void)changed.erase(edit) : (void)changed.insert(edit);
    }
    const Trial trial = trials_.run(changed, Trials::Detail::Verdict);
    racing_ = trial.racing;
    if (!trial.passed() || (provesEach_ && trials_.prove(trial.draft).verdict != Verdict::Proved))
      return false;
    edits_ = std::move(changed);
    return true;
  }

 private:
  // In XML, a race lies within one rank, so one trial can judge a step of every rank, symmetric or not.
  [[nodiscard]] Edit groupOf(const Edit& edit) const {
    const plans::Program& program = trials_.drafter().program();
    if (!program.lockstep) return shapes_.of(edit);
    return {edit.kind, {idAt<BlockId>(program.blocks[edit.at.block].number), edit.at.op}};
  }

  Trials& trials_;
  std::set<Edit>& edits_;
  bool provesEach_;
  Shapes shapes_;
  std::set<BlockId> racing_;
  std::size_t spent_ = 0;
};

/// What a plan could do without.
class Inventory {
 public:
  explicit Inventory(const Drafter& drafter) : program_(drafter.program()), slots_(drafter.slots()) {}

  [[nodiscard]] Moves all(Code code, EditKind kind) const {
    Moves moves;
    for (const Site& site : program_.ops) {
      if (is(site, code)) moves.push_back({{kind, slots_.of(site)}});
    }
    return moves;
  }

  [[nodiscard]] Moves dependencies() const {
    Moves moves;
    for (const plans::Primitive& primitive : program_.primitives) {
      if (std::holds_alternative<plans::Wait>(primitive.action))
        moves.push_back({{EditKind::Remove, slotOf(primitive)}});
    }
    return moves;
  }

  /// The k-th post on each counter with its k-th wait, inside pipelines and outside.
  [[nodiscard]] Moves pairs(EditKind kind) const {
    std::map<std::pair<plans::CounterId, bool>, std::array<std::vector<const plans::Primitive*>, 2>> uses;
    for (const plans::Primitive& primitive : program_.primitives) {
      const bool repeats = program_.ops[primitive.op].bodyOp >= 0;
      if (const auto* post = std::get_if<plans::Post>(&primitive.action))
        uses[{post->counter, repeats}][0].push_back(&primitive);
      if (const auto* wait = std::get_if<plans::Wait>(&primitive.action))
        uses[{wait->counter, repeats}][1].push_back(&primitive);
    }
    Moves moves;
    for (const auto& [counter, ends] : uses) {
      for (std::size_t k = 0; k < ends[0].size() && ends[0].size() == ends[1].size(); ++k) {
        const plans::Primitive& post = *ends[0][k];
        const plans::Primitive& wait = *ends[1][k];
        if (kind == EditKind::Relax &&
            (post.port != plans::PortId::None || !is(program_.ops[post.op], Code::Signal) ||
             !is(program_.ops[wait.op], Code::Wait)))
          continue;
        moves.push_back({{kind,
                          slotOf(post),
                          slotOf(wait),
                          {},
                          static_cast<std::int32_t>(post.thread),
                          static_cast<std::int32_t>(wait.thread)}});
      }
    }
    return moves;
  }

  [[nodiscard]] Moves barriers(EditKind kind) const {
    std::map<std::tuple<Rank, std::uint32_t, int>, Move> rounds;
    Moves moves;
    for (const plans::Block& block : program_.blocks) {
      std::map<std::uint32_t, int> passed;
      for (const plans::Primitive& primitive : program_.primitivesOf(block)) {
        if (const auto* barrier = std::get_if<plans::Barrier>(&primitive.action)) {
          rounds[{block.rank, barrier->id, passed[barrier->id]++}].push_back({kind, slotOf(primitive)});
        } else if (kind == EditKind::Remove && is(program_.ops[primitive.op], Code::Barrier)) {
          moves.push_back({{kind, slotOf(primitive)}});
        }
      }
    }
    for (auto& [round, move] : rounds) moves.push_back(std::move(move));
    return moves;
  }

 private:
  [[nodiscard]] Slot slotOf(const plans::Primitive& primitive) const {
    return slots_.of(program_.ops[primitive.op]);
  }

  const plans::Program& program_;
  const Slots& slots_;
};

// Leaves out the moves on ops that an earlier edit has removed or taken over.
Moves stillPossible(Moves moves, const std::set<Edit>& edits) {
  std::set<std::pair<Slot, std::int32_t>> taken;
  for (const Edit& edit : edits) {
    taken.emplace(edit.at, edit.entry);
    if (edit.to && edit.kind != EditKind::Dependency) taken.emplace(*edit.to, edit.toEntry);
  }
  std::erase_if(moves, [&](const Move& move) {
    const Edit& edit = move.front();
    return taken.contains({edit.at, edit.entry}) ||
           (edit.kind == EditKind::Demote && taken.contains({edit.at, 0}));
  });
  return moves;
}

// The nearest old nop on each side of a new join.
Moves nopsNear(const Slots& slots, const std::set<Edit>& edits) {
  std::set<Slot> nops;
  for (const Edit& edit : edits) {
    if (edit.kind != EditKind::Nop && edit.kind != EditKind::Barrier) continue;
    for (const Slot& join : newOpsOf(edit)) {
      std::optional<Slot> before;
      for (const Site& site : slots.opsOf(join.block)) {
        if (!is(site, Code::Nop)) continue;
        if (slots.of(site) > join) {
          nops.insert(slots.of(site));
          break;
        }
        before = slots.of(site);
      }
      if (before) nops.insert(*before);
    }
  }
  Moves moves;
  for (const Slot& nop : nops) moves.push_back({{EditKind::Remove, nop}});
  return stillPossible(std::move(moves), edits);
}

}  // namespace

void dropNeedless(Trials& trials, std::set<Edit>& edits) {
  Thinner thinner(trials, edits, false);
  // Links first, since their nops go with them.
  for (const bool nops : {false, true}) {
    Moves moves;
    for (const Edit& edit : edits) {
      if ((edit.kind == EditKind::Nop) == nops) moves.push_back({edit});
    }
    thinner.tryAlone(thinner.tryTogether(moves, kMuchWork), kLittleWork);
  }

  // A nop that served nothing even before is the author's to keep.
  const std::set<Edit> added = edits;
  thinner.tryTogether(nopsNear(trials.drafter().slots(), edits), kMuchWork);
  if (edits == added) return;
  const Shapes shapes(trials.drafter().program());
  std::map<Edit, std::set<Edit>> removals;
  for (const Edit& edit : edits) {
    if (!added.contains(edit)) removals[shapes.of(edit)].insert(edit);
  }
  const std::size_t unordered = trials.run({}, Trials::Detail::Verdict).unordered;
  for (const auto& [shape, removed] : removals) {
    if (trials.run(removed, Trials::Detail::Verdict).unordered <= unordered)
      std::erase_if(edits, [&removed = removed](const Edit& edit) { return removed.contains(edit); });
  }
}

bool trim(Trials& trials, std::set<Edit>& edits, bool provesEach) {
  const plans::Program& program = trials.drafter().program();
  const Inventory inventory(trials.drafter());
  Thinner thinner(trials, edits, provesEach);
  bool thorough = true;
  const auto thin = [&](Moves moves) {
    thorough &= thinner.tryAlone(thinner.tryTogether(stillPossible(std::move(moves), edits)), kMuchWork);
  };
  if (program.lockstep) {
    thin(inventory.dependencies());
    return thorough;
  }
  // What waits longest goes first, since one removal can make another op needed.
  thin(inventory.pairs(EditKind::Remove));
  thin(inventory.all(Code::Flush, EditKind::Remove));
  thin(inventory.all(Code::PutSignalFlush, EditKind::Demote));
  thin(inventory.barriers(EditKind::Remove));
  thin(inventory.barriers(EditKind::Demote));
  thin(inventory.all(Code::Nop, EditKind::Remove));
  if (program.dialect >= plans::Dialect::Release08)
    thinner.tryTogether(stillPossible(inventory.pairs(EditKind::Relax), edits));
  return thorough;
}

}  // namespace planverify::verify
