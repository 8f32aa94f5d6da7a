#include "runtime/schedule/graph_values.hpp"

#include "runtime/device/downloads.hpp"
#include "runtime/schedule/recovery.hpp"

namespace shunt {

GraphValues::GraphValues(const RunContext& context, const KernelGraph& graph, Destinations destinations)
    : context_(context),
      graph_(graph),
      destinations_(std::move(destinations)),
      storages_(graph.values.size()),
      reads_left_(graph.values.size()) {
  std::ranges::transform(graph.values, storages_.begin(), &Value::storage);
  for (const Kernel& kernel : graph.kernels)
    kernel.for_each_read([&](size_t value) { ++reads_left_[value]; });
}

HostCopy GraphValues::on_host(size_t value) {
  if (std::optional<HostCopy> copy =
          bring_to_host(graph_.values[value], *storages_[value], context_.recorder))
    return *copy;
  if (graph_.values[value].storage) return recover(*storages_[value], context_);
  const std::vector<Device*> holders = storages_[value]->holders();
  if (std::ranges::any_of(holders, &Device::lost)) throw Restart{};
  throw Restart{{{holders.front()->id() + " could not finish it"}}};
}

HostCopy GraphValues::to_update_on_host(size_t value) {
  const HostCopy copy = on_host(value);
  return storages_[value]->is_read_by_a_replay() ? copy.duplicate(graph_.values[value].bytes()) : copy;
}

bool GraphValues::works_in_place(const Output& output) const {
  if (!output.updates) return false;
  const Value& old = graph_.values[*output.updates];
  return !old.storage || old.is_donated;
}

std::vector<HostCopy> GraphValues::host_memory_for(const Kernel& kernel, const Device& device, bool downloads,
                                                   bool is_held_back) {
  std::vector<HostCopy> copies(kernel.outputs.size());
  for (size_t i = 0; i < copies.size(); ++i) {
    const Output& output = kernel.outputs[i];
    const auto destination = destinations_.find(output.value);
    if (!device.on_host() && (output.overwritten || !downloads)) continue;
    if (device.on_host() && output.updates && works_in_place(output)) {
      copies[i] = to_update_on_host(*output.updates);
      continue;
    }
    copies[i] = destination != destinations_.end() && !is_held_back
                    ? destination->second
                    : HostCopy::allocate(graph_.values[output.value].bytes());
  }
  return copies;
}

void GraphValues::keep_on_host(const Kernel& kernel, std::span<const HostCopy> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].owner) storages_[kernel.outputs[i].value] = Storage::on_host(outputs[i]);
  }
}

void GraphValues::copy_old_values(const Kernel& kernel, std::span<const HostCopy> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const std::optional<size_t> old = kernel.outputs[i].updates)
      copy_matrix(outputs[i], on_host(*old), graph_.values[*old], kernel.extents[kernel.outputs[i].axes[0]]);
  }
}

void GraphValues::deliver(const Kernel& kernel, const Device& device, std::span<const HostCopy> outputs) {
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

size_t GraphValues::release_inputs_of(const Kernel& kernel) {
  size_t bytes = 0;
  kernel.for_each_read([&](size_t index) {
    const Value& value = graph_.values[index];
    if (--reads_left_[index] > 0 || value.held) return;
    storages_[index] = nullptr;
    if (!value.storage && kernel.outputs[0].updates != index) bytes += value.bytes();
  });
  return bytes;
}

}  // namespace shunt
