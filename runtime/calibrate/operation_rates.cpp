#include "runtime/calibrate/operation_rates.hpp"

#include <fmt/core.h>

#include "core/base/log.hpp"
#include "core/fusion/fusion.hpp"
#include "runtime/device/downloads.hpp"
#include "runtime/device/storage.hpp"
#include "runtime/memory/elements.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/profile/host_services.hpp"

namespace shunt {
namespace {

/// One kernel, whose inputs have no data yet.
KernelGraph graph_of(const PluginOperation& operation, const PluginOperation::Sample& sample) {
  std::vector<Expression> inputs;
  inputs.reserve(sample.inputs.size());
  for (const auto& [dtype, shape] : sample.inputs)
    inputs.push_back(expression::data(dtype, shape, std::make_shared<Storage>()));
  return fuse(std::array{operation.apply(inputs, sample.scalars).front().node});
}

bool fits(const Device& device, const KernelGraph& graph, const Effort& effort) {
  constexpr double most_bytes = 128 << 20;
  const double bytes = bytes_touched(graph, graph.kernels.front());
  return bytes <= most_bytes &&
         2 * bytes <= static_cast<double>(std::min(device.memory_bytes(), effort.limit_bytes));
}

Pool::Block small_numbers(const Value& value) {
  Pool::Block block = allocate_on_host_once(value.bytes());
  const int64_t lowest = value.dtype == uint8 ? 0 : -4;
  for (int64_t i = 0; i < value.elements; ++i) {
    write_element(static_cast<std::byte*>(block.get()), value.dtype, static_cast<size_t>(i),
                  static_cast<double>(lowest + (i * 7919 % 1021 % 9)));
  }
  return block;
}

/// A value of a sample, on the host and on the device that is timed.
struct SampleOperand {
  const Value* value;
  Pool::Block host;
  Pool::Block on_device;

  void move(std::vector<Transfer>& transfers, const Pool::Block& memory) const {
    add_transfers(transfers, route_between(HostCopy::of_user(memory.get()), on_device, *value),
                  {0, value->elements, 1, value->elements});
  }
};

std::unique_ptr<KernelCall> call_on(const KernelGraph& graph, std::span<const SampleOperand> operands,
                                    Pool::Block SampleOperand::* memory) {
  const Kernel& kernel = graph.kernels.front();
  std::vector<Binding> bindings;
  for (const SampleOperand& each : operands)
    bindings.push_back({static_cast<shunt_buffer*>((each.*memory).get())});
  return std::make_unique<KernelCall>(graph, kernel, Box::whole(kernel.extents),
                                      std::span(bindings).first(kernel.inputs.size()),
                                      std::span(bindings).subspan(kernel.inputs.size()));
}

// This looks for work that was not done. `shunt check` looks at the last digits.
bool agrees_with_the_host(Device& device, const SampleOperand& output) {
  const Value& value = *output.value;
  const Pool::Block found = allocate_on_host_once(value.bytes());
  Stage download;
  output.move(download.downloads, found);
  device.run_stage(download);
  const auto at = [&](const Pool::Block& block, int64_t index) {
    return read_element(static_cast<const std::byte*>(block.get()), value.dtype, static_cast<size_t>(index));
  };
  double largest = 0;
  for (int64_t i = 0; i < value.elements; ++i) largest = std::max(largest, std::abs(at(output.host, i)));
  for (int64_t i = 0; i < value.elements; ++i) {
    const double expected = at(output.host, i);
    if (std::isfinite(expected) && !(std::abs(at(found, i) - expected) <= largest / 32)) return false;
  }
  return true;
}

/// Throws a DeviceError if the result is wrong.
Seconds time_in_place(Device& device, const PluginOperation& operation, const KernelGraph& graph,
                      const Effort& effort) {
  const Kernel& kernel = graph.kernels.front();
  {
    const KernelCacheHidden hidden;
    device.prepare(graph, kernel, true);
  }
  std::vector<SampleOperand> operands;
  const auto add = [&](const Operand& operand, bool is_input) {
    const Value& value = graph.values[operand.value];
    const Pool::Block host = is_input ? small_numbers(value) : allocate_on_host_once(value.bytes());
    operands.push_back(
        {&value, host, device.on_host() ? host : device.pool().take(value.bytes(), effort.limit_bytes)});
    if (!is_input || device.on_host()) return;
    Stage upload;
    operands.back().move(upload.uploads, host);
    device.run_stage(upload);
  };
  for (const Operand& input : kernel.inputs) add(input, true);
  for (const Operand& output : kernel.outputs) add(output, false);
  const Stage stage{.kernel = call_on(graph, operands, &SampleOperand::on_device)};
  const Seconds seconds = fastest_of(effort, [&] { device.run_stage(stage); });

  // On the larger samples the host could take far longer than all the measuring.
  constexpr double most_work_to_check = 1e8;
  if (device.on_host() || work_of(kernel) > most_work_to_check) return seconds;
  operation.run_on_host(call_on(graph, operands, &SampleOperand::host)->get());
  for (const SampleOperand& output : std::span(operands).subspan(kernel.inputs.size())) {
    if (!agrees_with_the_host(device, output)) throw wrong_in_calibration(kernel);
  }
  return seconds;
}

/// Sizes that the device does not support are passed over, since it may need a least length.
void measure_variant(Device& device, const PluginOperation& operation, int variant, const Effort& effort,
                     DeviceProfile& profile) {
  constexpr int64_t most_elements = int64_t{1} << 24;
  int timed = 0;
  for (int64_t elements = 256; elements <= most_elements; elements *= 4) {
    const std::optional<PluginOperation::Sample> sample = operation.sample(variant, elements);
    if (!sample) return;
    const RateKey key{operation.name, sample->inputs.front().dtype};
    if (timed == 0 && profile.rates.contains(key)) return;  // one variant speaks for its type
    const KernelGraph graph = graph_of(operation, *sample);
    if (!fits(device, graph, effort)) return;
    if (!device.supports(graph, graph.kernels.front())) continue;
    const Seconds seconds = std::max(time_in_place(device, operation, graph, effort), 1e-9);
    profile.rates[key].observe(work_of(graph.kernels.front()), seconds);
    if (profile.launch_latency == 0 || seconds < profile.launch_latency) profile.launch_latency = seconds;
    if (++timed > 2 && seconds > effort.longest_run) return;
  }
}

void measure_operation(Device& device, const PluginOperation& operation, const Effort& effort,
                       DeviceProfile& profile) {
  constexpr int most_variants = 64;
  for (int variant = 0; variant < most_variants; ++variant) {
    try {
      if (!operation.sample(variant, 256)) return;
      measure_variant(device, operation, variant, effort, profile);
    } catch (const Error& fault) {
      effort.checkpoint();  // which throws again, if it was what threw
      const auto* failure = dynamic_cast<const DeviceError*>(&fault);
      if (failure != nullptr && failure->status() != SHUNT_BAD_KERNEL &&
          failure->status() != SHUNT_OUT_OF_MEMORY)
        throw;
      log_line(LogLevel::info,
               fmt::format("{}: sample {} was not timed in full. {}", device.id(), variant, fault.what()));
    }
  }
}

}  // namespace

bool has_rate_for(const DeviceProfile& profile, const Operation& operation) {
  const auto first = profile.rates.lower_bound({operation.name, boolean});
  return first != profile.rates.end() && first->first.first == operation.name;
}

void measure_operations(Device& device, const std::deque<PluginOperation>& operations, const Effort& effort,
                        DeviceProfile& profile) {
  for (const PluginOperation& operation : operations) {
    if ((device.on_host() || operation.plugin() == device.plugin_name()) && !has_rate_for(profile, operation))
      measure_operation(device, operation, effort, profile);
  }
  device.one_off_costs().report_to(profile);
}

}  // namespace shunt
