#include "backends/source/launches.hpp"

#include <algorithm>
#include <bit>

namespace shunt::source {
namespace {

// Enough groups to hide the latency of memory on each compute unit.
constexpr int64_t groups_for_each_unit = 16;

int64_t parts_of(int64_t count, int64_t part) { return (count + part - 1) / part; }

int64_t power_of_two_from(int64_t value) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value)));
}

/// How threads share the loop. `lanes` threads of a group work on each output, and `splits` groups do.
struct Geometry {
  int64_t outputs = 1;
  int64_t length = 1;
  int64_t lanes = 1;
  bool lanes_adjacent = true;
  int64_t splits = 1;
  int64_t groups = 1;
};

// Neighbouring threads should read neighbouring elements, whichever axes those lie along.
bool reduces_along_memory(const shunt_kernel& kernel, int kept_rank) {
  int votes = 0;
  for (int32_t i = 0; i < kernel.input_count && kept_rank > 0; ++i) {
    const shunt_tensor& input = kernel.inputs[i];
    if (input.strides[input.rank - 1] == 1) ++votes;
    if (input.strides[kept_rank - 1] == 1) --votes;
  }
  return votes >= 0;
}

Geometry geometry_of(const shunt_kernel& kernel, const LaunchLimits& limits) {
  const shunt_program& program = *kernel.program;
  const int kept_rank = program.rank - program.reduced_rank;
  const int64_t enough_groups = limits.compute_units * groups_for_each_unit;
  const int64_t threads = limits.group_threads;
  Geometry g;
  for (int axis = 0; axis < program.rank; ++axis)
    (axis < kept_rank ? g.outputs : g.length) *= program.shape[axis];
  if (program.reduction == SHUNT_REDUCE_NONE) {
    g.groups = std::min(parts_of(g.outputs, threads), 4 * enough_groups);
    return g;
  }

  constexpr int64_t least_for_each_thread = 8;
  g.lanes_adjacent = reduces_along_memory(kernel, kept_rank);
  g.lanes = g.lanes_adjacent ? power_of_two_from(parts_of(g.length, least_for_each_thread))
                             : threads / power_of_two_from(std::min(g.outputs, threads));
  g.lanes =
      std::min(g.lanes, g.outputs >= enough_groups * threads ? std::min<int64_t>(32, threads) : threads);
  const int64_t output_groups = parts_of(g.outputs, threads / g.lanes);
  const int64_t room = static_cast<int64_t>(partials_bytes / sizeof(double)) / g.outputs;
  constexpr int64_t most_splits = 1024;  // one thread of `finish` goes through them all
  g.splits =
      std::max<int64_t>(1, std::min({enough_groups / output_groups,
                                     g.length / (g.lanes * least_for_each_thread), room, most_splits}));
  g.groups = output_groups * g.splits;
  return g;
}

void add_reduction_parameters(std::vector<Parameter>& parameters, const shunt_kernel& kernel,
                              const Geometry& g, shunt_buffer* partials) {
  parameters.push_back(buffer_parameter("partials", kernel.outputs[0].dtype, partials, true));
  parameters.push_back(index_parameter("splits", g.splits));
  parameters.push_back(index_parameter("accumulates", kernel.program->accumulates));
}

std::vector<Parameter> for_run(const shunt_kernel& kernel, const Geometry& g, shunt_buffer* partials) {
  std::vector<Parameter> parameters = operand_parameters(kernel);
  parameters.push_back(index_parameter("outputs", g.outputs));
  if (kernel.program->reduction == SHUNT_REDUCE_NONE) return parameters;
  parameters.push_back(index_parameter("length", g.length));
  parameters.push_back(index_parameter("lanes", g.lanes));
  parameters.push_back(index_parameter("lanes_adjacent", g.lanes_adjacent ? 1 : 0));
  add_reduction_parameters(parameters, kernel, g, partials);
  return parameters;
}

std::vector<Parameter> for_finish(const shunt_kernel& kernel, const Geometry& g, shunt_buffer* partials) {
  const shunt_tensor& output = kernel.outputs[0];
  std::vector<Parameter> parameters{buffer_parameter("out", output.dtype, output.buffer, true),
                                    index_parameter("out_offset", output.offset),
                                    index_parameter("outputs", g.outputs)};
  add_reduction_parameters(parameters, kernel, g, partials);
  return parameters;
}

}  // namespace

std::vector<Launch> launches_for(const shunt_kernel& kernel, const LaunchLimits& limits,
                                 shunt_buffer* partials) {
  const Geometry g = geometry_of(kernel, limits);
  std::vector<Launch> launches;
  launches.push_back({"run", g.groups, for_run(kernel, g, partials)});
  if (g.splits > 1) {
    launches.push_back(
        {"finish", parts_of(g.outputs, limits.group_threads), for_finish(kernel, g, partials)});
  }
  return launches;
}

std::vector<Parameter> run_parameters(const shunt_kernel& kernel) { return for_run(kernel, {}, nullptr); }
std::vector<Parameter> finish_parameters(const shunt_kernel& kernel) {
  return for_finish(kernel, {}, nullptr);
}

}  // namespace shunt::source
