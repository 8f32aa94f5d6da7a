#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

namespace shunt {

/// For a thread that spins. On a host with more threads than cores, a yield costs it the turns of all the
/// others, while one that wakes from a sleep goes first. So after a slow yield, this gives false for a while
/// without yielding, and the caller is to sleep.
inline bool yield_unless_crowded() {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  static std::atomic<Clock::time_point> crowded_until;
  const Clock::time_point before = Clock::now();
  if (before < crowded_until.load(std::memory_order_relaxed)) return false;
  std::this_thread::yield();
  if (const Clock::duration lost = Clock::now() - before; lost > 1ms)
    crowded_until = before + lost + std::min<Clock::duration>(50 * lost, 1s);
  return true;
}

}  // namespace shunt
