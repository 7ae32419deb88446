// The host backend: each thread takes turns among many blocks, and leaves one whenever it has to wait.
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <limits>
#include <system_error>
#include <thread>
#include <vector>

#include "hwexec/backend.h"
#include "hwexec/interpreter.h"
#include "hwexec/pause.h"

namespace planverify::hwexec {
namespace {

/// Each thread that an instruction names is a lane of its own, so that it can overtake the rest of its block
/// as on a GPU. The rest are one more lane.
class HostBlock {
 public:
  HostBlock(const Grid& grid, std::uint32_t block, const Run& run)
      : run_(run), end_(grid.blocks[block].startOf(run.to)) {
    const std::uint32_t named = grid.blocks[block].namedThreads;
    for (std::uint32_t first = 0; first <= named && first < grid.threads; ++first) {
      const Threads threads{first, first < named ? 1 : grid.threads - named, grid.threads};
      runners_.push_back({Lane(grid, block, threads, run)});
    }
  }

  [[nodiscard]] bool isDone() const { return done_; }

  /// Goes on until every lane waits. Returns whether any did something, or will without help.
  bool advance() {
    bool active = false;
    while (!done_) {
      bool together = true;
      for (Runner& runner : runners_) together &= runToJoin(runner, active);
      if (!together) break;
      active = true;
      for (Runner& runner : runners_) {
        if (runner.lane.position() == end_) {
          done_ = !runner.lane.relaunch(run_);
        } else {
          runner.lane.goTo(runner.lane.position() + 1);
        }
      }
    }
    return active;
  }

  void giveUp() const {
    const Lane* earliest = nullptr;
    for (const Runner& runner : runners_) {
      if (!isAtJoin(runner.lane) && (earliest == nullptr || runner.lane.position() < earliest->position()))
        earliest = &runner.lane;
    }
    if (earliest != nullptr) earliest->giveUp();
  }

 private:
  struct Runner {
    Lane lane;
    std::int64_t resumesAt = 0;  ///< 0 until the current instruction's delay is drawn.
  };

  [[nodiscard]] bool isAtJoin(const Lane& lane) const {
    return lane.position() == end_ || lane.current().verb == Verb::Join;
  }

  bool runToJoin(Runner& runner, bool& active) const {
    for (Lane& lane = runner.lane; !isAtJoin(lane); lane.goTo(lane.position() + 1)) {
      const Instruction& instruction = lane.current();
      if (lane.takesPart(instruction)) {
        if (run_.longestDelayNs > 0 && isDelayed(runner)) {
          active = true;
          return false;
        }
        const std::int64_t before = lane.progress();
        if (!lane.attempt(instruction)) {
          active |= lane.progress() != before;
          return false;
        }
        runner.resumesAt = 0;
      }
      active = true;
    }
    return true;
  }

  bool isDelayed(Runner& runner) const {
    const std::int64_t now = nanosecondsNow();
    if (runner.resumesAt == 0) runner.resumesAt = now + runner.lane.delay(run_);
    return now < runner.resumesAt;
  }

  const Run& run_;
  std::uint32_t end_;
  std::vector<Runner> runners_;
  bool done_ = false;
};

/// The threads of one run. The caller's thread is the first, and also serves the proxies.
class Crew {
 public:
  Crew(std::span<const Grid> grids, const Run& run, std::uint32_t threads) : run_(run) {
    for (const Grid& grid : grids) {
      const std::size_t first = workers_.size();
      const std::size_t count = std::clamp<std::size_t>(threads / grids.size(), 1, grid.blockCount);
      for (std::size_t i = 0; i < count; ++i) workers_.emplace_back();
      for (std::uint32_t block = 0; block < grid.blockCount; ++block)
        workers_[first + block % count].blocks.emplace_back(grid, block, run);
    }
    unfinished_ = workers_.size();
    if (run.alone && workers_.size() <= usableCores()) spinningNs_ = kSpinningNs;
  }

  Elapsed run(const Backend::Service& service) {
    std::vector<std::jthread> threads;
    std::int64_t start = 0;
    try {
      for (std::size_t i = 1; i < workers_.size(); ++i) {
        threads.emplace_back([this, i] {
          ++ready_;
          await([this] { return ready_ == workers_.size() || stopped_; });
          work(workers_[i], {});
        });
      }
      await([this] { return ready_ + 1 == workers_.size(); });
      start = nanosecondsNow();
      ++ready_;
      work(workers_.front(), service);
    } catch (...) {
      stopped_ = true;
      if (threads.size() + 1 < workers_.size())
        throw std::runtime_error(
            fmt::format("cannot start {} threads; give fewer --threads", workers_.size()));
      throw;
    }
    threads.clear();
    std::int64_t end = start;
    for (const Worker& worker : workers_) end = std::max(end, worker.endedAt);
    return std::chrono::nanoseconds(end - start);
  }

 private:
  static constexpr Word kNever = std::numeric_limits<Word>::max();
  static constexpr Word kRetired = kNever - 1;
  static constexpr int kSpinningRounds = 64;
  static constexpr std::int64_t kSpinningNs = 100'000;  ///< Outlasts another thread's pause.

  struct Worker {
    std::vector<HostBlock> blocks;
    std::int64_t endedAt = 0;
    alignas(64) std::atomic<Word> activeRounds = 0;
    std::atomic<Word> quietAt = kNever;  ///< The epoch at the start of its latest round with nothing to do.
  };

  template <class Condition>
  void await(Condition holds) const {
    for (const std::int64_t start = nanosecondsNow(); !holds();) {
      if (nanosecondsNow() - start >= spinningNs_) pauseBriefly();
    }
  }

  [[nodiscard]] Word epoch() const {
    Word sum = 0;
    for (const Worker& worker : workers_) sum += worker.activeRounds;
    return sum;
  }

  /// If so, only another process can wake anyone.
  [[nodiscard]] bool allQuietAt(Word seen) const {
    const auto quiet = [&](const Worker& worker) {
      const Word at = worker.quietAt;
      return at == seen || at == kRetired;
    };
    return std::ranges::all_of(workers_, quiet) && epoch() == seen && unfinished_ > 0;
  }

  bool doRound(Worker& worker, const Backend::Service& service) {
    bool active = service && service();
    bool done = true;
    for (HostBlock& block : worker.blocks) {
      active |= block.advance();
      done &= block.isDone();
    }
    if (done && worker.endedAt == 0) {
      worker.endedAt = nanosecondsNow();
      --unfinished_;
    }
    return active;
  }

  void work(Worker& worker, const Backend::Service& service) {
    int idleRounds = 0;
    std::int64_t quietSince = 0;
    while (!stopped_ && (service ? unfinished_ > 0 : worker.endedAt == 0)) {
      const bool watches = idleRounds >= kSpinningRounds;
      const Word seen = watches ? epoch() : kNever;
      if (doRound(worker, service)) {
        worker.activeRounds.store(worker.activeRounds.load(std::memory_order_relaxed) + 1,
                                  std::memory_order_release);
        idleRounds = 0;
        // A delayed block counts as active, and must not keep the core from those that are to overtake it.
        if (run_.longestDelayNs > 0 && spinningNs_ == 0) pauseBriefly();
      } else if (!watches) {
        ++idleRounds;
      } else {
        const std::int64_t now = nanosecondsNow();
        if (worker.quietAt.exchange(seen) != seen) quietSince = now;
        if ((run_.alone || now - quietSince > run_.watchdogNs) && allQuietAt(seen)) stopped_ = true;
        if (now - quietSince >= spinningNs_) pauseBriefly(std::chrono::nanoseconds(now - quietSince));
      }
    }
    worker.quietAt = kRetired;
    for (const HostBlock& block : worker.blocks) block.giveUp();
  }

  const Run& run_;
  std::deque<Worker> workers_;
  std::int64_t spinningNs_ = 0;
  std::atomic<std::size_t> ready_ = 0;
  std::atomic<std::size_t> unfinished_ = 0;
  std::atomic<bool> stopped_ = false;
};

struct Unmap {
  Word bytes = 0;
  int file = -1;
  void operator()(std::byte* start) const {
    munmap(start, bytes);
    if (file >= 0) close(file);
  }
};

/// Takes over the file, if there is one.
Memory mapMemory(Word bytes, int file) {
  void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                           file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
  if (start != MAP_FAILED) return {static_cast<std::byte*>(start), Unmap{bytes, file}};
  const int error = errno;
  if (file >= 0) close(file);
  throw std::runtime_error(
      fmt::format("cannot map {} bytes: {}; give a smaller --bytes", bytes, std::strerror(error)));
}

class HostBackend : public Backend {
 public:
  explicit HostBackend(std::uint32_t threads) : threads_(threads) {}

  [[nodiscard]] bool isHost() const override { return true; }
  [[nodiscard]] std::uint32_t deviceCount() const override { return 1; }
  [[nodiscard]] DeviceInfo describe(std::uint32_t /*device*/) const override {
    return {"CPU", threads_, static_cast<Word>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / 4 * 3};
  }
  [[nodiscard]] Word residentBlocks(std::uint32_t /*device*/, std::uint32_t /*threads*/) const override {
    return std::numeric_limits<Word>::max();
  }
  void connect(std::uint32_t /*device*/, std::uint32_t /*peer*/) override {}

  // A file without a name leaves nothing behind, however the process ends.
  [[nodiscard]] Memory allocate(std::uint32_t /*device*/, Word bytes, MemoryKind kind) override {
    if (kind != MemoryKind::Shareable) return mapMemory(bytes, -1);
    const int file = memfd_create("planverify", MFD_CLOEXEC);
    if (file < 0) throw std::system_error(errno, std::generic_category(), "cannot create shared memory");
    Memory memory = mapMemory(bytes, file);
    if (ftruncate(file, static_cast<off_t>(bytes)) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot size shared memory");
    return memory;
  }

  [[nodiscard]] std::string share(const Memory& memory) override {
    return fmt::format("/proc/{}/fd/{}", getpid(), std::get_deleter<Unmap>(memory)->file);
  }

  [[nodiscard]] Memory open(std::uint32_t /*device*/, const std::string& handle, Word bytes) override {
    const int file = ::open(handle.c_str(), O_RDWR | O_CLOEXEC);
    if (file < 0)
      throw std::system_error(errno, std::generic_category(), "cannot open a peer's memory, " + handle);
    return mapMemory(bytes, file);
  }

  void copy(std::uint32_t /*device*/, void* to, const void* from, Word bytes, bool polled) override {
    if (!polled ||
        (reinterpret_cast<Address>(to) | reinterpret_cast<Address>(from) | bytes) % sizeof(Word) != 0) {
      std::memmove(to, from, bytes);
      return;
    }
    for (Word i = 0; i < bytes / sizeof(Word); ++i)
      store(static_cast<Word*>(to) + i, load(static_cast<const Word*>(from) + i, Order::System),
            Order::System);
  }
  void set(std::uint32_t /*device*/, Word* to, Word value) override { store(to, value, Order::System); }
  void drain(std::uint32_t /*device*/) override {}

  Elapsed run(std::span<const Grid> grids, const Run& run, const Service& service) override {
    return Crew(grids, run, threads_).run(service);
  }

 private:
  std::uint32_t threads_;
};

}  // namespace

std::unique_ptr<Backend> makeHostBackend(std::uint32_t threads) {
  return std::make_unique<HostBackend>(threads);
}

std::uint32_t usableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) != 0)
    return std::max(1U, std::thread::hardware_concurrency());
  return CPU_COUNT(&cores);
}

}  // namespace planverify::hwexec
