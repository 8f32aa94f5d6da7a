#include "planner/plan.hpp"

#include <random>

#include "core/operations/operations.hpp"
#include "core/types/dtype.hpp"
#include "tests/fixtures.hpp"
#include "tests/planner/problems.hpp"

namespace shunt::test {
namespace {

using expression::matmul;
using testing::Each;
using testing::ElementsAre;

TEST(Planner, SendsLargeFactorisationsAwayButNotSmallOnes) {
  for (const char* name : {"getrf", "potrf", "syevd", "gesdd"}) {
    EXPECT_EQ(RoutineMachine(name, 4096, 4096).device(), 1) << name;
    EXPECT_EQ(RoutineMachine(name, 64, 64).device(), 0) << name;
  }
  EXPECT_EQ(RoutineMachine("getrf", 4096, 4096, complex128).device(), 1);
}

TEST(Planner, KeepsASolveThatReadsItsFactorOnlyOnce) {
  EXPECT_EQ(RoutineMachine("getrs", 8192, 8192).device(), 1);
  RoutineMachine machine("getrs", 8192, 1);
  machine.profiles[1] = profile_of({50e12, 10e12, 3e12, 12e9});
  machine.profiles[1].routines = machine.profiles[0].routines;
  EXPECT_EQ(machine.device(), 0);
}

TEST(Planner, KeepsARoutineThatTheDeviceLacksOrHasNoWorkspaceFor) {
  RoutineMachine machine("gesdd", 4096, 4096);
  machine.problem.devices[1].free_bytes = 4.0 * 4096 * 4096 * 8;
  EXPECT_EQ(machine.device(), 0);
  machine.problem.devices[1].free_bytes = 80e9;
  machine.profiles[1].routines.clear();
  EXPECT_EQ(machine.device(), 0);
}

TEST(Planner, BelievesWhatARoutineTookOverItsModel) {
  RoutineMachine machine("syevd", 4096, 4096);
  Corrections corrections;
  machine.problem.devices[1].corrections = &corrections;
  corrections[{"syevd N", float64}].observe(0.1, 100);
  EXPECT_EQ(machine.device(), 1);
  corrections[{"syevd V", float64}].observe(0.1, 100);
  EXPECT_EQ(machine.device(), 0);
}

TEST(Planner, SendsALargeProductToAFastGpu) {
  const Machine machine(square_product(8192), {cpu, fast_gpu});
  EXPECT_THAT(machine.placement(), ElementsAre(1));
  // 1.6 GB take 32 ms and the arithmetic 22 ms. Most of the shorter one is hidden.
  EXPECT_THAT(make_plan(machine.problem).seconds, testing::AllOf(testing::Gt(0.032), testing::Lt(0.042)));
}

TEST(Planner, KeepsASmallProductOnTheCpu) {
  EXPECT_THAT(Machine(square_product(64), {cpu, fast_gpu}).placement(), ElementsAre(0));
}

TEST(Planner, KeepsWorkOnTheCpuWhenTheBusIsSlow) {
  EXPECT_THAT(Machine(square_product(8192), {cpu, gpu_on_slow_bus}).placement(), ElementsAre(0));
}

TEST(Planner, UsesTheCpuWhenThereIsNoGpu) {
  EXPECT_THAT(Machine(sum_over(square_product(8192), {0}), {cpu}).placement(), ElementsAre(0, 0));
}

TEST(Planner, DoesNotShipDataForACheapPass) {
  EXPECT_THAT(Machine(input({1 << 26}) + number(1), {cpu, fast_gpu}).placement(), ElementsAre(0));
}

TEST(Planner, ReducesDataWhereItAlreadyLies) {
  Machine machine(sum_over(input({1 << 26}), {0}), {cpu, gpu_on_slow_bus});
  EXPECT_THAT(machine.placement(), ElementsAre(0));
  machine.move_inputs_to(1);
  EXPECT_THAT(machine.placement(), ElementsAre(1));
}

TEST(Planner, CountsTheDownloadOnlyIfTheResultIsWantedOnTheHost) {
  Machine machine(matmul(input({8192, 64}), input({64, 8192})), {cpu, {50e12, 10e12, 3e12, 5e9}});
  EXPECT_THAT(machine.placement(), ElementsAre(0));
  machine.problem.results_to_host = false;
  EXPECT_THAT(machine.placement(), ElementsAre(1));
  EXPECT_FALSE(make_plan(machine.problem).steps[0].downloads);
}

TEST(Planner, MakesAnUploadThatOnlyManyKernelsRepay) {
  const Expression matrix = input({8192, 8192});
  Expression vector = matmul(matrix, input({8192}));
  EXPECT_THAT(Machine(vector, {cpu, {50e12, 10e12, 3e12, 10e9}}).placement(), ElementsAre(0));
  for (int i = 0; i < 100; ++i) vector = matmul(matrix, vector);
  EXPECT_THAT(Machine(vector, {cpu, {50e12, 10e12, 3e12, 10e9}}).placement(), Each(1));
}

TEST(Planner, KeepsACheapStepOnTheDeviceBetweenTwoProducts) {
  const Machine machine(matmul(square_product(4096) + number(1), input({4096, 4096})), {cpu, fast_gpu});
  EXPECT_THAT(machine.placement(), ElementsAre(1, 1, 1));
  const Plan plan = make_plan(machine.problem);
  EXPECT_EQ(std::tuple(plan.steps[0].downloads, plan.steps[1].downloads, plan.steps[2].downloads),
            std::tuple(false, false, true));
}

TEST(Planner, GivesEachKernelOfOneGraphToTheDeviceThatSuitsIt) {
  Expression costly = square_product(8192);
  for (int i = 0; i < 20; ++i) costly = apply(SHUNT_OP_ERF, {costly});
  const Machine machine(costly, {cpu, {50e12, 0, 3e12, 50e9}, {0, 10e12, 3e12, 50e9}});
  EXPECT_THAT(machine.placement(), ElementsAre(1, 2));
  EXPECT_TRUE(make_plan(machine.problem).steps[0].downloads);
}

TEST(Planner, LeavesOutADeviceThatIsTooSmallOrNotAllowed) {
  Machine machine(square_product(8192), {cpu, fast_gpu});
  machine.problem.devices[1].free_bytes = 1e5;
  EXPECT_THAT(machine.placement(), ElementsAre(0));
  machine.problem.devices[1].free_bytes = 1.7e9;
  EXPECT_THAT(machine.placement(), ElementsAre(1));
  machine.problem.allowed[0].reset();
  EXPECT_THAT(machine.placement(), ElementsAre(0));
}

TEST(Planner, StreamsWhatDoesNotFitAndCountsTheRepeatedUploads) {
  Machine machine(square_product(8192), {cpu, fast_gpu});
  const Plan whole = make_plan(machine.problem);
  machine.problem.devices[1].free_bytes = 0.1e9;
  const Plan streamed = make_plan(machine.problem);
  EXPECT_EQ(std::tuple(whole.steps[0].streams, streamed.steps[0].streams, streamed.steps[0].device),
            std::tuple(false, true, 1));
  EXPECT_GT(streamed.seconds, 2 * whole.seconds);
}

TEST(Planner, ComesWithinATenthOfTheBestPlanForRandomGraphs) {
  std::mt19937 bits(1);
  const auto between = [&](double low, double high) {
    return low * std::pow(high / low, std::generate_canonical<double, 32>(bits));
  };
  for (int trial = 0; trial < fewer_if_sanitized(300); ++trial) {
    const auto side = static_cast<int64_t>(between(100, 4000));
    std::vector<Expression> values{input({side, side}), input({side, side}), input({side, side})};
    for (int step = 0; step < 8 - (2 * (trial % 2)); ++step) {
      const Expression last = values.back();
      const Expression other = values[bits() % values.size()];
      const std::array next{matmul(last, other), apply(SHUNT_OP_ERF, {last}) * other,
                            sum_over(last, {0}) + other};
      values.push_back(next.at(bits() % next.size()));
    }
    const auto any_device = [&] {
      return Speeds{between(1e11, 5e13), between(1e10, 1e13), between(1e11, 3e12), between(1e9, 5e10)};
    };
    const Expression result = values.back();
    values.clear();
    Machine machine(result, {cpu, any_device(), any_device()});
    machine.problem.host_cores = 16 * (trial % 2);
    for (DeviceSet& allowed : machine.problem.allowed) {
      const bool is_allowed = bits() % 4 != 0;
      allowed.set(1 + (bits() % 2), is_allowed);
    }
    EXPECT_LE(make_plan(machine.problem, 0).seconds, 1.1 * make_plan(machine.problem, INFINITY).seconds)
        << trial;
  }
}

TEST(Planner, StaysOnTheFallbackUnlessAnotherDeviceIsClearlyFaster) {
  Machine machine(square_product(2048), {cpu, {600e9, 50e9, 100e9}});
  EXPECT_THAT(machine.placement(), ElementsAre(1));
  machine.problem.devices[1].margin = 1.5;
  EXPECT_THAT(machine.placement(), ElementsAre(0));
}

}  // namespace
}  // namespace shunt::test
