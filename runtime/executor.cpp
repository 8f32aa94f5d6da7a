#include "runtime/executor.hpp"

#include <fmt/core.h>

#include "core/operations.hpp"
#include "runtime/process.hpp"
#include "runtime/tiling.hpp"

namespace shunt {
namespace {

Route route_between(const std::optional<HostCopy>& host, const Pool::Block& block, DType dtype) {
  return {host ? host->data : nullptr, host ? host->layout : Layout{},
          static_cast<shunt_buffer*>(block.get()), bytes_of(dtype)};
}

Binding binding_of(const HostCopy& copy) { return {reinterpret_cast<shunt_buffer*>(copy.data), copy.layout}; }

Recorder::Traffic traffic_of(std::span<const Stage> stages) {
  Recorder::Traffic traffic;
  for (const Stage& stage : stages) {
    for (const Transfer& upload : stage.uploads) traffic.bytes_in += upload.bytes();
    for (const Transfer& download : stage.downloads) traffic.bytes_out += download.bytes();
  }
  return traffic;
}

}  // namespace

Executor::Executor(const Context& context, const KernelGraph& graph, std::optional<HostCopy> destination)
    : context_(context), graph_(graph), destination_(std::move(destination)) {
  storages_.reserve(graph.values.size());
  for (const Value& value : graph.values) storages_.push_back(value.storage);
}

bool Executor::run(const Placement& placement) {
  std::vector<size_t> last_reader(graph_.values.size());
  for (size_t index = 0; index < graph_.kernels.size(); ++index) {
    for (const size_t value : graph_.kernels[index].values_read()) last_reader[value] = index;
  }
  for (size_t index = 0; index < graph_.kernels.size(); ++index) {
    try {
      run_step(graph_.kernels[index], placement[index]);
    } catch (const Lost&) {
      return false;
    }
    for (const size_t value : graph_.kernels[index].values_read()) {
      if (last_reader[value] == index && !graph_.values[value].held) storages_[value] = nullptr;
    }
  }
  return true;
}

void Executor::run_step(const Kernel& kernel, const PlacedStep& step) {
  std::vector<Box> unfinished{Box::whole(kernel.extents)};
  Device& device = *step.device;
  if (&device == &context_.home) {
    run_on_host(kernel, device, unfinished, step.run);
    return;
  }
  if (const process::DeviceWork work; work && !device.lost()) {
    try {
      if (device.on_host()) {
        run_on_host(kernel, device, unfinished, step.run);
      } else {
        run_on_device(kernel, step, unfinished);
      }
      return;
    } catch (const DeviceError& failure) {
      device.note_failure(failure, &kernel);
      context_.recorder.add_failover(kernel, device, failure);
    }
  }
  run_on_host(kernel, context_.home, unfinished, {.reason = device.id() + " could not finish it"});
}

std::optional<HostCopy> Executor::host_output_for(const Kernel& kernel, bool wanted) {
  if (destination_ && kernel.output == graph_.results.front()) return destination_;
  if (!wanted) return std::nullopt;
  return HostCopy::allocate(graph_.values[kernel.output].bytes());
}

void Executor::run_on_host(const Kernel& kernel, Device& device, std::span<const Box> tiles,
                           Recorder::Run run) {
  device.prepare(graph_, kernel, true);
  const Stopwatch with_transfers;
  std::vector<Binding> inputs;
  inputs.reserve(kernel.inputs.size());
  for (const Operand& input : kernel.inputs) inputs.push_back(binding_of(on_host(input.value)));
  const HostCopy output = host_output_for(kernel, true).value_or(HostCopy{});

  const Stopwatch computing;
  for (const Box& tile : tiles)
    device.run_on_host(KernelCall(graph_, kernel, tile, inputs, binding_of(output)));
  const Seconds seconds = computing.elapsed();

  if (output.owner) storages_[kernel.output] = Storage::on_host(output);
  context_.survey.add_work(seconds);
  const bool is_a_whole_call = run.calls > 0 && tiles.size() == 1 && tiles.front().extents == kernel.extents;
  if (kernel.operation->size_predicts_time && is_a_whole_call) {
    device.observe(*kernel.operation, kernel.dtype, kernel.operation->work(kernel), seconds);
  }
  run.seconds = with_transfers.elapsed();
  context_.recorder.add_run(kernel, device, run);
}

void Executor::run_on_device(const Kernel& kernel, const PlacedStep& step, std::vector<Box>& unfinished) {
  Device& device = *step.device;
  if (device.prepare(graph_, kernel, true) == SHUNT_JUST_COMPILED) {
    context_.recorder.add_to_device(device, {.kernels_compiled = 1});
  }
  const Stopwatch stopwatch;
  const size_t limit_bytes = context_.options.memory_limit.of(device.facts().memory_bytes);
  KernelRoutes routes;
  std::map<size_t, Pool::Block> blocks;
  for (const Operand& input : kernel.inputs) {
    const Value& value = graph_.values[input.value];
    Pool::Block& block = blocks[input.value];
    if (block) continue;
    std::optional<HostCopy> source;
    block = storages_[input.value]->copy_on(device);
    if (!block) {
      source = on_host(input.value);
      block = device.pool().take(value.bytes(), limit_bytes);
    }
    routes.inputs[input.value] = route_between(source, block, value.dtype);
  }
  const Value& result = graph_.values[kernel.output];
  const Pool::Block output = device.pool().take(result.bytes(), limit_bytes);
  const std::optional<HostCopy> host_output = host_output_for(kernel, step.downloads);
  routes.output = route_between(host_output, output, result.dtype);
  if (kernel.updates) routes.updated = route_between(on_host(*kernel.updates), output, result.dtype);

  const std::vector<Stage> stages = make_stages(graph_, kernel, routes);
  size_t committed = 0;
  try {
    device.run_stages(stages, committed);
  } catch (const std::exception& failure) {
    // What an update has committed no longer holds its old value, so it cannot be done again.
    if (kernel.updates) unfinished = uncommitted_tiles(kernel, stages, committed);
    const auto* its_own = dynamic_cast<const DeviceError*>(&failure);
    throw DeviceError(its_own != nullptr ? its_own->status() : SHUNT_OUT_OF_MEMORY, failure.what());
  }

  for (auto& [value, block] : blocks) storages_[value]->add({&device, std::move(block)});
  storages_[kernel.output] =
      host_output && host_output->owner ? Storage::on_host(*host_output) : std::make_shared<Storage>();
  storages_[kernel.output]->add({&device, output});
  Recorder::Traffic traffic = traffic_of(stages);
  traffic.bytes_in_use = device.pool().bytes_in_use();
  context_.recorder.add_to_device(device, traffic);
  Recorder::Run run = step.run;
  run.seconds = stopwatch.elapsed();
  context_.recorder.add_run(kernel, device, run);
}

HostCopy Executor::on_host(size_t value) {
  Storage& storage = *storages_[value];
  while (true) {
    if (const std::optional<HostCopy> copy = storage.host_copy()) return *copy;
    const HostCopy copy = HostCopy::allocate(graph_.values[value].bytes());
    if (!download(graph_.values[value], storage, copy, context_.recorder)) {
      if (!graph_.values[value].storage) throw Lost{};
      throw value_is_lost(storage);
    }
    storage.add(copy);
  }
}

bool Executor::download(const Value& value, const Storage& storage, const HostCopy& to, Recorder& recorder) {
  // After exit has begun it is still tried: the alternative is to have no answer.
  if (process::in_forked_child()) return false;
  const process::DeviceWork work;
  for (const auto& [device, block] : storage.device_copies()) {
    if (device->lost()) continue;
    Stage stage;
    add_transfers(stage.downloads, route_between(to, block, value.dtype),
                  {0, value.elements, 1, value.elements});
    add_first_touches({&stage, 1}, route_between(to, block, value.dtype), value.bytes());
    try {
      size_t committed = 0;
      device->run_stages({&stage, 1}, committed);
      recorder.add_to_device(*device, {.bytes_out = value.bytes()});
      return true;
    } catch (const DeviceError& failure) {
      // A device that cannot give back what it holds is of no more use, whatever the cause.
      device->note_failure(DeviceError(SHUNT_FAILED, failure.what()), nullptr);
    }
  }
  return false;
}

Error Executor::value_is_lost(const Storage& storage) {
  const std::string& id = storage.device_copies().front().device->id();
  if (process::in_forked_child()) {
    return Error(
        fmt::format("an array lies only on {}, which a forked child cannot use. Copy it out with to_vector "
                    "before the fork, and use that copy",
                    id));
  }
  return Error(fmt::format("an array lay only on {}, which has failed", id));
}

}  // namespace shunt
