// verify/repair/candidates.h: the edits proposed so far, and what counterexamples have taught about them.
#pragma once

#include <map>
#include <set>

#include "verify/choice.h"
#include "verify/repair/search.h"

namespace planverify::verify {

using Selection = std::set<Variable>;

/// A variable stands for one edit on all the symmetric blocks that need it, or for which of two ops goes
/// first.
class Candidates {
 public:
  explicit Candidates(const Drafter& drafter);

  /// Rules the selection out, with others that would fail alike. Returns false if nothing in it is to blame.
  bool learn(const Selection& selection, const Trial& trial);

  [[nodiscard]] Choice choice() const;
  [[nodiscard]] std::vector<Cost> opsAdded() const;
  /// By variable, leaving out those that are orders.
  [[nodiscard]] std::map<Variable, Edits> editsOf(const Selection& selection) const;
  [[nodiscard]] const std::map<Edit, Purpose>& purposes() const { return purposes_; }
  /// Holds where the orders are as in the selection.
  [[nodiscard]] AllOf ordersOf(const Selection& selection) const;

 private:
  struct Candidate {
    Edit shape;
    std::set<Edit> members;
    int detour = 0;
  };
  struct Order {
    Variable reversed{};
    std::array<int, 2> votes{};  ///< For each way of guessing, how many more hazards take it to be reversed.
  };
  /// What the latest trial had.
  struct Tried {
    std::set<Edit> edits;
    std::set<Slot> barriers;
    Selection everywhere;  ///< Those that can bear on any hazard.
    std::map<plans::BlockId, Selection> byBlock;
  };
  using Accessor = std::pair<Slot, bool>;  ///< An op's shape, and whether it writes.

  bool learnHazard(const Draft& draft, const Hazard& hazard);
  [[nodiscard]] std::optional<Literal> orderOf(const Draft& draft, const Hazard& hazard);
  [[nodiscard]] AnyOf propose(const Draft& draft, const Edits& edits, const Way& way, const Purpose& purpose,
                              std::set<plans::BlockId>& blocks);
  void joinTriedBarrier(Slot& slot) const;
  [[nodiscard]] AllOf blame(const Selection& selection, const Draft& draft,
                            const plans::Finding& error) const;
  [[nodiscard]] AnyOf waitsLike(Variable variable,
                                const std::function<bool(const Slot&, const Slot&)>& compare) const;
  [[nodiscard]] AnyOf hangingLike(Variable variable) const;
  [[nodiscard]] plans::Site originalOf(const Draft& draft, const plans::Site& site) const;
  [[nodiscard]] std::map<Slot, AnyOf> newOps() const;
  Variable newVariable() { return idAt<Variable>(variables_++); }

  const Drafter& drafter_;
  Shapes shapes_;
  std::size_t variables_ = 0;
  std::map<std::pair<Edit, std::uint8_t>, Variable> byShape_;
  std::map<Variable, Candidate> candidates_;
  std::map<std::pair<Accessor, Accessor>, Order> orders_;
  std::map<Edit, Purpose> purposes_;
  std::set<Rule> rules_;
  Tried tried_;
  std::size_t guess_ = 0;
};

}  // namespace planverify::verify
