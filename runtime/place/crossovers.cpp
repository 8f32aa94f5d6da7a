#include "runtime/place/crossovers.hpp"

#include <bit>

#include "planner/cost_model.hpp"
#include "planner/policy.hpp"
#include "runtime/calibrate/calibration.hpp"
#include "runtime/place/candidates.hpp"

namespace shunt {

std::vector<Crossover> crossovers_of(const DeviceProfile& cpu, const DeviceProfile& device,
                                     double free_bytes) {
  const std::vector<Problem::Device> devices{{&cpu, 0, 1, &cpu.timings},
                                             {&device, free_bytes, margin_for_running, &device.timings}};
  std::vector<Crossover> all;
  const auto add = [&](const std::string& work, int64_t least, int64_t largest,
                       const std::function<KernelGraph(int64_t)>& sample) {
    const KernelGraph usual = sample(largest);
    if (!compute_time(device, usual, usual.kernels.front())) return;
    // It may win by a fluke of the model at a tiny size, and lose for lack of memory at a huge one.
    std::vector<int64_t> run;
    std::vector<int64_t> longest_run;
    for (int64_t size = least; size <= largest;
         size += static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size))) / 4) {
      const KernelGraph graph = sample(size);
      const Plan plan = make_plan(
          {graph, devices, {DeviceSet().set()}, std::vector(graph.values.size(), Problem::Location{true})});
      plan.steps.front().device != 0 ? run.push_back(size) : run.clear();
      if (run.size() > longest_run.size()) longest_run = run;
    }
    const int64_t first_win = longest_run.empty() ? 0 : longest_run.front();
    all.push_back({work, first_win});
  };
  constexpr int64_t least_side = 160;  // a smaller call is never planned
  constexpr int64_t largest_side = 1 << 14;
  add("gemm float32", least_side, largest_side, [](int64_t n) { return sample_product(float32, n); });
  for (const char* name : {"gemm", "potrf", "getrf", "syevd", "gesdd"}) {
    const Operation& operation = routine_named(name);
    add(std::string(name) + " float64", least_side, largest_side,
        [&](int64_t n) { return graph_of({&operation, float64, operation.routine.usual_modes, n, n, n}); });
  }
  add("formula float64", 1 << 13, int64_t{1} << 30, [](int64_t n) { return sample_formula(float64, n); });
  return all;
}

}  // namespace shunt
