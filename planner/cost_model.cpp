#include "planner/cost_model.hpp"

#include <algorithm>
#include <cmath>

#include "core/kernel/custom_operation.hpp"
#include "core/partition/factor_tiles.hpp"
#include "core/program/cost.hpp"
#include "core/types/dtype.hpp"

namespace shunt {
namespace {

// A few elements cannot fill a device, so one of them sets the pace. A step takes a thread of a GPU about as
// long as it takes the CPU's interpreter.
Seconds time_of_one_element(const DeviceProfile& device, const Kernel& kernel) {
  constexpr Seconds one_addition = 2e-9;
  const double sharers_of_a_sum = device.link ? 32 : 64;
  const ElementCost cost = cost_of(kernel.steps, kernel.scalars);
  return one_addition * (cost.flops - cost.flops_in_sums + (cost.flops_in_sums / sharers_of_a_sum));
}

const RateCurve* curve_of(const DeviceProfile& device, const Kernel& kernel) {
  const Operation& operation = *kernel.operation;
  if (CustomOperation::of(kernel) != nullptr) {
    // A type that its samples leave out is taken to be as fast as one that they have.
    auto found = device.rates.find({operation.name, kernel.dtype});
    if (found == device.rates.end()) found = device.rates.lower_bound({operation.name, boolean});
    return found != device.rates.end() && found->first.first == operation.name ? &found->second : nullptr;
  }
  const std::array measured{operation.name, fused_operation.name, gemm_operation.name};
  const RateCurve* curve =
      is_complex(kernel.dtype)
          ? nullptr
          : device.curve_for(measured.at(static_cast<size_t>(operation.rate)), kernel.dtype);
  if (curve != nullptr || !device.routines.contains({operation.name, kernel.dtype})) return curve;
  return device.curve_for(gemm_operation.name, real_type_of(kernel.dtype));
}

}  // namespace

// Timing every routine in every type would take longer than most programs run. So a routine is modelled on
// the device's products and launches, and the model is corrected by the calls that it runs.
std::optional<Seconds> compute_time(const DeviceProfile& device, const KernelGraph& graph,
                                    const Kernel& kernel) {
  const Operation& operation = *kernel.operation;
  const RateCurve* curve = curve_of(device, kernel);
  if (curve == nullptr) return kernel.lowered ? compute_time(device, graph, *kernel.lowered) : std::nullopt;
  const Seconds memory =
      device.memory_bytes_per_second > 0 ? bytes_touched(graph, kernel) / device.memory_bytes_per_second : 0;
  const Seconds busy = std::max({device.launch_latency, memory, curve->predict(work_of(kernel))});
  if (kernel.has_loops()) return std::max(busy, time_of_one_element(device, kernel));
  if (operation.routine.launches_per_column == 0) return busy;
  const auto columns = static_cast<double>(
      !operation.tiling ? std::min(kernel.extents[axis_m], kernel.extents[axis_n]) : kernel.extents[axis_k]);
  const double square_bytes = columns * columns * static_cast<double>(bytes_of(kernel.dtype));
  const Seconds reducing =
      device.memory_bytes_per_second > 0
          ? operation.routine.passes_per_column * columns * square_bytes / device.memory_bytes_per_second
          : 0;
  const Seconds waiting = device.link
                              ? operation.routine.launches_per_column * columns * device.launch_latency
                              : operation.routine.serial_seconds * columns * columns;
  return busy + reducing + waiting;
}

const RateCurve* correction_for(const Corrections* corrections, const Kernel& kernel, Form form) {
  if (corrections == nullptr || corrections->empty() || !is_worth_learning(kernel)) return nullptr;
  const auto found = corrections->find({timing_class_of(kernel, form), kernel.dtype});
  return found == corrections->end() ? nullptr : &found->second;
}

Seconds transfer_time(const LinkProfile& link, double upload_bytes, double download_bytes) {
  if (upload_bytes + download_bytes == 0) return 0;
  return link.latency + std::max({upload_bytes / link.upload_bytes_per_second,
                                  download_bytes / link.download_bytes_per_second,
                                  (upload_bytes + download_bytes) / link.both_bytes_per_second});
}

bool is_faster_by_peer(const PeerLink& peer, const LinkProfile& from, const LinkProfile& to, double bytes,
                       bool is_on_host) {
  return peer.time_for(bytes) < transfer_time(to, bytes, 0) + transfer_time(from, 0, is_on_host ? 0 : bytes);
}

// A growing square catches up with uploads that take less than twice the arithmetic, and only then is there
// idle time to win back. Slabs leave the download half of the arithmetic to hide behind.
bool gains_from_slabs(const DeviceProfile& device, const KernelGraph& graph, const Kernel& kernel) {
  // The rates are those of exact products, and the others are several times as fast.
  if (!device.link || kernel.operation != &gemm_operation || kernel.precision != SHUNT_PRECISION_EXACT)
    return false;
  const auto bytes_in = [&](size_t value) { return static_cast<double>(graph.values[value].bytes()); };
  const Seconds upload =
      transfer_time(*device.link, bytes_in(kernel.inputs[0].value) + bytes_in(kernel.inputs[1].value), 0);
  const Seconds download = transfer_time(*device.link, 0, bytes_in(kernel.outputs[0].value));
  return compute_time(device, graph, kernel).value_or(0) > std::max(upload / 2, 2 * download);
}

// While the link sets the pace, the cores are staging. A panel's threads then wait for each other, which has
// made LU a fifth slower on an H100.
bool gains_from_look_ahead(const DeviceProfile& device, const Kernel& kernel) {
  const KernelGraph update = tiles::sample_update(kernel);
  const Kernel& product = update.kernels.front();
  const auto bytes = static_cast<double>(update.values[product.outputs[0].value].bytes());
  return device.link && compute_time(device, update, product).value_or(0) >
                            2 * transfer_time(*device.link, 3 * bytes, bytes);
}

// The slower of copying and computing sets the pace. The rest shows only while the pipeline fills and drains.
Seconds time_with_transfers(const LinkProfile& link, const Kernel& kernel, Seconds compute,
                            double upload_bytes, double download_bytes) {
  const Seconds in_turn =
      compute + transfer_time(link, upload_bytes, 0) + transfer_time(link, 0, download_bytes);
  if (kernel.writes_a_part || !(kernel.is_fused() || kernel.operation->is_routine())) return in_turn;
  // Its inputs are looked over first, and its outputs pass through scratch memory.
  if (!kernel.operation->tiling) return in_turn + transfer_time(link, upload_bytes / 2, download_bytes);
  const Seconds at_once = std::max(compute, transfer_time(link, upload_bytes, download_bytes));
  constexpr double least_exposed = 0.2;
  const double tiles =
      std::max(1.0, (upload_bytes + download_bytes) / (3.0 * static_cast<double>(Tuning{}.tile_bytes)));
  return std::lerp(at_once, in_turn, least_exposed + ((1 - least_exposed) / tiles));
}

}  // namespace shunt
