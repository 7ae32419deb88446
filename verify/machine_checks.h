// verify/machine_checks.h: what a plan asks of a machine that the machine does not have.
#pragma once

#include <vector>

#include "verify/prove.h"

namespace planverify::verify {

void checkMachine(const plans::Program& program, const MachineLimits& machine,
                  std::vector<plans::Finding>& findings);

}  // namespace planverify::verify
