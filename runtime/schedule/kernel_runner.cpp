#include "runtime/schedule/kernel_runner.hpp"

#include "core/partition/blocks.hpp"
#include "planner/cost_model.hpp"
#include "runtime/schedule/sharded_run.hpp"
#include "runtime/schedule/split_run.hpp"
#include "runtime/schedule/tiled_run.hpp"
#include "runtime/trace/timeline.hpp"

namespace shunt {
namespace {

// Only a batch that it ends and nearly fills shows its time, and that costs up to two waits.
bool is_worth_timing(const Kernel& kernel, const Recorder::Run& run) {
  constexpr Seconds many_waits = 300e-6;
  // The model is seldom far out for a program without loops, so it is less worth the waits.
  return run.predicted_seconds > (kernel.has_loops() ? 1 : 3) * many_waits;
}

bool would_blur_its_time(const LaunchBatch& batch, const Kernel& kernel, const Recorder::Run& run) {
  return is_worth_timing(kernel, run) && batch.predicted_seconds() > run.predicted_seconds / 20;
}

}  // namespace

void KernelRunner::run(const Kernel& kernel, const PlacedStep& step) {
  if (!join_batch(kernel, step)) {
    finish();
    if (const std::optional<Leftover> left = attempt(kernel, step))
      run_on_fallback(kernel, left->tiles, {left->reason});
  }
  if (std::ranges::any_of(kernel.outputs, [&](const Output& output) {
        return graph_.values[output.value].check != nullptr;
      })) {
    finish();
    rules_.check_outputs(kernel, *step.device);
  }
  const size_t dead_bytes = values_.release_inputs_of(kernel);
  if (!batch_) return;
  batch_->count_dead_bytes(dead_bytes);
  if (is_worth_timing(kernel, step.run) || batch_->is_full(context_.limit_bytes_of(batch_->device())))
    finish();
}

bool KernelRunner::moves_no_data(const Kernel& kernel, const PlacedStep& step) const {
  bool is_all_there = step.form == Form::whole && !step.device->on_host() && !step.downloads &&
                      !rules_.is_judged(kernel) && !step.device->lost();
  kernel.for_each_read(
      [&](size_t value) { is_all_there = is_all_there && values_[value]->copy_on(*step.device); });
  return is_all_there;
}

bool KernelRunner::join_batch(const Kernel& asked, const PlacedStep& step) {
  if (!moves_no_data(asked, step)) return false;
  Device& device = *step.device;
  if (batch_ && (&batch_->device() != &device || would_blur_its_time(*batch_, asked, step.run))) finish();
  LaunchBatch& batch = batch_ ? *batch_ : batch_.emplace(device);
  if (!batch.may_run()) return false;
  const Kernel& kernel = device.form_of(graph_, asked);
  if (!suits_whole(graph_, kernel, device.limits())) return false;
  try {
    on_device_.prepare(kernel, device);
    const std::vector<HostCopy> nowhere(kernel.outputs.size());
    const DeviceRun::Residence residence = on_device_.find_room(kernel, device, nowhere);
    if (residence.uploads) return false;  // another thread has evicted an input
    batch.add({&kernel, step.run},
              std::move(make_stages(graph_, kernel, residence.routes, device.profile().get()).front()),
              residence.blocks);
    on_device_.keep(kernel, device, nowhere, residence, {});
  } catch (const DeviceError& failure) {
    if (failure.status() == SHUNT_OUT_OF_MEMORY) return false;  // the batch may hold what is needed
    restart_after(failure, kernel, device);
  }
  return true;
}

void KernelRunner::finish() {
  if (!batch_) return;
  Device& device = batch_->device();
  const Seconds predicted = batch_->predicted_seconds();
  const std::vector<LaunchBatch::Launch>& launches = batch_->launches();
  try {
    batch_->run();
  } catch (const StageError& failure) {
    restart_after(failure, *launches[failure.stage].kernel, device);
  } catch (const DeviceError& failure) {
    // No kernel is refused for what may be another's fault.
    const bool is_unclear = launches.size() > 1 && failure.status() == SHUNT_BAD_KERNEL;
    restart_after({is_unclear ? SHUNT_OUT_OF_MEMORY : failure.status(), failure.what()},
                  *launches.front().kernel, device);
  }
  for (const auto& [kernel, run] : launches) log_.record(*kernel, device, run, run.seconds);
  if (timeline::is_on() && !launches.empty()) {
    Seconds seconds = 0;
    for (const LaunchBatch::Launch& launch : launches) seconds += launch.run.seconds;
    timeline::add(
        timeline::Lane::calls, device.id(),
        launches.size() == 1 ? title_of(*launches[0].kernel) : std::to_string(launches.size()) + " kernels",
        timeline::now() - seconds, 0, predicted);
  }
  if (!launches.empty() &&
      (launches.size() == 1 || is_worth_timing(*launches.back().kernel, launches.back().run)))
    log_.learn(*launches.back().kernel, device, launches.back().run.seconds, {});
  batch_.reset();
}

void KernelRunner::restart_after(const DeviceError& failure, const Kernel& kernel, Device& device) {
  device.note_failure(failure, &kernel);
  context_.recorder.add_failover(kernel, device, failure);
  throw device.lost() ? Restart{} : Restart{{{device.id() + " could not finish it"}}};
}

std::optional<Leftover> KernelRunner::attempt(const Kernel& kernel, const PlacedStep& step) {
  std::vector<Box> unfinished{Box::whole(kernel.extents)};
  Device& device = *step.device;
  if (&device == &context_.fallback) {
    run_on_fallback(kernel, unfinished, step.run);
    return std::nullopt;
  }
  const char* rejection = rules_.reason_to_decline(kernel, device);
  if (const process::DeviceWork work; work && !device.lost() && rejection == nullptr) {
    if (step.form == Form::split) {
      run_split(kernel, step);
      return std::nullopt;
    }
    const Kernel& form = device.form_of(graph_, kernel);
    try {
      if (step.form == Form::sharded && run_sharded(kernel, step)) return std::nullopt;
      rejection = step.form == Form::tiled ? run_tiled(kernel, step) : run_offloaded(form, step, unfinished);
      if (rejection == nullptr) return std::nullopt;
      log_.outcome.result_was_discarded = true;
    } catch (const NonFiniteResult& found) {
      rejection = found.what();
      log_.outcome.result_was_discarded = true;
    } catch (const RankError& failure) {
      log_.outcome.went_as_placed = false;
      return Leftover{std::move(unfinished), failure.device->id() + " could not finish it"};
    } catch (const DeviceError& failure) {
      if (values_.works_in_place(kernel.outputs[0])) restart_after(failure, kernel, device);
      device.note_failure(failure, &form);
      context_.recorder.add_failover(kernel, device, failure);
    }
  }
  log_.outcome.went_as_placed = false;
  return Leftover{std::move(unfinished),
                  rejection != nullptr ? rejection : device.id() + " could not finish it"};
}

void KernelRunner::run_on_fallback(const Kernel& asked, std::span<const Box> tiles,
                                   const Recorder::Run& run) {
  Device& fallback = context_.fallback;
  const Kernel& kernel = fallback.form_of(graph_, asked);
  const std::optional<Box> whole =
      &kernel != &asked ? std::optional(Box::whole(kernel.extents)) : std::nullopt;
  if (whole) tiles = {&*whole, 1};
  if (!kernel.is_fused()) fallback.prepare(graph_, kernel, true);
  const Stopwatch stopwatch;
  const Seconds computing =
      compute_on_host(kernel, fallback, tiles, values_.host_memory_for(kernel, fallback, false, false));
  log_.record(kernel, fallback, run, stopwatch.elapsed());
  log_.show(kernel, fallback);
  const bool is_a_whole_call = tiles.size() == 1 && tiles.front().extents == kernel.extents;
  if (is_a_whole_call &&
      (context_.result_check == nullptr || context_.result_check->fallback_went_to_the_end()))
    log_.learn(kernel, fallback, computing, {});
}

/// Returns why its result was rejected, in which case the user's memory is as it was.
const char* KernelRunner::run_offloaded(const Kernel& kernel, const PlacedStep& step,
                                        std::vector<Box>& unfinished) {
  Device& device = *step.device;
  on_device_.prepare(kernel, device);
  const Stopwatch stopwatch;
  const bool is_held_back = rules_.holds_back(kernel, device);
  std::vector<HostCopy> outputs =
      values_.host_memory_for(kernel, device, step.downloads || rules_.is_judged(kernel), is_held_back);

  Recorder::Traffic traffic;
  if (device.on_host()) {
    if (is_held_back) values_.copy_old_values(kernel, outputs);
    compute_on_host(kernel, device, std::array{Box::whole(kernel.extents)}, outputs);
    if (!rules_.passes_screening(kernel, device, outputs)) throw NonFiniteResult();
  } else {
    traffic = on_device_.compute(kernel, step, outputs, is_held_back ? nullptr : &unfinished);
  }

  if (const char* rejection =
          rules_.is_judged(kernel) ? rules_.reason_to_reject(kernel, device, outputs) : nullptr)
    return rejection;
  if (is_held_back) values_.deliver(kernel, device, outputs);
  log_.record(kernel, device, step.run, stopwatch.elapsed());
  log_.show(kernel, device);
  // An intercepted call that moves is planned and looked over each time, while one that stays is not. A
  // longer delay than this is a wait for a warm-up.
  constexpr Seconds longest_usual_delay = 300e-6;
  const Seconds seconds = log_.outcome.run.seconds;
  const Seconds delay = context_.result_check != nullptr ? context_.result_check->age() - seconds : 0;
  log_.learn(kernel, device, seconds + std::clamp(delay, 0.0, longest_usual_delay), traffic);
  return nullptr;
}

void KernelRunner::run_split(const Kernel& kernel, const PlacedStep& step) {
  const Stopwatch stopwatch;
  kernel.for_each_read([&](size_t value) {
    const auto has_it = [&](const PlacedStep::Share& share) {
      return values_[value]->copy_on(*share.device) != nullptr;
    };
    if (!std::ranges::all_of(step.shares, has_it)) values_.on_host(value);
  });
  const Stopwatch since_fetch;
  const std::vector<HostCopy> outputs = values_.host_memory_for(kernel, *step.device, true, false);
  SplitRun split(context_, graph_, kernel, values_.storages(), outputs);
  const WorkShares work_shares = split.run(step);
  values_.keep_on_host(kernel, outputs);
  log_.outcome.went_as_placed = log_.outcome.went_as_placed && split.went_as_placed();
  log_.outcome.raised_flags = split.raised_flags();
  log_.record_joint(kernel, step, work_shares, stopwatch.elapsed());
  if (split.went_as_placed()) log_.learn_joint(kernel, step, since_fetch.elapsed());
}

/// False if the operands do not lie as was planned, or a device lacks one of the kernels. Throws a
/// RankError, which has been noted.
bool KernelRunner::run_sharded(const Kernel& kernel, const PlacedStep& step) {
  std::vector<Device*> group(step.shares.size());
  std::ranges::transform(step.shares, group.begin(), &PlacedStep::Share::device);
  ShardedRun run(context_, graph_, kernel, values_.storages(), group);
  if (!run.is_possible()) return false;
  run.prepare();
  const Stopwatch stopwatch;
  run.fetch([&](size_t value) { return values_.on_host(value); });
  const Stopwatch since_fetch;
  run.compute();
  log_.learn_joint(kernel, step, since_fetch.elapsed());
  WorkShares work_shares;
  for (const Device* device : group) work_shares.add(*device, 1);
  log_.record_joint(kernel, step, work_shares, stopwatch.elapsed());
  return true;
}

/// Returns the reason for which the fallback device must do it instead, in which case the user's memory is as
/// it was.
const char* KernelRunner::run_tiled(const Kernel& kernel, const PlacedStep& step) {
  const Stopwatch stopwatch;
  kernel.for_each_read([&](size_t value) { values_.on_host(value); });
  const Stopwatch since_fetch;
  const std::vector<HostCopy> outputs = values_.host_memory_for(kernel, *step.device, true, true);
  values_.copy_old_values(kernel, outputs);
  WorkShares work_shares;
  std::mutex mutex;
  const std::shared_ptr<const DeviceProfile> profile = step.device->profile();
  const bool looks_ahead = !profile || gains_from_look_ahead(*profile, kernel);
  try {
    factor_in_tiles(kernel, outputs, looks_ahead,
                    [&](const KernelGraph& graph, Destinations destinations, bool is_panel) {
                      WorkShares of_the_tile;
                      context_.run_tile(graph, std::move(destinations), is_panel, of_the_tile);
                      const std::lock_guard lock(mutex);
                      for (const auto& [device, amount] : of_the_tile.entries)
                        work_shares.add(*device, amount);
                    });
  } catch (const DeviceError&) {
    return "shunt's own LAPACK could not factor its panels";  // any other device's work has a fallback
  }
  if (const char* rejection = rules_.reason_to_reject(kernel, *step.device, outputs)) return rejection;
  if (!rules_.passes_screening(kernel, *step.device, outputs)) throw NonFiniteResult();
  values_.deliver(kernel, *step.device, outputs);
  values_.keep_on_host(kernel, outputs);
  log_.record_joint(kernel, step, work_shares, stopwatch.elapsed());
  if (!step.device->lost()) log_.learn_joint(kernel, step, since_fetch.elapsed());
  return nullptr;
}

Seconds KernelRunner::compute_on_host(const Kernel& kernel, Device& device, std::span<const Box> tiles,
                                      std::span<const HostCopy> outputs) {
  std::vector<Binding> read;
  read.reserve(kernel.inputs.size());
  for (const Operand& input : kernel.inputs) read.push_back(values_.on_host(input.value).binding());
  std::vector<Binding> written(outputs.size());
  std::ranges::transform(outputs, written.begin(), &HostCopy::binding);

  const Stopwatch stopwatch;
  for (const Box& tile : tiles) {
    KernelCall call(graph_, kernel, tile, read, written);
    call.hint({.cores = context_.cores});
    device.run_on_host(call);
  }
  const Seconds seconds = stopwatch.elapsed();

  values_.keep_on_host(kernel, outputs);
  context_.calibrator.add_work(seconds);
  return seconds;
}

}  // namespace shunt
