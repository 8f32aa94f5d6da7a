#pragma once

#include <chrono>

#include "core/base/seconds.hpp"

namespace shunt {

class Stopwatch {
 public:
  [[nodiscard]] Seconds elapsed() const {
    return std::chrono::duration<Seconds>(Clock::now() - began_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point began_ = Clock::now();
};

}  // namespace shunt
