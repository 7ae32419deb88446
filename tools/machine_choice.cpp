#include "tools/machine_choice.h"

#include "models/load.h"
#include "tools/output.h"

namespace planverify::tools {

const models::Machine& MachineChoice::machine() const {
  if (!*loaded_) *loaded_ = models::loadMachine(topology.value_or(std::string(kDefaultTopology)), base);
  return **loaded_;
}

void MachineChoice::printWarnings() const {
  for (const std::string& warning : machine().warnings) printDiagnostic("planverify: warning: " + warning);
}

}  // namespace planverify::tools
