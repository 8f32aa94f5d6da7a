#include "runtime/schedule/executor.hpp"

#include "core/kernel/operations.hpp"
#include "core/partition/blocks.hpp"
#include "planner/cost_model.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/schedule/recovery.hpp"
#include "runtime/trace/timeline.hpp"

namespace shunt {
namespace {

// Only a batch that it ends and nearly fills shows its time, and that costs up to two waits.
bool is_worth_timing(const Kernel& kernel, const Recorder::Run& run) {
  constexpr Seconds many_waits = 300e-6;
  // The model is seldom far out for a program without loops, so it is less worth the waits.
  return run.predicted_seconds > (kernel.has_loops() ? 1 : 3) * many_waits;
}

std::string title_of(const Kernel& kernel) {
  return std::string(kernel.name()) + " " + name_of(kernel.dtype);
}

void show(const Kernel& kernel, const Device& device, const Recorder::Run& run) {
  if (timeline::is_on()) {
    timeline::add(timeline::Lane::calls, device.id(), title_of(kernel), timeline::now() - run.seconds, 0,
                  run.predicted_seconds);
  }
}

bool would_blur_its_time(const LaunchBatch& batch, const Kernel& kernel, const Recorder::Run& run) {
  return is_worth_timing(kernel, run) && batch.predicted_seconds() > run.predicted_seconds / 20;
}

}  // namespace

Executor::Executor(Context context, const KernelGraph& graph, Destinations destinations)
    : context_(std::move(context)),
      graph_(graph),
      destinations_(std::move(destinations)),
      own_storages_(graph.values.size()),
      storages_(own_storages_) {
  std::ranges::transform(graph.values, storages_.begin(), &Value::storage);
}

Executor::Executor(const Executor& whole, int cores)
    : context_(whole.context_),
      graph_(whole.graph_),
      destinations_(whole.destinations_),
      storages_(whole.storages_) {
  context_.cores = cores;
}

std::optional<Executor::Again> Executor::run(const PlacedSteps& placement) {
  try {
    placement.front().side_by_side ? run_side_by_side(placement) : run_all(placement);
    save_what_would_not_come_again();
    return std::nullopt;
  } catch (const Again& again) {
    return again;
  }
}

// A replay might find other eigenvectors, which would not go with what has been computed from these.
void Executor::save_what_would_not_come_again() {
  if (std::ranges::none_of(graph_.kernels,
                           [](const Kernel& kernel) { return kernel.operation->has_many_answers; }))
    return;
  for (size_t index = 0; index < storages_.size(); ++index) {
    if (graph_.values[index].node && !graph_.values[index].storage && storages_[index]) on_host(index);
  }
}

void Executor::run_all(const PlacedSteps& placement) {
  std::vector<size_t> last_reader(graph_.values.size());
  for (size_t index = 0; index < graph_.kernels.size(); ++index) {
    graph_.kernels[index].for_each_read([&](size_t value) { last_reader[value] = index; });
  }
  for (size_t index = 0; index < graph_.kernels.size(); ++index) {
    const Kernel& kernel = graph_.kernels[index];
    const PlacedStep& step = placement[index];
    run_kernel(kernel, step);
    kernel.for_each_read([&](size_t value) {
      if (last_reader[value] != index || graph_.values[value].held || !storages_[value]) return;
      storages_[value] = nullptr;
      if (batch_ && !graph_.values[value].storage && kernel.outputs[0].updates != value)
        batch_->count_dead_bytes(graph_.values[value].bytes());
    });
    if (batch_ && (is_worth_timing(kernel, step.run) || batch_->is_full(limit_bytes_of(batch_->device()))))
      run_batch();
  }
  run_batch();
}

void Executor::run_kernel(const Kernel& kernel, const PlacedStep& step) {
  if (!join_batch(kernel, step)) {
    run_batch();
    if (const std::optional<Leftover> left = attempt(kernel, step))
      run_on_fallback(kernel, left->tiles, {left->reason});
  }
  check_outputs(kernel, *step.device);
}

bool Executor::works_in_place(const Output& output) const {
  if (!output.updates) return false;
  const Value& old = graph_.values[*output.updates];
  return !old.storage || old.is_donated;
}

size_t Executor::limit_bytes_of(const Device& device) const {
  return context_.options.memory_limit.of(device.memory_bytes());
}

bool Executor::moves_no_data(const Kernel& kernel, const PlacedStep& step) const {
  bool is_all_there = step.form == Form::whole && !step.device->on_host() && !step.downloads &&
                      !is_judged(kernel) && !step.device->lost();
  kernel.for_each_read(
      [&](size_t value) { is_all_there = is_all_there && storages_[value]->copy_on(*step.device); });
  return is_all_there;
}

bool Executor::join_batch(const Kernel& asked, const PlacedStep& step) {
  if (!moves_no_data(asked, step)) return false;
  Device& device = *step.device;
  if (batch_ && (&batch_->device() != &device || would_blur_its_time(*batch_, asked, step.run))) run_batch();
  LaunchBatch& batch = batch_ ? *batch_ : batch_.emplace(device);
  if (!batch.may_run()) return false;
  const Kernel& kernel = device.form_of(graph_, asked);
  if (!suits_whole(graph_, kernel, device.limits())) return false;
  try {
    prepare(kernel, device);
    const std::vector<HostCopy> nowhere(kernel.outputs.size());
    const Residence residence = find_room(kernel, device, nowhere);
    if (residence.uploads) return false;  // another thread has evicted an input
    batch.add({&kernel, step.run},
              std::move(make_stages(graph_, kernel, residence.routes, device.profile().get()).front()),
              residence.blocks);
    keep(kernel, device, nowhere, residence, {});
  } catch (const DeviceError& failure) {
    if (failure.status() == SHUNT_OUT_OF_MEMORY) return false;  // the batch may hold what is needed
    start_again_after(failure, kernel, device);
  }
  return true;
}

void Executor::run_batch() {
  if (!batch_) return;
  Device& device = batch_->device();
  const Seconds predicted = batch_->predicted_seconds();
  const std::vector<LaunchBatch::Member>& members = batch_->members();
  try {
    batch_->run();
  } catch (const StageError& failure) {
    start_again_after(failure, *members[failure.stage].kernel, device);
  } catch (const DeviceError& failure) {
    // No kernel is refused for what may be another's fault.
    const bool is_unclear = members.size() > 1 && failure.status() == SHUNT_BAD_KERNEL;
    start_again_after({is_unclear ? SHUNT_OUT_OF_MEMORY : failure.status(), failure.what()},
                      *members.front().kernel, device);
  }
  for (const auto& [kernel, run] : members) record(*kernel, device, run, run.seconds);
  if (timeline::is_on() && !members.empty()) {
    Seconds seconds = 0;
    for (const LaunchBatch::Member& member : members) seconds += member.run.seconds;
    timeline::add(
        timeline::Lane::calls, device.id(),
        members.size() == 1 ? title_of(*members[0].kernel) : std::to_string(members.size()) + " kernels",
        timeline::now() - seconds, 0, predicted);
  }
  if (!members.empty() &&
      (members.size() == 1 || is_worth_timing(*members.back().kernel, members.back().run)))
    learn(*members.back().kernel, device, members.back().run.seconds, {});
  batch_.reset();
}

void Executor::start_again_after(const DeviceError& failure, const Kernel& kernel, Device& device) {
  device.note_failure(failure, &kernel);
  context_.recorder.add_failover(kernel, device, failure);
  throw device.lost() ? Again{} : Again{{{device.id() + " could not finish it"}}};
}

void Executor::check_outputs(const Kernel& kernel, const Device& device) {
  for (const Output& output : kernel.outputs) {
    const Value& value = graph_.values[output.value];
    if (!value.check) continue;
    run_batch();
    const void* data = on_host(output.value).data;
    const int64_t found =
        value.dtype == int32 ? *static_cast<const int32_t*>(data) : *static_cast<const int64_t*>(data);
    if (found == value.check->expected) continue;
    // A device may decline a matrix that nothing is wrong with.
    if (!kernel.is_fused() && !kernel.lowered && &device != &context_.fallback)
      throw Again{{{device.id() + " declined this matrix"}}};
    throw Error(value.check->complaint(found));
  }
}

void Executor::prepare(const Kernel& kernel, Device& device) {
  if (device.prepare(graph_, kernel, true) == SHUNT_JUST_COMPILED)
    context_.recorder.add_to_device(device, {.kernels_compiled = 1});
}

std::optional<Executor::Leftover> Executor::attempt(const Kernel& kernel, const PlacedStep& step) {
  std::vector<Box> unfinished{Box::whole(kernel.extents)};
  Device& device = *step.device;
  if (&device == &context_.fallback) {
    run_on_fallback(kernel, unfinished, step.run);
    return std::nullopt;
  }
  const char* rejection = reason_to_decline(kernel, device);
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
      outcome_.result_was_discarded = true;
    } catch (const NonFiniteResult& found) {
      rejection = found.what();
      outcome_.result_was_discarded = true;
    } catch (const MemberError& failure) {
      outcome_.went_as_placed = false;
      return Leftover{std::move(unfinished), failure.device->id() + " could not finish it"};
    } catch (const DeviceError& failure) {
      if (works_in_place(kernel.outputs[0])) start_again_after(failure, kernel, device);
      device.note_failure(failure, &form);
      context_.recorder.add_failover(kernel, device, failure);
    }
  }
  outcome_.went_as_placed = false;
  return Leftover{std::move(unfinished),
                  rejection != nullptr ? rejection : device.id() + " could not finish it"};
}

/// An entry has no data if that output is not to reach the host.
std::vector<HostCopy> Executor::host_memory_for(const Kernel& kernel, const PlacedStep& step,
                                                bool is_held_back) {
  std::vector<HostCopy> copies(kernel.outputs.size());
  for (size_t i = 0; i < copies.size(); ++i) {
    const Output& output = kernel.outputs[i];
    const auto destination = destinations_.find(output.value);
    if (!step.device->on_host() && (output.overwritten || !(step.downloads || is_judged(kernel)))) continue;
    if (step.device->on_host() && output.updates && works_in_place(output)) {
      copies[i] = to_update_on_host(*output.updates);
      continue;
    }
    copies[i] = destination != destinations_.end() && !is_held_back
                    ? destination->second
                    : HostCopy::allocate(graph_.values[output.value].bytes());
  }
  return copies;
}

void Executor::run_on_fallback(const Kernel& asked, std::span<const Box> tiles, const Recorder::Run& run) {
  Device& fallback = context_.fallback;
  const Kernel& kernel = fallback.form_of(graph_, asked);
  const std::optional<Box> whole =
      &kernel != &asked ? std::optional(Box::whole(kernel.extents)) : std::nullopt;
  if (whole) tiles = {&*whole, 1};
  if (!kernel.is_fused()) fallback.prepare(graph_, kernel, true);
  const Stopwatch stopwatch;
  const Seconds computing =
      compute_on_host(kernel, fallback, tiles, host_memory_for(kernel, {&fallback}, false));
  record(kernel, fallback, run, stopwatch.elapsed());
  show(kernel, fallback, outcome_.run);
  const bool is_a_whole_call = tiles.size() == 1 && tiles.front().extents == kernel.extents;
  if (is_a_whole_call &&
      (context_.result_check == nullptr || context_.result_check->fallback_went_to_the_end()))
    learn(kernel, fallback, computing, {});
}

/// Returns why its result was rejected, in which case the user's memory is as it was.
const char* Executor::run_offloaded(const Kernel& kernel, const PlacedStep& step,
                                    std::vector<Box>& unfinished) {
  Device& device = *step.device;
  prepare(kernel, device);
  const Stopwatch stopwatch;
  const bool is_held_back = holds_back(kernel, device);
  std::vector<HostCopy> outputs = host_memory_for(kernel, step, is_held_back);

  Recorder::Traffic traffic;
  if (device.on_host()) {
    for (size_t i = 0; i < outputs.size() && is_held_back; ++i) {
      const Output& output = kernel.outputs[i];
      if (!output.updates) continue;
      copy_matrix(outputs[i], on_host(*output.updates), graph_.values[*output.updates],
                  kernel.extents[output.axes[0]]);
    }
    compute_on_host(kernel, device, std::array{Box::whole(kernel.extents)}, outputs);
    if (!passes_screening(kernel, device, outputs)) throw NonFiniteResult();
  } else {
    traffic = compute_on_device(kernel, step, outputs, is_held_back ? nullptr : &unfinished);
  }

  if (const char* rejection = is_judged(kernel) ? reason_to_reject(kernel, device, outputs) : nullptr)
    return rejection;
  if (is_held_back) deliver(kernel, device, outputs);
  record(kernel, device, step.run, stopwatch.elapsed());
  show(kernel, device, outcome_.run);
  learn(kernel, device, outcome_.run.seconds, traffic);
  return nullptr;
}

/// Copies outputs that were held back into the user's memory.
void Executor::deliver(const Kernel& kernel, const Device& device, std::span<const HostCopy> outputs) {
  const Stopwatch stopwatch;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Output& output = kernel.outputs[i];
    const auto destination = destinations_.find(output.value);
    if (!output.overwritten && destination != destinations_.end() && destination->second.data != nullptr) {
      copy_matrix(destination->second, outputs[i], graph_.values[output.value],
                  kernel.extents[output.axes[0]]);
    }
  }
  if (!device.on_host()) context_.recorder.add_commit(device, stopwatch.elapsed());
}

Seconds Executor::compute_on_host(const Kernel& kernel, Device& device, std::span<const Box> tiles,
                                  std::span<const HostCopy> outputs) {
  std::vector<Binding> read;
  read.reserve(kernel.inputs.size());
  for (const Operand& input : kernel.inputs) read.push_back(on_host(input.value).binding());
  std::vector<Binding> written(outputs.size());
  std::ranges::transform(outputs, written.begin(), &HostCopy::binding);

  const Stopwatch stopwatch;
  for (const Box& tile : tiles) {
    KernelCall call(graph_, kernel, tile, read, written);
    call.hint({.cores = context_.cores});
    device.run_on_host(call);
  }
  const Seconds seconds = stopwatch.elapsed();

  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].owner) storages_[kernel.outputs[i].value] = Storage::on_host(outputs[i]);
  }
  context_.calibrator.add_work(seconds);
  return seconds;
}

void Executor::learn(const Kernel& kernel, Device& device, Seconds seconds,
                     const Recorder::Traffic& traffic) {
  constexpr Seconds shortest_to_learn_from = 50e-6;
  const bool is_lowered = kernel.is_fused() && kernel.alias != nullptr;
  if (is_lowered || !is_worth_learning(kernel) || process::in_forked_child()) return;
  const bool trusts_model = device.history().trusts_model();
  if (trusts_model && std::max(seconds, outcome_.run.predicted_seconds) < shortest_to_learn_from) return;
  const std::shared_ptr<const DeviceProfile> profile = device.profile();
  const std::optional<Seconds> compute = profile ? compute_time(*profile, graph_, kernel) : std::nullopt;
  if (!compute) return;
  const std::optional<LinkProfile>& link = profile->link;
  outcome_.modelled_seconds =
      link ? time_with_transfers(*link, kernel, *compute, static_cast<double>(traffic.bytes_in),
                                 static_cast<double>(traffic.bytes_out))
           : *compute;
  // Of so short a kernel, only the runs that were interrupted would be seen.
  if (trusts_model && !kernel.has_loops() && outcome_.modelled_seconds < shortest_to_learn_from)
    outcome_.modelled_seconds = 0;
  if (context_.learns && !context_.options.reproducible)
    device.history().observe(kernel, outcome_.modelled_seconds, seconds);
}

void Executor::record(const Kernel& kernel, const Device& device, Recorder::Run run, Seconds seconds) {
  outcome_.ended_on_fallback = &device == &context_.fallback;
  outcome_.run = std::move(run);
  outcome_.run.seconds = seconds;
  seconds_ += seconds;
  if (context_.work_shares != nullptr) return context_.work_shares->add(device, seconds);
  outcome_.row = context_.recorder.add_run(kernel, device, outcome_.run);
}

HostCopy Executor::on_host(size_t value) {
  if (std::optional<HostCopy> copy =
          bring_to_host(graph_.values[value], *storages_[value], context_.recorder))
    return *copy;
  if (graph_.values[value].storage) return recover(*storages_[value], context_);
  const std::vector<Device*> holders = storages_[value]->holders();
  if (std::ranges::any_of(holders, &Device::lost)) throw Again{};
  throw Again{{{holders.front()->id() + " could not finish it"}}};
}

/// A kernel on the host may overwrite it.
HostCopy Executor::to_update_on_host(size_t value) {
  const HostCopy copy = on_host(value);
  return storages_[value]->is_read_by_a_replay() ? copy.duplicate(graph_.values[value].bytes()) : copy;
}

}  // namespace shunt
