#include <numeric>
#include <thread>

#include "core/operations/operations.hpp"
#include "core/operations/topk.hpp"
#include "tests/runtime/update.hpp"

namespace shunt::test {
namespace {

TEST(GraphRun, UpdatesAMatrixInPlaceAndMovesEachElementOnce) {
  Runtime runtime(mock_settings("mock"));
  EXPECT_TRUE(Update().is_right_on(runtime));
  const Report::Device traffic = runtime.report().devices.at(0);
  EXPECT_EQ(traffic.bytes_in, 8 * ((1100 * 3) + (3 * 1030) + (1100 * 1030)));
  EXPECT_EQ(traffic.bytes_out, 8 * 1100 * 1030);
}

TEST(GraphRun, ReportsTheWaitForADeviceAsShuntsOwnTime) {
  const Variable start("MOCK_START_MS", "50");
  Settings settings = mock_settings();
  settings.devices = "mock";
  Runtime runtime(settings);
  const std::vector<double> values{1, 2, 3};
  EXPECT_EQ(read(runtime, sum_over(borrowed(values, {3}), {0})).at(0), 6);
  EXPECT_GE(runtime.report().overhead_seconds, 0.05);
}

TEST(GraphRun, MovesLittleMoreThanTheTriangleOfASymmetricMatrixAndWritesOnlyThat) {
  constexpr int64_t n = 2501;
  const std::vector<double> a = whole_numbers(n);
  for (const bool is_upper : {true, false}) {
    Runtime runtime(mock_settings("mock"));
    const std::vector<double> c(n * n, 100);
    KernelGraph graph = graph_of({&routine_named("syrk"), float64, is_upper ? "UN" : "LN", n, n, 1, 1, 1});
    const Output& output = graph.kernels[0].outputs[0];
    graph.values[graph.kernels[0].inputs[0].value].storage = Storage::on_host(HostCopy::of_user(a.data()));
    graph.values[output.updates.value_or(0)].storage = Storage::on_host(HostCopy::of_user(c.data()));
    runtime.run_call(graph, {runtime.inventory().cpu(), {{output.value, HostCopy::of_user(c.data())}}});

    int64_t wrong = 0;
    for (int64_t i = 0; i < n * n; ++i) {
      const auto [column, row] = std::div(i, n);
      wrong += c[i] != 100 + ((is_upper ? row <= column : row >= column) ? a[row] * a[column] : 0) ? 1 : 0;
    }
    EXPECT_EQ(wrong, 0);
    const Report::Device traffic = runtime.report().devices.at(0);
    EXPECT_LT(std::max(traffic.bytes_in, traffic.bytes_out), 0.62 * 8 * n * n);
  }
}

/// Runs `check` with a device that fails at its first command, then at its second, and so on until it
/// survives.
template <class Check>
int failures_survived(const Check& check, const std::string& memory_limit = "", const char* force = "mock") {
  for (int command = 1;; ++command) {
    const Variable fail_at("MOCK_FAIL_AT", std::to_string(command));
    Runtime runtime(mock_settings(force, memory_limit));
    EXPECT_TRUE(check(runtime)) << "failing at command " << command;
    if (runtime.report().failovers.empty()) return command - 1;
  }
}

TEST(GraphRun, FinishesAStreamedUpdateWhereverTheDeviceFails) {
  const Update update;
  EXPECT_GT(failures_survived([&](Runtime& runtime) { return update.is_right_on(runtime); }, "6M"), 25);
}

TEST(GraphRun, FinishesASplitUpdateWhereverItsDevicesFail) {
  const Variable devices("MOCK_DEVICES", "all,all");
  const Update update;
  for (const char* force : {"mock", "cpu,mock:1"})
    EXPECT_GT(failures_survived([&](Runtime& runtime) { return update.is_right_on(runtime); }, "", force), 6);
}

TEST(GraphRun, StreamsTheSharesOfDevicesThatAreTooSmall) {
  const Variable devices("MOCK_DEVICES", "all,all");
  Runtime runtime(mock_settings("mock", "1M"));
  EXPECT_TRUE(Update().is_right_on(runtime));
  EXPECT_EQ(calls_on(runtime, "mock:0") + calls_on(runtime, "mock:1"), 2);
  for (const Report::Device& device : runtime.report().devices) EXPECT_LE(device.peak_bytes, 1 << 20);
}

TEST(GraphRun, StreamsThroughWhatAnotherProcessHasLeft) {
  const Variable room("MOCK_ROOM", "3000000");
  Runtime runtime(mock_settings("mock"));
  EXPECT_TRUE(Update().is_right_on(runtime));
  EXPECT_EQ(calls_on(runtime, "mock:0"), 1);
  EXPECT_THAT(runtime.report().failovers, testing::IsEmpty());
}

TEST(GraphRun, KeepsAResultThatHadToStreamUnexpectedly) {
  const Variable room("MOCK_ROOM", "1000000");
  const std::vector<double> values(200'000, 0);
  Runtime runtime(mock_settings("mock"));
  const Expression next = borrowed(values, {200'000}) + number(1);
  for (int time = 0; time < 2; ++time) EXPECT_EQ(std::ranges::count(read(runtime, next), 1), 200'000);
  EXPECT_EQ(calls_on(runtime, "mock:0"), 1);
}

TEST(GraphRun, EvictsTheArrayThatHasBeenIdleLongest) {
  constexpr int64_t count = 1 << 17;
  Runtime runtime(mock_settings("mock", "3.5M"));
  std::vector<Expression> arrays;
  const auto add_one = [&] {
    arrays.push_back(expression::cast(expression::positions({count}, {{0}, std::ssize(arrays)}), float64));
    runtime.arrays().evaluate({&arrays.back().node, 1});
  };
  const auto mean_of = [&](size_t index) {
    return read(runtime, sum_over(arrays[index], {0})).at(0) / count;
  };
  for (int i = 0; i < 3; ++i) add_one();
  EXPECT_EQ(mean_of(0), 0);
  add_one();
  std::vector<size_t> copies;
  copies.reserve(arrays.size());
  for (const Expression& each : arrays) copies.push_back(each.node->state().storage->device_copies().size());
  EXPECT_THAT(copies, testing::ElementsAre(1, 0, 1, 1));
  for (size_t index = 0; index < arrays.size(); ++index) EXPECT_EQ(mean_of(index), index);
  EXPECT_EQ(calls_on(runtime, "cpu"), 0);
}

TEST(GraphRun, ComputesAgainWhatAFailedDeviceTookWithIt) {
  const std::vector<double> values{1, 2, 3, 4};
  const auto check = [&](Runtime& runtime) {
    const Expression x = borrowed(values, {2, 2});
    return read(runtime, sum_over(expression::matmul(x + x, x), {0})) == std::vector<double>{44, 64};
  };
  EXPECT_GT(failures_survived(check), 8);
}

TEST(GraphRun, GivesALostDeviceNoMoreWorkButKeepsOneThatRanOutOfMemory) {
  const std::vector<double> values{1, 2, 3, 4};
  const Variable fail_at("MOCK_FAIL_AT", "1");
  for (const auto& [status, attempts] :
       {std::pair{SHUNT_FAILED, 1}, {SHUNT_OUT_OF_MEMORY, 3}, {SHUNT_BAD_KERNEL, 1}}) {
    const Variable failure("MOCK_FAILURE", std::to_string(status));
    Runtime runtime(mock_settings("mock"));
    for (int i = 0; i < 3; ++i) EXPECT_EQ(read(runtime, sum_over(borrowed(values, {4}), {0})).at(0), 10);
    EXPECT_EQ(runtime.report().failovers.at(0).count, attempts);
    EXPECT_EQ(runtime.inventory().devices().at(1)->lost(), status == SHUNT_FAILED);
  }
}

/// Against plain loops, with each factor as it is and transposed, and as a view that begins within its array.
void expect_right_products(Runtime& runtime, int64_t m, int64_t k, int64_t n) {
  const std::vector<double> a = whole_numbers((m * k) + 1, 1);
  const std::vector<double> b = whole_numbers((k * n) + 3, 2);
  for (const bool a_is_transposed : {false, true}) {
    for (const bool b_is_transposed : {false, true}) {
      const Strides left = a_is_transposed ? Strides{1, m} : Strides{k, 1};
      const Strides right = b_is_transposed ? Strides{1, k} : Strides{n, 1};
      std::vector<double> expected(static_cast<size_t>(m * n));
      for (int64_t i = 0; i < m * n * k; ++i) {
        const auto [place, inner] = std::div(i, k);
        expected[place] += a[1 + (place / n * left[0]) + (inner * left[1])] *
                           b[3 + (inner * right[0]) + (place % n * right[1])];
      }
      EXPECT_TRUE(read(runtime, expression::matmul(
                                    expression::view(borrowed(a, {std::ssize(a)}), {m, k}, {left, 1}),
                                    expression::view(borrowed(b, {std::ssize(b)}), {k, n}, {right, 3}))) ==
                  expected)
          << m << " x " << k << " x " << n;
    }
  }
}

TEST(Limits, ProductsAreCutAndPaddedToThem) {
  for (const char* limits : {"0 0 64", "0 50 0", "0 48 256", "1000000 0 0", "300000 200 128"}) {
    SCOPED_TRACE(limits);
    const Variable declared("MOCK_LIMITS", limits);
    Runtime runtime(mock_settings("mock"));
    for (const auto [m, k, n] : {std::array{101, 67, 53}, {1, 70, 3}, {70, 1, 51}, {3, 51, 1}})
      expect_right_products(runtime, m, k, n);
    EXPECT_TRUE(Update().is_right_on(runtime));
    EXPECT_EQ(calls_on(runtime, "cpu", "gemm"), 0);
    EXPECT_THAT(runtime.report().failovers, testing::IsEmpty());
  }
}

TEST(FrozenPlugin, StillGetsItsWork) {
  Settings settings = mock_settings("frozen");
  settings.devices = "";
  settings.plugin_path = programs_folder() / "frozen";
  Runtime runtime(settings);
  EXPECT_TRUE(Update().is_right_on(runtime));
  EXPECT_EQ(calls_on(runtime, "frozen:0", "gemm"), 1);
  const DeviceFacts facts = runtime.inventory().devices().at(1)->facts();
  EXPECT_THAT(std::tuple(facts.name, facts.compute_units, facts.limits.alignment_bytes),
              testing::FieldsAre("Frozen", 3, 32));
}

TEST(Limits, LeaveToTheCpuWhatCannotKeepToThemAndStreamTheRest) {
  const Variable declared("MOCK_LIMITS", "1000000 100 0");
  Runtime runtime(mock_settings("mock"));
  const std::vector<double> values = whole_numbers(1'000'000);
  EXPECT_TRUE(read(runtime, borrowed(values, {1'000'000}) * number(1)) == values);
  EXPECT_EQ(calls_on(runtime, "mock:0", "fused"), 1);
  for (const int64_t length : {100, 101})
    EXPECT_EQ(read(runtime, expression::topk(borrowed(values, {1, length}), 1).front()).at(0), 8);
  EXPECT_EQ(calls_on(runtime, "mock:0", "topk"), 1);
  EXPECT_EQ(calls_on(runtime, "cpu", "topk"), 1);
  EXPECT_THAT(runtime.report().failovers, testing::IsEmpty());
}

TEST(Limits, HoldWhileADeviceIsMeasured) {
  const Variable declared("MOCK_LIMITS", "1000000 128 512");
  Runtime runtime(mock_settings());
  runtime.calibrator().complete(*runtime.options());
  const std::shared_ptr<const DeviceProfile> profile = runtime.inventory().devices().at(1)->profile();
  ASSERT_NE(profile, nullptr);
  EXPECT_NE(profile->curve_for("gemm", float32), nullptr);
  EXPECT_THAT(runtime.report().failovers, testing::IsEmpty());
}

TEST(GraphRun, RefusesOnlyTheKernelOfABatchThatFailed) {
  const Variable refuses("MOCK_REFUSES", "gemm");
  Runtime runtime(mock_settings("mock"));
  const Expression x = expression::cast(expression::positions({2, 2}, {{2, 1}, 1}), float64);
  const Expression product = expression::matmul(x, x);
  runtime.arrays().evaluate({&product.node, 1});
  EXPECT_THAT(read(runtime, product * number(2)), testing::ElementsAre(14, 20, 30, 44));
  EXPECT_THAT(runtime.report().failovers,
              testing::ElementsAre(testing::Field(&Report::Failover::name, "gemm")));
  EXPECT_EQ(calls_on(runtime, "mock:0", "fused"), 1);
}

TEST(GraphRun, RunsOneGraphOnSeveralDevices) {
  const Variable devices("MOCK_DEVICES", "gemm,fused");
  const std::vector<double> values{1, 2, 3, 4};
  Runtime runtime(mock_settings("mock"));
  const Expression x = borrowed(values, {2, 2});
  EXPECT_THAT(read(runtime, expression::matmul(x + x, x) + x), testing::ElementsAre(15, 22, 33, 48));
  EXPECT_EQ(calls_on(runtime, "mock:0", "gemm"), 1);
  EXPECT_EQ(calls_on(runtime, "mock:1", "fused"), 2);
}

TEST(Tiles, AreNotCutForASmallVectorBesideAMatrixThatIsThere) {
  const KernelGraph graph = kernels_of(sum_over(input({8192, 1024}) * input({1024}), {1}));
  const Kernel& kernel = graph.kernels.at(0);
  std::byte host{};
  const auto stages_if_the_host_has = [&](size_t most_bytes) {
    KernelRoutes routes{.outputs = {Route{}}, .updated = {Route{}}};
    for (const size_t value : kernel.values_read()) {
      routes.inputs[value] = {.host = graph.values[value].bytes() <= most_bytes ? &host : nullptr,
                              .element_bytes = 8};
    }
    return make_stages(graph, kernel, routes).size();
  };
  EXPECT_EQ(stages_if_the_host_has(8 * size_t{1024}), 1);
  EXPECT_GT(stages_if_the_host_has(SIZE_MAX), 1);
}

TEST(GraphRun, StreamsMoreThanTheRingHoldsInBothDirections) {
  constexpr int64_t count = 6'000'011;
  const std::vector<double> values = whole_numbers(count);
  Runtime runtime(mock_settings("mock"));
  EXPECT_EQ(read(runtime, sum_over(borrowed(values, {count}), {0})).at(0),
            std::accumulate(values.begin(), values.end(), 0.0));
  EXPECT_TRUE(read(runtime, borrowed(values, {count}) * number(1)) == values);
}

TEST(GraphRun, LeavesValuesOnTheDeviceUntilTheyAreRead) {
  const std::vector<double> values = whole_numbers(1000);
  Runtime runtime(mock_settings("mock"));
  const Expression x = borrowed(values, {1000});
  Expression total = x;
  for (int i = 0; i < 5; ++i) {
    total = total + x;
    runtime.arrays().evaluate({&total.node, 1});
  }
  EXPECT_EQ(runtime.report().devices.at(0).bytes_in, 8000);
  // A busy machine is slow enough to call for a checkpoint.
  EXPECT_EQ(runtime.report().devices.at(0).bytes_out, 8000 * runtime.report().devices.at(0).checkpoints);
  EXPECT_LE(runtime.report().devices.at(0).peak_bytes, 3 * 8192);
  EXPECT_EQ(read(runtime, total).at(7), 6 * values[7]);
}

TEST(GraphRun, StaysUnderTheMemoryLimit) {
  const std::vector<double> values = whole_numbers(100'000);
  Settings settings = mock_settings("mock");
  settings.memory_limit = "16K";
  Runtime runtime(settings);
  EXPECT_TRUE(read(runtime, borrowed(values, {100'000}) * number(1)) == values);
  EXPECT_THAT(runtime.report().operations.at(0).reason, testing::HasSubstr("too large for the memory"));
  EXPECT_EQ(calls_on(runtime, "mock:0"), 0);
}

TEST(GraphRun, ServesManyThreadsThatShareAnExpression) {
  const std::vector<double> values(4096, 1.0);
  Runtime runtime(mock_settings("mock"));
  const Expression shared = borrowed(values, {4096}) + number(1);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int thread = 1; thread <= 4; ++thread) {
    threads.emplace_back([&, thread] {
      for (int i = 0; i < 50; ++i) {
        EXPECT_EQ(read(runtime, sum_over(shared * number(thread), {0})).at(0), 8192 * thread);
        if (i == 10) runtime.arrays().evaluate({&shared.node, 1});
      }
    });
  }
}

}  // namespace
}  // namespace shunt::test
