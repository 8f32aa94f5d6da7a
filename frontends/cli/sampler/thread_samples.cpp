#include "frontends/cli/sampler/thread_samples.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <utility>

#include "frontends/cli/sampler/proc.hpp"

namespace shunt::cli {
namespace {

// An interrupt costs tens of microseconds in a virtual machine. The odd length keeps out of step with a
// program's timers.
constexpr uint64_t nanoseconds_between_samples = 9'970'000;

// A page of the kernel's bookkeeping, and then a ring that holds five seconds. Both are locked in memory,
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

void ThreadSamples::start() {
  count_ = 0;
  switches_ = switches_of(thread_);
  const Descriptor& event = event_.emplace(open_event(thread_));
  void* memory =
      event ? mmap(nullptr, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0) : MAP_FAILED;
  if (memory != MAP_FAILED) {
    page_ = static_cast<perf_event_mmap_page*>(memory);
    return;
  }
  failure_ = errno;
  event_.reset();
}

void ThreadSamples::stop() {
  if (page_ != nullptr) munmap(std::exchange(page_, nullptr), mapped_bytes());
  event_.reset();
}

std::vector<uint64_t> ThreadSamples::take(Seconds now) {
  std::vector<uint64_t> addresses;
  if (is_paused_ && now >= repaid_at_) {
    is_paused_ = false;
    start();
  }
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
  pace(now);
  return addresses;
}

// The kernel stops and starts a timer at each switch, which doubles the time of two processes that only pass
// messages. Even a disabled event costs a third of that, so it is closed.
void ThreadSamples::pace(Seconds now) {
  constexpr Seconds cost_of_a_switch = 3e-6;
  constexpr double most_share_of_the_time = 0.005;
  constexpr Seconds longest_credit = 0.5;
  const uint64_t switches = std::max(switches_of(thread_), switches_);
  const Seconds cost = cost_of_a_switch * static_cast<double>(switches - std::exchange(switches_, switches));
  repaid_at_ = std::max(repaid_at_, now - longest_credit) + (cost / most_share_of_the_time);
  if (repaid_at_ <= now + longest_credit) return;
  count_the_kernel();
  // The pause needs a sample to be charged to.
  is_paused_ = count_ > 0;
  if (is_paused_) stop();
}

void ThreadSamples::count_the_kernel() {
  uint64_t nanoseconds = 0;
  if (!event_ || read(event_->get(), &nanoseconds, sizeof nanoseconds) != sizeof nanoseconds) return;
  const uint64_t ticks = std::max(count_, nanoseconds / nanoseconds_between_samples);
  in_the_kernel_ += ticks - std::exchange(count_, ticks);
}

uint64_t ThreadSamples::take_count_in_the_kernel() {
  count_the_kernel();
  return std::exchange(in_the_kernel_, 0);
}

}  // namespace shunt::cli
