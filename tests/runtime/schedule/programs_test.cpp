// Programs with loops, those that stand in for a missing kernel, and small updates.
#include <thread>

#include "core/graph/map_call.hpp"
#include "core/operations/cholesky_batched.hpp"
#include "core/operations/solve_batched.hpp"
#include "core/program/tracer.hpp"
#include "runtime/inventory/selection.hpp"
#include "tests/machines.hpp"
#include "tests/runtime/mock_machine.hpp"

namespace shunt::test {
namespace {

using testing::Each;
using testing::ElementsAre;

/// Each element is doubled `rounds` times.
Expression doubled(const Expression& x, int32_t rounds) {
  Tracer tracer;
  const StepId value = tracer.variable(tracer.add(SHUNT_OP_INPUT, float64, 0));
  tracer.begin_loop(tracer.literal(int32, rounds));
  tracer.store(value, tracer.apply(SHUNT_OP_ADD, tracer.load(value), tracer.load(value)));
  tracer.end();
  const StepId result = tracer.load(value);
  return expression::map({std::move(tracer).finish({result})}, x.shape, {x.node}, {}).front();
}

TEST(Programs, APluginFromBeforeLoopsGetsOnlyThoseThatItKnows) {
  const Variable version("MOCK_VERSION", "0");
  Settings settings = mock_settings("mock");
  const std::string folder = scratch_folder();  // a copy is loaded anew
  std::filesystem::copy(settings.plugin_path, folder);
  settings.plugin_path = folder;
  Runtime runtime(settings);
  const std::vector<double> values{1, 3};
  EXPECT_THAT(read(runtime, doubled(borrowed(values, {2}), 4)), ElementsAre(16, 48));
  EXPECT_EQ(calls_on(runtime, "mock:0"), 0);
  EXPECT_THAT(read(runtime, borrowed(values, {2}) + number(1)), ElementsAre(2, 4));
  EXPECT_EQ(calls_on(runtime, "mock:0"), 1);
}

TEST(Programs, APluginFromBeforeNarrowIntegersIsNotShownThem) {
  const Variable version("MOCK_VERSION", "1");
  Settings settings = mock_settings("mock");
  const std::string folder = scratch_folder();
  std::filesystem::copy(settings.plugin_path, folder);
  settings.plugin_path = folder;
  Runtime runtime(settings);
  const std::vector<double> values{1, 300};
  const auto by_way_of = [&](DType dtype) {
    return read(runtime, expression::cast(expression::cast(borrowed(values, {2}), dtype), float64));
  };
  EXPECT_THAT(by_way_of(int8), ElementsAre(1, 44));
  EXPECT_THAT(by_way_of(uint8), ElementsAre(1, 44));
  EXPECT_THAT(by_way_of(int16), ElementsAre(1, 300));
  EXPECT_EQ(calls_on(runtime, "mock:0"), 0);
  EXPECT_THAT(by_way_of(int32), ElementsAre(1, 300));
  EXPECT_EQ(calls_on(runtime, "mock:0"), 1);
}

TEST(Programs, StandInForTheNamedOperationsThatADeviceLacks) {
  const Variable devices("MOCK_DEVICES", "fused");
  Runtime runtime(mock_settings("mock"));
  const std::vector<double> values{4, 2, 2, 10, 1, 2, 2, 8};
  const Expression batch = borrowed(values, {2, 2, 2});
  const auto complaint = [](int64_t /*matrix*/, int64_t /*info*/) { return std::string(); };
  EXPECT_THAT(read(runtime, expression::matmul(borrowed(values, {2, 2}), borrowed(values, {2, 3}))),
              ElementsAre(36, 10, 12, 108, 14, 24));
  EXPECT_THAT(read(runtime, expression::cholesky_batched(batch, complaint)),
              ElementsAre(2, 0, 1, 3, 1, 0, 2, 2));
  EXPECT_THAT(read(runtime, expression::solve_batched(batch, batch, complaint)),
              ElementsAre(1, 0, 0, 1, 1, 0, 0, 1));
  for (const char* name : {"gemm", "cholesky_batched", "solve_batched"})
    EXPECT_EQ(calls_on(runtime, "mock:0", name), 1) << name;
  EXPECT_EQ(calls_on(runtime, "cpu"), 0);
}

TEST(Programs, AreTimedIfTheyLoop) {
  Runtime runtime(mock_settings("cpu"));
  runtime.inventory().cpu().set_profile(std::make_shared<DeviceProfile>(profile_of({1e9, 1e3, 1e12})));
  const std::vector<double> values(1000, 0);
  const auto predicted_so_far = [&] {
    EXPECT_THAT(read(runtime, doubled(borrowed(values, {1000}), 100'000)), Each(0));
    return runtime.report().operations.at(0).predicted_seconds;
  };
  const double from_the_body = predicted_so_far();
  EXPECT_GT(from_the_body, 1e4);
  std::this_thread::sleep_for(std::chrono::milliseconds(60));  // until the plan is made again
  EXPECT_LT(predicted_so_far() - from_the_body, from_the_body / 100);
}

TEST(Programs, AreTimedOnTheCpuIfTheyAreLarge) {
  Runtime runtime(mock_settings("cpu"));
  runtime.inventory().cpu().set_profile(std::make_shared<DeviceProfile>(profile_of({1e9, 1e3, 1e12})));
  for (const int64_t count : {1 << 16, 1 << 18}) {
    const std::vector<double> values(count, 1);
    EXPECT_EQ(read(runtime, sum_over(borrowed(values, {count}), {0})).at(0), count);
    EXPECT_EQ(runtime.inventory().cpu().history().corrections()->size(), count >> 18);
  }
}

TEST(SmallUpdates, NeedNoSecondArrayUnlessTheFirstIsStillHeld) {
  constexpr int64_t count = 1 << 20;
  Runtime runtime(mock_settings("mock"));
  const auto updated = [](const Expression& x, int64_t at) {
    return expression::update(x, expression::constant(float64, {2}, {.real = 7}), {{1}, at});
  };
  const auto peak_in_arrays = [&] { return runtime.report().devices.at(0).peak_bytes / (8 * count); };
  Expression x = expression::cast(expression::positions({count}, {{1}}), float64);
  for (int64_t at = 0; at < 6; at += 2) {
    runtime.arrays().evaluate({&x.node, 1});
    x = updated(x, at);
  }
  runtime.arrays().evaluate({&x.node, 1});
  EXPECT_EQ(peak_in_arrays(), 1);
  const Expression later = updated(x, 6);
  runtime.arrays().evaluate({&later.node, 1});
  EXPECT_EQ(peak_in_arrays(), 2);
  EXPECT_THAT(std::span<const double>(read(runtime, x)).first(8), ElementsAre(7, 7, 7, 7, 7, 7, 6, 7));
  EXPECT_THAT(std::span<const double>(read(runtime, later)).first(9), ElementsAre(7, 7, 7, 7, 7, 7, 7, 7, 8));
}

TEST(SmallUpdates, KeepNoCopyForEachStepThatReadsTheOldArray) {
  constexpr int64_t count = 1 << 20;
  for (const bool reads_all : {false, true}) {
    Runtime runtime(mock_settings("mock"));
    Expression x = expression::cast(expression::positions({count}, {{1}}), float64);
    runtime.arrays().evaluate({&x.node, 1});
    Expression total = number(0);
    for (int64_t at = 0; at < 30; ++at) {
      total = total + (reads_all ? sum_over(x + x, {0}) : expression::view(x, {}, {{}, 29}));
      x = expression::update(x, expression::constant(float64, {1}, {.real = 0}), {{1}, 29 - at});
    }
    runtime.arrays().evaluate(reads_all ? std::array{total.node, x.node} : std::array{x.node, total.node});
    EXPECT_LE(runtime.report().devices.at(0).peak_bytes / (8 * count), reads_all ? 12 : 2);
    EXPECT_EQ(read(runtime, total).at(0), reads_all ? (30 * count * (count - 1)) - 17'110 : 29);
  }
}

}  // namespace
}  // namespace shunt::test
