// Problems for the planner, on made-up machines.
#pragma once

#include "planner/plan.hpp"
#include "tests/graphs.hpp"
#include "tests/machines.hpp"

namespace shunt::test {

inline constexpr Speeds cpu{500e9, 50e9, 100e9};
inline constexpr Speeds fast_gpu{50e12, 10e12, 3e12, 50e9};
inline constexpr Speeds gpu_on_slow_bus{50e12, 10e12, 3e12, 0.25e9};

/// All inputs start on the host, and every device may take every kernel.
struct Machine {
  Machine(const Expression& result, const std::vector<Speeds>& speeds) : graph(kernels_of(result)) {
    for (const Speeds& each : speeds) profiles.push_back(profile_of(each));
    for (const DeviceProfile& profile : profiles) problem.devices.push_back({&profile, 80e9});
    problem.allowed.assign(graph.kernels.size(), DeviceSet().set());
    for (const Value& value : graph.values)
      problem.locations.push_back({.on_host = value.storage != nullptr});
  }

  void move_inputs_to(size_t device) {
    for (Problem::Location& location : problem.locations) {
      if (location.on_host) location = {.on_devices = DeviceSet().set(device)};
    }
  }

  [[nodiscard]] std::vector<size_t> placement() const {
    std::vector<size_t> devices;
    for (const Plan::Step& step : make_plan(problem).steps) devices.push_back(step.device);
    return devices;
  }

  KernelGraph graph;
  std::vector<DeviceProfile> profiles;
  Problem problem{.graph = graph};
};

inline Expression square_product(int64_t side) {
  return expression::matmul(input({side, side}), input({side, side}));
}

/// Where one LAPACK call goes, on devices that have every routine unless told otherwise.
struct RoutineMachine {
  RoutineMachine(const char* name, int64_t side, int64_t k, DType dtype = float64)
      : graph(
            graph_of({&routine_named(name), dtype, routine_named(name).routine.usual_modes, side, side, k})) {
    for (DeviceProfile& profile : profiles) {
      profile.routines.emplace(name, dtype);
      problem.devices.push_back({&profile, 80e9});
    }
    problem.allowed = {DeviceSet().set()};
    problem.locations.resize(graph.values.size(), {.on_host = true});
  }

  [[nodiscard]] size_t device() const { return make_plan(problem).steps.at(0).device; }

  KernelGraph graph;
  std::array<DeviceProfile, 2> profiles{profile_of(cpu), profile_of(fast_gpu)};
  Problem problem{.graph = graph};
};

}  // namespace shunt::test
