#include "verify/prove.h"

namespace planverify::verify {

Proof prove(const plans::Plan& /*plan*/, const plans::Program& program, const Options& /*options*/) {
  return {.findings = program.findings, .undecided = {"only the runtime's load checks have run"}};
}

}  // namespace planverify::verify
