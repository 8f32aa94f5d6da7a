#include "runtime/memory/copy_threads.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <thread>

#include "core/base/crowding.hpp"
#include "core/base/stopwatch.hpp"
#include "plugins/own_threads.hpp"
#include "runtime/os/process.hpp"

namespace shunt {
namespace {

constexpr size_t part_bytes = size_t{128} << 10;
constexpr size_t most_parts_alone = 2;
// Memory is saturated well before this.
constexpr int most_threads = 24;
// Longer than the gap between two slots of a transfer. Waking a sleeping core takes about as long.
constexpr Seconds longest_spin = 500e-6;
// Beside a longer kernel, their waking hardly shows.
constexpr Seconds longest_spin_on_standby = 4e-3;

template <class Run>
CopyThreads::JobPtr start_in_parts(CopyThreads& copy_threads, MemoryCopy copy, const Run& run) {
  if (copy.side == Triangle::Side::whole && copy.to_pitch == copy.row_bytes &&
      copy.from_pitch == copy.row_bytes) {
    copy.row_bytes = copy.bytes();
    copy.rows = 1;
  }
  return copy_threads.start((copy.bytes() + part_bytes - 1) / part_bytes, [copy, run](size_t part) {
    run(copy, part * part_bytes, std::min(copy.bytes(), (part + 1) * part_bytes));
  });
}

}  // namespace

CopyThreads::Limit::Limit(int threads) : threads_(threads) {
  if (threads_ == 0) return;
  CopyThreads& copy_threads = instance();
  const std::lock_guard lock(copy_threads.mutex_);
  copy_threads.limits_.insert(threads_);
  copy_threads.most_threads_ = *copy_threads.limits_.begin();
}

CopyThreads::Limit::~Limit() {
  if (threads_ == 0) return;
  CopyThreads& copy_threads = instance();
  const std::lock_guard lock(copy_threads.mutex_);
  copy_threads.limits_.erase(copy_threads.limits_.find(threads_));
  copy_threads.most_threads_ = copy_threads.limits_.empty() ? INT_MAX : *copy_threads.limits_.begin();
  copy_threads.limit_lifted_.notify_all();
}

bool CopyThreads::Job::run_a_part() {
  const size_t part = taken_.fetch_add(1, std::memory_order_relaxed);
  if (part >= parts_) return false;
  run_(part);
  finished_.fetch_add(1, std::memory_order_release);
  return true;
}

CopyThreads& CopyThreads::instance() { return process::own<CopyThreads>(); }

CopyThreads::CopyThreads() { process::watch(); }

CopyThreads::JobPtr CopyThreads::start_copy(MemoryCopy copy) {
  return start_in_parts(*this, copy, copy_part);
}

CopyThreads::JobPtr CopyThreads::start_screening(MemoryCopy copy, size_t number_bytes, bool copies) {
  const auto finding = std::make_shared<std::atomic<bool>>(false);
  JobPtr job = start_in_parts(*this, copy, [=](const MemoryCopy& whole, size_t begin, size_t end) {
    if (copies) copy_part(whole, begin, end);  // which leaves the part in this core's cache
    if (part_has_non_finite(whole, begin, end, number_bytes)) *finding = true;
  });
  job->finding_ = finding;
  return job;
}

CopyThreads::JobPtr CopyThreads::start_touching(std::byte* memory, size_t bytes) {
  const size_t lead = reinterpret_cast<uintptr_t>(memory) % huge_page_bytes;
  return start((lead + bytes + huge_page_bytes - 1) / huge_page_bytes, [=](size_t part) {
    const size_t begin = std::max(part * huge_page_bytes, lead) - lead;
    touch_pages(memory + begin, std::min(bytes, ((part + 1) * huge_page_bytes) - lead) - begin);
  });
}

CopyThreads::JobPtr CopyThreads::start(size_t parts, std::function<void(size_t)> run) {
  auto job = std::make_shared<Job>();
  job->parts_ = parts;
  job->run_ = std::move(run);
  // A forked child has none of the threads, and may have inherited their lock.
  if (parts <= most_parts_alone || process::in_forked_child()) {
    while (job->run_a_part()) continue;
    return job;
  }
  {
    const std::lock_guard lock(mutex_);
    if (!has_threads_) start_threads();
    jobs_.push_back(job);
    has_jobs_ = true;
  }
  posted_.notify_all();
  return job;
}

void CopyThreads::start_threads() {
  has_threads_ = true;
  const int cores = usable_cores() - (leaves_a_core_ && usable_cores() > 2 ? 1 : 0);
  const MakingOwnThreads making;
  try {
    for (int i = 1; i < std::min(cores, most_threads); ++i) std::thread([this, i] { work(i); }).detach();
  } catch (const std::system_error&) {
    return;  // with fewer threads, callers do more of the work
  }
}

CopyThreads::JobPtr CopyThreads::oldest_open_job() {
  // Sleeping on this lock would cost more than the copy of a part.
  std::unique_lock lock(mutex_, std::defer_lock);
  while (has_jobs_ && !lock.try_lock()) std::this_thread::yield();
  if (!lock) return nullptr;
  while (!jobs_.empty() && jobs_.front()->taken_ >= jobs_.front()->parts_) jobs_.pop_front();
  has_jobs_ = !jobs_.empty();
  return jobs_.empty() ? nullptr : jobs_.front();
}

void CopyThreads::work(int rank) {
  const auto is_late = [] { return false; };  // the others take its parts
  for (Stopwatch idle, unwanted;;) {
    if (standbys_ > 0) unwanted = {};
    if (rank >= most_threads_) {
      std::unique_lock lock(mutex_);
      limit_lifted_.wait(lock, [&] { return rank < most_threads_; });
    } else if (const JobPtr job = oldest_open_job()) {
      while (job->run_a_part()) continue;
      idle = unwanted = {};
    } else if (unwanted.elapsed() > longest_spin || idle.elapsed() > longest_spin_on_standby ||
               !yield_unless_crowded(is_late)) {
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [this] { return !jobs_.empty(); });
      idle = unwanted = {};
    }
  }
}

bool CopyThreads::help() {
  const JobPtr job = oldest_open_job();
  if (job) job->run_a_part();
  return job != nullptr;
}

void CopyThreads::finish(const JobPtr& job) {
  while (!job->done()) {
    if (!job->run_a_part()) std::this_thread::yield();
  }
}

void copy_in_host_memory(void* to, const void* from, size_t bytes) {
  auto* target = static_cast<std::byte*>(to);
  const auto* source = static_cast<const std::byte*>(from);
  const bool overlaps = std::less<>{}(target, source + bytes) && std::less<>{}(source, target + bytes);
  if (overlaps || bytes < 2 * huge_page_bytes) {
    if (bytes > 0) std::memmove(to, from, bytes);
    return;
  }
  copy_in_host_memory({target, bytes, source, bytes, bytes, 1, true});
}

void run_on_copy_threads(size_t parts, std::function<void(size_t part)> run) {
  if (parts == 1) return run(0);
  CopyThreads& threads = CopyThreads::instance();
  threads.finish(threads.start(parts, std::move(run)));
}

void copy_in_host_memory(const MemoryCopy& copy) {
  CopyThreads& copy_threads = CopyThreads::instance();
  const bool is_large_run = copy.to_pitch == copy.row_bytes && copy.bytes() >= 2 * huge_page_bytes;
  if (is_large_run && looks_untouched(copy.to, copy.bytes()))
    copy_threads.finish(copy_threads.start_touching(copy.to, copy.bytes()));
  copy_threads.finish(copy_threads.start_copy(copy));
}

}  // namespace shunt
