// Several devices at work at once. The decisions follow from made-up profiles, not from the clock.
#include <numeric>
#include <thread>

#include "core/operations/cumulative_sum.hpp"
#include "runtime/tune/kernel_benchmark.hpp"
#include "tests/machines.hpp"
#include "tests/runtime/mock_machine.hpp"

namespace shunt::test {
namespace {

using testing::HasSubstr;

/// The CPU and two mocks, with these relative speeds. Any kernel takes them minutes.
class ThreeDevices {
 public:
  explicit ThreeDevices(std::array<double, 3> speeds, const std::string& force = "",
                        bool is_reproducible = false, const std::string& memory_limit = "")
      : runtime(settings_for(force, is_reproducible, memory_limit)) {
    runtime.inventory().platforms().at(1)->discover();
    for (size_t i = 0; i < speeds.size(); ++i) {
      const double flops = 1e3 * speeds.at(i);
      runtime.inventory().devices().at(i)->set_profile(
          std::make_shared<DeviceProfile>(profile_of({flops, flops, 1e12, i == 0 ? 0 : 1e12})));
    }
  }

  [[nodiscard]] std::array<uint64_t, 3> calls() const {
    return {calls_on(runtime, "cpu"), calls_on(runtime, "mock:0"), calls_on(runtime, "mock:1")};
  }

  Variable devices{"MOCK_DEVICES", "all,all"};
  Runtime runtime;

 private:
  static Settings settings_for(const std::string& force, bool is_reproducible,
                               const std::string& memory_limit) {
    Settings settings = mock_settings(force, memory_limit);
    settings.reproducible = is_reproducible ? "1" : "0";
    return settings;
  }
};

TEST(Splits, AreRightWhereverTheyCut) {
  constexpr int64_t rows = 331, columns = 307;
  const std::vector<double> values = whole_numbers(rows * columns);
  const auto results_on = [&](Runtime& runtime) {
    const auto x = [&] { return borrowed(values, {rows, columns}); };
    return std::vector{read(runtime, x() * x()), read(runtime, sum_over(x() * x(), {0})),
                       read(runtime, sum_over(x() * x(), {1})),
                       read(runtime, expression::matmul(x(), borrowed(values, {columns, 100}))),
                       read(runtime, expression::matmul(borrowed(values, {100, rows}), x()))};
  };
  Runtime alone(mock_settings("cpu"));
  const auto expected = results_on(alone);
  for (const double first : {0.01, 0.3, 1.0, 50.0}) {
    for (const double second : {0.02, 0.7, 9.0}) {
      ThreeDevices machine({1, first, second}, "cpu,mock", true);
      EXPECT_TRUE(results_on(machine.runtime) == expected) << first << " " << second;
      EXPECT_EQ(machine.calls(), (std::array<uint64_t, 3>{5, 5, 5}));
    }
  }
}

TEST(Splits, RunOnTheirDevicesAtOnceAndHaveARowForEach) {
  const Variable meeting("MOCK_MEETING", "2");
  ThreeDevices machine({1e-3, 1, 0.7});
  const std::vector<double> values(1 << 20, 100);
  EXPECT_EQ(read(machine.runtime, sum_over(apply(SHUNT_OP_ERF, {borrowed(values, {1 << 20})}), {0})).at(0),
            1 << 20);
  EXPECT_EQ(machine.calls(), (std::array<uint64_t, 3>{0, 1, 1}));
  EXPECT_THAT(machine.runtime.report().operations.at(0).reason,
              HasSubstr("faster than cpu (split over mock:0, mock:1)"));
}

TEST(Splits, MoveOnlyTheirOwnSharesAndNothingThatIsThere) {
  ThreeDevices machine({1, 1, 1}, "mock", true);
  constexpr int64_t count = 1 << 18;
  const std::vector<double> values = whole_numbers(count);
  const Expression x = borrowed(values, {count});
  const double expected = std::accumulate(values.begin(), values.end(), 0.0);
  const auto bytes_in = [&](size_t device) { return machine.runtime.report().devices.at(device).bytes_in; };
  EXPECT_EQ(read(machine.runtime, sum_over(x, {0})).at(0), expected);
  EXPECT_EQ(std::pair(bytes_in(0), bytes_in(1)), std::pair(uint64_t{4} * count, uint64_t{4} * count));

  const DeviceList only_one = parse_device_list("", "mock:0");
  Runtime::force_on_this_thread(&only_one);
  read(machine.runtime, sum_over(x, {0}));
  Runtime::force_on_this_thread(nullptr);
  const uint64_t before = bytes_in(0);
  EXPECT_EQ(read(machine.runtime, sum_over(x, {0})).at(0), expected);
  EXPECT_EQ(bytes_in(0), before);
}

/// Two running sums, which cannot be split, and the sum of their results.
bool adds_two_scans(Runtime& runtime) {
  constexpr int64_t count = 200'000;
  const std::vector<double> ones(count, 1);
  const auto scan = [&] { return expression::cumulative_sum(borrowed(ones, {1, count, 1})); };
  const std::vector<double> sums = read(runtime, scan() + scan());
  return sums.front() == 2 && sums.back() == 2 * count;
}

TEST(Branches, RunOnTheirDevicesAtOnce) {
  const Variable meeting("MOCK_MEETING", "2");
  ThreeDevices machine({1e-3, 1, 1});
  EXPECT_TRUE(adds_two_scans(machine.runtime));
  EXPECT_EQ(calls_on(machine.runtime, "mock:0", "cumulative_sum"), 1);
  EXPECT_EQ(calls_on(machine.runtime, "mock:1", "cumulative_sum"), 1);
}

/// Two running sums side by side, and then a sum that is too large for the devices together.
bool scans_and_streams(Runtime& runtime) {
  constexpr int64_t count = 100'000, many = 3 << 20;
  const std::vector<double> ones(many, 1);
  const auto scan = [&] { return expression::cumulative_sum(borrowed(ones, {1, count, 1})); };
  const Expression last = expression::view(scan() + scan(), {}, {{}, count - 1});
  return read(runtime, sum_over(borrowed(ones, {many}) * last, {0})).at(0) == 2.0 * count * many;
}

TEST(Branches, ComposeWithASplitWhoseSharesStream) {
  {
    // The first kernels, which are the running sums, fail unless they run at once.
    const Variable meeting("MOCK_MEETING", "2");
    ThreeDevices machine({1e-4, 1, 1}, "", false, "4M");
    EXPECT_TRUE(scans_and_streams(machine.runtime));
    const Report report = machine.runtime.report();
    EXPECT_THAT(report.failovers, testing::IsEmpty());
    EXPECT_THAT(report.operations, testing::Contains(testing::Field(&Report::Operation::reason,
                                                                    HasSubstr("split over mock:0, mock:1"))));
    for (size_t device = 0; device < 2; ++device) {
      EXPECT_EQ(calls_on(machine.runtime, "mock:" + std::to_string(device), "cumulative_sum"), 1);
      EXPECT_GT(report.devices.at(device).bytes_in, report.devices.at(device).peak_bytes);
    }
  }
  for (int command = 1; command <= 24; ++command) {
    const Variable fail_at("MOCK_FAIL_AT", std::to_string(command));
    ThreeDevices machine({1e-4, 1, 1}, "", false, "4M");
    EXPECT_TRUE(scans_and_streams(machine.runtime)) << command;
  }
}

TEST(Uploads, OfTheNextKernelGoOnWhileOneComputes) {
  constexpr int64_t count = 1 << 16;
  const std::vector<double> ones(count, 1);
  const auto run_failing_at = [&](int command) {
    const Variable fail_at("MOCK_FAIL_AT", std::to_string(command));
    ThreeDevices machine({1, 1, 1}, "mock:0");
    machine.runtime.inventory().devices().at(1)->set_profile(
        std::make_shared<DeviceProfile>(profile_of({1e3, 1e3, 1e12, 1e6})));
    const Expression first = expression::cumulative_sum(borrowed(ones, {1, count, 1}));
    EXPECT_EQ(read(machine.runtime, first + borrowed(ones, {1, count, 1})).back(), count + 1) << command;
    return command == 0 ? machine.runtime.inventory().devices().at(1)->pinned_bytes() : 0;
  };
  // It has gone through a second ring.
  EXPECT_EQ(run_failing_at(0), 2 * (2 * static_cast<size_t>(Staging{}.slots) * slot_bytes));
  for (int command = 1; command <= 12; ++command) run_failing_at(command);
}

TEST(Threads, RunTheirKernelsOnOneDeviceAtOnce) {
  const Variable meeting("MOCK_MEETING", "2");
  const Variable kernels("MOCK_KERNELS_MEET", "1");
  Runtime runtime(mock_settings("mock"));
  const std::vector<double> ones(1000, 1);
  const auto scan = [&] {
    EXPECT_EQ(read(runtime, expression::cumulative_sum(borrowed(ones, {1, 1000, 1}))).back(), 1000);
  };
  std::thread other(scan);
  scan();
  other.join();
  EXPECT_EQ(calls_on(runtime, "mock:0"), 2);
}

TEST(Branches, AreRightWhereverTheirDevicesFail) {
  for (int command = 1; command <= 5; ++command) {
    const Variable fail_at("MOCK_FAIL_AT", std::to_string(command));
    ThreeDevices machine({1e-3, 1, 1});
    EXPECT_TRUE(adds_two_scans(machine.runtime)) << command;
    EXPECT_THAT(machine.runtime.report().failovers, testing::Not(testing::IsEmpty())) << command;
  }
}

TEST(KernelBenchmarks, FactorAMatrixThatHasNoTriangleToTheEnd) {
  Runtime runtime(mock_settings());
  KernelGraph graph = graph_of({&routine_named("potrf"), float64, "U", 99, 99, 99});
  for (Value& value : graph.values) value.triangle = {};
  const std::shared_ptr<const Options> options = runtime.options();
  Device& cpu = runtime.inventory().cpu();
  EXPECT_TRUE(KernelBenchmark(graph, *options, cpu, runtime.calibrator())
                  .time(cpu, KernelBenchmark::Data::on_host, 1));
}

TEST(Explanations, SayWhyADeviceHasNoTime) {
  ThreeDevices machine({1, 2, 1});
  Settings settings = machine.runtime.settings();
  settings.memory_limit = "1K";
  machine.runtime.configure(settings);
  const std::vector<double> values(1 << 20);
  EXPECT_THAT(machine.runtime.arrays().explain(sum_over(borrowed(values, {1 << 20}), {0}).node).text,
              testing::ContainsRegex("mock:1 +- +- +too large for its memory"));
}

TEST(Explanations, GiveTheChoicesThatLostAndRunNothing) {
  ThreeDevices machine({1, 2, 1e-3});
  const std::vector<double> values(1 << 20, 100);
  const Expression x = borrowed(values, {1, 1 << 20, 1});
  const Explanation explanation = machine.runtime.arrays().explain(expression::cumulative_sum(x).node);
  // 10 operations for each element, at 1,000 and 2,000 a second.
  EXPECT_THAT(explanation.text,
              testing::ContainsRegex(
                  "8.00 MiB on the host +mock:0 +5243 s +5243 s +chosen\n +cpu +10486 s +10486 s +lost"));
  EXPECT_THAT(explanation.text, HasSubstr("mock:0 has not started"));
  EXPECT_THAT(explanation.graphviz, HasSubstr("mock:0: 5243 s\\llost: cpu: 10486 s"));
  EXPECT_EQ(machine.calls(), (std::array<uint64_t, 3>{}));
  EXPECT_EQ(machine.runtime.arrays().explain(x.node).text, "Nothing is left to compute.\n");
}

}  // namespace
}  // namespace shunt::test
