#include "tools/workers.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <list>
#include <memory>
#include <system_error>

#include "hwexec/backend.h"
#include "tools/progress.h"

namespace planverify::tools {
namespace {

using Task = std::function<std::string(std::size_t)>;

[[noreturn]] void failToStart() {
  throw std::system_error(errno, std::generic_category(), "cannot start a worker; lower --jobs");
}

/// Lives in memory that all the processes share.
class Queue {
 public:
  explicit Queue(std::size_t count) : count_(count) {}

  /// Runs `first`, and then whichever task is next until none is left.
  void drain(std::size_t first, const std::function<void(std::size_t)>& run) {
    for (std::size_t index = first; index < count_; index = take()) {
      run(index);
      ++done_;
    }
  }
  std::size_t take() { return next_++; }
  [[nodiscard]] std::size_t done() const { return done_; }

 private:
  std::size_t count_;
  std::atomic<std::size_t> next_ = 1;
  std::atomic<std::size_t> done_ = 0;
};

/// Leaves its results in a file in memory, which unlike a pipe needs no reader while it works.
class Worker {
 public:
  Worker(Queue& queue, const Task& task)
      : results_(fdopen(memfd_create("planverify-results", MFD_CLOEXEC), "w+b"), std::fclose) {
    const pid_t parent = getpid();
    if (!results_ || (pid_ = fork()) < 0) failToStart();
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // The parent may have died before that.
    _exit(getppid() == parent && work(queue, task) ? 0 : 1);
  }
  Worker(const Worker&) = delete;
  ~Worker() {
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  void collect(std::vector<std::string>& results) {
    int status = 0;
    waitpid(pid_, &status, 0);
    pid_ = 0;
    bool isWhole = status == 0;
    std::rewind(results_.get());
    for (Header header{}; isWhole && std::fread(&header, sizeof header, 1, results_.get()) == 1;) {
      std::string& result = results.at(header.index);
      result.resize(header.length);
      isWhole = std::fread(result.data(), 1, header.length, results_.get()) == header.length;
    }
    if (!isWhole) throw std::runtime_error("a worker ended early, perhaps for lack of memory; try --jobs 1");
  }

 private:
  struct Header {
    std::size_t index;
    std::size_t length;
  };

  bool work(Queue& queue, const Task& task) {
    try {
      queue.drain(queue.take(), [&](std::size_t index) {
        const std::string result = task(index);
        const Header header{index, result.size()};
        std::fwrite(&header, sizeof header, 1, results_.get());
        std::fwrite(result.data(), 1, result.size(), results_.get());
      });
    } catch (...) {
      return false;  // It must not unwind into the caller, which the parent is still running.
    }
    return std::fflush(results_.get()) == 0 && std::ferror(results_.get()) == 0;
  }

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> results_;
  pid_t pid_ = 0;
};

}  // namespace

std::vector<std::string> runOnAllCores(std::size_t count, std::optional<std::size_t> jobs,
                                       std::string_view what, const Task& task) {
  void* const shared =
      mmap(nullptr, sizeof(Queue), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) failToStart();
  const std::unique_ptr<Queue, void (*)(Queue*)> queue(new (shared) Queue(count),
                                                       [](Queue* ended) { munmap(ended, sizeof(Queue)); });
  Progress progress(count, what);
  std::list<Worker> workers;
  const std::size_t processes = std::min(jobs.value_or(hwexec::usableCores()), count);
  while (workers.size() + 1 < processes) workers.emplace_back(*queue, task);
  std::vector<std::string> results(count);
  queue->drain(0, [&](std::size_t index) {
    results[index] = task(index);
    progress.reach(queue->done() + 1);
  });
  for (Worker& worker : workers) worker.collect(results);
  return results;
}

}  // namespace planverify::tools
