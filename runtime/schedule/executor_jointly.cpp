// How the executor keeps several devices at work: on the branches of a graph, or on one kernel.
#include <condition_variable>

#include "core/kernel/order.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/os/at_once.hpp"
#include "runtime/schedule/sharded_run.hpp"
#include "runtime/schedule/split_run.hpp"
#include "runtime/schedule/tiled_run.hpp"

namespace shunt {
namespace {

/// Which kernels of a graph have ended. It frees each value after its last reader.
class Progress {
 public:
  Progress(const KernelGraph& graph, std::span<std::shared_ptr<Storage>> storages)
      : graph_(graph),
        storages_(storages),
        predecessors_(predecessors_in(graph)),
        has_ended_(graph.kernels.size()),
        reads_left_(graph.values.size()) {
    for (const Kernel& kernel : graph.kernels)
      kernel.for_each_read([&](size_t value) { ++reads_left_[value]; });
  }

  /// False if the run has been given up.
  bool wait_to_begin(size_t kernel) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] {
      return has_failed_ || std::ranges::all_of(predecessors_[kernel],
                                                [&](size_t each) -> bool { return has_ended_[each]; });
    });
    return !has_failed_;
  }

  void end(size_t kernel) {
    const std::lock_guard lock(mutex_);
    has_ended_[kernel] = true;
    graph_.kernels[kernel].for_each_read([&](size_t value) {
      if (--reads_left_[value] == 0 && !graph_.values[value].held) storages_[value] = nullptr;
    });
    changed_.notify_all();
  }

  void give_up() {
    const std::lock_guard lock(mutex_);
    has_failed_ = true;
    changed_.notify_all();
  }

 private:
  const KernelGraph& graph_;
  std::span<std::shared_ptr<Storage>> storages_;
  std::vector<SmallVector<size_t, 3>> predecessors_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<bool> has_ended_;
  std::vector<size_t> reads_left_;
  bool has_failed_ = false;
};

}  // namespace

void Executor::run_side_by_side(const PlacedSteps& placement) {
  std::vector<const Device*> lanes;
  for (const PlacedStep& step : placement) {
    if (std::ranges::find(lanes, step.device) == lanes.end()) lanes.push_back(step.device);
  }
  const CoreShares cores(std::ranges::any_of(lanes, &Device::on_host) ? placement.front().staging_cores : 0);
  Progress progress(graph_, storages_);
  std::atomic<bool> went_as_placed = true;
  std::atomic<Seconds> seconds = 0;
  const auto run_lane = [&](size_t lane) {
    Executor executor(*this, cores.computing);
    // The others slow it down, and it would seem slow when it is alone too.
    executor.context_.learns = !lanes[lane]->on_host();
    try {
      for (size_t index = 0; index < placement.size(); ++index) {
        if (placement[index].device != lanes[lane]) continue;
        if (!progress.wait_to_begin(index)) return;
        executor.run_kernel(graph_.kernels[index], placement[index]);
        executor.run_batch();
        progress.end(index);
      }
    } catch (...) {
      progress.give_up();
      throw;
    }
    if (!executor.outcome_.went_as_placed) went_as_placed = false;
    seconds += executor.seconds_;
  };
  if (!run_at_once(lanes.size(), run_lane)) return run_all(placement);
  outcome_.went_as_placed = went_as_placed;
  seconds_ = seconds;
}

void Executor::run_split(const Kernel& kernel, const PlacedStep& step) {
  const Stopwatch stopwatch;
  kernel.for_each_read([&](size_t value) {
    const auto has_it = [&](const PlacedStep::Share& share) {
      return storages_[value]->copy_on(*share.device) != nullptr;
    };
    if (!std::ranges::all_of(step.shares, has_it)) on_host(value);
  });
  const Stopwatch since_fetch;
  const std::vector<HostCopy> outputs = host_memory_for(kernel, step, false);
  SplitRun split(context_, graph_, kernel, storages_, outputs);
  const WorkShares work_shares = split.run(step);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].owner) storages_[kernel.outputs[i].value] = Storage::on_host(outputs[i]);
  }
  outcome_.went_as_placed = outcome_.went_as_placed && split.went_as_placed();
  outcome_.raised_flags = split.raised_flags();
  record_joint(kernel, step, work_shares, stopwatch.elapsed());
  if (split.went_as_placed()) learn_joint(kernel, step, since_fetch.elapsed());
}

/// False if the operands do not lie as was planned, or a device lacks one of the kernels. Throws a
/// MemberError, which has been noted.
bool Executor::run_sharded(const Kernel& kernel, const PlacedStep& step) {
  std::vector<Device*> group(step.shares.size());
  std::ranges::transform(step.shares, group.begin(), &PlacedStep::Share::device);
  ShardedRun run(context_, graph_, kernel, storages_, group);
  if (!run.is_possible()) return false;
  run.prepare();
  const Stopwatch stopwatch;
  run.fetch([&](size_t value) { return on_host(value); });
  const Stopwatch since_fetch;
  run.compute();
  learn_joint(kernel, step, since_fetch.elapsed());
  WorkShares work_shares;
  for (const Device* device : group) work_shares.add(*device, 1);
  record_joint(kernel, step, work_shares, stopwatch.elapsed());
  return true;
}

/// Returns the reason for which the fallback device must do it instead, in which case the user's memory is as
/// it was.
const char* Executor::run_tiled(const Kernel& kernel, const PlacedStep& step) {
  const Stopwatch stopwatch;
  kernel.for_each_read([&](size_t value) { on_host(value); });
  const Stopwatch since_fetch;
  const std::vector<HostCopy> outputs = host_memory_for(kernel, step, true);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const std::optional<size_t> old = kernel.outputs[i].updates)
      copy_matrix(outputs[i], on_host(*old), graph_.values[*old], kernel.extents[kernel.outputs[i].axes[0]]);
  }
  WorkShares work_shares;
  try {
    factor_in_tiles(kernel, outputs, [&](const KernelGraph& graph, Destinations destinations, bool is_panel) {
      context_.run_tile(graph, std::move(destinations), is_panel, work_shares);
    });
  } catch (const DeviceError&) {
    return "shunt's own LAPACK could not factor its panels";  // any other device's work has a fallback
  }
  if (const char* rejection = reason_to_reject(kernel, *step.device, outputs)) return rejection;
  if (!passes_screening(kernel, *step.device, outputs)) throw NonFiniteResult();
  deliver(kernel, *step.device, outputs);
  for (size_t i = 0; i < outputs.size(); ++i)
    storages_[kernel.outputs[i].value] = Storage::on_host(outputs[i]);
  record_joint(kernel, step, work_shares, stopwatch.elapsed());
  if (!step.device->lost()) learn_joint(kernel, step, since_fetch.elapsed());
  return nullptr;
}

// Each device's row has its share of the time, so that the rows add up to the call.
void Executor::record_joint(const Kernel& kernel, const PlacedStep& step, const WorkShares& work_shares,
                            Seconds seconds) {
  for (const auto& [device, amount] : work_shares.entries) {
    const double share = amount / work_shares.total;
    record(kernel, *device,
           {step.run.reason, 0, share * step.run.predicted_seconds, share * step.run.rival_seconds},
           share * seconds);
  }
  outcome_.ended_on_fallback = false;
  outcome_.run = step.run;
  outcome_.run.seconds = seconds;
}

// A forced split has other devices and other sizes than the planner would give it.
void Executor::learn_joint(const Kernel& kernel, const PlacedStep& step, Seconds seconds) const {
  const Options& options = context_.options;
  if (context_.learns && !options.reproducible && options.force.empty() && step.run.predicted_seconds > 0)
    step.device->history().observe(kernel, step.modelled_seconds, seconds, step.form);
}

}  // namespace shunt
