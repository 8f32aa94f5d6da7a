#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

namespace shunt {

inline std::atomic<std::chrono::steady_clock::time_point> crowded_until;

/// For a thread that spins. On a host with more threads than cores, a yield costs it the turns of all the
/// others, while one that wakes from a sleep goes first. So after a slow yield, this gives false for a while
/// without yielding, and the caller is to sleep. A slow yield counts only if it has made the thread late.
/// Others are slow just because the program is at work on all cores, as between the copies of a factorisation
/// in tiles.
template <class Condition>
bool yield_unless_crowded(const Condition& is_late) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;
  const Clock::time_point before = Clock::now();
  if (before < crowded_until.load(std::memory_order_relaxed)) return false;
  std::this_thread::yield();
  if (const Clock::duration lost = Clock::now() - before; lost > 1ms && is_late())
    crowded_until = before + lost + std::min<Clock::duration>(50 * lost, 1s);
  return true;
}

}  // namespace shunt
