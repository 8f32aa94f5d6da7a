// Repeated cycles use up nothing, on the host or on the device.
#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "core/base/text.hpp"
#include "plugins/conformance/cases.hpp"
#include "plugins/conformance/rig.hpp"

namespace shunt::conformance {
namespace {

double heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

double resident_bytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;  // the second figure
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

double entries_in(const char* folder) {
  std::error_code absent;
  return static_cast<double>(std::distance(std::filesystem::directory_iterator(folder, absent), {}));
}

struct Gauge {
  const char* unit;
  double (*read)();
  double least_leak;  ///< in a cycle
};

constexpr std::array<Gauge, 4> gauges{{{"bytes of the heap", heap_bytes, 512},
                                       {"bytes of resident memory", resident_bytes, 16384},
                                       {"open files", [] { return entries_in("/proc/self/fd"); }, 0.5},
                                       {"threads", [] { return entries_in("/proc/self/task"); }, 0.5}}};

// Drivers fill pools and caches for a while. Only a leak grows in every round.
void repeat(Rig& rig, const std::function<void()>& cycle) {
#if defined(SHUNT_SANITIZED) || defined(__SANITIZE_ADDRESS__)
  throw Skip("a sanitizer holds on to freed memory");
#endif
  constexpr int most_rounds = 12;
  constexpr int cycles = 8;
  std::array<double, gauges.size()> least_growth{};
  least_growth.fill(INFINITY);
  const auto first_leak = [&] {
    size_t i = 0;
    while (i < gauges.size() && least_growth[i] < gauges[i].least_leak) ++i;
    return i;
  };
  for (int round = 0; round < most_rounds && first_leak() < gauges.size(); ++round) {
    std::array<double, gauges.size()> before{};
    for (size_t i = 0; i < gauges.size(); ++i) before[i] = gauges[i].read();
    for (int i = 0; i < cycles; ++i) {
      cycle();
      rig.tidy();
    }
    for (size_t i = 0; i < gauges.size(); ++i)
      least_growth[i] = std::min(least_growth[i], (gauges[i].read() - before[i]) / cycles);
  }
  if (const size_t leak = first_leak(); leak < gauges.size()) {
    throw Fault(fmt::format("it leaks {:.0f} {} in each of {} cycles", least_growth[leak], gauges[leak].unit,
                            most_rounds * cycles));
  }
}

void cycle_buffers(Rig& rig, Samples& /*samples*/) {
  const size_t bytes = rig.buffer_bytes(size_t{1} << 18);
  repeat(rig, [&] {
    const std::span host = rig.new_pinned(bytes);
    std::memset(host.data(), 1, bytes);
    const OpenDevice::Queue& queue = rig.new_queue();
    rig.device().upload(queue, whole_copy(host, rig.new_buffer(bytes)));
  });
}

// Enough of them that even the smallest handle adds up.
void cycle_handles(Rig& rig, Samples& /*samples*/) {
  repeat(rig, [&] {
    for (int queues = 0; queues < 3; ++queues) {
      const OpenDevice::Queue& queue = rig.new_queue();
      for (int events = 0; events < 12; ++events) rig.finish(queue);
    }
  });
}

void cycle_kernels(Rig& rig, Samples& samples) {
  Trial trial = samples.claimed();
  repeat(rig, [&] {
    const Rig::Staged staged = rig.stage(trial.call);
    const OpenDevice::Queue& queue = rig.new_queue();
    for (int launches = 0; launches < 8; ++launches) {
      rig.upload(queue, staged);
      rig.launch(queue, staged);
    }
  });
}

// No call tells what is free on a device. But one that leaks cannot give out all its memory, a piece at a
// time.
void go_through_the_memory(Rig& rig, Samples& /*samples*/) {
  constexpr Seconds longest = 10;
  const size_t memory_bytes = rig.facts().memory_bytes;
  if (memory_bytes == 0) throw Skip("it does not say how much memory it has");
  const size_t bytes = rig.buffer_bytes(size_t{128} << 20);
  const Seconds began = now();
  for (size_t given = 0; given <= memory_bytes; given += bytes) {
    if (now() - began > longest) throw Skip("it allocates too slowly to go through all its memory");
    try {
      // Some drivers allocate only at the first use.
      const std::span host = rig.new_pinned(1);
      host[0] = std::byte{1};
      rig.device().upload(rig.new_queue(), whole_copy(host, rig.new_buffer(bytes)));
      rig.tidy();
    } catch (const DeviceError& failure) {
      if (failure.status() != SHUNT_OUT_OF_MEMORY) throw;
      if (given == 0) throw Skip("others are using its memory");
      throw Fault(fmt::format("it leaks device memory: it ran out after {} had been allocated and released",
                              format_bytes(given)));
    }
  }
}

}  // namespace

void add_leak_probes(Probes& probes) {
  probes.push_back({"leaks", "buffers and pinned memory", cycle_buffers, Depth::quick, true});
  probes.push_back({"leaks", "queues and events", cycle_handles, Depth::quick, true});
  probes.push_back({"leaks", "kernels", cycle_kernels, Depth::quick, true});
  probes.push_back({"leaks", "device memory", go_through_the_memory, Depth::full, true});
}

}  // namespace shunt::conformance
