#pragma once

#include <shunt/plugin.h>

#include <functional>

namespace shunt::cpu {

/// From now on, the functions below ask it.
void set_host(const shunt_host& host);

/// Those of the job.
int64_t host_cores();
uint64_t host_memory_bytes();

/// See `make_threads` in <shunt/plugin.h>. This passes on what `make` throws.
void make_threads(const std::function<void()>& make);

}  // namespace shunt::cpu
