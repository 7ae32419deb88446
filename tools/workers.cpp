#include "tools/workers.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <list>
#include <memory>
#include <system_error>

namespace planverify::tools {
namespace {

using Task = std::function<std::string(std::size_t)>;
using Clock = std::chrono::steady_clock;

[[noreturn]] void failToStart() {
  throw std::system_error(errno, std::generic_category(), "cannot start a worker; lower --jobs");
}

/// Lives in memory that all the processes share.
class Queue {
 public:
  Queue(std::size_t count, std::string_view what) : count_(count), what_(what) {}

  /// Runs `first`, and then whichever task is next until none is left.
  void drain(std::size_t first, const std::function<void(std::size_t)>& run) {
    for (std::size_t index = first; index < count_; index = take()) {
      run(index);
      showProgress(++done_);
    }
  }
  std::size_t take() { return next_++; }

  void eraseProgress() const {
    if (showed_) std::fputs("\r\033[K", stderr);
  }

 private:
  void showProgress(std::size_t done) {
    using namespace std::chrono_literals;
    const Clock::duration elapsed = Clock::now() - start_;
    if (!isTerminal_ || elapsed < nextShow_.load()) return;
    nextShow_ = elapsed + 100ms;
    showed_ = true;
    const double left = elapsed / 1.0s * static_cast<double>(count_ - done) / static_cast<double>(done);
    std::fputs(fmt::format("\r\033[K{} of {} {}, about {:.0f} s left", done, count_, what_, left).c_str(),
               stderr);
  }

  std::size_t count_;
  std::string_view what_;
  bool isTerminal_ = isatty(STDERR_FILENO) == 1;
  Clock::time_point start_ = Clock::now();
  std::atomic<Clock::duration> nextShow_{std::chrono::milliseconds(500)};
  std::atomic<bool> showed_ = false;
  std::atomic<std::size_t> next_ = 1;
  std::atomic<std::size_t> done_ = 0;
};

/// Leaves its results in a file in memory, which unlike a pipe needs no reader while it works.
class Worker {
 public:
  Worker(Queue& queue, const Task& task)
      : results_(fdopen(memfd_create("planverify-results", MFD_CLOEXEC), "w+b"), std::fclose) {
    if (!results_ || (pid_ = fork()) < 0) failToStart();
    if (pid_ == 0) _exit(work(queue, task) ? 0 : 1);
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
    prctl(PR_SET_PDEATHSIG, SIGKILL);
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

std::size_t availableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::vector<std::string> runOnAllCores(std::size_t count, std::size_t jobs, std::string_view what,
                                       const Task& task) {
  void* const shared =
      mmap(nullptr, sizeof(Queue), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) failToStart();
  const std::unique_ptr<Queue, void (*)(Queue*)> queue(new (shared) Queue(count, what), [](Queue* ended) {
    ended->eraseProgress();
    munmap(ended, sizeof(Queue));
  });
  std::list<Worker> workers;
  while (workers.size() + 1 < std::min(jobs, count)) workers.emplace_back(*queue, task);
  std::vector<std::string> results(count);
  queue->drain(0, [&](std::size_t index) { results[index] = task(index); });
  for (Worker& worker : workers) worker.collect(results);
  return results;
}

}  // namespace planverify::tools
