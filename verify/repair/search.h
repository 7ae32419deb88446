// verify/repair/search.h: finds the cheapest edits that make a plan proved, one counterexample after another.
#pragma once

#include <map>
#include <set>
#include <string>

#include "verify/repair/repair.h"
#include "verify/repair/trials.h"

namespace planverify::verify {

/// What an edit is for, with the sites of the original.
struct Purpose {
  plans::Site first;
  plans::Site second;
  bool isLeftover = false;
};

struct Found {
  std::set<Edit> edits;
  std::map<Edit, Purpose> purposes;
  std::optional<Draft> draft;  ///< Set if the edits are proved.
  Proof proof;
  std::string obstacle;  ///< Otherwise, why none were found.
};

/// Throws GaveUp.
[[nodiscard]] Found searchForRepair(Trials& trials, const TimeEstimate& estimate);

}  // namespace planverify::verify
