#pragma once

#include <thread>

#include "core/base/stopwatch.hpp"

namespace shunt::mpi {

/// The time since a message last moved. MPI moves them only while it is polled, so a wait cannot simply
/// block.
class Waiting {
 public:
  /// Gives how long the wait has lasted. It spins while that is short enough for a sleep to show, unless
  /// other work needs the core.
  [[nodiscard]] Seconds pause(bool core_is_needed = false) const {
    const Seconds waited = idle_.elapsed();
    if (core_is_needed || waited > 20e-3) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    } else if (waited > 100e-6) {
      std::this_thread::yield();
    }
    return waited;
  }

 private:
  Stopwatch idle_;
};

}  // namespace shunt::mpi
