// tools/progress.h: says on a terminal what long work is going on.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>
#include <string_view>

namespace planverify::tools {

/// One piece of work, for as long as the object lives. Those that live at once share a line on standard
/// error, outermost first: `3 of 40 plans, about 9 s left: proving ring.json (2 s)`. The line appears after a
/// second and is erased at the end. Off a terminal, and in a forked worker, it does nothing.
///
/// Only the main thread makes these. The line is kept up to date whether or not the work reports back.
class Progress {
 public:
  static constexpr std::size_t kNoEnd = -1;  ///< For a total that is not known.

  /// Work that cannot be counted, such as `proving ring.json`.
  explicit Progress(std::string_view activity) : Progress(0, activity) {}
  /// So many `things`, a plural. A single one is not shown.
  Progress(std::size_t total, std::string_view things);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance() { ++done_; }
  void reach(std::size_t done) { done_ = done; }

 private:
  friend class ProgressLine;
  using Clock = std::chrono::steady_clock;

  std::size_t total_;
  std::string words_;
  Clock::time_point start_;
  std::atomic<std::size_t> done_ = 0;
};

/// Has `write` put `text` where it may reach the terminal, with the line out of its way.
void withoutProgress(std::string_view text, const std::function<void()>& write);

/// For a signal handler that ends the process.
void eraseProgress();

}  // namespace planverify::tools
