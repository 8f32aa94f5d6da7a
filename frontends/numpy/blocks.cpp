#include "frontends/numpy/blocks.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <unordered_map>

#include "core/partition/blocks.hpp"
#include "plugins/plugin.hpp"
#include "runtime/memory/memory_copy.hpp"
#include "runtime/memory/pool.hpp"
#include "runtime/os/fork_join.hpp"
#include "runtime/os/limits.hpp"
#include "runtime/os/process.hpp"

namespace shunt::numpy {
namespace {

constexpr Seconds idle_seconds = 1;
// Beyond the program's own peak. Without any, arrays of two sizes that take turns would push each other out.
constexpr double share_to_spare = 0.125;
constexpr size_t bytes_to_spare = size_t{48} << 20;

constexpr size_t most_slack_bytes = size_t{16} << 20;

Allocator numpys;

thread_local bool has_allocated = false;

struct Blocks {
  struct Taken {
    Pool::Block block;
    size_t bytes;
  };

  static void* allocate(size_t bytes) {
    void* memory =
        bytes < huge_page_bytes || has_room_for(bytes) ? numpys.malloc(numpys.context, bytes) : nullptr;
    if (memory == nullptr) throw DeviceError(SHUNT_OUT_OF_MEMORY, "no room for an array");
    has_allocated = true;
    return memory;
  }
  // The size serves only to tell NumPy's small blocks.
  static void release(void* memory) { numpys.free(numpys.context, memory, huge_page_bytes); }

  Pool pool{{allocate, release}, host_memory_bytes() / 8, idle_seconds, most_slack_bytes};
  std::mutex mutex;
  std::unordered_map<void*, Taken> taken;
};

/// Null in a child that may have inherited its locks. What a child has inherited goes back to NumPy.
Blocks* blocks() { return process::in_forked_child() ? nullptr : &process::own<Blocks>(); }

}  // namespace

void fill_with_zeros(std::byte* memory, size_t bytes, bool is_new, int threads) {
  // The program may use little of it, so pages that are not there stay away.
  if (is_new || (bytes >= huge_page_bytes && looks_untouched(memory, bytes))) {
    const auto page = static_cast<size_t>(getpagesize());
    const size_t lead = page - (reinterpret_cast<uintptr_t>(memory) % page);
    const size_t whole = (bytes - lead) / page * page;
    if (madvise(memory + lead, whole, MADV_DONTNEED) == 0) {
      std::memset(memory, 0, lead);
      std::memset(memory + lead + whole, 0, bytes - lead - whole);
      return;
    }
  }
  constexpr size_t part = size_t{256} << 10;
  const size_t parts = (bytes + part - 1) / part;
  std::fenv_t callers{};
  std::fegetenv(&callers);
  ForkJoin::instance().run(parts >= 4 ? threads : 1, static_cast<int64_t>(parts), [&](int64_t task) {
    const size_t begin = static_cast<size_t>(task) * part;
    std::memset(memory + begin, 0, std::min(part, bytes - begin));
  });
  std::fesetenv(&callers);
}

void take_blocks_from(const Allocator& allocator) {
  numpys = allocator;
  // Pages that the parent wrote again would be copied, and the child would hold the old ones for good.
  pthread_atfork(free_spare_blocks, nullptr, nullptr);
}

void free_spare_blocks() {
  if (Blocks* own = blocks()) own->pool.drop_cache();
}

void* take_block(size_t bytes, bool is_zeroed, int threads) try {
  Blocks* own = blocks();
  if (own == nullptr || bytes > host_memory_bytes()) return nullptr;
  const Pool::Counts counts = own->pool.counts();
  const size_t peak = std::max(counts.peak_bytes, counts.bytes_in_use + allocated_bytes(bytes));
  has_allocated = false;
  Pool::Block block = own->pool.take(
      bytes, peak + static_cast<size_t>(share_to_spare * static_cast<double>(peak)) + bytes_to_spare);
  void* memory = block.get();
  if (is_zeroed) fill_with_zeros(static_cast<std::byte*>(memory), bytes, has_allocated, threads);
  const std::lock_guard lock(own->mutex);
  Blocks::Taken& entry = own->taken[memory];
  // An extension has taken over the array that lay here before, and has freed it itself.
  if (entry.block) std::ignore = new Pool::Block(std::move(entry.block));
  entry = {std::move(block), bytes};
  return memory;
} catch (const std::exception&) {
  return nullptr;
}

size_t bytes_of_block(void* block) {
  Blocks* own = blocks();
  if (own == nullptr) return 0;
  const std::lock_guard lock(own->mutex);
  const auto found = own->taken.find(block);
  return found != own->taken.end() ? found->second.bytes : 0;
}

bool give_back_block(void* block) {
  Blocks* own = blocks();
  if (own == nullptr) return false;
  const std::lock_guard lock(own->mutex);
  return own->taken.erase(block) > 0;
}

}  // namespace shunt::numpy
