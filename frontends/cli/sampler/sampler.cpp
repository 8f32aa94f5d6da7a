#include "frontends/cli/sampler/sampler.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

namespace shunt::cli {
namespace {

// A short run needs frequent looks to get enough of them.
constexpr Seconds shortest_pause = 10e-3;
constexpr Seconds usual_pause = 40e-3;
constexpr double pause_over_age = 0.05;
constexpr Seconds pause_between_searches = 30e-3;
// The program may have no core to spare. So a look that takes long, for its many threads, is made more
// rarely.
constexpr double most_share_of_a_core = 0.005;

Seconds time_on_a_core() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + (1e-9 * static_cast<double>(time.tv_nsec));
}

}  // namespace

void Sampler::find_descendants() {
  for (const pid_t id : new_processes_.take()) {
    const std::optional<TaskStatus> status = status_of(id, id);
    if (status && processes_.contains(status->parent)) processes_.try_emplace(id, id, languages_, totals_);
  }
}

void Sampler::charge(Seconds seconds, Seconds now) {
  std::vector<std::pair<SampledProcess*, pid_t>> working;
  for (auto each = processes_.begin(); each != processes_.end();) {
    SampledProcess& process = each->second;
    const std::optional<std::vector<pid_t>> threads = process.look(now);
    for (const pid_t thread : threads.value_or(std::vector<pid_t>())) working.emplace_back(&process, thread);
    if (!threads) process.settle();
    each = threads ? std::next(each) : processes_.erase(each);
  }
  for (const auto& [process, thread] : working)
    process->charge(thread, seconds / static_cast<double>(working.size()));
  if (!working.empty()) return;
  totals_.waiting += seconds;
  for (auto& [id, process] : processes_) {
    if (process.charge_line(id, seconds)) break;
  }
}

Seconds Sampler::look(pid_t program) {
  constexpr Seconds a_day = 86400;
  if (!can_sample_) return a_day;
  const Seconds now = stopwatch_.elapsed();
  if (last_look_ == 0) {
    processes_.try_emplace(program, program, languages_, totals_);
    spent_ = time_on_a_core();
  }
  if (now - last_search_ >= pause_between_searches) {
    find_descendants();
    last_search_ = now;
  }
  charge(now - std::exchange(last_look_, now), now);
  // Costs that come once, such as reading an interpreter's symbols, are paid off over many looks.
  constexpr Seconds most_credit = 5e-3;
  constexpr double share_to_repay = 0.25;
  const Seconds spent = time_on_a_core();
  excess_cost_ = std::max(-most_credit, excess_cost_ + spent - std::exchange(spent_, spent));
  const Seconds pause = std::max(std::clamp(pause_over_age * now, shortest_pause, usual_pause),
                                 share_to_repay * excess_cost_ / most_share_of_a_core);
  excess_cost_ -= pause * most_share_of_a_core;
  return pause;
}

Breakdown Sampler::finish() {
  for (auto& [id, process] : processes_) process.settle();
  return breakdown_of(totals_);
}

}  // namespace shunt::cli
