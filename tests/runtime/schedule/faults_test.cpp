// Each kind of fault, in each call that a piece of work makes to its device.
#include <dlfcn.h>

#include <numeric>

#include "tests/plugins/faults.hpp"
#include "tests/runtime/update.hpp"

namespace shunt::test {
namespace {

Faults& faults() {
  static void* const plugin = dlopen((programs_folder() / "faulty/libshunt_faulty.so").c_str(), RTLD_NOW);
  return *reinterpret_cast<decltype(&faults_of_the_plugin)>(dlsym(plugin, "faults_of_the_plugin"))();
}

Settings faulty_settings(const std::string& force = "faulty") {
  Settings settings = mock_settings(force);
  settings.devices = "cpu,faulty";
  settings.plugin_path = programs_folder() / "faulty";
  return settings;
}

/// Its result is in memory of the user's, which outlives the call.
struct Work {
  const char* name;
  const char* force;
  std::vector<double> (*run)(Runtime& runtime);
  std::vector<double> (*expected)();
};

const Update& update() {
  static const Update made;
  return made;
}

constexpr int64_t order = 40;

/// L L', where L has ones on and below its diagonal. The upper triangle must stay as it is.
std::vector<double> cholesky_matrix(bool is_factored) {
  std::vector<double> a(order * order, -7);
  for (int64_t column = 0; column < order; ++column)
    std::fill(&a[(column * order) + column], &a[column * order] + order, is_factored ? 1 : column + 1);
  return a;
}

std::vector<double> factor_in_place(Runtime& runtime) {
  std::vector<double> a = cholesky_matrix(false);
  int32_t info = -1;
  KernelGraph graph = graph_of({&routine_named("potrf"), float64, "L", order, order, order});
  const std::vector<Output>& outputs = graph.kernels[0].outputs;
  graph.values[outputs[0].updates.value_or(0)].storage = Storage::on_host(HostCopy::of_user(a.data()));
  runtime.run_call(graph, {runtime.inventory().cpu(),
                           {{outputs[0].value, HostCopy::of_user(a.data())},
                            {outputs[1].value, HostCopy::of_user(&info)}}});
  EXPECT_EQ(info, 0);
  return a;
}

const std::vector<double>& terms() {
  static const std::vector<double> values = whole_numbers(300'000);
  return values;
}

constexpr int steps = 3;

/// x = x m + x, with one element then replaced in place. A total of all the x is kept beside it.
std::vector<double> loop_on_the_device(Runtime& runtime) {
  static const std::vector<double> start = whole_numbers(9, 1);
  static const std::vector<double> factor = whole_numbers(9, 2);
  const Expression m = borrowed(factor, {3, 3});
  Expression x = borrowed(start, {3, 3});
  Expression total = x;
  for (int step = 0; step < steps; ++step) {
    x = expression::matmul(x, m) + x;
    total = total + x;
    runtime.arrays().evaluate(std::array{x.node, total.node});
    x = expression::update(x, number(step), {{}, step});
    runtime.arrays().evaluate({&x.node, 1});
  }
  std::vector<double> both = read(runtime, total);
  std::ranges::copy(read(runtime, x), std::back_inserter(both));
  return both;
}

std::vector<double> plain_loop() {
  std::vector<double> x = whole_numbers(9, 1);
  const std::vector<double> m = whole_numbers(9, 2);
  std::vector<double> total = x;
  for (int step = 0; step < steps; ++step) {
    const std::vector<double> old = x;
    for (int i = 0; i < 27; ++i) x[i / 3] += old[(i / 9 * 3) + (i % 3)] * m[(i % 3 * 3) + (i / 3 % 3)];
    std::ranges::transform(total, x, total.begin(), std::plus{});
    x[step] = step;
  }
  total.insert(total.end(), x.begin(), x.end());
  return total;
}

constexpr Work works[]{
    {"pipelined_gemm", "faulty", [](Runtime& runtime) { return update().run_on(runtime); },
     [] { return update().expected; }},
    {"factorisation", "faulty", factor_in_place, [] { return cholesky_matrix(true); }},
    {"split_reduction", "cpu,faulty",
     [](Runtime& runtime) { return read(runtime, sum_over(borrowed(terms(), {std::ssize(terms())}), {0})); },
     [] { return std::vector{std::accumulate(terms().begin(), terms().end(), 0.0)}; }},
    {"loop", "faulty", loop_on_the_device, plain_loop},
};

class EveryCall : public testing::TestWithParam<std::tuple<Work, Fault>> {};

TEST_P(EveryCall, EndsWithTheRightAnswerAndNoLeak) {
  const auto [work, fault] = GetParam();
  const std::vector<double> expected = work.expected();
  const bool is_silent = fault == Fault::hang || fault == Fault::silence;
  const Settings settings = faulty_settings(work.force);
  int calls = 0;
  {
    Runtime runtime(settings);
    faults().arm(Fault::none, 0);
    ASSERT_TRUE(work.run(runtime) == expected);
    calls = faults().calls;
  }
  int noticed = 0;
  const int stride = expected.size() > 10'000 && is_sanitized ? 5 : 1;
  for (int call = 1; call <= calls; call += stride) {
    SCOPED_TRACE("the fault is in call " + std::to_string(call));
    Runtime runtime(settings);
    Device& device = *runtime.inventory().devices().at(1);
    runtime.inventory().platform_of(device).discover();
    // A call that is only slow may time out too, which is no less of a test.
    if (is_silent) watchdog::set_timeout(0.015);
    faults().arm(fault, call);
    const std::vector<double> result = work.run(runtime);
    EXPECT_TRUE(result == expected);
    noticed += runtime.report().failovers.empty() ? 0 : 1;
    EXPECT_EQ(faults().calls_after_failure, 0);
    if (fault == Fault::failure || fault == Fault::out_of_memory) {
      EXPECT_EQ(device.lost(), fault == Fault::failure && faults().has_struck);
    }

    // What was held up is now done, as the device is reset.
    watchdog::set_timeout(600);
    faults().wake();
    runtime.reset_device("faulty");
    EXPECT_TRUE(result == expected);
    EXPECT_FALSE(device.lost());
    device.stop(true);
    // A device that opened too late closes by itself.
    for (int wait = 0; faults().live_handles != 0 && wait < 10'000; ++wait)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    ASSERT_EQ(faults().live_handles, 0);
  }
  EXPECT_GT(noticed * stride, 10);
}

std::string name_of_test(const testing::TestParamInfo<EveryCall::ParamType>& test) {
  constexpr std::array names{"", "failure", "hang", "silence", "out_of_memory", "no_more_memory"};
  return std::string(std::get<0>(test.param).name) + "_" +
         names.at(static_cast<size_t>(std::get<1>(test.param)));
}

INSTANTIATE_TEST_SUITE_P(Faults, EveryCall,
                         testing::Combine(testing::ValuesIn(works),
                                          testing::Values(Fault::failure, Fault::hang, Fault::silence,
                                                          Fault::out_of_memory, Fault::no_more_memory)),
                         name_of_test);

TEST(LostDevice, GetsNoCallUntilItIsResetAndThenWorksAgain) {
  Runtime runtime(faulty_settings());
  faults().arm(Fault::failure, 30);
  for (int time = 0; time < 2; ++time) EXPECT_EQ(loop_on_the_device(runtime), plain_loop());
  EXPECT_EQ(faults().calls, 30);
  EXPECT_THAT(runtime.report().failovers, testing::SizeIs(1));
  EXPECT_ERROR(runtime.reset_device("faulty:0"), "faulty:0 would not start again: it was told to fail");

  faults().wake();
  runtime.reset_device("faulty:0");
  const uint64_t on_the_cpu = calls_on(runtime, "cpu");
  EXPECT_EQ(loop_on_the_device(runtime), plain_loop());
  EXPECT_EQ(calls_on(runtime, "cpu"), on_the_cpu);
}

TEST(LostDevice, ThatIsStillInACallKeepsItsMemoryWhenItIsReset) {
  Settings settings = faulty_settings();
  Runtime runtime(settings);
  EXPECT_EQ(factor_in_place(runtime), cholesky_matrix(true));
  const int handles = faults().live_handles;
  settings.timeout = "0.05";
  runtime.configure(settings);
  faults().arm(Fault::hang, 1);
  EXPECT_EQ(factor_in_place(runtime), cholesky_matrix(true));
  EXPECT_THAT(runtime.report().failovers.at(0).reason, testing::HasSubstr("silent for 0.05 s"));
  runtime.inventory().devices().at(1)->stop(true);
  EXPECT_EQ(faults().live_handles, handles);
  faults().wake();
  faults().live_handles = 0;
}

TEST(BusyDevice, IsNotSilentWhileItsKernelsKeepEnding) {
  const Variable slow("MOCK_KERNEL_MS", "100");
  Settings settings = faulty_settings();
  settings.timeout = "2";
  Runtime runtime(settings);
  const std::vector<double> shear{1, 1, 0, 1};
  const Expression factor = borrowed(shear, {2, 2});
  Expression x = factor;
  for (int i = 0; i < 30; ++i) x = expression::matmul(x, factor);
  EXPECT_THAT(read(runtime, x), testing::ElementsAre(1, 31, 0, 1));
  EXPECT_EQ(calls_on(runtime, "faulty:0"), 30);
}

TEST(SilentDriver, IsPassedOverAndMayBeTriedAgain) {
  Settings settings = faulty_settings("");
  settings.timeout = "0.05";
  Runtime runtime(settings);
  faults().arm(Fault::hang, 1);
  runtime.inventory().platforms().at(1)->discover();
  EXPECT_THAT(runtime.inventory().rejected().at(0).reason, testing::HasSubstr("silent"));
  faults().wake();
  watchdog::set_timeout(600);
  runtime.reset_device("faulty");
  EXPECT_TRUE(runtime.inventory().devices().at(1)->running());
}

TEST(Reset, NamesADeviceThatIsNotThere) {
  Runtime runtime(faulty_settings(""));
  EXPECT_ERROR(runtime.reset_device(""), "needs a device");
  EXPECT_ERROR(runtime.reset_device("fauly"), "unknown device \"fauly\"");
  EXPECT_ERROR(runtime.reset_device("faulty:1"), "there is no faulty:1");
}

TEST(Reset, AndFailuresLeaveManyThreadsTheirAnswers) {
  Runtime runtime(faulty_settings());
  std::atomic<bool> is_over = false;
  std::vector<std::jthread> threads;
  threads.reserve(3);
  for (int thread = 0; thread < 3; ++thread) {
    threads.emplace_back([&] {
      while (!is_over) EXPECT_EQ(loop_on_the_device(runtime), plain_loop());
    });
  }
  for (int round = 0; round < 30; ++round) {
    faults().arm(round % 3 == 0 ? Fault::none : Fault::failure, 1 + (round * 7));
    while (faults().calls < faults().at) std::this_thread::yield();
    faults().wake();
    EXPECT_NO_THROW(runtime.reset_device("faulty"));
  }
  is_over = true;
}

}  // namespace
}  // namespace shunt::test
