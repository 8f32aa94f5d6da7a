#pragma once

#include <ctime>

#include "frontends/blas/protocol.hpp"

namespace shunt::blas {

/// Null unless a report was asked for. It is set before the first call is counted.
[[gnu::visibility("hidden")]] extern ReportCounters* report_counters;

void start_counting();
/// As the report gives it.
const char* text_of(Kept reason);

struct Count {
  ReportCounters::Row* row;  ///< null if the call is not counted
  uint64_t calls;

  void add_time(uint64_t nanoseconds) const {
    if (row != nullptr) row->nanoseconds += nanoseconds;
  }
};

/// These two need the counters.
Count count_call(const Signature& signature, int64_t largest_size, Kept reason);
void count_overhead(uint64_t nanoseconds);

inline uint64_t nanoseconds_now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (static_cast<uint64_t>(now.tv_sec) * 1'000'000'000) + static_cast<uint64_t>(now.tv_nsec);
}

}  // namespace shunt::blas
