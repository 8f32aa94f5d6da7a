#include "runtime/os/scheduler.hpp"

#include <latch>
#include <shunt/error.hpp>
#include <thread>

#include "runtime/evaluate/background.hpp"
#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

TEST(Scheduler, RunsLanesAtOnceAndATaskOfSeveralAlone) {
  const std::array<int, 2> lanes{};
  std::latch both_have_begun(2);
  std::array<int, 2> values{};
  std::thread::id first_thread;
  Scheduler scheduler;
  for (size_t lane = 0; lane < 2; ++lane) {
    scheduler.add({&lanes.at(lane)}, {}, [&, lane] {
      both_have_begun.arrive_and_wait();
      values.at(lane) = static_cast<int>(lane) + 1;
      if (lane == 0) first_thread = std::this_thread::get_id();
    });
  }
  scheduler.add({lanes.data(), &lanes[1]}, {}, [&] { std::swap(values[0], values[1]); });
  scheduler.add({&lanes[1]}, {}, [&] { values[1] += 10; });
  scheduler.add({lanes.data()}, {3}, [&] { values[0] *= values[1]; });
  scheduler.run();
  EXPECT_THAT(values, testing::ElementsAre(22, 11));
  EXPECT_EQ(first_thread, std::this_thread::get_id());
}

TEST(Scheduler, BeginsNothingThatWaitsForATaskThatThrew) {
  bool has_run = false;
  Scheduler scheduler;
  scheduler.add({&scheduler}, {}, [] {});
  scheduler.add({&has_run}, {}, [] { throw Error("it broke"); });
  scheduler.add({&scheduler}, {1}, [&] { has_run = true; });
  EXPECT_ERROR(scheduler.run(), "it broke");
  EXPECT_FALSE(has_run);
}

TEST(Background, ReturnsAtOnceAndKeepsTheOrder) {
  std::latch has_returned(1);
  std::vector<int> order;
  ASSERT_TRUE(background::submit([&] { has_returned.wait(), order.push_back(1); }));
  ASSERT_TRUE(background::submit([] { throw Error("it broke"); }));
  ASSERT_TRUE(background::submit([&] { order.push_back(2); }));
  has_returned.count_down();
  EXPECT_TRUE(background::wait().has_failed);
  EXPECT_THAT(order, testing::ElementsAre(1, 2));
  EXPECT_FALSE(background::wait().has_failed);
}

}  // namespace
}  // namespace shunt::test
