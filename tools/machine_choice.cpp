#include "tools/machine_choice.h"

#include "models/load.h"
#include "tools/output.h"

namespace planverify::tools {

const models::Machine& MachineChoice::machine() const {
  if (!*loaded_) {
    *loaded_ = models::loadMachine(topology.value_or(std::string(kDefaultTopology)), base);
    for (const std::string& warning : (*loaded_)->warnings)
      printDiagnostic("planverify: warning: " + warning);
  }
  return **loaded_;
}

}  // namespace planverify::tools
