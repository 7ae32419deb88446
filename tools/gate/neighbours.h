// tools/gate/neighbours.h: what is wrong between plans, though each is right alone.
#pragma once

#include "tools/gate/case.h"

namespace planverify::tools {

/// Adds a notice to the later plan of each gap, overlap and shared name within an entry.
void compareNeighbours(std::vector<Case>& cases);

}  // namespace planverify::tools
