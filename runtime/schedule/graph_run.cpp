#include "runtime/schedule/graph_run.hpp"

#include "core/kernel/order.hpp"
#include "core/partition/blocks.hpp"
#include "planner/cost_model.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/os/scheduler.hpp"

namespace shunt {
namespace {

/// The first is the one that drives it.
Scheduler::Lanes devices_of(const PlacedStep& step, const Device& fallback) {
  Scheduler::Lanes devices{step.device};
  for (const PlacedStep::Share& share : step.shares) devices.push_back(share.device);
  if (step.form == Form::tiled) devices.push_back(&fallback);
  return devices;
}

}  // namespace

std::optional<Restart> GraphRun::run(const PlacedSteps& placement) {
  try {
    placement.front().side_by_side ? run_side_by_side(placement) : run_in_order(placement);
    save_what_would_not_come_again();
    return std::nullopt;
  } catch (const Restart& restart) {
    return restart;
  }
}

void GraphRun::run_in_order(const PlacedSteps& placement) {
  KernelRunner runner(context_, values_);
  for (size_t index = 0; index < graph_.kernels.size(); ++index) {
    const std::vector<size_t> uploads = uploads_to_overlap(placement, index);
    if (uploads.empty()) {
      runner.run(graph_.kernels[index], placement[index]);
      continue;
    }
    Scheduler scheduler;
    scheduler.add({&runner}, {}, [&] {
      runner.run(graph_.kernels[index], placement[index]);
      runner.finish();
    });
    scheduler.add({&uploads}, {}, [&] { upload(uploads, *placement[index + 1].device); });
    scheduler.run();
  }
  runner.finish();
  outcome_ = runner.outcome();
}

/// The inputs of the next kernel that are best moved while this one computes.
std::vector<size_t> GraphRun::uploads_to_overlap(const PlacedSteps& placement, size_t kernel) {
  constexpr Seconds worth_a_thread = 1e-3;
  const PlacedStep& step = placement[kernel];
  if (step.run.predicted_seconds < worth_a_thread || kernel + 1 == placement.size()) return {};
  const PlacedStep& next = placement[kernel + 1];
  Device& device = *next.device;
  const std::shared_ptr<const DeviceProfile> profile = device.profile();
  const auto runs_there_whole = [&](const PlacedStep& each) {
    return each.device == &device && each.form == Form::whole && !each.streams;
  };
  if (!runs_there_whole(step) || !runs_there_whole(next) || !profile || !profile->link || device.lost())
    return {};
  const Kernel& now = graph_.kernels[kernel];
  const std::vector<size_t> read_now = now.values_read();
  const auto is_missing = [&](size_t value) {
    return values_[value] && !values_[value]->copy_on(device) && values_[value]->host_copy();
  };
  const auto time_to_upload = [&](size_t value) {
    return transfer_time(*profile->link, static_cast<double>(graph_.values[value].bytes()), 0);
  };
  Seconds idle_link = step.run.predicted_seconds;
  for (const size_t value : read_now) idle_link -= is_missing(value) ? time_to_upload(value) : 0;

  std::vector<size_t> uploads;
  Seconds uploading = 0;
  double bytes = static_cast<double>(device.pool().bytes_in_use()) + bytes_to_run_whole(graph_, now);
  for (const size_t value : graph_.kernels[kernel + 1].values_read()) {
    if (!is_missing(value) || std::ranges::count(read_now, value) > 0) continue;
    uploads.push_back(value);
    uploading += time_to_upload(value);
    bytes += static_cast<double>(graph_.values[value].bytes());
  }
  // What is left of a longer upload would be better hidden behind the tiles of its own kernel.
  const bool pays = uploading > worth_a_thread / 2 && idle_link > uploading / 2;
  return pays && bytes <= static_cast<double>(context_.limit_bytes_of(device)) ? uploads
                                                                               : std::vector<size_t>{};
}

// Whatever goes wrong here, the kernel that needs the value meets it again, and knows what to do.
void GraphRun::upload(std::span<const size_t> values, Device& device) {
  const process::DeviceWork work;
  try {
    for (const size_t index : work ? values : std::span<const size_t>{}) {
      const Value& value = graph_.values[index];
      values_[index]->add({&device, context_.mover().upload(device, values_.on_host(index), value, true)});
      device.residents().note_use(values_[index], value.bytes());
    }
  } catch (const DeviceError& failure) {
    if (failure.status() == SHUNT_OUT_OF_MEMORY) return;
    device.note_failure(failure, nullptr);
    context_.recorder.add_failover("upload", device, failure);
  } catch (const std::exception&) {
    return;
  }
}

void GraphRun::run_side_by_side(const PlacedSteps& placement) {
  const auto whole_on_host =
      std::ranges::find_if(placement, [](const PlacedStep& step) { return step.device->on_host(); });
  const CoreShares cores(whole_on_host != placement.end() ? whole_on_host->staging_cores : 0);
  const std::vector<SmallVector<size_t, 3>> predecessors = predecessors_in(graph_);
  std::mutex mutex;
  Scheduler scheduler;
  for (size_t index = 0; index < placement.size(); ++index) {
    const PlacedStep& step = placement[index];
    scheduler.add(devices_of(step, context_.fallback), predecessors[index], [&, index] {
      RunContext context = context_;
      context.cores = cores.computing;
      // The others slow it down, and it would seem slow when it is alone too.
      context.learns = !step.device->on_host() && step.form == Form::whole;
      KernelRunner runner(context, values_);
      runner.run(graph_.kernels[index], step);
      runner.finish();
      const std::lock_guard lock(mutex);
      outcome_.went_as_placed = outcome_.went_as_placed && runner.outcome().went_as_placed;
      outcome_.used_only_devices = outcome_.used_only_devices && runner.outcome().used_only_devices;
      outcome_.seconds += runner.outcome().seconds;
    });
  }
  scheduler.run();
}

// A replay might find other eigenvectors, which would not go with what has been computed from these.
void GraphRun::save_what_would_not_come_again() {
  if (std::ranges::none_of(graph_.kernels,
                           [](const Kernel& kernel) { return kernel.operation->has_many_answers; }))
    return;
  for (size_t index = 0; index < graph_.values.size(); ++index) {
    if (graph_.values[index].node && !graph_.values[index].storage && values_[index]) values_.on_host(index);
  }
}

}  // namespace shunt
