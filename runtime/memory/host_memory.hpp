#pragma once

#include "runtime/memory/pool.hpp"
#include "runtime/os/limits.hpp"

namespace shunt {

Pool::Counts host_pool_counts();

/// Host memory for a value, from the process's pool. Throws Error if there is none.
Pool::Block allocate_on_host(size_t bytes);

/// The same, but it goes back to the system when it is freed.
Pool::Block allocate_on_host_once(size_t bytes);

}  // namespace shunt
