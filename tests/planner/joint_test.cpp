// Plans that keep several devices at work.
#include <random>

#include "core/operations/cumulative_sum.hpp"
#include "core/partition/factor_tiles.hpp"
#include "planner/chunks.hpp"
#include "planner/cost_model.hpp"
#include "tests/fixtures.hpp"
#include "tests/planner/problems.hpp"

namespace shunt::test {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Gt;
using testing::Lt;

constexpr Speeds modest_gpu{1e12, 100e9, 300e9, 12e9};

struct ManyCores : Machine {
  ManyCores(const Expression& result, const std::vector<Speeds>& speeds) : Machine(result, speeds) {
    problem.host_cores = 32;
  }

  [[nodiscard]] std::vector<double> fractions() const {
    std::vector<double> all(problem.devices.size());
    const Plan plan = make_plan(problem);
    for (const auto& [device, fraction] : plan.steps.at(0).shares) all.at(device) = fraction;
    return all;
  }
};

TEST(Splitting, SharesAProductInProportionToSpeed) {
  const ManyCores machine(square_product(16384), {cpu, modest_gpu, {500e9, 0, 300e9, 12e9}});
  EXPECT_THAT(machine.fractions(),
              ElementsAre(DoubleNear(0.25, 0.03), DoubleNear(0.5, 0.03), DoubleNear(0.25, 0.03)));
  // 8.8 TFLOP at 2 TFLOP/s, and the left factor's upload.
  EXPECT_THAT(make_plan(machine.problem).seconds, AllOf(Gt(4.4), Lt(5)));
}

TEST(Splitting, LeavesOutADeviceThatWouldAddNextToNothing) {
  EXPECT_THAT(ManyCores(square_product(16384), {cpu, modest_gpu, {20e9, 0, 300e9, 12e9}}).fractions(),
              ElementsAre(Gt(0), Gt(0), 0));
}

TEST(Splitting, IsNotDoneWhereItDoesNotPay) {
  const auto form_of = [](const Expression& result, const Speeds& device) {
    return make_plan(ManyCores(result, {cpu, device}).problem).steps.at(0).form;
  };
  EXPECT_EQ(form_of(square_product(8192), fast_gpu), Form::whole);
  EXPECT_EQ(form_of(square_product(600), modest_gpu), Form::whole);
  // Staging it would take more of the memory's bandwidth than adding it up does.
  EXPECT_EQ(form_of(sum_over(input({1 << 28}), {0}), fast_gpu), Form::whole);
}

TEST(Splitting, IsNotDoneIfThePartsResultsWouldTakeMuchOfTheHostsMemory) {
  const auto form_with = [](int64_t inner) {
    RoutineMachine machine("syrk", 8192, inner);
    machine.profiles[1].rates = profile_of(modest_gpu).rates;
    machine.problem.host_cores = 32;
    return make_plan(machine.problem).steps.at(0).form;
  };
  EXPECT_EQ(form_with(100'000), Form::split);
  EXPECT_EQ(form_with(30'000), Form::whole);
}

TEST(Splitting, GivesTheCpuLessWhenStagingTakesItsCores) {
  ManyCores machine(apply(SHUNT_OP_ERF, {input({1 << 28})}), {{500e9, 100e9, 1e12}, fast_gpu});
  machine.profiles[1].link = {10e-6, 50e9, 50e9, 50e9, false, 50e9};
  const double with_quick_copies = machine.fractions().at(0);
  machine.profiles[1].link = {10e-6, 50e9, 50e9, 50e9, false, 6.3e9};
  // At 5 GB/s for a busy core, the link then takes 10 of the 32 cores, and one more feeds the device.
  EXPECT_EQ(make_plan(machine.problem).steps.at(0).staging_cores, 11);
  EXPECT_THAT(machine.fractions().at(0), AllOf(Gt(0.7 * with_quick_copies), Lt(0.9 * with_quick_copies)));
}

TEST(Splitting, IsGivenUpOnceItHasBeenSeenToLoseAndIsHopedForAgain) {
  ManyCores machine(square_product(8192), {cpu, modest_gpu});
  Corrections corrections;
  corrections[{"gemm split", float64}].observe(1, 2);
  machine.problem.devices[1].corrections = &corrections;
  const Plan plan = make_plan(machine.problem);
  EXPECT_EQ(std::pair(plan.steps.at(0).form, plan.may_be_outdated), std::pair(Form::whole, true));
  machine.problem.is_optimistic = true;
  EXPECT_EQ(make_plan(machine.problem).steps.at(0).form, Form::split);
}

TEST(Splitting, DoesNotCountTheHostsCoresTwice) {
  ManyCores machine(square_product(8192), {cpu, modest_gpu});
  machine.problem.devices[1].is_the_host_again = true;
  EXPECT_EQ(make_plan(machine.problem).steps.at(0).form, Form::whole);
}

TEST(Branches, RunAtOnceOnlyIfNeitherNeedsTheOther) {
  const auto scan = [](const Expression& x) { return expression::cumulative_sum(x); };
  const Shape shape{1, 1 << 24, 1};
  const std::vector<Speeds> speeds{{1e9, 1e9, 100e9}, {1e9, 1e9, 1e12, 50e9}};
  const ManyCores apart(scan(input(shape)) + scan(input(shape) * number(2)), speeds);
  const Plan plan = make_plan(apart.problem);
  EXPECT_TRUE(plan.side_by_side);
  EXPECT_LT(
      plan.seconds,
      0.7 * make_plan(Machine(scan(input(shape)) + scan(input(shape) * number(2)), speeds).problem).seconds);
  EXPECT_FALSE(make_plan(ManyCores(scan(scan(input(shape))), speeds).problem).side_by_side);
}

struct Factorisation : RoutineMachine {
  explicit Factorisation(const char* name, int64_t side = 16384) : RoutineMachine(name, side, side) {
    for (const char* routine : {"potrf", "getrf", "trsm", "syrk"})
      profiles[0].routines.emplace(routine, float64);
    problem.panels = problem.devices[0];
    problem.take_tiles.set(1);
  }
  [[nodiscard]] std::pair<size_t, Form> way() const {
    return {device(), make_plan(problem).steps.at(0).form};
  }
};

TEST(Factorisations, GoInTilesOnlyToADeviceThatCannotRunThemWhole) {
  for (const char* name : {"potrf", "getrf"}) {
    Factorisation machine(name);
    EXPECT_EQ(machine.way(), std::pair(size_t{1}, Form::whole)) << name;
    machine.problem.devices[1].free_bytes = 0.5e9;
    EXPECT_EQ(machine.way(), std::pair(size_t{1}, Form::tiled)) << name;
    machine.problem.devices[1].free_bytes = 80e9;
    machine.profiles[1].routines.clear();
    EXPECT_EQ(machine.way(), std::pair(size_t{1}, Form::tiled)) << name;
    machine.profiles[1] = profile_of(gpu_on_slow_bus);
    EXPECT_EQ(machine.way(), std::pair(size_t{0}, Form::whole)) << name;
  }
}

TEST(Factorisations, InTilesAreExpectedToTakeWhatTheyTookThoughTheirPartsHaveBeenTimedToo) {
  Factorisation machine("getrf");
  machine.problem.devices[1].free_bytes = 0.5e9;
  const Seconds modelled = make_plan(machine.problem).steps.at(0).modelled_seconds;
  Corrections corrections;
  corrections[{"getrf tiled", float64}].observe(modelled, 1.5 * modelled);
  for (const char* part : {"gemm", "gemm thin"}) corrections[{part, float64}].observe(1, 3);
  machine.problem.devices[1].corrections = &corrections;
  const Plan::Step step = make_plan(machine.problem).steps.at(0);
  EXPECT_EQ(step.form, Form::tiled);
  EXPECT_NEAR(step.seconds, 1.5 * modelled, 0.01 * modelled);
}

/// Plays a split out with workers that really have these speeds. Gives its time, and checks that it covers
/// all.
Seconds play(int64_t extent, int64_t unit, const std::vector<double>& fractions,
             const std::vector<double>& speeds, bool is_fixed = false) {
  Chunks chunks(extent, unit, fractions, 1, is_fixed ? Chunks::Shares::fixed : Chunks::Shares::measured);
  std::multimap<Seconds, size_t> free_at;
  for (size_t worker = 0; worker < speeds.size(); ++worker) free_at.emplace(0, worker);
  std::map<int64_t, int64_t> ranges;
  Seconds now = 0;
  while (!free_at.empty()) {
    const size_t worker = free_at.begin()->second;
    now = free_at.extract(free_at.begin()).key();
    const std::optional<Chunks::Range> range = chunks.next(worker, now);
    if (!range) continue;
    EXPECT_GE(range->end - range->begin, unit);
    ranges[range->begin] = range->end;
    free_at.emplace(now + (static_cast<double>(range->end - range->begin) / speeds[worker]), worker);
  }
  int64_t covered = 0;
  for (const auto& [begin, end] : ranges) EXPECT_EQ(begin, std::exchange(covered, end));
  EXPECT_EQ(covered, extent);
  return now;
}

TEST(Chunks, LeaveLessToAWorkerThatLags) {
  EXPECT_THAT(play(100'000, 8, {0.5, 0.5}, {50'000, 50'000}), Lt(1.01));
  // Together they need 1.6 s. With the shares that were planned, the slow one needs 4 s.
  EXPECT_THAT(play(100'000, 8, {0.5, 0.5}, {50'000, 12'500}), Lt(1.7));
  EXPECT_THAT(play(100'000, 8, {0.5, 0.5}, {50'000, 12'500}, true), DoubleNear(4, 0.01));
}

TEST(Chunks, AreFewEvenWhenEachCostsTimeToBegin) {
  for (const double speed : {7e6, 8e6, 9e6, 10e6, 11e6}) {
    Chunks chunks(100'000'000, 1, std::array{0.1, 0.9}, 1, Chunks::Shares::measured);
    std::array<Seconds, 2> free_at{};
    int parts = 0;
    while (std::isfinite(std::ranges::min(free_at))) {
      const size_t worker = free_at[0] <= free_at[1] ? 0 : 1;
      const std::optional<Chunks::Range> range = chunks.next(worker, free_at[worker]);
      const auto length = static_cast<double>(range ? range->end - range->begin : 0);
      free_at[worker] += !range ? INFINITY : worker == 0 ? 0.0005 + (length / speed) : 0.03 + (length / 9e7);
      parts += range ? 1 : 0;
    }
    EXPECT_LE(parts, 8) << speed;
    EXPECT_FALSE(chunks.rest());
  }
}

TEST(Tiles, LookAheadOnlyWhereTheUpdatesLeaveTheCoresIdle) {
  const KernelGraph graph = graph_of({&routine_named("getrf"), float64, "", 16384, 16384, 16384});
  // An update takes 20 ms or 2 s to compute, and some 35 ms to move.
  for (const double flops : {55e12, 0.55e12}) {
    const bool looks_ahead = gains_from_look_ahead(profile_of({flops, flops, 3e12, 45e9}), graph.kernels[0]);
    EXPECT_EQ(std::ranges::any_of(tiles::tasks_of(graph.kernels[0], looks_ahead), &tiles::Task::is_deferred),
              flops < 1e12);
  }
}

TEST(Chunks, AreTwoForEachWorkerOfAShortCallThatGoesAsExpected) {
  const auto parts_in = [](Seconds expected, Chunks::Shares shares) {
    const std::array fractions{0.3, 0.7};
    Chunks chunks(1'000'000, 1, fractions, expected, shares);
    std::array<Seconds, 2> free_at{};
    for (int parts = 0;; ++parts) {
      const size_t worker = free_at[0] <= free_at[1] ? 0 : 1;
      const std::optional<Chunks::Range> range = chunks.next(worker, free_at[worker]);
      if (!range) return chunks.rest() ? -1 : parts;
      free_at[worker] +=
          expected * static_cast<double>(range->end - range->begin) / (1e6 * fractions[worker]);
    }
  };
  EXPECT_EQ(parts_in(20e-3, Chunks::Shares::measured), 4);
  EXPECT_EQ(parts_in(20e-3, Chunks::Shares::guessed), 6);
  EXPECT_EQ(parts_in(2, Chunks::Shares::measured), 6);
}

TEST(Chunks, CoverEachIndexOnceWhateverTheSpeeds) {
  std::mt19937 bits(1);
  for (int trial = 0; trial < 500; ++trial) {
    const auto unit = static_cast<int64_t>(1 + (bits() % 9));
    const auto any_speed = [&] { return std::exp2(static_cast<double>(bits() % 16)); };
    play((3 * unit) + static_cast<int64_t>(bits() % 300), unit, {0.9, 0.01, 0.09},
         {any_speed(), any_speed(), any_speed()}, trial % 4 == 0);
  }
}

}  // namespace
}  // namespace shunt::test
