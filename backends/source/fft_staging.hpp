#pragma once

#include "backends/source/job.hpp"

namespace shunt::source {

/// The program for an `fft` kernel. Only `key_of` and `source_of` are set.
extern const Generator fft_staging;

/// Both are contiguous, and differ at most in their last extent, and in whether they are complex.
Launch staging_launch(const shunt_tensor& from, const shunt_tensor& to, int64_t group_threads,
                      bool has_real_ends = false);

}  // namespace shunt::source
