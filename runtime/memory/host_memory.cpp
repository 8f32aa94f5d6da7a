#include "runtime/memory/host_memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include "plugins/plugin.hpp"
#include "runtime/memory/memory_copy.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

void* allocate_pages(size_t bytes) {
  const bool huge = bytes >= 2 * huge_page_bytes;
  void* memory = nullptr;
  // The system may grant more than it has, and kill the program once that is used.
  if (bytes > host_memory_bytes() || (huge && process::is_preloaded() && !has_room_for(bytes)) ||
      posix_memalign(&memory, huge ? huge_page_bytes : 64, std::max<size_t>(bytes, 1)) != 0) {
    throw DeviceError(SHUNT_OUT_OF_MEMORY, fmt::format("cannot allocate {} bytes of host memory", bytes));
  }
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

struct HostPool {
  Pool pool{{allocate_pages, std::free}, std::min(host_memory_bytes() / 16, size_t{2} << 30)};
};

Pool& host_pool() { return process::own<HostPool>().pool; }

}  // namespace

Pool::Counts host_pool_counts() { return host_pool().counts(); }

Pool::Block allocate_on_host(size_t bytes) {
  // Aligning it to a line of the cache would take longer than computing it.
  constexpr size_t most_unaligned_bytes = 4096;
  if (bytes <= most_unaligned_bytes)
    return std::make_shared_for_overwrite<std::max_align_t[]>((bytes / sizeof(std::max_align_t)) + 1);
  constexpr size_t malloc_reuses_below = size_t{128} << 10;
  return bytes < malloc_reuses_below ? allocate_on_host_once(bytes) : host_pool().take(bytes);
}

Pool::Block allocate_on_host_once(size_t bytes) { return {allocate_pages(bytes), std::free}; }

}  // namespace shunt
