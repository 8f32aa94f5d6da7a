// The decisions here follow from made-up profiles, not from the clock.
#include <thread>

#include "planner/cost_model.hpp"
#include "runtime/inventory/selection.hpp"
#include "tests/machines.hpp"
#include "tests/runtime/mock_machine.hpp"

namespace shunt::test {
namespace {

using testing::Contains;
using testing::Field;
using testing::HasSubstr;

auto has_reason(const std::string& text) {
  return Contains(Field(&Report::Operation::reason, HasSubstr(text)));
}

/// One pass of `work` takes the CPU 100 s, and the mock next to nothing.
class Placing : public testing::Test {
 protected:
  static constexpr int64_t count = 30'000;

  void describe_machine(Seconds start, double link_bytes = 1e12) {
    runtime.inventory().platforms().at(1)->discover();
    runtime.inventory().cpu().set_profile(
        std::make_shared<DeviceProfile>(profile_of({1e9, 41.0 * count / 100, 1e12})));
    mock().set_profile(std::make_shared<DeviceProfile>(profile_of({1e15, 1e15, 1e15, link_bytes, start})));
  }

  Device& mock() { return *runtime.inventory().devices().at(1); }
  void work() { EXPECT_EQ(read(runtime, apply(SHUNT_OP_ERF, {borrowed(values, {count})})).at(0), 1); }

  std::vector<double> values = std::vector<double>(count, 100);
  Runtime runtime{mock_settings()};
};

TEST_F(Placing, WaitsForAStartThatOneCallPaysFor) {
  describe_machine(60);
  work();
  EXPECT_EQ(calls_on(runtime, "mock:0"), 1);
  EXPECT_THAT(runtime.report().operations, has_reason("x faster than cpu"));
  EXPECT_EQ(runtime.report().devices.at(0).kernels_compiled, 1);
}

TEST_F(Placing, ClaimsNoMoreThanTheFallbacksBestTimeWouldSave) {
  constexpr int64_t side = 300;
  describe_machine(0);
  const std::vector<double> ones(side * side, 1);
  const auto product = [&] {
    return expression::matmul(borrowed(ones, {side, side}), borrowed(ones, {side, side}));
  };
  const KernelGraph graph = kernels_of(product());
  Device& cpu = runtime.inventory().cpu();
  cpu.set_profile(std::make_shared<DeviceProfile>(profile_of({1e5, 1e5, 1e12})));
  const Seconds modelled = compute_time(*cpu.profile(), graph, graph.kernels[0]).value_or(0);
  cpu.history().observe(graph.kernels[0], modelled, 100);
  for (int call = 0; call < 9; ++call) cpu.history().observe(graph.kernels[0], modelled, 1000);
  EXPECT_EQ(read(runtime, product()).at(0), side);
  const Report::Operation row = runtime.report().operations.at(0);
  EXPECT_THAT(row.reason, testing::EndsWith("x faster than cpu"));
  EXPECT_NEAR(row.seconds + row.saved_seconds, 100, 1e-3);
}

TEST_F(Placing, StartsNoDeviceWhoseEndWouldTakeWhatItSaves) {
  describe_machine(90);
  work();
  EXPECT_THAT(runtime.report().operations, has_reason("too little work so far to pay for starting mock:0"));
}

TEST_F(Placing, RentsUntilTheMissedSavingsCoverTheStartAndThenStartsInTheBackground) {
  describe_machine(220);
  for (int call = 0; call < 3; ++call) work();
  EXPECT_FALSE(mock().running());
  EXPECT_THAT(runtime.report().operations, has_reason("too little work so far to pay for starting mock:0"));

  work();
  EXPECT_EQ(calls_on(runtime, "cpu"), 4);
  EXPECT_THAT(runtime.report().operations, has_reason("mock:0 was getting ready"));
  while (runtime.report().devices.empty()) std::this_thread::yield();  // until the kernel is compiled
  work();
  EXPECT_EQ(calls_on(runtime, "mock:0"), 1);
}

TEST_F(Placing, MovesAnArrayThatALoopReusesOnceTheMissedSavingsCoverItsUpload) {
  constexpr int64_t many = 1 << 17;  // a pass takes the CPU 437 s, and its upload 1,500 s
  describe_machine(0.001, 8.0 * many / 1500);
  const std::vector<double> data(many, 100);
  const auto pass_over = [&](const Expression& x) {
    EXPECT_EQ(read(runtime, sum_over(apply(SHUNT_OP_ERF, {x}), {0})).at(0), many);
  };
  for (int call = 0; call < 9; ++call) {
    const Expression used_once = borrowed(data, {many});
    pass_over(used_once);
  }
  const Expression reused = borrowed(data, {many});
  for (int call = 0; call < 3; ++call) pass_over(reused);
  EXPECT_FALSE(mock().running());
  for (int call = 0; call < 5; ++call) pass_over(reused);
  EXPECT_EQ(calls_on(runtime, "mock:0"), 5);
  EXPECT_EQ(runtime.report().devices.at(0).bytes_in, 8 * many);
}

TEST_F(Placing, MovesALoopThatMakesANewArrayInEachStep) {
  constexpr int64_t many = 1 << 17;  // a step takes the CPU 437 s, and an upload 1,500 s
  describe_machine(0.001, 8.0 * many / 1500);
  const std::vector<double> data(many, 100);
  Expression x = borrowed(data, {many});
  for (int step = 0; step < 10; ++step) {
    x = apply(SHUNT_OP_ERF, {x});
    runtime.arrays().evaluate({&x.node, 1});
  }
  EXPECT_THAT(calls_on(runtime, "mock:0"), testing::AllOf(testing::Ge(5), testing::Le(7)));
  EXPECT_EQ(runtime.report().devices.at(0).bytes_in, 8 * many);
}

TEST(LoopHistory, GivesWhatFollowedInTheLatestRun) {
  const std::string folder = scratch_folder();
  const auto run = [&](int steps, int64_t elements = 1 << 20) {
    const KernelGraph graph = kernels_of(input({elements}) * number(2));
    LoopHistory history;
    const int to_come = history.count(graph, folder);
    for (int step = 1; step < steps; ++step) EXPECT_EQ(history.count(graph, folder), 0);
    return to_come;
  };
  EXPECT_EQ(run(300), 0);
  EXPECT_EQ(run(300, 1 << 21), 0);
  EXPECT_THAT(run(1), testing::AllOf(testing::Ge(200), testing::Lt(300)));
  EXPECT_EQ(run(1), 0);
  std::ofstream(folder + "/loops") << "damaged";
  EXPECT_EQ(run(1, 1 << 21), 0);
}

TEST_F(Placing, CountsTheUploadOfAnArrayAtItsFirstUse) {
  constexpr int64_t many = 1 << 17;  // a pass takes the CPU 437 s, and its upload 100 s
  describe_machine(0.001, 8.0 * many / 100);
  const std::vector<double> data(many, 100);
  const Expression x = borrowed(data, {many});
  EXPECT_EQ(read(runtime, sum_over(apply(SHUNT_OP_ERF, {x}), {0})).at(0), many);
  EXPECT_EQ(calls_on(runtime, "mock:0"), 1);
  EXPECT_NEAR(runtime.report().operations.at(0).predicted_seconds, 100, 1);
}

TEST_F(Placing, LeavesADeviceThatHasBecomeSlowAndComesBackWhenItIsFastAgain) {
  constexpr int64_t many = 1 << 18;  // the model gives the CPU 874 s, and the mock 87 s
  describe_machine(0.001);
  mock().set_profile(std::make_shared<DeviceProfile>(profile_of({1e15, 41.0 * count / 10, 1e15, 1e12})));
  runtime.inventory().cpu().history().distrust_model();
  const std::vector<double> data(many, 100);
  const auto formula = [&] { return apply(SHUNT_OP_ERF, {borrowed(data, {many})}); };
  const Kernel kernel = kernels_of(formula()).kernels.at(0);
  const auto runs_on_the_mock = [&] {
    runtime.inventory().cpu().history().forget();  // it is really far faster than its made-up profile
    const uint64_t before = calls_on(runtime, "mock:0");
    read(runtime, formula());
    return calls_on(runtime, "mock:0") > before;
  };
  const auto seem_slow = [&](int times) {
    mock().history().forget();
    for (int time = 0; time < times; ++time) mock().history().observe(kernel, 87, 2000);
    // With many cores, even a slow device would be worth a share.
    mock().history().observe(kernel, 600, 1e6, Form::split);
    runtime.configure(runtime.settings());
  };
  seem_slow(3);
  EXPECT_TRUE(runs_on_the_mock());
  seem_slow(20);
  int calls_offloaded = 0;
  while (calls_offloaded < 20 && !runs_on_the_mock()) ++calls_offloaded;
  // It waits until it has spent eight times the 1,126 s that a try could lose.
  EXPECT_EQ(calls_offloaded, 10);
  EXPECT_THAT(runtime.report().operations, has_reason("to check its speed again"));
  for (int call = 0; call < 3; ++call) EXPECT_TRUE(runs_on_the_mock());
}

TEST_F(Placing, TriesASlowDeviceNoSoonerForAGraphOfManyKernels) {
  constexpr int64_t side = 16;  // the model gives each product 100 s on the CPU, and 10 s on the mock
  constexpr double flops = 2.0 * side * side * side;
  describe_machine(0.001);
  Device& cpu = runtime.inventory().cpu();
  cpu.set_profile(std::make_shared<DeviceProfile>(profile_of({flops / 100, 1e15, 1e12})));
  mock().set_profile(std::make_shared<DeviceProfile>(profile_of({flops / 10, 1e15, 1e15, 1e12})));
  const std::vector<double> zeros(side * side);
  const auto products = [&] {
    Expression all = borrowed(zeros, {side, side});
    for (int step = 0; step < 20; ++step) all = expression::matmul(all, borrowed(zeros, {side, side}));
    return all;
  };
  const Kernel kernel = kernels_of(products()).kernels.at(0);
  for (int time = 0; time < 40; ++time) mock().history().observe(kernel, 10, 195);
  int calls = 0;
  for (; calls < 20 && calls_on(runtime, "mock:0") == 0; ++calls) {
    cpu.history().forget();  // it is really far faster than its made-up profile
    read(runtime, products());
  }
  // A try could lose 20 times 95 s, and eight times that has been spent by the eighth call of 2,000 s.
  EXPECT_EQ(calls, 8);
  EXPECT_THAT(runtime.report().operations, has_reason("to check its speed again"));
}

TEST_F(Placing, NeitherRentsNorLearnsIfRunsAreToAgree) {
  Settings settings = runtime.settings();
  settings.reproducible = "1";
  runtime.configure(settings);
  describe_machine(1e6);
  values.resize(1 << 18, 100);
  const Expression result = apply(SHUNT_OP_ERF, {borrowed(values, {1 << 18})});
  for (int time = 0; time < 40; ++time) mock().history().observe(kernels_of(result).kernels.at(0), 1e-4, 1e9);
  const std::shared_ptr<const Corrections> before = mock().history().corrections();
  EXPECT_EQ(read(runtime, result).at(0), 1);
  EXPECT_EQ(calls_on(runtime, "mock:0"), 1);
  EXPECT_EQ(mock().history().corrections(), before);
}

TEST_F(Placing, NeverStartsADeviceBehindASlowBus) {
  describe_machine(0.001, 1000);
  for (int call = 0; call < 3; ++call) work();
  EXPECT_FALSE(mock().running());
  EXPECT_THAT(runtime.report().operations,
              has_reason("mock:0 would not be clearly faster, transfers included"));
}

TEST_F(Placing, GoesOnWhenTheDeviceThatItWaitedForFails) {
  const Variable fail_at("MOCK_FAIL_AT", "1");
  describe_machine(1);
  work();
  EXPECT_EQ(calls_on(runtime, "cpu"), 1);
  EXPECT_THAT(runtime.report().failovers.at(0).reason, HasSubstr("told to fail"));
}

TEST(Selection, LoadsNoPluginForTinyWork) {
  const std::vector<double> values{1, 2, 3};
  Runtime runtime({.cache_dir = scratch_folder()});
  EXPECT_EQ(read(runtime, sum_over(borrowed(values, {3}), {0})).at(0), 6);
  EXPECT_FALSE(runtime.inventory().is_loaded());
}

TEST(Selection, CountsOnePhysicalDeviceOnce) {
  const Variable devices("MOCK_DEVICES", "gemm,gemm,gemm");
  Runtime runtime(mock_settings());
  Inventory& inventory = runtime.inventory();
  inventory.platforms().at(1)->discover();
  const std::vector<Device*> mocks = inventory.platforms().at(1)->devices();
  mocks[0]->set_facts({.address = "0000:01:00"});
  mocks[1]->set_facts({.address = "0000:01:00", .flags = SHUNT_DEVICE_PORTABLE_API});
  mocks[2]->set_facts({.flags = SHUNT_DEVICE_PORTABLE_API | SHUNT_DEVICE_IS_HOST_CPU});
  const auto why = [&](const Settings& settings, size_t index) {
    return why_unused(inventory, parse_settings(settings), *mocks[index]);
  };
  EXPECT_EQ(why({}, 0), "");
  EXPECT_THAT(why({}, 1), HasSubstr("the same card as mock:0"));
  EXPECT_THAT(why({}, 2), HasSubstr("the host's CPU"));
  EXPECT_EQ(why({.devices = "mock:1"}, 1), "");
  EXPECT_EQ(why({.force = "mock:1"}, 1), "");
  EXPECT_EQ(why({.devices = "cpu,mock"}, 2), "");
}

TEST(Selection, NamesTheSettingThatHasAWrongDevice) {
  const auto runtime_with = [](const std::string& devices, const std::string& force) {
    Settings settings = mock_settings(force);
    settings.devices = devices;
    return Runtime(settings);
  };
  EXPECT_ERROR(runtime_with("cpu,tpu", ""),
               "SHUNT_DEVICES=\"cpu,tpu\": unknown device \"tpu\". The kinds of device are cpu, mock");
  EXPECT_ERROR(runtime_with("", "mock:3"), "SHUNT_FORCE=\"mock:3\": there is no mock:3");
  EXPECT_ERROR(runtime_with("cpu", "mock"), "SHUNT_DEVICES=\"cpu\" leaves mock:0 out");
  const Variable no_driver("MOCK_NO_DRIVER", "1");
  EXPECT_ERROR(runtime_with("", "mock"), "mock cannot be used: the mock has no driver");
  EXPECT_NO_THROW(runtime_with("cpu,mock:0", ""));
}

TEST(Selection, KeepsArraysOffTheCpuIfItIsLeftOut) {
  const std::vector<double> values{1, 2, 3};
  Settings settings = mock_settings();
  settings.devices = "mock";
  Runtime runtime(settings);
  EXPECT_EQ(read(runtime, sum_over(borrowed(values, {3}), {0})).at(0), 6);
  EXPECT_EQ(calls_on(runtime, "mock:0"), 1);
}

}  // namespace
}  // namespace shunt::test
