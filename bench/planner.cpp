// Times the planner on a chain of products and sums, for a made-up CPU and two GPUs, and prints a line of
// JSON.
//
//     bench_planner KERNELS
#include <algorithm>
#include <cstdio>

#include "core/operations/operations.hpp"
#include "planner/plan.hpp"
#include "timing.hpp"

using namespace shunt;

namespace {

DeviceProfile profile_with(double flops, bool has_link) {
  DeviceProfile profile{.launch_latency = 5e-6, .memory_bytes_per_second = flops / 10};
  for (const char* name : {SHUNT_OPERATION_GEMM, SHUNT_OPERATION_FUSED})
    profile.rates[{name, float64}].observe(flops, 1);
  if (has_link) profile.link = {10e-6, 50e9, 50e9, 80e9};
  return profile;
}

KernelGraph chain_of(size_t kernels) {
  constexpr int64_t side = 512;
  const Kernel product = graph_of({&gemm_operation, float64, "NN", side, side, side}).kernels.front();
  const Kernel sum{.operation = &fused_operation,
                   .extents = {side * side},
                   .inputs = {{0, {1}}, {0, {1}}},
                   .outputs = {{{0, {1}}}},
                   .steps = {{SHUNT_OP_INPUT, SHUNT_FLOAT64, {0, -1, -1}},
                             {SHUNT_OP_INPUT, SHUNT_FLOAT64, {1, -1, -1}},
                             {SHUNT_OP_ADD, SHUNT_FLOAT64, {0, 1, -1}}}};
  KernelGraph graph{.values = std::vector<Value>(kernels + 1, {float64, side * side}), .results = {kernels}};
  for (size_t index = 0; index < kernels; ++index) {
    Kernel& kernel = graph.kernels.emplace_back(index % 2 == 0 ? product : sum);
    kernel.inputs[0].value = index;
    kernel.inputs[1].value = index / 2;
    kernel.outputs[0].value = index + 1;
  }
  return graph;
}

}  // namespace

int main(int count, char** arguments) try {
  const KernelGraph graph = chain_of(count > 1 ? std::stoul(arguments[1]) : 1000);
  const std::array profiles{profile_with(5e11, false), profile_with(5e13, true), profile_with(1e13, true)};
  Problem problem{
      .graph = graph, .allowed = std::vector(graph.kernels.size(), DeviceSet().set()), .host_cores = 16};
  for (const DeviceProfile& profile : profiles) problem.devices.push_back({&profile, 80e9});
  problem.locations.resize(graph.values.size());
  problem.locations.front().on_host = true;
  std::array<double, 21> seconds{};
  size_t on_the_faster = 0;
  for (double& each : seconds) {
    const double began = now();
    const Plan plan = make_plan(problem);
    each = now() - began;
    on_the_faster = static_cast<size_t>(std::ranges::count(plan.steps, size_t{1}, &Plan::Step::device));
  }
  std::ranges::sort(seconds);
  std::printf("{\"seconds\": [%g], \"error\": %zu}\n", seconds[seconds.size() / 2],
              graph.kernels.size() - on_the_faster);
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
