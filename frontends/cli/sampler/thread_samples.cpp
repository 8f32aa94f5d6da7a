#include "frontends/cli/sampler/thread_samples.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

namespace shunt::cli {
namespace {

// An interrupt costs up to 20 us in a virtual machine. The odd length keeps out of step with a program's
// timers.
constexpr uint64_t nanoseconds_between_samples = 4'970'000;

// A page of the kernel's bookkeeping, and then a ring that holds over two seconds. Both are locked in memory,
// of which a user may have little.
size_t mapped_bytes() { return 3 * static_cast<size_t>(getpagesize()); }

// A clock, unlike a hardware counter, is there in virtual machines too, and takes nothing from a profiler.
int open_event(pid_t thread) {
  perf_event_attr wanted{};
  wanted.size = sizeof wanted;
  wanted.type = PERF_TYPE_SOFTWARE;
  wanted.config = PERF_COUNT_SW_TASK_CLOCK;
  wanted.sample_period = nanoseconds_between_samples;
  wanted.sample_type = PERF_SAMPLE_IP;
  wanted.exclude_kernel = 1;
  wanted.exclude_hv = 1;
  const auto event =
      static_cast<int>(syscall(SYS_perf_event_open, &wanted, thread, -1, -1, PERF_FLAG_FD_CLOEXEC));
  // However many threads the program has, this process must still be able to read /proc and write the report.
  if (event < sysconf(_SC_OPEN_MAX) / 2) return event;
  close(event);
  errno = EMFILE;
  return -1;
}

}  // namespace

ThreadSamples::ThreadSamples(pid_t thread) : event_(open_event(thread)) {
  void* memory = event_ ? mmap(nullptr, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event_.get(), 0)
                        : MAP_FAILED;
  if (memory == MAP_FAILED) {
    failure_ = errno;
  } else {
    page_ = static_cast<perf_event_mmap_page*>(memory);
  }
}

ThreadSamples::~ThreadSamples() {
  if (page_ != nullptr) munmap(page_, mapped_bytes());
}

std::vector<uint64_t> ThreadSamples::take() {
  std::vector<uint64_t> addresses;
  if (page_ == nullptr) return addresses;
  // Records are made of whole words, so only between those does one wrap around.
  const auto word_at = [&](uint64_t place) {
    return reinterpret_cast<const char*>(page_) + page_->data_offset + (place % page_->data_size);
  };
  const auto number_at = [&](uint64_t place) { return *reinterpret_cast<const uint64_t*>(word_at(place)); };
  const uint64_t head = std::atomic_ref(page_->data_head).load(std::memory_order_acquire);
  for (uint64_t place = page_->data_tail; place < head;) {
    const auto& header = *reinterpret_cast<const perf_event_header*>(word_at(place));
    if (header.type == PERF_RECORD_SAMPLE) addresses.push_back(number_at(place + 8));
    if (header.type == PERF_RECORD_LOST) count_ += number_at(place + 16);
    place += std::max<uint64_t>(header.size, sizeof header);
  }
  std::atomic_ref(page_->data_tail).store(head, std::memory_order_release);
  count_ += addresses.size();
  return addresses;
}

uint64_t ThreadSamples::count_in_the_kernel() const {
  uint64_t nanoseconds = 0;
  if (page_ == nullptr || read(event_.get(), &nanoseconds, sizeof nanoseconds) != sizeof nanoseconds)
    return 0;
  return std::max(nanoseconds / nanoseconds_between_samples, count_) - count_;
}

}  // namespace shunt::cli
