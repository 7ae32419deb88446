// sim/launch.h: simulates one launch of a plan on all ranks, event by event.
#pragma once

#include "sim/options.h"
#include "sim/recorder.h"
#include "sim/script.h"

namespace planverify::sim {

/// The time from the launch until every block has ended and every store has landed. Throws Stalled.
[[nodiscard]] Duration timeLaunch(const Script& script, Bytes size, const Options& options,
                                  Recorder* recorder = nullptr);

}  // namespace planverify::sim
