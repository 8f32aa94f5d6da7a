#include "runtime/profile/performance_history.hpp"

#include <sys/wait.h>

#include <fstream>
#include <thread>

#include "core/operations/operations.hpp"
#include "planner/cost_model.hpp"
#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

class Remembering : public testing::Test {
 protected:
  static Kernel kernel_of(const char* name) {
    return graph_of({&routine_named(name), float64, routine_named(name).routine.usual_modes, 99, 99, 99})
        .kernels[0];
  }

  /// As a new process would have it.
  [[nodiscard]] std::unique_ptr<PerformanceHistory> open(Seconds lifetime = 1000) const {
    auto history = std::make_unique<PerformanceHistory>();
    history->keep_in(folder, "device", lifetime);
    return history;
  }

  static Seconds expected(PerformanceHistory& history, const char* name, Seconds modelled = 1,
                          Form form = Form::whole) {
    return corrected(correction_for(history.corrections().get(), kernel_of(name), form), modelled);
  }

  std::string folder = scratch_folder();
};

TEST_F(Remembering, OneSlowCallMovesAnEstimateOnlyALittle) {
  const auto history = open();
  history->observe(kernel_of("getrf"), 1, 1000);
  EXPECT_THAT(expected(*history, "getrf"), testing::AllOf(testing::Gt(1), testing::Lt(2)));
  history->observe(kernel_of("getrf"), 1, 0.5);
  EXPECT_DOUBLE_EQ(expected(*history, "getrf", 10), 5);
}

TEST_F(Remembering, OnlyThisProcesssOwnTimingsOfLikeSizesCountAsSeen) {
  const auto history = open();
  const Kernel kernel = kernel_of("getrf");
  history->extrapolate(kernel, 1, 30);
  EXPECT_EQ(history->best_time_seen(kernel, 1), std::nullopt);
  for (const Seconds measured : {9, 4, 6}) history->observe(kernel, 1, measured);
  EXPECT_EQ(history->best_time_seen(kernel, 2), 8);
  EXPECT_EQ(history->best_time_seen(kernel, 8), std::nullopt);
  EXPECT_EQ(open()->best_time_seen(kernel, 1), std::nullopt);
}

TEST_F(Remembering, ASplitThatFollowsOtherWorkIsAllowedTimeToSettle) {
  const auto history = open();
  const auto after = [&](const char* name, Seconds modelled, Seconds measured) {
    history->observe(kernel_of(name), modelled, measured, Form::split);
    return expected(*history, name, modelled, Form::split);
  };
  EXPECT_NEAR(after("syrk", 1, 2), 1.99, 1e-9);
  EXPECT_NEAR(after("gemm", 0.010, 0.020), 0.015, 1e-9);
  EXPECT_NEAR(after("gemm", 0.010, 0.019), 0.019, 1e-9) << "the second has settled, and counts in full";
  EXPECT_NEAR(after("gemm", 0.010, 0.023), 0.020, 1e-9) << "the third is one among others";
  history->begin_try(kernel_of("gemm"), Form::split);
  EXPECT_NEAR(after("gemm", 0.010, 0.016), 0.012, 1e-9);
}

TEST_F(Remembering, AnInterruptedSecondSplitDoesNotBanIt) {
  const auto history = open();
  for (const Seconds seconds : {1, 20}) history->observe(kernel_of("gemm"), 1, seconds, Form::split);
  EXPECT_LT(expected(*history, "gemm", 1, Form::split), 1.1);
}

TEST_F(Remembering, ASplitsFirstTimesAreStoredAtOnceAndWithNoAllowance) {
  const auto history = open();
  for (const Seconds seconds : {0.004, 0.0035}) {
    history->observe(kernel_of("gemm"), 0.002, seconds, Form::split);
    EXPECT_NEAR(expected(*open(), "gemm", 0.002, Form::split), seconds, 1e-9);
  }
}

TEST_F(Remembering, ASlowCallAmongUsualOnesCountsForNextToNothing) {
  const auto history = open();
  for (const Seconds seconds : {1, 1000, 1, 1000}) history->observe(kernel_of("getrf"), 1, seconds);
  EXPECT_LT(expected(*history, "getrf"), 1.1);
  for (int call = 0; call < 15; ++call) history->observe(kernel_of("getrf"), 1, 1000);
  EXPECT_GT(expected(*history, "getrf"), 500);
}

TEST_F(Remembering, AFirstTimingCountsInFullWhereThereIsNoModel) {
  const auto history = open();
  history->distrust_model();
  history->observe(kernel_of("getrf"), 1, 1000);
  EXPECT_DOUBLE_EQ(expected(*history, "getrf"), 1000);
}

TEST_F(Remembering, TwoSlowCallsOutvoteOneThatHadEasyNumbers) {
  const auto history = open();
  history->distrust_model();
  history->observe(kernel_of("getrf"), 1, 0.01);
  history->observe(kernel_of("getrf"), 1, 1);
  EXPECT_LT(expected(*history, "getrf"), 0.02);
  history->observe(kernel_of("getrf"), 1, 1);
  EXPECT_NEAR(expected(*history, "getrf"), 1, 0.01);
}

TEST_F(Remembering, TwoProcessesKeepEachOthersRoutines) {
  const auto first = open();
  const auto second = open();
  EXPECT_DOUBLE_EQ(expected(*second, "getrf"), 1);
  first->observe(kernel_of("getrf"), 1, 0.5);
  second->observe(kernel_of("potrf"), 1, 0.25);
  EXPECT_DOUBLE_EQ(expected(*open(), "getrf"), 0.5);
  EXPECT_DOUBLE_EQ(expected(*open(), "potrf"), 0.25);
}

TEST_F(Remembering, ManyProcessesAtOnceKeepEachOthersRoutines) {
  const std::array names{"getrf", "potrf", "gesv", "posv"};
  for (const char* name : names) {
    if (fork() != 0) continue;
    const auto history = open();
    for (int call = 0; call < 200; ++call) history->observe(kernel_of(name), 8, 4);
    _exit(0);
  }
  while (wait(nullptr) > 0) continue;
  for (const char* name : names) EXPECT_DOUBLE_EQ(expected(*open(), name), 0.5) << name;
}

TEST_F(Remembering, AnIntegerKernelDoesNotSpoilTheFile) {
  Kernel integers = kernel_of("gemm");
  integers.dtype = int64;
  open()->observe(kernel_of("getrf"), 1, 0.5);
  open()->observe(integers, 1, 0.5);
  EXPECT_DOUBLE_EQ(expected(*open(), "getrf"), 0.5);
}

TEST_F(Remembering, ShortProcessesAddUpToAnotherTryAndEachTryWaitsTwiceAsLong) {
  open()->observe(kernel_of("getrf"), 1, 4);
  const auto processes_until_a_try = [&] {
    int count = 1;
    while (count < 99 && open()->pass_over(kernel_of("getrf"), Form::whole, 1, 1) !=
                             PerformanceHistory::Reprobe::worth_a_try)
      ++count;
    const auto history = open();
    history->begin_try(kernel_of("getrf"), Form::whole);
    history->observe(kernel_of("getrf"), 1, 4);
    return count;
  };
  EXPECT_EQ(processes_until_a_try(), 8);
  EXPECT_EQ(processes_until_a_try(), 16);
}

TEST_F(Remembering, ASlowTimingInTheProfileIsTriedAgainToo) {
  Corrections tuned;
  tuned[{"getrf", float64}].observe(1, 50);
  const auto history = open();
  history->start_from(tuned);
  EXPECT_DOUBLE_EQ(expected(*history, "getrf"), 50);
  EXPECT_EQ(history->pass_over(kernel_of("getrf"), Form::whole, 9, 1),
            PerformanceHistory::Reprobe::worth_a_try);
}

TEST_F(Remembering, OldTimingsAreForgotten) {
  open()->observe(kernel_of("getrf"), 1, 0.5);
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  EXPECT_DOUBLE_EQ(expected(*open(1e-3), "getrf"), 1);
}

TEST_F(Remembering, ForgettingRemovesOnlyTimings) {
  open()->observe(kernel_of("getrf"), 1, 0.5);
  std::ofstream(folder + "/timings/notes.json") << "{}";
  PerformanceHistory::forget_all_in(folder);
  EXPECT_DOUBLE_EQ(expected(*open(), "getrf"), 1);
  EXPECT_TRUE(std::ifstream(folder + "/timings/notes.json"));
}

TEST_F(Remembering, ADamagedFileIsReplaced) {
  open()->observe(kernel_of("getrf"), 1, 0.5);
  for (const char* text : {"", "{\"version\": 1, \"timings\": [{\"class\": 3}]}", "[1"}) {
    std::ofstream(folder + "/timings/device.json") << text;
    EXPECT_DOUBLE_EQ(expected(*open(), "getrf"), 1);
    open()->observe(kernel_of("getrf"), 1, 0.25);
    EXPECT_DOUBLE_EQ(expected(*open(), "getrf"), 0.25);
  }
}

}  // namespace
}  // namespace shunt::test
