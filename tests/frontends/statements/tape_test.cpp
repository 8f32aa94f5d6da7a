#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "frontends/numpy/statements/device_balance.hpp"
#include "frontends/numpy/statements/host/host_times.hpp"
#include "frontends/numpy/statements/host/schedule.hpp"
#include "frontends/numpy/statements/watch_budget.hpp"

namespace shunt::numpy {
namespace {

using testing::ElementsAre;

class Scheduling : public testing::Test {
 protected:
  Allocation* array(bool is_a_temporary = false) {
    const Allocation made{.dtype = float64,
                          .is_alive = !is_a_temporary,
                          .is_new = is_a_temporary,
                          .index = tape.allocations.size()};
    return tape.allocations.emplace_back(std::make_shared<Allocation>(made)).get();
  }
  static Operand slice(Allocation* memory, int64_t first, int64_t length = 100) {
    return {memory, 0, float64, 8 * first, Extents({&length, 1}), Extents(std::array<int64_t, 1>{8})};
  }
  Operand add(const Operand& x, const Operand& y, std::optional<Operand> output = {}) {
    Statement statement{Statement::Kind::ufunc, "add", output ? *output : slice(array(true), 0, x.shape[0])};
    statement.add_input(x);
    statement.add_input(y);
    return tape.statements.emplace_back(statement).output;
  }

  Tape tape;
  Allocation* u = array();
  Allocation* v = array();
};

TEST_F(Scheduling, DoesNotStoreTheTemporariesOfAllRoundsAtOnce) {
  for (int round = 0; round < 40; ++round) {
    const Operand stored = add(slice(u, 0), slice(u, 0));
    stored.memory->bytes = size_t{64} << 20;
    add(slice(stored.memory, 0, 99), slice(stored.memory, 1, 99), slice(v, 0, 99));
  }
  EXPECT_THAT(Schedule(tape).groups, testing::Each(testing::SizeIs(testing::Le(5))));
}

TEST_F(Scheduling, KeepsAStencilsTemporariesInTilesAndWaitsForAWholeSweep) {
  const Operand first = add(slice(u, 0), slice(u, 2));
  add(first, first, slice(v, 1));
  const Operand independent = add(slice(v, 200), slice(v, 200));
  const Operand second = add(slice(v, 0), slice(v, 2));
  add(independent, second, slice(u, 1));
  const Schedule schedule(tape);
  EXPECT_THAT(schedule.groups, ElementsAre(ElementsAre(0, 1), ElementsAre(2, 3, 4)));
  for (const Operand& each : {first, independent, second})
    EXPECT_TRUE(schedule.uses[each.memory->index].stays_in_tiles);
}

TEST_F(Scheduling, StoresOneTemporaryOfAStencilThatWritesWhatItReads) {
  const Operand inner = add(slice(u, 0), slice(u, 2));
  const Operand outer = add(inner, slice(v, 0));
  add(outer, slice(u, 1), slice(u, 1));
  const Schedule schedule(tape);
  EXPECT_THAT(schedule.groups, ElementsAre(ElementsAre(0, 1), ElementsAre(2)));
  EXPECT_TRUE(schedule.uses[inner.memory->index].stays_in_tiles);
  EXPECT_FALSE(schedule.uses[outer.memory->index].stays_in_tiles);
}

TEST_F(Scheduling, FusesPastAStatementOfAnotherShapeOnlyIfThatIsIndependent) {
  add(slice(u, 0), slice(u, 0), slice(u, 0));
  add(slice(v, 0, 5), slice(v, 0, 5), slice(v, 0, 5));
  add(slice(u, 0), slice(u, 0), slice(u, 0));
  add(slice(u, 0), slice(v, 0), slice(u, 0));
  EXPECT_THAT(Schedule(tape).groups, ElementsAre(ElementsAre(0, 2), ElementsAre(1), ElementsAre(3)));
}

TEST(WatchBudget, EndsAWatchThatRecordsNothingAndWaitsForLargeCallsBeforeTheNext) {
  WatchBudget budget;
  int watched = 0;
  for (int call = 0; call < 1000; ++call) {
    if (!budget.allows_beginning(100e-6)) continue;
    budget.begin(11);
    for (; !budget.is_in_doubt(0) || budget.allows_going_on(0, 0); ++watched) budget.count_instruction();
  }
  EXPECT_GT(watched, 0);
  EXPECT_LT(watched * 30e-9, 0.05 * 1000 * 100e-6);
}

TEST(HostTimes, ForgetsOneStallAndFollowsSeveralSlowRuns) {
  HostTimes times;
  EXPECT_EQ(times.expected(7, 1, 2), 0.5);
  for (const Seconds taken : {0.25, 40.0}) times.learn(7, 1, taken);
  EXPECT_EQ(times.expected(7, 2, 2), 0.5);
  EXPECT_EQ(times.expected(8, 2, 2), 1);
  for (const Seconds taken : {3.0, 4.0}) times.learn(7, 1, taken);
  EXPECT_EQ(times.expected(7, 1, 2), 3);
}

TEST(DeviceBalance, GivesUpADeviceThatKeepsLosingAndComesBackAfterMuchWork) {
  DeviceBalance balance;
  balance.add_run(0.01, 0.05);
  balance.give_a_chance(0.05, 0);
  int losses = 0;
  for (; balance.allows_an_offer(true); ++losses) balance.add_run(0.01, 0.02);
  EXPECT_THAT(losses, testing::AllOf(testing::Gt(1), testing::Lt(10)));
  balance.add_host_work(1);
  EXPECT_FALSE(balance.allows_an_offer(false));
  balance.add_host_work(4);
  EXPECT_TRUE(balance.allows_an_offer(false));
}

TEST(DeviceBalance, LetsALongLoopMoveItsArraysInSeveralSlowRuns) {
  for (const Seconds ahead : {0.0, 5.0}) {
    DeviceBalance balance;
    balance.add_run(0.001, 0.01);
    balance.give_a_chance(0.01, ahead);
    balance.add_run(0.006, 0.05);
    EXPECT_EQ(balance.allows_an_offer(true), ahead > 0);
  }
}

}  // namespace
}  // namespace shunt::numpy
