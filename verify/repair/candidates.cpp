#include "verify/repair/candidates.h"

#include <algorithm>

namespace planverify::verify {
namespace {

using plans::BlockId;
using plans::Kind;

// Such an edit only adds to the order that other ops give.
bool onlyTightens(EditKind kind) { return kind == EditKind::Nop || kind == EditKind::Strengthen; }

bool touches(const Edit& edit, const std::set<BlockId>& blocks) {
  return blocks.contains(edit.at.block) || (edit.to && blocks.contains(edit.to->block));
}

std::vector<Cost> summed(const std::map<AnyOf, int>& amounts) {
  std::vector<Cost> costs;
  costs.reserve(amounts.size());
  for (const auto& [when, amount] : amounts) costs.push_back({when, amount});
  return costs;
}

}  // namespace

Candidates::Candidates(const Drafter& drafter) : drafter_(drafter), shapes_(drafter.program()) {}

bool Candidates::learn(const Selection& selection, const Trial& trial) {
  tried_ = {};
  for (const auto& [variable, edits] : editsOf(selection)) {
    for (const Edit& edit : edits) {
      tried_.edits.insert(edit);
      if (edit.kind == EditKind::Barrier) tried_.barriers.insert({edit.at, *edit.to});
      if (edit.kind == EditKind::DoubleScratch || edit.kind == EditKind::Remove ||
          edit.kind == EditKind::Wait) {
        tried_.everywhere.insert(variable);
      } else if (!onlyTightens(edit.kind)) {
        for (const Slot& slot : {edit.at, edit.to.value_or(edit.at)})
          tried_.byBlock[slot.block].insert(variable);
      }
    }
  }
  const auto error =
      std::ranges::find_if(trial.errors, [](const plans::Finding& each) { return !isOrdering(each.kind); });
  if (error == trial.errors.end() && !trial.hazards.empty()) {
    bool mendable = true;
    for (const Hazard& hazard : trial.hazards) mendable &= learnHazard(trial.draft, hazard);
    return mendable;
  }
  const AllOf blamed = blame(selection, trial.draft, error == trial.errors.end() ? plans::Finding{} : *error);
  if (error != trial.errors.end() && error->kind == Kind::WrongResult) guess_ = 1;
  rules_.insert(Rule{blamed, {}});
  return !blamed.empty();
}

plans::Site Candidates::originalOf(const Draft& draft, const plans::Site& site) const {
  const std::optional<Slot> slot = site.op < 0 ? std::nullopt : draft.original(drafter_.slots().of(site));
  return slot ? drafter_.slots().near(*slot) : drafter_.program().ranks[idAt<Rank>(site.rank)].site;
}

// The literal that holds where the hazard's second op goes first.
std::optional<Literal> Candidates::orderOf(const Draft& draft, const Hazard& hazard) {
  if (hazard.order == Hazard::Order::Fixed) return std::nullopt;
  const Accessor first{shapes_.of(drafter_.slots().of(originalOf(draft, hazard.first))), hazard.firstWrites};
  const Accessor second{shapes_.of(drafter_.slots().of(originalOf(draft, hazard.second))),
                        hazard.secondWrites};
  if (first == second) return std::nullopt;
  const auto [order, isNew] = orders_.try_emplace(std::minmax(first, second));
  if (isNew) order->second.reversed = newVariable();
  constexpr int kSure = 1000;
  for (std::size_t guess = 0; guess < 2; ++guess) {
    order->second.votes[guess] += (hazard.likelyReversed[guess] == (first < second) ? 1 : -1) *
                                  (hazard.order == Hazard::Order::Known ? kSure : 1);
  }
  return Literal{order->second.reversed, first < second};
}

// One barrier of more blocks takes fewer ops than two side by side.
void Candidates::joinTriedBarrier(Slot& slot) const {
  Slot before{slot.block, slot.op, slot.bodyOp};
  --(slot.bodyOp < 0 ? before.op : before.bodyOp);
  for (const Slot& neighbour : {slot.in(Phase::Lead), Slot{slot.block, slot.op, slot.bodyOp}, before}) {
    if (slot.isNew() && tried_.barriers.contains(neighbour)) slot = neighbour;
  }
}

// Leaves out the edits that the draft has already, since they did not help.
AnyOf Candidates::propose(const Draft& draft, const Edits& edits, const Way& way, const Purpose& purpose,
                          std::set<BlockId>& blocks) {
  AnyOf variables;
  for (const Edit& drafted : edits) {
    std::optional<Edit> edit = draft.original(drafted);
    if (edit && edit->kind == EditKind::Barrier) {
      joinTriedBarrier(edit->at);
      joinTriedBarrier(*edit->to);
    }
    if (!edit || tried_.edits.contains(*edit)) continue;
    const Edit shape = shapes_.of(*edit);
    const auto [known, isNew] = byShape_.try_emplace({shape, onlyTightens(edit->kind) ? 0 : way.route});
    if (isNew)
      candidates_[known->second = newVariable()] = {shape, {}, onlyTightens(edit->kind) ? 0 : way.detour};
    candidates_[known->second].members.insert(*edit);
    purposes_.try_emplace(*edit, purpose);
    variables.insert({known->second});
    blocks.insert({edit->at.block, edit->to.value_or(edit->at).block});
  }
  return variables;
}

// For a missing wait, the places in its block that compare so with it. An earlier wait only orders more.
AnyOf Candidates::waitsLike(Variable variable,
                            const std::function<bool(const Slot&, const Slot&)>& compare) const {
  const Edit& wait = candidates_.at(variable).shape;
  AnyOf alike{{variable}};
  if (wait.kind != EditKind::Wait) return alike;
  for (const auto& [other, candidate] : candidates_) {
    const Edit& edit = candidate.shape;
    if (edit.kind == wait.kind && edit.at.block == wait.at.block &&
        (edit.at.bodyOp < 0) == (wait.at.bodyOp < 0) && edit.about == wait.about && compare(edit.at, wait.at))
      alike.insert({other});
  }
  return alike;
}

bool Candidates::learnHazard(const Draft& draft, const Hazard& hazard) {
  const std::optional<Literal> reversed = orderOf(draft, hazard);
  std::set<BlockId> blocks;
  for (const plans::Site& site : {hazard.first, hazard.second}) {
    if (site.op >= 0) blocks.insert(drafter_.slots().of(site).block);
  }
  Rule rule;
  for (const Way& way : hazard.ways) {
    if (!reversed && hazard.order != Hazard::Order::Fixed && way.reversed) continue;
    Purpose purpose{originalOf(draft, hazard.first), originalOf(draft, hazard.second), hazard.isLeftover};
    if (way.reversed) std::swap(purpose.first, purpose.second);
    AllOf needs;
    for (const Edits& edits : way.needs) needs.insert(propose(draft, edits, way, purpose, blocks));
    if (needs.contains({})) continue;
    if (reversed) needs.insert({{reversed->variable, reversed->value == way.reversed}});
    rule.ways.insert(std::move(needs));
  }
  // Other choices could leave this hazard no chance to arise. One that takes a link is there without the
  // links.
  const bool takesLink =
      !hazard.ways.empty() && !onlyTightens(hazard.ways.front().needs.front().front().kind);
  for (const Variable variable : tried_.everywhere)
    rule.given.insert(takesLink ? waitsLike(variable, std::greater_equal{}) : AnyOf{{variable}});
  for (const BlockId block : blocks) {
    for (const Variable variable : tried_.byBlock[block]) {
      const Edit& shape = candidates_.at(variable).shape;
      if (!takesLink || rule.ways.empty() || !shape.to || shape.about) rule.given.insert({{variable}});
    }
  }
  rules_.insert(rule);
  return !rule.ways.empty() || !rule.given.empty();
}

// A link that hangs does so too with a later signal or an earlier wait.
AnyOf Candidates::hangingLike(Variable variable) const {
  const Edit& hanging = candidates_.at(variable).shape;
  if (hanging.kind != EditKind::Signal && hanging.kind != EditKind::Semaphore)
    return waitsLike(variable, std::less_equal{});
  AnyOf alike;
  for (const auto& [other, candidate] : candidates_) {
    const Edit& edit = candidate.shape;
    if (edit.kind == hanging.kind && edit.at.block == hanging.at.block &&
        edit.to->block == hanging.to->block && edit.at >= hanging.at && edit.to <= hanging.to &&
        edit.lead <= hanging.lead && (edit.at.bodyOp < 0) == (hanging.at.bodyOp < 0) &&
        candidate.members.size() >= candidates_.at(variable).members.size())
      alike.insert({other});
  }
  return alike;
}

AllOf Candidates::blame(const Selection& selection, const Draft& draft, const plans::Finding& error) const {
  std::set<Slot> slots;
  std::set<BlockId> blocks;
  for (const plans::Location& location : error.locations) {
    if (location.site.block < 0) continue;
    const Slot slot = drafter_.slots().of(location.site);
    blocks.insert(slot.block);
    if (const std::optional<Slot> old = location.site.op < 0 ? std::nullopt : draft.original(slot))
      slots.insert(*old);
  }
  const auto those = [&](auto suspect) {
    AllOf blamed;
    for (const auto& [variable, edits] : editsOf(selection)) {
      if (std::ranges::any_of(edits, suspect))
        blamed.insert(error.kind == Kind::Deadlock ? hangingLike(variable) : AnyOf{{variable}});
    }
    return blamed;
  };
  if (error.kind == Kind::WrongResult || error.kind == Kind::OutOfBounds) {
    AllOf blamed = those([](const Edit& edit) { return edit.kind == EditKind::DoubleScratch; });
    if (blamed.empty() && error.kind == Kind::WrongResult) {
      blamed = ordersOf(selection);
      blamed.merge(those(
          [](const Edit& edit) { return edit.kind == EditKind::Wait || edit.kind == EditKind::Remove; }));
    }
    return blamed;
  }
  AllOf blamed = those(
      [&](const Edit& edit) { return slots.contains(edit.at) || (edit.to && slots.contains(*edit.to)); });
  if (blamed.empty())
    blamed = those([&](const Edit& edit) { return !onlyTightens(edit.kind) && touches(edit, blocks); });
  if (blamed.empty()) blamed = those([](const Edit&) { return true; });
  return blamed;
}

AllOf Candidates::ordersOf(const Selection& selection) const {
  AllOf orders;
  for (const auto& [ops, order] : orders_)
    orders.insert({{order.reversed, selection.contains(order.reversed)}});
  return orders;
}

std::map<Variable, Edits> Candidates::editsOf(const Selection& selection) const {
  std::map<Variable, Edits> edits;
  for (const Variable variable : selection) {
    if (const auto candidate = candidates_.find(variable); candidate != candidates_.end())
      edits[variable].assign(candidate->second.members.begin(), candidate->second.members.end());
  }
  return edits;
}

std::map<Slot, AnyOf> Candidates::newOps() const {
  std::map<Slot, AnyOf> users;
  for (const auto& [variable, candidate] : candidates_) {
    for (const Edit& edit : candidate.members) {
      for (const Slot& slot : newOpsOf(edit)) users[slot].insert({variable});
    }
  }
  return users;
}

std::vector<Cost> Candidates::opsAdded() const {
  std::map<AnyOf, int> amounts;
  for (const auto& [slot, users] : newOps()) ++amounts[users];
  return summed(amounts);
}

Choice Candidates::choice() const {
  Choice choice{variables_, rules_, {}, {{}, opsAdded(), {}}};
  for (const auto& [ops, order] : orders_)
    choice.goals[0].push_back({{{order.reversed, order.votes[guess_] <= 0}}, 1});
  for (const auto& [variable, candidate] : candidates_)
    choice.goals[2].push_back({{{variable}}, 1 + candidate.detour});

  const plans::Program& program = drafter_.program();
  const std::int64_t most =
      program.lockstep ? program.runtime.xml.stepsPerBlock : program.runtime.json.opsPerBlock;
  std::map<BlockId, std::map<AnyOf, int>> byBlock;
  for (const auto& [slot, users] : newOps()) ++byBlock[slot.block][users];
  std::set<std::pair<std::map<AnyOf, int>, std::int64_t>> budgets;
  for (const auto& [block, amounts] : byBlock) {
    const std::int64_t room = most - std::ssize(drafter_.slots().opsOf(block));
    std::int64_t wanted = 0;
    for (const auto& [users, amount] : amounts) wanted += amount;
    if (wanted > room && budgets.emplace(amounts, room).second)
      choice.budgets.push_back({summed(amounts), static_cast<int>(room)});
  }
  return choice;
}

}  // namespace planverify::verify
