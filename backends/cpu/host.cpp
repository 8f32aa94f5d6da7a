#include "backends/cpu/host.hpp"

#include <unistd.h>

#include <atomic>
#include <future>
#include <thread>

namespace shunt::cpu {
namespace {

/// Null if it has none of these functions.
std::atomic<const shunt_host*> known_host;

}  // namespace

void set_host(const shunt_host& host) {
  if (host.size >= sizeof host && host.make_threads != nullptr) known_host = &host;
}

int64_t host_cores() {
  const shunt_host* host = known_host;
  return host != nullptr ? host->usable_cores() : static_cast<int64_t>(std::thread::hardware_concurrency());
}

uint64_t host_memory_bytes() {
  const shunt_host* host = known_host;
  return host != nullptr ? host->usable_memory_bytes()
                         : static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

void make_threads(const std::function<void()>& make) {
  const shunt_host* host = known_host;
  if (host == nullptr) return make();
  std::packaged_task<void()> task(make);
  host->make_threads([](void* given) { (*static_cast<std::packaged_task<void()>*>(given))(); }, &task);
  task.get_future().get();
}

}  // namespace shunt::cpu
