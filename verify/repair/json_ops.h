// verify/repair/json_ops.h: turns edits into MSCCL++ ops, and finds them channels, semaphores and barrier
// ids.
#pragma once

#include "plans/mscclpp/revise.h"
#include "verify/repair/draft.h"

namespace planverify::verify {

/// Also fills in what the draft says of its ops and channels.
[[nodiscard]] plans::mscclpp::Revision toJsonOps(const plans::mscclpp::Plan& plan,
                                                 const plans::Program& program, const std::set<Edit>& edits,
                                                 Channels channels, Draft& draft);

}  // namespace planverify::verify
