#include "runtime/tune/kernel_benchmark.hpp"

#include <algorithm>

#include "core/program/cost.hpp"
#include "core/types/dtype.hpp"
#include "runtime/memory/copy_threads.hpp"
#include "runtime/memory/elements.hpp"
#include "runtime/memory/host_memory.hpp"

namespace shunt {
namespace {

/// From 0.5 to 1.5, and with no pattern that would make a matrix of them singular.
double number_at(uint64_t index) {
  for (const uint64_t odd : {0x9E3779B97F4A7C15U, 0xD6E8FEB86659FD93U}) index = (index ^ (index >> 29)) * odd;
  return 0.5 + (static_cast<double>(index >> 11) * 0x1p-53);
}

void write(std::byte* memory, DType dtype, size_t index, double number) {
  const double spread = is_narrow_integer(dtype) ? 80 : 1000;
  write_element(memory, dtype, index, is_integer(dtype) ? spread * number : number);
}

/// With an `order`, it is a square matrix whose diagonal outweighs the rest.
HostCopy made_up(const Value& value, size_t order) {
  const Pool::Block block = allocate_on_host_once(value.bytes());
  auto* memory = static_cast<std::byte*>(block.get());
  const DType dtype = real_type_of(value.dtype);
  const size_t count = value.bytes() / bytes_of(dtype);
  constexpr size_t in_part = 1 << 16;
  run_on_copy_threads((count + in_part - 1) / in_part, [&](size_t part) {
    for (size_t i = part * in_part; i < std::min(count, (part + 1) * in_part); ++i)
      write(memory, dtype, i, number_at(i));
  });
  for (size_t i = 0; i < order; ++i) {
    write(memory, dtype, i * (order + 1) * (is_complex(value.dtype) ? 2 : 1),
          3.0 * static_cast<double>(order));
  }
  return {memory, {}, block};
}

}  // namespace

bool KernelBenchmark::is_faithful(const KernelGraph& graph) {
  const Kernel& kernel = graph.kernels.front();
  if (kernel.operation->needs_real_inputs) return false;
  if (kernel.has_loops() && !kernel.inputs.empty() && cost_of(kernel.steps, kernel.scalars).is_a_guess)
    return false;
  const bool reads_integers = std::ranges::any_of(
      kernel.inputs, [&](const Operand& input) { return is_integer(graph.values[input.value].dtype); });
  const bool may_index_by_them =
      kernel.is_fused() ? std::ranges::any_of(kernel.inputs, &Operand::is_table) : !is_integer(kernel.dtype);
  return !reads_integers || !may_index_by_them;
}

KernelBenchmark::KernelBenchmark(KernelGraph graph, const Options& options, Device& cpu,
                                 Calibrator& calibrator)
    : graph_(std::move(graph)), options_(options), cpu_(cpu), calibrator_(calibrator) {
  const std::string_view name = kernel().operation->name;
  for (const size_t value : kernel().values_read()) {
    // The triangle is the first that a routine reads.
    const Operand& first = kernel().inputs.empty() ? kernel().outputs[0] : kernel().inputs[0];
    const bool is_factored = (name.starts_with("po") || name == "trsm") && inputs_.empty();
    inputs_[value] =
        made_up(graph_.values[value], is_factored ? static_cast<size_t>(kernel().extents[first.axes[0]]) : 0);
  }
  for (const Output& output : kernel().outputs) {
    const Pool::Block block = allocate_on_host_once(graph_.values[output.value].bytes());
    outputs_[output.value] = {static_cast<std::byte*>(block.get()), {}, block};
  }
}

void KernelBenchmark::forget_device_copies() {
  for (const auto& [value, copy] : inputs_) graph_.values[value].storage = Storage::on_host(copy);
}

std::optional<RunOutcome> KernelBenchmark::run(Device& device, Data data) {
  if (data == Data::on_host) forget_device_copies();
  // The host updates its output in place.
  for (const Output& output : kernel().outputs) {
    if (output.updates && device.on_host()) {
      copy_in_host_memory(outputs_[output.value].data, inputs_[*output.updates].data,
                          graph_.values[output.value].bytes());
    }
  }
  ResultCheck* result_check = kernel().operation->is_routine() ? this : nullptr;
  GraphRun graph_run({.options = options_,
                      .fallback = cpu_,
                      .recorder = recorder_,
                      .calibrator = calibrator_,
                      .result_check = result_check,
                      .learns = false},
                     graph_, outputs_);
  if (graph_run.run({{&device, data == Data::on_host}}) || !graph_run.outcome().went_as_placed)
    return std::nullopt;
  // A routine that has given up is no measure of one that has not.
  const Output& last = kernel().outputs.back();
  const bool has_info = result_check != nullptr && !kernel().operation->tiling && data == Data::on_host;
  if (has_info && *reinterpret_cast<const int32_t*>(outputs_[last.value].data) != 0) return std::nullopt;
  return graph_run.outcome();
}

std::optional<KernelBenchmark::Timing> KernelBenchmark::time(Device& device, Data data, int repeats) {
  const auto room = static_cast<double>(options_.memory_limit.of(device.memory_bytes()));
  if (device.lost() || !device.supports(graph_, kernel()) ||
      (!device.on_host() && bytes_to_run_whole(graph_, kernel()) > room))
    return std::nullopt;
  forget_device_copies();
  std::optional<RunOutcome> outcome = run(device, data);  // to warm up
  std::vector<Seconds> times;
  for (int repeat = 0; repeat < repeats && outcome; ++repeat) {
    outcome = run(device, data);
    if (outcome) times.push_back(outcome->run.seconds);
  }
  forget_device_copies();
  if (!outcome) return std::nullopt;
  std::ranges::sort(times);
  return Timing{times.front(), times[(times.size() - 1) / 2], outcome->modelled_seconds};
}

}  // namespace shunt
