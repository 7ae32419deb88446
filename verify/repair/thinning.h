// verify/repair/thinning.h: takes away synchronisation for as long as a plan passes its trials.
#pragma once

#include <set>

#include "verify/repair/trials.h"

namespace planverify::verify {

/// Drops the edits that the others make needless, and removes the old nops that they do.
void dropNeedless(Trials& trials, std::set<Edit>& edits);

/// Adds edits that remove or weaken the original's ops. With `provesEach`, every step is proved as well as
/// tried. Returns whether each op that is left was tried alone, and not only with its symmetric twins.
bool trim(Trials& trials, std::set<Edit>& edits, bool provesEach);

}  // namespace planverify::verify
