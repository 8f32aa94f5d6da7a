#include "runtime/schedule/device_run.hpp"

#include <cstring>
#include <utility>

#include "runtime/device/downloads.hpp"
#include "runtime/memory/copy_threads.hpp"

namespace shunt {
namespace {

bool differ_only_in_data(const Kernel& one, const Kernel& other) {
  const auto same_bytes = [](const auto& a, const auto& b) {
    return a.size() == b.size() &&
           (a.empty() || std::memcmp(a.data(), b.data(), std::span(a).size_bytes()) == 0);
  };
  const auto same_strides = [](const auto& a, const auto& b) {
    return std::ranges::equal(a, b, {}, &Operand::strides, &Operand::strides);
  };
  return one.is_fused() && one.extents == other.extents && one.reduction == other.reduction &&
         same_bytes(one.steps, other.steps) && same_bytes(one.scalars, other.scalars) &&
         same_strides(one.inputs, other.inputs) && same_strides(one.outputs, other.outputs) &&
         same_strides(one.counters, other.counters);
}

bool is_out_of_memory(const DeviceError& failure) { return failure.status() == SHUNT_OUT_OF_MEMORY; }

Recorder::Traffic traffic_of(std::span<const Stage> stages) {
  Recorder::Traffic traffic;
  for (const Stage& stage : stages) {
    for (const Transfer& upload : stage.uploads) traffic.bytes_in += upload.bytes();
    for (const Transfer& download : stage.downloads) traffic.bytes_out += download.bytes();
  }
  return traffic;
}

}  // namespace

void DeviceRun::prepare(const Kernel& kernel, Device& device) {
  // The steps of a loop repeat a few kernels, and asking about one takes as long as launching it.
  constexpr size_t most_to_remember = 8;
  const auto is_the_same = [&](const auto& earlier) {
    return earlier.second == &device && differ_only_in_data(*earlier.first, kernel);
  };
  if (std::ranges::any_of(prepared_, is_the_same)) return;
  if (device.prepare(graph_, kernel, true) == SHUNT_JUST_COMPILED)
    context_.recorder.add_to_device(device, {.kernels_compiled = 1});
  if (prepared_.size() == most_to_remember) prepared_.erase(prepared_.begin());
  prepared_.emplace_back(&kernel, &device);
}

DeviceRun::Residence DeviceRun::find_room(const Kernel& kernel, Device& device,
                                          std::span<const HostCopy> outputs) {
  // Holding what is there keeps it from being evicted for the rest.
  std::vector<Pool::Block> held;
  kernel.for_each_read([&](size_t value) { held.push_back(values_[value]->copy_on(device)); });
  Residence residence;
  auto& [routes, blocks, uploads] = residence;
  const auto bring = [&](size_t index, Pool::Block& block) {
    HostCopy source;
    block = values_[index]->copy_on(device);
    const size_t bytes = graph_.values[index].bytes();
    const std::vector<Mover::Piece> pieces =
        block ? std::vector<Mover::Piece>{} : Mover::pieces_for(device, *values_[index], bytes);
    if (!pieces.empty()) block = context_.mover().gather(device, pieces, bytes);
    if (!block) {
      source = values_.on_host(index);
      block = context_.mover().allocate(device, bytes);
      uploads = true;
    }
    return route_between(source, block, graph_.values[index]);
  };
  for (const Operand& input : kernel.inputs) {
    if (!blocks.contains(input.value)) routes.inputs[input.value] = bring(input.value, blocks[input.value]);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Output& output = kernel.outputs[i];
    Pool::Block& block = blocks[output.value];
    if (!output.updates) block = context_.mover().allocate(device, graph_.values[output.value].bytes());
    routes.updated.push_back(output.updates ? bring(*output.updates, block) : Route{});
    routes.outputs.push_back(route_between(outputs[i], block, graph_.values[output.value]));
    routes.outputs.back().screening = ResultRules(context_, values_).screening_of(kernel, output, device);
  }
  return residence;
}

void DeviceRun::keep(const Kernel& kernel, Device& device, std::span<const HostCopy> outputs,
                     const Residence& residence, Recorder::Traffic traffic) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::shared_ptr<Storage>& storage = values_[kernel.outputs[i].value];
    if (outputs[i].owner) {
      storage = Storage::on_host(outputs[i]);
    } else if (!residence.blocks.empty()) {
      storage = std::make_shared<Storage>();
    }
  }
  for (const auto& [value, block] : residence.blocks) {
    values_[value]->add({&device, block});
    device.residents().note_use(values_[value], graph_.values[value].bytes());
  }
  traffic.bytes_in_use = device.pool().bytes_in_use();
  context_.recorder.add_to_device(device, traffic);
}

// Another process may have taken memory, so the room that there is shows only by asking for it.
std::optional<Stream> DeviceRun::stream_for(const Kernel& kernel, Device& device,
                                            std::span<HostCopy> outputs) {
  auto room = static_cast<double>(context_.limit_bytes_of(device));
  if (!blocking_for(graph_, kernel, room, device.limits())) return std::nullopt;
  KernelRoutes routes;
  const auto from_host = [&](size_t value) {
    return route_between(values_.on_host(value), nullptr, graph_.values[value]);
  };
  for (const Operand& input : kernel.inputs) routes.inputs[input.value] = from_host(input.value);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Output& output = kernel.outputs[i];
    if (outputs[i].data == nullptr) outputs[i] = HostCopy::allocate(graph_.values[output.value].bytes());
    routes.updated.push_back(output.updates ? from_host(*output.updates) : Route{});
    routes.outputs.push_back(route_between(outputs[i], nullptr, graph_.values[output.value]));
    routes.outputs.back().screening = ResultRules(context_, values_).screening_of(kernel, output, device);
  }
  while (const std::optional<Blocking> blocking = blocking_for(graph_, kernel, room, device.limits())) {
    room = blocking->device_bytes / 2;
    try {
      return Stream(graph_, kernel, *blocking, routes,
                    [&](size_t bytes) { return context_.mover().allocate(device, bytes); });
    } catch (const DeviceError& failure) {
      if (!is_out_of_memory(failure)) throw;
    }
  }
  return std::nullopt;
}

DeviceRun::Fit DeviceRun::fit(const Kernel& kernel, const PlacedStep& step, std::span<HostCopy> outputs) {
  Device& device = *step.device;
  Fit found{step.streams ? stream_for(kernel, device, outputs) : std::nullopt};
  if (found.stream) return found;
  try {
    if (!suits_whole(graph_, kernel, device.limits()))
      throw DeviceError(SHUNT_OUT_OF_MEMORY, "no blocks that keep to its limits fit its memory");
    found.residence = find_room(kernel, device, outputs);
  } catch (const DeviceError& failure) {
    if (!is_out_of_memory(failure) || step.streams) throw;
    // The array was to stay on the device. If it stayed nowhere, a loop would compute it again in every step.
    if (graph_.values[kernel.outputs[0].value].node && !outputs[0].owner)
      found.deliver_to = std::exchange(outputs[0], {}).data;
    found.stream = stream_for(kernel, device, outputs);
    if (!found.stream) throw;
  }
  return found;
}

Recorder::Traffic DeviceRun::compute(const Kernel& kernel, const PlacedStep& step,
                                     std::span<HostCopy> outputs, std::vector<Box>* unfinished) {
  Device& device = *step.device;
  std::optional<ReadWriteLock::Reader> beside_others(device.memory_lock());
  std::optional<ReadWriteLock::Writer> alone;
  const std::vector<HostCopy> asked(outputs.begin(), outputs.end());
  Fit found;
  try {
    found = fit(kernel, step, outputs);
  } catch (const DeviceError& failure) {
    if (!is_out_of_memory(failure) || !beside_others->has_had_company()) throw;
    beside_others.reset();
    alone.emplace(device.memory_lock());
    std::ranges::copy(asked, outputs.begin());
    found = fit(kernel, step, outputs);
  }
  auto& [stream, residence, deliver_to] = found;
  const std::vector<Stage> stages =
      stream ? std::move(stream->stages)
             : make_stages(graph_, kernel, residence.routes, device.profile().get(), device.limits());
  run_stages(kernel, device, stages, unfinished);
  if (deliver_to != nullptr)
    copy_in_host_memory(deliver_to, outputs[0].data, graph_.values[kernel.outputs[0].value].bytes());
  const Recorder::Traffic traffic = traffic_of(stages);
  keep(kernel, device, outputs, residence, traffic);
  return traffic;
}

void DeviceRun::run_stages(const Kernel& kernel, Device& device, std::span<const Stage> stages,
                           std::vector<Box>* unfinished) {
  size_t committed = 0;
  try {
    device.run_stages(stages, committed, kernel.name());
  } catch (const std::exception& failure) {
    // What an update has committed no longer holds its old value, so it cannot be done again.
    if (kernel.outputs[0].updates && unfinished != nullptr && !values_.works_in_place(kernel.outputs[0]))
      *unfinished = uncommitted_tiles(kernel, stages, committed);
    if (dynamic_cast<const NonFiniteResult*>(&failure) != nullptr) throw;
    const auto* its_own = dynamic_cast<const DeviceError*>(&failure);
    throw DeviceError(its_own != nullptr ? its_own->status() : SHUNT_OUT_OF_MEMORY, failure.what());
  }
}

}  // namespace shunt
