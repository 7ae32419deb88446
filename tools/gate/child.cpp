#include "tools/gate/child.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <memory>
#include <system_error>

#include "models/text.h"

namespace planverify::tools {
namespace {

[[noreturn]] void failToRun() {
  throw std::system_error(errno, std::generic_category(), "cannot run a process");
}

/// Unlike a pipe, it needs no reader while the child works.
class MemoryFile {
 public:
  MemoryFile() : file_(fdopen(memfd_create("planverify-child", MFD_CLOEXEC), "w+b"), std::fclose) {
    if (!file_) failToRun();
  }

  [[nodiscard]] int descriptor() const { return fileno(file_.get()); }
  bool write(std::string_view text) {
    return std::fwrite(text.data(), 1, text.size(), file_.get()) == text.size() &&
           std::fflush(file_.get()) == 0;
  }
  [[nodiscard]] std::string read() {
    struct stat status {};
    if (fstat(descriptor(), &status) != 0) failToRun();
    std::string text(status.st_size, '\0');
    std::rewind(file_.get());
    if (std::fread(text.data(), 1, text.size(), file_.get()) != text.size()) failToRun();
    return text;
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

ChildResult runForked(const std::function<bool(MemoryFile& output, MemoryFile& errors)>& work) {
  MemoryFile output;
  MemoryFile errors;
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) failToRun();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Nothing may unwind into the caller, which the parent is still running.
    try {
      _exit(getppid() == parent && work(output, errors) ? 0 : 1);
    } catch (const std::exception& error) {
      errors.write(error.what());
    } catch (...) {
      errors.write("unknown exception");
    }
    _exit(1);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) failToRun();
  }
  if (status == 0) return {output.read()};
  if (WIFSIGNALED(status)) return {"", fmt::format("ended by a signal ({})", strsignal(WTERMSIG(status)))};
  return {"", std::string(models::trimmed(errors.read()))};
}

}  // namespace

ChildResult runInChild(const std::function<std::string()>& work) {
  return runForked([&](MemoryFile& output, MemoryFile&) { return output.write(work()); });
}

ChildResult runProgram(std::vector<std::string> arguments, const std::vector<const char*>& unset) {
  return runForked([&](MemoryFile& output, MemoryFile& errors) -> bool {
    for (const char* variable : unset) unsetenv(variable);
    std::vector<char*> pointers(arguments.size() + 1);
    for (std::size_t i = 0; i < arguments.size(); ++i) pointers[i] = arguments[i].data();
    if (dup2(output.descriptor(), STDOUT_FILENO) >= 0 && dup2(errors.descriptor(), STDERR_FILENO) >= 0)
      execvp(pointers.front(), pointers.data());
    throw std::system_error(errno, std::generic_category(), "cannot run " + arguments.front());
  });
}

}  // namespace planverify::tools
