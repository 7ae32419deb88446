// hwexec/pause.h: what a host thread does between two looks at something that another will change.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace planverify::hwexec {

/// Yielding is quickest among threads that all wait. But it gives a busy neighbour a whole time slice,
/// whereas a sleeper is woken on time. So after a slow yield, and in a long wait, this sleeps.
inline void pauseBriefly(std::chrono::nanoseconds waited = {}) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  static std::atomic<Clock::time_point> crowdedUntil;
  const Clock::time_point before = Clock::now();
  if (waited > 2ms || before < crowdedUntil.load(std::memory_order_relaxed))
    return std::this_thread::sleep_for(10us);
  std::this_thread::yield();
  if (Clock::now() - before > 1ms) crowdedUntil.store(before + 100ms, std::memory_order_relaxed);
}

}  // namespace planverify::hwexec
