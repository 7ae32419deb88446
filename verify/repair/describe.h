// verify/repair/describe.h: says what an edit does, for a finding's help and for a repair's list of changes.
#pragma once

#include <string>
#include <vector>

#include "verify/repair/edit.h"
#include "verify/repair/repair.h"

namespace planverify::verify {

struct Found;

/// `insert {"name": "nop"} before line 26 (in the DSL: data_sync=SyncType.before)`
[[nodiscard]] std::string describeHelp(const plans::Program& program, const Edits& edits);

/// `largest` is the plan's new upper size, if it has one.
[[nodiscard]] std::vector<Change> describeChanges(const plans::Program& program, const Found& found,
                                                  std::optional<Bytes> largest);

}  // namespace planverify::verify
