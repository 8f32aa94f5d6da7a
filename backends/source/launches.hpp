#pragma once

#include "backends/source/parameters.hpp"

namespace shunt::source {

/// The most threads in a group; the generated source sizes its local memory by this.
inline constexpr int64_t most_group_threads = 256;

/// The size of the buffer in which one queue's reductions keep their partial results.
inline constexpr size_t partials_bytes = size_t{4} << 20;

struct LaunchLimits {
  int64_t group_threads = most_group_threads;  ///< a power of two
  int64_t compute_units = 1;
};

struct Launch {
  const char* function;
  int64_t groups;
  std::vector<Parameter> parameters;
};

/// Function `run`, and `finish` after it if a reduction was split. Each runs with `limits.group_threads`.
std::vector<Launch> launches_for(const shunt_kernel& kernel, const LaunchLimits& limits,
                                 shunt_buffer* partials);

/// The parameters of `run`, and of `finish` for a reduction, with values that mean nothing.
std::vector<Parameter> run_parameters(const shunt_kernel& kernel);
std::vector<Parameter> finish_parameters(const shunt_kernel& kernel);

}  // namespace shunt::source
