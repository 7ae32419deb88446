// verify/goal.h: compares what a launch leaves in memory with what the collective demands.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verify/memory.h"

namespace planverify::verify {

/// The part of the goal that no file states. Inferred from the first right result, it then binds all others.
struct Goal {
  std::optional<std::uint32_t> parameter;  ///< The root, or the stride of a send/receive.
};

/// `in-place broadcast on 4 ranks with root 0`
[[nodiscard]] std::string describe(const plans::Program& program, const Goal& goal);

/// At `position`, the value must be `source`'s input there, or the sum of all inputs if it names none.
struct Claim {
  Value value;
  Span bytes;
  std::optional<Rank> source;
  Affine shift;  ///< Position minus address.
};

/// The results of the launches of one trace. They count only if the trace has no race.
class Outcome {
 public:
  Outcome(Trace& trace, const Goal& goal, bool keepsClaims)
      : trace_(trace), goal_(goal), keepsClaims_(keepsClaims) {}

  void inspect(Memory& memory, int launch);

  [[nodiscard]] const Goal& goal() const { return goal_; }
  [[nodiscard]] const std::vector<plans::Finding>& findings() const { return findings_; }
  [[nodiscard]] const std::vector<Claim>& claims() const { return claims_; }

 private:
  /// Calls `visit(claim, content)` for each part of the rank's output that the collective defines.
  template <class Visit>
  void forEachClaim(Rank rank, std::uint32_t parameter, Visit visit) const;
  [[nodiscard]] bool holds(const Claim& claim);
  [[nodiscard]] std::uint32_t inferParameter();
  void checkInput(Memory& memory, Rank rank);
  void checkSumOrder();
  void reportWrong(Rank rank, const Claim& claim, Access writer);

  Trace& trace_;
  Goal goal_;
  bool keepsClaims_;
  Moment moment_;
  Table<Rank, std::vector<Content>> outputs_;
  std::vector<plans::Finding> findings_;
  std::vector<Claim> claims_;
};

}  // namespace planverify::verify
