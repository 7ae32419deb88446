#include <fmt/core.h>

#include <csignal>
#include <exception>

#include "tools/command_line.h"
#include "tools/commands.h"
#include "tools/output.h"
#include "tools/replay.h"

int main(int argc, char** argv) {
  using namespace planverify::tools;
  // A closed pipe, or a cap on file size, then fails the write and is reported like a full disk.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return static_cast<int>(
        std::visit([](const auto& request) { return run(request); }, parseCommandLine(argc, argv)));
  } catch (const std::exception& error) {
    printDiagnostic(fmt::format("planverify: error: {}", error.what()));
    return static_cast<int>(ExitStatus::BadInput);
  }
}
