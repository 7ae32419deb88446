#include <fmt/core.h>

#include <exception>
#include <new>

#include "tools/command_line.h"
#include "tools/commands.h"
#include "tools/output.h"

int main(int argc, char** argv) {
  using namespace planverify::tools;
  handleSignals();
  try {
    return static_cast<int>(carryOut(parseCommandLine(argc, argv)));
  } catch (const std::bad_alloc&) {
    std::terminate();  // Its handler reports this, and needs no memory to.
  } catch (const std::exception& error) {
    printDiagnostic(fmt::format("planverify: error: {}", error.what()));
  }
  return static_cast<int>(ExitStatus::BadInput);
}
