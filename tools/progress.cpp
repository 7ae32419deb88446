#include "tools/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include "tools/output.h"

namespace planverify::tools {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kErase = "\r\033[K";

std::atomic<bool> isDrawn = false;

/// A terminal that takes nothing is no reason to stop the work.
void putOnTerminal(std::string_view text) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

bool hasTerminal() {
  const char* const kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) == 1 && (kind == nullptr || std::string_view(kind) != "dumb");
}

bool isInBackground() {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

std::size_t terminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

/// A thread draws the line, since one call to the solver can take a minute.
class ProgressLine {
 public:
  /// Nothing if this process shows no progress.
  static ProgressLine* get() {
    static const std::unique_ptr<ProgressLine> line(hasTerminal() ? new ProgressLine : nullptr);
    return line && line->owner_ == getpid() ? line.get() : nullptr;
  }

  void add(const Progress& work) {
    const std::scoped_lock lock(mutex_);
    works_.push_back(&work);
  }

  void remove(const Progress& work) {
    const std::scoped_lock lock(mutex_);
    std::erase(works_, &work);
    if (works_.empty()) eraseProgress();
  }

  void makeWay(std::string_view text, const std::function<void()>& write) {
    const std::scoped_lock lock(mutex_);
    eraseProgress();
    if (!text.empty()) isMidLine_ = !text.ends_with('\n');
    write();
  }

 private:
  void keepDrawing(const std::stop_token& stop) {
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex_);
    while (!stopped.wait_for(lock, stop, 100ms, [&] { return stop.stop_requested(); })) {
      if (works_.empty() || Progress::Clock::now() - works_.front()->start_ < 1s) continue;
      if (isMidLine_ || isInBackground()) continue;
      isDrawn = true;
      putOnTerminal(fmt::format("{}{}", kErase, words()));
    }
  }

  static std::string wordsFor(const Progress& work) {
    const double seconds = (Progress::Clock::now() - work.start_) / 1.0s;
    const std::size_t done = std::min(work.done_.load(), work.total_);
    if (work.total_ == Progress::kNoEnd) return fmt::format("{} {}", done, work.words_);
    std::string words =
        work.total_ == 0 ? work.words_ : fmt::format("{} of {} {}", done, work.total_, work.words_);
    if (seconds < 1) return words;
    if (done == 0) return fmt::format("{} ({:.0f} s)", words, seconds);
    return fmt::format("{}, about {:.0f} s left", words,
                       seconds / static_cast<double>(done) * static_cast<double>(work.total_ - done));
  }

  [[nodiscard]] std::string words() const {
    std::vector<std::string> parts;
    for (const Progress* work : works_) {
      if (work->total_ != 1) parts.push_back(wordsFor(*work));
    }
    // A line that wraps cannot be erased. No character takes more columns than bytes.
    std::string line = fmt::format("{}", fmt::join(parts, ": "));
    std::size_t length = std::min(line.size(), terminalWidth() - 1);
    while (length > 0 && (line[length] & 0xC0) == 0x80) --length;
    line.resize(length);
    return line;
  }

  pid_t owner_ = getpid();
  std::mutex mutex_;
  std::vector<const Progress*> works_;
  bool isMidLine_ = false;  ///< Drawing would erase the start of a line of output.
  std::jthread drawer_{[this](const std::stop_token& stop) { keepDrawing(stop); }};
};

Progress::Progress(std::size_t total, std::string_view things) : total_(total) {
  ProgressLine* const line = ProgressLine::get();
  if (line == nullptr) return;
  words_ = printable(things);
  start_ = Clock::now();
  line->add(*this);
}

Progress::~Progress() {
  if (ProgressLine* const line = ProgressLine::get()) line->remove(*this);
}

void withoutProgress(std::string_view text, const std::function<void()>& write) {
  ProgressLine* const line = ProgressLine::get();
  line != nullptr ? line->makeWay(text, write) : write();
}

void eraseProgress() {
  if (isDrawn.exchange(false)) putOnTerminal(kErase);
}

}  // namespace planverify::tools
