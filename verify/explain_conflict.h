// verify/explain_conflict.h: turns conflicts that nothing orders into findings.
#pragma once

#include <span>
#include <vector>

#include "verify/repair/hazards.h"
#include "verify/trace.h"

namespace planverify::verify {

/// Adds a race, weak-order, launch or redundant finding for each pattern among the conflicts.
/// `unordered` indexes the trace's conflicts. The help is the cheapest edit that `helper` finds, if there is
/// one.
void explainConflicts(Trace& trace, std::span<const std::size_t> unordered, HazardFinder* helper,
                      std::vector<plans::Finding>& findings);

}  // namespace planverify::verify
