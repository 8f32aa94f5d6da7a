// What the planner predicts for sharded float32 products on a made-up server, whose GPUs are copies of the
// one in a profile. Nothing runs. It prints a line of JSON.
//
//     bench_scaling PROFILE GPUS SIDE PEER_BYTES_PER_SECOND    0 for no peer links
#include <cstdio>

#include "core/expressions/expressions.hpp"
#include "core/fusion/fusion.hpp"
#include "planner/plan.hpp"
#include "runtime/device/storage.hpp"
#include "runtime/inventory/machine_files.hpp"

using namespace shunt;

namespace {

Seconds predicted(const std::vector<DeviceRecord>& measured, int64_t gpus, int64_t side,
                  double peer_bytes_per_second, bool gathers) {
  DeviceProfile gpu = *measured.at(1).profile;
  std::vector<std::string> ids;
  for (int64_t index = 0; index < gpus; ++index) {
    ids.push_back("cuda:" + std::to_string(index));
    if (peer_bytes_per_second > 0) gpu.peers[ids.back()] = {10e-6, peer_bytes_per_second};
  }

  const auto matrix = [&] { return expression::data(float32, {side, side}, std::make_shared<Storage>()); };
  const Expression left = matrix();
  const Expression product = expression::matmul(left, matrix());
  const KernelGraph graph = fuse({&product.node, 1});
  Problem problem{.graph = graph,
                  .devices = {{measured.at(0).profile.get()}},
                  .allowed = {DeviceSet().set()},
                  .results_to_host = false,
                  .host_cores = static_cast<int>(measured.at(0).facts.compute_units)};
  for (const std::string& id : ids) {
    problem.group[problem.devices.size()] = gpus > 1;
    problem.devices.push_back({.profile = &gpu, .free_bytes = 72e9, .id = id});
  }
  for (const Value& value : graph.values) {
    Problem::Location& location = problem.locations.emplace_back();
    if (value.storage && gpus == 1) location.on_devices.set(1);
    if (value.storage && gpus > 1)
      location.sharding = ShardSpec::of((value.node == left.node) == gathers ? side : 1, side, gpus);
  }
  return make_plan(problem).seconds;
}

}  // namespace

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  const auto seconds = [&](bool gathers) {
    return predicted(load_machine(words.at(0)), std::stoll(words.at(1)), std::stoll(words.at(2)),
                     std::stod(words.at(3)), gathers);
  };
  std::printf("{\"all_gather\": %g, \"reduce_scatter\": %g}\n", seconds(true), seconds(false));
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
