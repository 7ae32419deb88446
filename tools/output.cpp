#include "tools/output.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <memory>
#include <system_error>

#include "models/text.h"
#include "tools/exit_status.h"
#include "tools/progress.h"

namespace planverify::tools {
namespace {

namespace fs = std::filesystem;
using Producer = std::function<void(const Sink&)>;

[[noreturn]] void failToWrite(std::string_view destination) {
  throw std::system_error(errno, std::generic_category(), fmt::format("cannot write {}", destination));
}

/// What goes into a pipe may come out on the terminal, as with `tee`.
bool mayReachTerminal(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && (S_ISFIFO(status.st_mode) || isatty(descriptor) == 1);
}

Sink sinkFor(std::FILE* file, std::string destination) {
  return [=, isSeen = mayReachTerminal(fileno(file))](std::string_view text) {
    const auto write = [&] {
      if (std::fwrite(text.data(), 1, text.size(), file) != text.size() || std::fflush(file) != 0)
        failToWrite(destination);
    };
    if (!text.empty()) isSeen ? withoutProgress(text, write) : write();
  };
}

/// Closes the descriptor.
void fill(int descriptor, const fs::path& destination, const Producer& produce) {
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(descriptor < 0 ? nullptr : fdopen(descriptor, "wb"),
                                                       std::fclose);
  if (!file) failToWrite(destination.native());
  produce(sinkFor(file.get(), destination));
  if (std::fclose(file.release()) != 0) failToWrite(destination.native());
}

/// A new file that is removed at the end of its scope or on a signal, unless it was renamed.
class Draft {
 public:
  Draft(const fs::path& folder, mode_t mode)
      // Containers that share a folder can have the same process ids.
      : path_(folder / fmt::format(".planverify-{}-{:x}.tmp", getpid(),
                                   std::chrono::steady_clock::now().time_since_epoch().count())),
        outer_(newest_) {
    newest_ = this;
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  }
  Draft(const Draft&) = delete;
  ~Draft() {
    unlink(path_.c_str());
    newest_ = outer_;
  }

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] bool renameTo(const fs::path& name) { return std::rename(path_.c_str(), name.c_str()) == 0; }

  static void removeAll() {
    for (const Draft* draft = newest_; draft != nullptr; draft = draft->outer_) unlink(draft->path_.c_str());
  }

 private:
  static inline std::atomic<const Draft*> newest_ = nullptr;
  fs::path path_;
  const Draft* outer_;
  int descriptor_ = -1;
};

/// The number in a name such as `/dev/fd/3`.
std::optional<int> descriptorNamed(const fs::path& path) {
  std::error_code absent;
  if (!fs::equivalent(path.parent_path(), "/proc/self/fd", absent)) return std::nullopt;
  return models::toNumber<int>(path.filename().native());
}

/// Also follows a link to a file that does not exist yet.
fs::path followLinks(fs::path path) {
  constexpr int kMostLinks = 40;
  for (int i = 0; i < kMostLinks && !descriptorNamed(path); ++i) {
    std::error_code isNoLink;
    const fs::path next = fs::read_symlink(path, isNoLink);
    if (isNoLink) break;
    path = path.parent_path() / next;
  }
  return path;
}

Sink standardOutput() { return sinkFor(stdout, "to standard output"); }

Sink& reportSink() {
  static Sink sink = standardOutput();
  return sink;
}

void endOnSignal(int signal) {
  Draft::removeAll();
  eraseProgress();
  std::signal(signal, SIG_DFL);
  std::raise(signal);  // A shell stops its script only if the command died of the signal.
}

/// Memory can also run out in a destructor, as in that of a JSON document, where nothing can catch it.
[[noreturn]] void endOnException() {
  Draft::removeAll();
  eraseProgress();
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    std::fputs("planverify: error: out of memory; ask for less, or use a machine with more\n", stderr);
    _exit(static_cast<int>(ExitStatus::BadInput));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "planverify: internal error: %s; please report it\n", error.what());
  }
  std::abort();
}

}  // namespace

void handleSignals() {
  std::set_terminate(endOnException);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU}) {
    if (std::signal(signal, endOnSignal) == SIG_IGN) std::signal(signal, SIG_IGN);  // As under nohup.
  }
}

void print(std::string_view text) { reportSink()(text); }

void printToStandardError() { reportSink() = sinkFor(stderr, "to standard error"); }

void printDiagnostic(std::string_view line) {
  const std::string text = printable(line) + '\n';
  withoutProgress(text, [&] { std::fputs(text.c_str(), stderr); });
}

void writeFile(const fs::path& path, const Producer& produce) {
  if (path == "-") return produce(standardOutput());
  const Progress progress("writing " + path.native());
  const fs::path target = followLinks(path);
  // The shell opened this one, perhaps to append.
  if (const std::optional<int> descriptor = descriptorNamed(target))
    return fill(dup(*descriptor), path, produce);
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) return fill(open(path.c_str(), O_WRONLY | O_CLOEXEC), path, produce);
  if (exists ? access(path.c_str(), W_OK) != 0 : errno != ENOENT) failToWrite(path.native());

  Draft draft(target.parent_path(), exists ? 0600 : 0666);
  if (exists) {
    if (draft.descriptor() < 0)
      failToWrite(fmt::format("a new file in the folder of {}, to replace it with", path.native()));
    // Only root may keep another user's name on it, and some file systems have no owners or modes.
    for (const uid_t owner : {old.st_uid, geteuid()}) {
      if (fchown(draft.descriptor(), owner, old.st_gid) == 0) break;
    }
    fchmod(draft.descriptor(), old.st_mode & ALLPERMS);
  }
  fill(draft.descriptor(), path, produce);
  if (!draft.renameTo(target)) failToWrite(path.native());
}

std::string printable(std::string_view text) {
  // The debug format also adds quotes, and escapes them and backslashes, which do no harm.
  const std::string escaped = fmt::format("{:?}", text);
  std::string result;
  for (std::size_t i = 1; i + 1 < escaped.size(); ++i) {
    if (escaped[i] == '\\' && (escaped[i + 1] == '\\' || escaped[i + 1] == '"')) ++i;
    result += escaped[i];
  }
  return result;
}

}  // namespace planverify::tools
