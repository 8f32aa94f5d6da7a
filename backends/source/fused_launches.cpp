#include <algorithm>

#include "backends/source/fused_parameters.hpp"
#include "backends/source/fused_printer.hpp"
#include "backends/source/step_printer.hpp"

namespace shunt::source {
namespace {

using plugin::parts_of;

// Enough to hide the latency of memory, and to keep the last wave of groups short.
constexpr int64_t groups_for_each_unit = 16;
// A thread adds in two levels, which keep about this many terms accurate.
constexpr int64_t most_for_each_thread = 2048;
constexpr int64_t threads_in_step = 32;
constexpr int64_t most_bytes_of_partials = int64_t{8} << 20;

std::vector<Argument> arguments_of(const std::vector<Parameter>& parameters,
                                   std::initializer_list<Argument> more) {
  std::vector<Argument> arguments;
  arguments.reserve(parameters.size() + more.size());
  for (const Parameter& parameter : parameters) arguments.push_back(parameter.value);
  arguments.insert(arguments.end(), more);
  return arguments;
}

/// Neighbouring threads take neighbouring items, as many as load together, and the rest of a group are lanes.
int64_t most_lanes_beside(int64_t items, int64_t threads) {
  return threads / std::min({threads, threads_in_step, power_of_two_from(items)});
}

/// Each thread's elements take long, and may not take equally long.
bool is_long(const shunt_program& program) {
  constexpr double many_flops = 256;
  return plugin::has_statements(program) && program.element_flops >= many_flops;
}

// A driver that runs groups on a CPU keeps the arrays of all their threads on one stack.
int64_t most_threads_for(const shunt_program& program, const LaunchLimits& limits) {
  constexpr int64_t most_array_bytes = int64_t{1} << 20;
  int64_t bytes = 1;
  for (const shunt_step& step : plugin::steps_of(program))
    bytes += plugin::array_length(step) * static_cast<int64_t>(shunt_dtype_bytes(step.dtype));
  return std::min(limits.group_threads,
                  std::max(threads_in_step, power_of_two_from(most_array_bytes / bytes) / 2));
}

Job elementwise_job(const shunt_kernel& kernel, const FusedVariant& variant, const LaunchLimits& limits,
                    int64_t items) {
  constexpr int64_t threads_that_fill_a_unit = 1024;
  int64_t subgroup_bits = 0;
  while (variant.has_subgroups && (2 << subgroup_bits) <= limits.subgroup_threads &&
         (items << subgroup_bits) < limits.compute_units * threads_that_fill_a_unit)
    ++subgroup_bits;
  const int64_t all = items << subgroup_bits;
  int64_t threads = most_threads_for(*kernel.program, limits);
  // Small groups spread over all the units, and make room for the next as soon as their own threads are done.
  if (is_long(*kernel.program)) {
    threads =
        std::min(threads, all >= limits.compute_units * threads_that_fill_a_unit / 2 ? 128 : threads_in_step);
  }
  Job job;
  job.launches.push_back({"run", parts_of(all, threads), threads,
                          arguments_of(operand_parameters(kernel), {items, subgroup_bits})});
  return job;
}

Job reduction_job(const shunt_kernel& kernel, const FusedVariant& variant, const LaunchLimits& limits,
                  int64_t items, int64_t length) {
  const int64_t threads = most_threads_for(*kernel.program, limits);
  const int64_t least_for_each_thread = is_long(*kernel.program) ? 1 : 4;
  // Groups that only compute run long, so their last wave needs to be a smaller share.
  const int64_t enough_groups =
      limits.compute_units * groups_for_each_unit * (variant.takes_terms_in_order ? 4 : 1);
  int64_t most_lanes = variant.runs_along_rows ? threads : most_lanes_beside(items, threads);
  // With this many items, more lanes would only have more to combine.
  if (items >= enough_groups * threads / (variant.runs_along_rows ? threads_in_step : 1) && length <= 4096)
    most_lanes = std::min(most_lanes, variant.runs_along_rows ? threads_in_step : 1);
  const int64_t lanes = std::min(most_lanes, power_of_two_from(parts_of(length, least_for_each_thread)));
  const int64_t item_groups = parts_of(items, threads / lanes);
  const int64_t bytes_of_split = items * variant.totals() * variant.total_bytes;
  const int64_t splits = std::max<int64_t>(
      1, std::min({std::max(enough_groups / item_groups, length / (lanes * most_for_each_thread)),
                   length / (lanes * least_for_each_thread), most_bytes_of_partials / bytes_of_split}));

  const int64_t accumulates = kernel.program->accumulates;
  Job job{.scratch_bytes = static_cast<size_t>(splits > 1 ? splits * bytes_of_split : 1)};
  job.launches.push_back({"run", item_groups * splits, threads,
                          arguments_of(operand_parameters(kernel),
                                       {Argument::scratch(), items, length, lanes, splits, accumulates})});
  if (splits == 1) return job;
  const int64_t last_lanes = std::min(threads, power_of_two_from(parts_of(splits, least_for_each_thread)));
  job.launches.push_back({"finish", parts_of(items, threads / last_lanes), threads,
                          arguments_of(finish_parameters(kernel),
                                       {Argument::scratch(), items, last_lanes, splits, accumulates})});
  return job;
}

Job job_for(const shunt_kernel& kernel, const LaunchLimits& limits) {
  const shunt_program& program = *kernel.program;
  const FusedVariant variant(kernel);
  int64_t items = 1;
  int64_t length = 1;
  for (int axis = 0; axis < program.rank; ++axis)
    (axis < variant.kept_rank ? items : length) *= variant.items_along(program, axis);
  Job job = program.reduction == SHUNT_REDUCE_NONE ? elementwise_job(kernel, variant, limits, items)
                                                   : reduction_job(kernel, variant, limits, items, length);
  if (plugin::report_of(program) == SHUNT_REPORT_STARTS) {
    const shunt_tensor& report = plugin::outputs_of(kernel).back();
    job.launches.insert(job.launches.begin(), {"start_report", 1, 1, {report.buffer, report.offset}});
  }
  return job;
}

bool supports(const shunt_kernel& kernel) {
  constexpr size_t most_parameter_bytes = 4096;  // in CUDA
  return can_print(kernel) && has_room_for_parameters(kernel, most_parameter_bytes);
}

}  // namespace

constinit const Generator fused{supports, key_of_fused, print_fused, job_for};

}  // namespace shunt::source
