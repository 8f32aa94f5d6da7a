#include "runtime/profile/host_services.hpp"

#include <algorithm>
#include <mutex>

#include "core/base/log.hpp"
#include "plugins/own_threads.hpp"
#include "plugins/thread_state.hpp"
#include "runtime/os/limits.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

struct SharedCache {
  std::mutex mutex;
  KernelCache cache{""};

  KernelCache get() {
    const std::lock_guard lock(mutex);
    return cache;
  }
};

SharedCache& shared_cache() { return process::own<SharedCache>(); }

void log_for_plugin(int32_t level, const char* message) {
  log_line(static_cast<LogLevel>(std::clamp<int32_t>(level, SHUNT_LOG_ERROR, SHUNT_LOG_DEBUG)), message);
}

void load_for_plugin(const shunt_cache_key* key, void (*receive)(void*, const void*, size_t), void* context) {
  if (thread_state.hides_kernel_cache) return;
  if (const auto binary = shared_cache().get().load(*key)) receive(context, binary->data(), binary->size());
}

void store_for_plugin(const shunt_cache_key* key, const void* data, size_t bytes) {
  shared_cache().get().store(*key, {static_cast<const char*>(data), bytes});
}

void make_threads(void (*make)(void*), void* context) {
  const MakingOwnThreads making;
  make(context);
}

}  // namespace

const shunt_host& host_services() {
  static constexpr shunt_host table{sizeof(shunt_host), SHUNT_ABI_MAJOR, log_for_plugin,    load_for_plugin,
                                    store_for_plugin,   usable_cores,    host_memory_bytes, make_threads};
  return table;
}

void use_kernel_cache(KernelCache cache) {
  const std::lock_guard lock(shared_cache().mutex);
  shared_cache().cache = std::move(cache);
}

KernelCacheHidden::KernelCacheHidden() { thread_state.hides_kernel_cache = true; }

KernelCacheHidden::~KernelCacheHidden() { thread_state.hides_kernel_cache = false; }

}  // namespace shunt
