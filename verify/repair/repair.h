// verify/repair/repair.h: mends a plan's synchronisation, and removes what it does not need.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "verify/prove.h"

namespace planverify::verify {

/// Any measure of a program's time, lower for a quicker one; nothing if it cannot be timed.
using TimeEstimate = std::function<std::optional<double>(const plans::Program&)>;

struct RepairOptions {
  Options proof;  ///< Its time-out is for the whole repair.
  bool trims = false;
  bool narrows = false;   ///< Take out of the plan's range the sizes at which it can hang.
  TimeEstimate estimate;  ///< Decides between edits with equally many ops.
};

/// One edit, on all the symmetric blocks that get it.
struct Change {
  std::string_view kind;
  std::string action;  ///< For the first site.
  std::string reason;
  std::string inDsl;  ///< Empty where the DSL has no equivalent.
  std::size_t places = 1;
  std::vector<plans::Site> sites;  ///< In the original.
};

struct Repair {
  /// Set if it is proved, as read back from its own text. Without changes, that text is the original's.
  std::optional<plans::Plan> plan;
  Proof proof;
  std::vector<Change> changes;
  bool triedEachOp = true;  ///< If not, the trim tried some ops only together with their symmetric twins.

  std::string obstacle;  ///< Without a plan: why, as a clause.
  bool undecided = false;
  std::optional<Bytes> narrowTo;  ///< Without a plan: with `narrows`, there is one up to this size.
};

/// Whether a fault of this kind can be mended without changing what data moves.
[[nodiscard]] inline bool isOrdering(plans::Kind kind) {
  return kind == plans::Kind::Race || kind == plans::Kind::WeakOrder || kind == plans::Kind::Launch;
}

/// `proof` is that of `program` with the same options.
[[nodiscard]] Repair repair(const plans::Plan& plan, const plans::Program& program, const Proof& proof,
                            const RepairOptions& options);

}  // namespace planverify::verify
