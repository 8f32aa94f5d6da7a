#include "planner/split.hpp"

#include <algorithm>
#include <cmath>

#include "planner/cost_model.hpp"

namespace shunt {
namespace {

// A device takes its share in about this many parts, so that the shares can still change. Its pipeline fills
// and drains in each.
constexpr double parts = 3;
// Below this, a share gains less than the noise in its time loses.
constexpr double least_fraction = 0.08;

// A core copies more slowly among busy ones than when it was timed alone.
constexpr double busy_core = 0.8;

struct Worker {
  size_t device;
  Seconds for_all;             ///< its share of this is what a share takes
  Seconds fixed = 0;           ///< what any share takes besides
  double staged_bytes = 0;     ///< for all
  double staging_seconds = 0;  ///< for all, of one core
  bool is_host = false;
  double fraction = 0;
};

Worker worker_for(const Problem& problem, const Kernel& kernel, const SplitAxis& split_axis,
                  const Choice& choice, const std::vector<Problem::Location>& now) {
  const DeviceProfile& profile = *problem.devices[choice.device].profile;
  if (!profile.link) {
    return {
        .device = choice.device, .for_all = corrected(choice.correction, choice.compute), .is_host = true};
  }
  const LinkProfile& link = *profile.link;
  const auto bytes_in = [&](size_t value) {
    return static_cast<double>(problem.graph.values[value].bytes_to_move());
  };
  double up = 0;
  double whole_inputs = 0;
  for (const Operand& input : kernel.inputs) {
    if (!now[input.value].on_devices[choice.device])
      (follows(kernel, input, split_axis) ? up : whole_inputs) += bytes_in(input.value);
  }
  double down = 0;
  double to_merge = 0;
  for (const Output& output : kernel.outputs) {
    (split_axis.merge == SplitAxis::Merge::none ? down : to_merge) += bytes_in(output.value);
    if (output.updates && split_axis.merge == SplitAxis::Merge::none) up += bytes_in(output.value);
  }
  if (choice.streams) up = choice.streamed_bytes;
  const double filling = std::min(up + down, static_cast<double>(profile.tuning.tile_bytes));
  // A result that is merged comes down from each part, and is then read and added.
  const Seconds for_a_part = profile.launch_latency + transfer_time(link, filling, 3 * to_merge);
  return {
      .device = choice.device,
      .for_all = corrected(choice.correction, time_with_transfers(link, kernel, choice.compute, up, down)),
      .fixed = transfer_time(link, whole_inputs, 0) + (parts * for_a_part),
      .staged_bytes = up + down,
      .staging_seconds = (up + down) / (busy_core * link.core_bytes_per_second)};
}

/// Staging takes cores and memory bandwidth, and the CPU computes with what is left of both.
class DeviceGroup {
 public:
  DeviceGroup(const Problem& problem, const Kernel& kernel, std::vector<Worker> all)
      : workers(std::move(all)),
        cores_(problem.host_cores),
        bandwidth_(problem.devices.front().profile->memory_bytes_per_second),
        host_bytes_(bytes_touched(problem.graph, kernel)) {}

  /// Gives each worker the fraction with which all end together, and returns that time.
  Seconds balance() {
    Seconds low = 0;
    Seconds high = 0;
    for (const Worker& worker : workers) high += worker.fixed + worker.for_all + worker.staging_seconds;
    for (int round = 0; round < 24; ++round) (fill((low + high) / 2) < 1 ? low : high) = (low + high) / 2;
    fill(high);
    return high;
  }

  std::vector<Worker> workers;
  double staging_cores = 0;

 private:
  /// Gives each the most that it can do in that time, and returns the sum.
  double fill(Seconds seconds) {
    double copying = 0;
    double feeders = 0;
    double traffic = 0;
    for (Worker& worker : workers) {
      if (worker.is_host) continue;
      worker.fraction = std::max(0.0, (seconds - worker.fixed) / worker.for_all);
      copying += worker.fraction * worker.staging_seconds / seconds;
      traffic += worker.fraction * worker.staged_bytes * passes_to_stage;
      ++feeders;
    }
    const double room = bandwidth_ > 0 ? bandwidth_ * seconds : INFINITY;
    const double overload = std::max({1.0, copying / cores_, traffic / room});
    staging_cores = std::min(cores_, (copying / overload) + feeders);
    double sum = 0;
    for (Worker& worker : workers) {
      worker.fraction = worker.is_host ? std::min((1 - (staging_cores / cores_)) * seconds / worker.for_all,
                                                  (room - (traffic / overload)) / host_bytes_)
                                       : worker.fraction / overload;
      sum += worker.fraction;
    }
    return sum;
  }

  double cores_;
  double bandwidth_;
  double host_bytes_;
};

}  // namespace

Plan::Step share_out(const Problem& problem, const Kernel& kernel, const Choice& split,
                     const std::vector<Problem::Location>& now) {
  const SplitAxis split_axis = split_axis_of(problem.graph, kernel).value_or(SplitAxis{});
  std::vector<Worker> all;
  all.reserve(split.group->size());
  for (const Choice& choice : *split.group)
    all.push_back(worker_for(problem, kernel, split_axis, choice, now));
  DeviceGroup group(problem, kernel, std::move(all));
  Seconds seconds = group.balance();
  const auto least_useful = [&] { return std::ranges::min_element(group.workers, {}, &Worker::fraction); };
  const auto least = [&] { return least_fraction * 2 / static_cast<double>(group.workers.size()); };
  while (!problem.is_forced && least_useful()->fraction < least()) {
    if (group.workers.size() == 2)
      return {.device = split.device, .form = Form::split, .modelled_seconds = INFINITY};
    group.workers.erase(least_useful());
    seconds = group.balance();
  }

  constexpr Seconds starting_threads = 200e-6;
  Plan::Step step{.device = split.device,
                  .downloads = true,
                  .form = Form::split,
                  .modelled_seconds = seconds + starting_threads,
                  .staging_cores = static_cast<int>(std::ceil(group.staging_cores))};
  double sum = 0;
  for (const Worker& worker : group.workers) sum += std::max(worker.fraction, least());
  step.shares.reserve(group.workers.size());
  for (const Worker& worker : group.workers)
    step.shares.push_back({worker.device, std::max(worker.fraction, least()) / sum});
  return step;
}

}  // namespace shunt
