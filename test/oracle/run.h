// test/oracle/run.h: executes a script in one schedule.
#pragma once

#include "test/oracle/choices.h"
#include "test/oracle/script.h"

namespace planverify::oracle {

/// Runs until no thread can move, and adds the faults of that schedule to `judgement`.
void runOnce(const Script& script, Choices& choices, Judgement& judgement);

}  // namespace planverify::oracle
