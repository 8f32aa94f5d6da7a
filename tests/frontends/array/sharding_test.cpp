// Arrays that lie in shards. The numbers are whole, so any order of adding gives the same.
#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using testing::HasSubstr;

/// Three mocks with a peer link, two devices of PoCL with none, and a card as two devices and as four.
std::vector<std::string> device_groups() {
  setenv("POCL_DEVICES", "pthread pthread", 0);
  setenv("MOCK_DEVICES", "all,all,all", 1);
  setenv("MOCK_PEERS", "a wire", 1);
  configure({.plugin_path = programs_folder() / "mock",
             .cache_dir = std::getenv("SHUNT_CACHE_DIR"),
             .log = "error",
             .plugin_options = "cuda.devices_per_card=4"});
  std::vector<std::string> found;
  for (const std::string group :
       {"mock:0,mock:1,mock:2", "opencl:0,opencl:1", "cuda:0,cuda:1", "cuda:0,cuda:1,cuda:2,cuda:3"}) {
    if (std::ranges::count(device_ids(), group.substr(group.rfind(',') + 1)) > 0) found.push_back(group);
  }
  return found;
}

class Sharded : public testing::TestWithParam<std::string> {
 protected:
  static Array whole(const Shape& shape, unsigned seed = 1, DType dtype = float64) {
    Array x = astype(
        asarray(random_values<int>(static_cast<size_t>(zeros(shape).size()), -9, 9, seed), shape), dtype);
    const Placement on("cpu");
    eval(x);
    return x;
  }

  static std::vector<double> on_the_cpu(const Array& x) {
    const Placement on("cpu");
    return astype(x, float64).to_vector<double>();
  }

  static uint64_t total(uint64_t Report::Device::* field) {
    uint64_t sum = 0;
    for (const Report::Device& device : report().devices) sum += device.*field;
    return sum;
  }
  static uint64_t host_traffic() {
    return total(&Report::Device::bytes_in) + total(&Report::Device::bytes_out);
  }

  static uint64_t calls_with(const std::string& reason) {
    uint64_t calls = 0;
    for (const Report::Operation& row : report().operations)
      calls += row.reason.find(reason) != std::string::npos ? row.calls : 0;
    return calls;
  }

  static int64_t axis_of(const Array& x) { return sharding_of(x).value_or(Sharding{}).axis.value_or(-1); }

  void TearDown() override { EXPECT_THAT(report().failovers, testing::IsEmpty()); }

  Placement placement{GetParam()};
  uint64_t ranks = static_cast<uint64_t>(std::ranges::count(GetParam(), ':'));
  bool is_opencl = GetParam().starts_with("opencl");
};
INSTANTIATE_TEST_SUITE_P(DeviceGroups, Sharded, testing::ValuesIn(device_groups()));

TEST_P(Sharded, ArraysComeBackAsTheyWereFromAnyAxis) {
  const Array x = whole({7, 13, 5});
  Array again = x;
  for (const int64_t axis : {0, 2, 1}) {
    again = shard(again, axis);
    EXPECT_EQ(axis_of(again), axis);
    EXPECT_EQ(sharding_of(again).value_or(Sharding{}).devices.size(), ranks);
    EXPECT_TRUE(again.to_vector<double>() == x.to_vector<double>());
  }
  EXPECT_FALSE(sharding_of(x));
}

TEST_P(Sharded, WorkWhoseShardsDoNotFitStreamsThroughTheDevices) {
  const Array start = whole({1200, 1000});
  const std::vector<double> expected = on_the_cpu((start * 2) + 1);
  const Array x = shard(start, 0);
  const Settings usual = settings();
  Settings tight = usual;
  tight.memory_limit = "3M";
  configure(tight);
  const uint64_t on_cpu = kernels_run("cpu");
  const uint64_t in_splits = calls_with("split over");
  EXPECT_TRUE(((x * 2) + 1).to_vector<double>() == expected);
  configure(usual);
  EXPECT_EQ(kernels_run("cpu"), on_cpu);
  EXPECT_GT(calls_with("split over"), in_splits);
}

TEST_P(Sharded, ArraysStaySoFromOneOperationToTheNext) {
  const Array start = whole({101, 67});
  const auto step = [](const Array& x) { return where(x > 0, x - 3, x + 5) + max(x, 1, true); };
  Array x = shard(start);
  Array expected = start;
  const uint64_t before = host_traffic();
  const uint64_t checkpoints = total(&Report::Device::checkpoints);
  for (int round = 0; round < 3; ++round) {
    x = step(x);
    eval(x);
    EXPECT_EQ(axis_of(x), 0);
    expected = step(expected);
  }
  EXPECT_TRUE(host_traffic() == before || total(&Report::Device::checkpoints) > checkpoints);
  EXPECT_TRUE(x.to_vector<double>() == on_the_cpu(expected));
}

TEST_P(Sharded, ProductsFollowTheScheduleThatSuitsTheirOperands) {
  for (const auto [rows, inner, columns] : {std::array{48, 24, 36}, {101, 67, 53}, {4, 5, 4}}) {
    const Array a = whole({rows, inner});
    const Array b = whole({inner, columns}, 2);
    const std::vector<double> expected = on_the_cpu(matmul(a, b));
    for (const bool gathers : {true, false}) {
      const std::string schedule = gathers ? "all-gather + GEMM" : "GEMM + reduce-scatter";
      SCOPED_TRACE(schedule + " of " + std::to_string(rows));
      const Array product = matmul(shard(a, gathers ? 0 : 1), shard(b, gathers ? 1 : 0));
      EXPECT_THAT(explain(product).text, HasSubstr(schedule));
      const uint64_t calls = calls_with(schedule);
      const uint64_t from_peers = total(&Report::Device::bytes_from_peers);
      eval(product);
      EXPECT_EQ(calls_with(schedule), calls + ranks);
      EXPECT_EQ(axis_of(product), gathers ? 1 : 0);
      // Each block passes every link of the ring but one.
      EXPECT_EQ(total(&Report::Device::bytes_from_peers) - from_peers,
                is_opencl ? 0 : (ranks - 1) * rows * (gathers ? inner : columns) * sizeof(double));
      EXPECT_TRUE(product.to_vector<double>() == expected);
    }
  }
}

TEST_P(Sharded, SixteenBitProductsAreRoundedOnce) {
  const Array a = whole({19, 1201}, 1, bfloat16);
  const Array b = whole({1201, 17}, 2, bfloat16);
  const std::vector<double> exact = on_the_cpu(matmul(astype(a, float64), astype(b, float64)));
  for (const int64_t axis : {0, 1}) {
    const Array product = matmul(shard(a, axis), shard(b, 1 - axis));
    EXPECT_TRUE(has_elements<BFloat16>(product, [&](size_t i) { return exact[i]; }));
  }
  EXPECT_TRUE(has_elements<float>(matmul_wide(shard(a, 1), shard(b, 0)), [&](size_t i) { return exact[i]; }));
}

TEST_P(Sharded, AnyWorkGivesWhatItDoesOnWholeArrays) {
  using Formula = Array (*)(const Array& x, const Array& y);
  const std::vector<Formula> formulas{
      [](const Array& x, const Array& y) { return (x * y) + arange(x.shape()[2]); },
      [](const Array& x, const Array& y) { return sum(x * y, 1) + sum(x); },
      [](const Array& x, const Array& y) { return argmax(x, 0) + argmin(y); },
      [](const Array& x, const Array& y) { return matmul(x, matrix_transpose(y)); },
      [](const Array& x, const Array& y) { return matmul(matrix_transpose(x), y); },
      [](const Array& x, const Array& y) { return matmul(x, matrix_transpose(y[1])); },
      [](const Array& x, const Array& y) { return matmul(reshape(x, {-1, x.shape()[2]}), y[{0, 0}]); },
      [](const Array& x, const Array& y) { return flip(x, 1)[Slice{1}] - roll(y, 2, 2)[Slice{0, -1}]; },
      [](const Array& x, const Array& y) { return topk(x, 2).indices + topk(y, 2).values; },
      [](const Array& x, const Array& y) { return topk(reshape(x + y, {-1}), 3).indices; },
      [](const Array& x, const Array& y) { return update(concat({x, y}, 1), 0, 7); },
      [](const Array& x, const Array& y) {
        return take(cumulative_sum(x, 1), astype(abs(y[{0, 0}]), int64));
      },
      [](const Array& x, const Array& y) {
        return matmul(astype(x[0], int32), matrix_transpose(astype(y[0], int32)));
      },
  };
  // PoCL takes long to compile a kernel for each way of cutting.
  const std::vector<Shape> shapes =
      is_opencl || is_sanitized ? std::vector<Shape>{{5, 13, 11}}
                                : std::vector<Shape>{{5, 13, 11}, {12, 12, 12}, {3, 4, 50}, {2, 40, 3}};
  for (const Shape& shape : shapes) {
    const Array x = whole(shape);
    const Array y = whole(shape, 2);
    for (size_t i = 0; i < formulas.size(); ++i) {
      const std::vector<double> expected = on_the_cpu(formulas[i](x, y));
      for (int64_t axes = 0; axes < 12; ++axes) {
        if (is_opencl && axes != static_cast<int64_t>(i % 12)) continue;
        const Array found = formulas[i](shard(x, axes % 3), axes < 9 ? shard(y, axes / 3) : y);
        eval(found);
        ASSERT_TRUE(on_the_cpu(found) == expected)
            << "formula " << i << ", " << to_string(shape) << ", axes " << axes;
      }
    }
  }
}

TEST_P(Sharded, AMistakeInOneShardIsReported) {
  const Array table = asarray({5.0, 6.0, 7.0});
  const Array indices = shard(arange(100) / 99 == 1) * 3;
  EXPECT_ERROR(eval(map([&](auto i) { return table[i]; }, indices)), "3 is out of range");
}

TEST(Sharding, LeavesAnArrayWholeWithOneDeviceAndRefusesWhatIsNotThere) {
  // Measuring them would let noise choose between the links in the other tests.
  const Placement unmeasured("mock");
  const Array x = ones({8, 8});
  EXPECT_FALSE(sharding_of(shard(x, 0, "cpu")));
  EXPECT_FALSE(sharding_of(shard(x, 0, "mock:1")));
  EXPECT_THAT(sharding_of(shard(ones({2, 8}), 0, "mock")).value_or(Sharding{}).devices,
              testing::ElementsAre("mock:0", "mock:1"));
  EXPECT_ERROR(shard(x, 2), "shard: axis 2 is out of range");
  EXPECT_ERROR(shard(x, 0, "mock:0,mock:7"), "mock:7");
}

}  // namespace
}  // namespace shunt::test
