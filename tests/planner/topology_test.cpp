// Several GPUs, and the links between them.
#include "tests/fixtures.hpp"
#include "tests/planner/problems.hpp"

namespace shunt::test {
namespace {

constexpr std::array gpu_ids{"gpu:0", "gpu:1", "gpu:2", "gpu:3"};

/// The CPU and four GPUs. Results stay where they are computed.
struct Server : Machine {
  Server(const Expression& result, double peer_bytes_per_second)
      : Machine(result, {cpu, fast_gpu, fast_gpu, fast_gpu, fast_gpu}) {
    problem.host_cores = 64;
    problem.results_to_host = false;
    for (size_t gpu = 0; gpu < gpu_ids.size(); ++gpu) {
      problem.devices[gpu + 1].id = gpu_ids.at(gpu);
      problem.group.set(gpu + 1);
      for (const char* other : gpu_ids) {
        if (peer_bytes_per_second > 0) profiles[gpu + 1].peers[other] = {5e-6, peer_bytes_per_second};
      }
    }
  }

  void shard(const Expression& matrix, size_t axis) {
    const auto value = std::ranges::find(graph.values, matrix.node, &Value::node) - graph.values.begin();
    problem.locations.at(static_cast<size_t>(value)) = {
        .sharding = ShardSpec::of(axis == 0 ? matrix.shape[1] : 1, matrix.shape[axis], 4)};
  }
};

Plan plan_of_product(size_t left_axis, size_t right_axis, double peer_bytes_per_second,
                     int64_t side = 16384) {
  const Expression left = input({side, side});
  const Expression right = input({side, side});
  Server server(expression::matmul(left, right), peer_bytes_per_second);
  server.shard(left, left_axis);
  server.shard(right, right_axis);
  return make_plan(server.problem);
}

TEST(Shards, DecideTheScheduleOfAProduct) {
  const Plan gathering = plan_of_product(0, 1, 400e9);
  const Plan scattering = plan_of_product(1, 0, 400e9);
  EXPECT_EQ(gathering.steps.at(0).schedule, Schedule::all_gather);
  EXPECT_EQ(scattering.steps.at(0).schedule, Schedule::reduce_scatter);
  // 8.8 TFLOP at 200 TFLOP/s. A block's 1.3 ms on the link hide behind a stage's 11 ms.
  EXPECT_NEAR(gathering.seconds, 0.044, 0.001);
  EXPECT_NEAR(scattering.seconds, 0.046, 0.002);
}

TEST(Shards, TakeTheWayThroughTheHostOnlyIfThePeerLinkIsSlower) {
  const Seconds with_none = plan_of_product(0, 1, 0).seconds;
  EXPECT_GT(with_none, 2 * plan_of_product(0, 1, 400e9).seconds);
  EXPECT_EQ(plan_of_product(0, 1, 1e9).seconds, with_none);
}

TEST(Shards, StayWhereTheyAreThroughElementwiseWork) {
  const Expression x = input({8192, 8192});
  Server server(x * x, 0);
  server.shard(x, 0);
  const Plan plan = make_plan(server.problem);
  EXPECT_EQ(plan.steps.at(0).form, Form::sharded);
  EXPECT_LT(plan.seconds, 1e-3);  // one trip to the host would take 10 ms
}

TEST(PeerLinks, BringAnArrayToTheOnlyDeviceThatCanUseIt) {
  const auto seconds_with = [](double peer_bytes_per_second) {
    const Expression x = input({1 << 27});
    Server server(x * x, peer_bytes_per_second);
    server.move_inputs_to(1);
    server.problem.allowed = {DeviceSet().set(2)};
    return make_plan(server.problem).seconds;
  };
  EXPECT_NEAR(seconds_with(400e9), (1.07e9 / 400e9) + (2.15e9 / 3e12), 0.3e-3);
  EXPECT_GT(seconds_with(0), 2 * 1.07e9 / 50e9);
}

TEST(Devices, ShareTheBandwidthOfTheHostsMemory) {
  const auto seconds_with = [](double memory_bytes_per_second) {
    const Expression x = input({16384, 16384});
    Server server(x * x, 0);
    server.shard(x, 0);
    server.problem.results_to_host = true;
    server.problem.allowed = {server.problem.group};
    server.profiles[0].memory_bytes_per_second = memory_bytes_per_second;
    return make_plan(server.problem).seconds;
  };
  // Four links could bring the 2.1 GB down in 11 ms, but memory at 100 GB/s cannot take them in that time.
  EXPECT_LT(seconds_with(10e12), 0.013);
  EXPECT_GT(seconds_with(100e9), 0.021);
}

}  // namespace
}  // namespace shunt::test
