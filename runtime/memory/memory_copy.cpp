#include "runtime/memory/memory_copy.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace shunt {
namespace {

constexpr size_t line_bytes = 64;
constexpr size_t segment_bytes = 4096;

#if defined(__SSE2__) && !defined(__SANITIZE_THREAD__)

// One core's copy is limited by the latency of memory, and the hardware's prefetcher stops at each page. So
// while one segment is copied, the next is requested. This is up to twice as fast as memcpy on server CPUs.
template <bool BypassesCache>
void copy_segment(std::byte* to, const std::byte* from, size_t bytes, const std::byte* next_from,
                  std::byte* next_to) {
  const size_t lead = std::min(bytes, -reinterpret_cast<uintptr_t>(to) % line_bytes);
  std::memcpy(to, from, lead);
  size_t at = lead;
  for (; at + line_bytes <= bytes; at += line_bytes) {
    __builtin_prefetch(next_from + at, 0, 2);
    if constexpr (!BypassesCache) __builtin_prefetch(next_to + at, 0, 2);
    for (size_t part = at; part < at + line_bytes; part += sizeof(__m128i)) {
      const __m128i value = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + part));
      if constexpr (BypassesCache) {
        _mm_stream_si128(reinterpret_cast<__m128i*>(to + part), value);
      } else {
        _mm_store_si128(reinterpret_cast<__m128i*>(to + part), value);
      }
    }
  }
  std::memcpy(to + at, from + at, bytes - at);
}

void finish_stores() { _mm_sfence(); }

#else

template <bool BypassesCache>
void copy_segment(std::byte* to, const std::byte* from, size_t bytes, const std::byte* /*next_from*/,
                  std::byte* /*next_to*/) {
  std::memcpy(to, from, bytes);
}

void finish_stores() {}

#endif

std::byte* page_start(std::byte* address) {
  static const auto page_bytes = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  return address - (reinterpret_cast<uintptr_t>(address) % page_bytes);
}

void copy_rectangle(const MemoryCopy& copy, size_t begin, size_t end) {
  const auto copy_one = copy.bypasses_cache ? copy_segment<true> : copy_segment<false>;
  size_t row = begin / copy.row_bytes;
  size_t column = begin % copy.row_bytes;
  const std::byte* from = copy.from + (row * copy.from_pitch) + column;
  std::byte* to = copy.to + (row * copy.to_pitch) + column;
  for (size_t left = end - begin; left > 0;) {
    // Ending on a line of the destination leaves no partial line to the next segment.
    const size_t bytes = std::min(
        {left, copy.row_bytes - column, segment_bytes - (reinterpret_cast<uintptr_t>(to) % line_bytes)});
    left -= bytes;
    column += bytes;
    if (column == copy.row_bytes) {
      column = 0;
      ++row;
    }
    const std::byte* next_from = left == 0 ? from : copy.from + (row * copy.from_pitch) + column;
    std::byte* next_to = left == 0 ? to : copy.to + (row * copy.to_pitch) + column;
    copy_one(to, from, bytes, next_from, next_to);
    from = next_from;
    to = next_to;
  }
}

/// Calls `visit` with the bounds of what each row has between `begin` and `end`, on its side of a diagonal.
template <class Visitor>
void for_each_run(const MemoryCopy& copy, size_t begin, size_t end, const Visitor& visit) {
  for (size_t row = begin / copy.row_bytes; row * copy.row_bytes < end; ++row) {
    const size_t start = row * copy.row_bytes;
    const size_t diagonal = start + ((copy.diagonal + row) * copy.element_bytes);
    const size_t first = std::max(begin, copy.side == Triangle::Side::lower ? diagonal : start);
    const size_t last = std::min(
        end, copy.side == Triangle::Side::upper ? diagonal + copy.element_bytes : start + copy.row_bytes);
    if (first < last) visit(first, last);
  }
}

// Only an exponent of all ones carries into the sign. That vectorises on any CPU, and raises no flag.
template <class Bits>
bool run_has_non_finite(const std::byte* run, size_t bytes) {
  constexpr Bits sign = Bits{1} << ((8 * sizeof(Bits)) - 1);
  constexpr Bits exponent_unit = Bits{1} << (sizeof(Bits) == 8 ? 52 : 23);
  Bits carries = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < bytes / sizeof(Bits); ++i) {
    Bits bits = 0;
    std::memcpy(&bits, run + (i * sizeof bits), sizeof bits);
    carries |= (bits & ~sign) + exponent_unit;
  }
  return (carries & sign) != 0;
}

}  // namespace

void copy_part(const MemoryCopy& copy, size_t begin, size_t end) {
  if (begin == end) return;
  if (copy.side == Triangle::Side::whole) {
    copy_rectangle(copy, begin, end);
  } else {
    for_each_run(copy, begin, end, [&](size_t first, size_t last) { copy_rectangle(copy, first, last); });
  }
  finish_stores();
}

bool part_has_non_finite(const MemoryCopy& copy, size_t begin, size_t end, size_t number_bytes) {
  const auto search = number_bytes == 8 ? run_has_non_finite<uint64_t> : run_has_non_finite<uint32_t>;
  bool found = false;
  for_each_run(copy, begin, end, [&](size_t first, size_t last) {
    const std::byte* run = copy.from + (first / copy.row_bytes * copy.from_pitch) + (first % copy.row_bytes);
    found = found || search(run, last - first);
  });
  return found;
}

bool looks_untouched(std::byte* memory, size_t bytes) {
  // An allocator writes its own words at the two ends.
  for (const size_t offset : {bytes / 4, bytes / 4 * 3}) {
    unsigned char resident = 1;
    if (mincore(page_start(memory + offset), 1, &resident) == 0 && (resident & 1) == 0) return true;
  }
  return false;
}

void touch_pages(std::byte* memory, size_t bytes) {
  constexpr int populate_write =
      23;  // MADV_POPULATE_WRITE. Before Linux 5.14 it fails, and the copy takes the faults.
  std::byte* start = page_start(memory);
  madvise(start, static_cast<size_t>(memory - start) + bytes, populate_write);
}

}  // namespace shunt
