#pragma once

#include "runtime/profile/kernel_cache.hpp"

namespace shunt {

/// The table that plugins get. There is one for the process.
const shunt_host& host_services();
/// The cache behind that table, from now on.
void use_kernel_cache(KernelCache cache);

/// While it lives, plugins find nothing in the cache on this thread, so that compiling can be timed.
class KernelCacheHidden {
 public:
  KernelCacheHidden();
  KernelCacheHidden(const KernelCacheHidden&) = delete;
  KernelCacheHidden& operator=(const KernelCacheHidden&) = delete;
  ~KernelCacheHidden();
};

}  // namespace shunt
