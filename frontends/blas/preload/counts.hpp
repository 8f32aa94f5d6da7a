#pragma once

#include <shunt/kernel.h>

#include "core/ledger.hpp"

namespace shunt::blas {

/// Why a call went to the original without reaching the planner.
enum class Kept { small, empty, early, invalid, forked, unaccelerated, count };

/// Null unless a report was asked for. It is set before the first call is counted.
extern Ledger* ledger;

void start_counting();
void count_in_ledger(shunt_dtype dtype, Kept reason, uint64_t nanoseconds);

inline void count_call(shunt_dtype dtype, Kept reason, uint64_t nanoseconds = 0) {
  if (ledger != nullptr) count_in_ledger(dtype, reason, nanoseconds);
}

}  // namespace shunt::blas
