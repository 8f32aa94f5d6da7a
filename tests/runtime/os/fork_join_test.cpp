#include "runtime/os/fork_join.hpp"

#include <gtest/gtest.h>

#include <mutex>
#include <set>
#include <thread>
#include <vector>

namespace shunt {
namespace {

TEST(ForkJoin, RunsEachTaskOnceWhateverTheLoopsAroundIt) {
  const auto run_loops = [] {
    for (int loop = 0; loop < 3000; ++loop) {
      std::vector<int> runs(static_cast<size_t>(loop % 23));
      ForkJoin::instance().run(1 + (loop % 6), std::ssize(runs),
                               [&](int64_t task) { ++runs[static_cast<size_t>(task)]; });
      ASSERT_EQ(runs, std::vector(runs.size(), 1));
    }
  };
  const std::jthread other(run_loops);
  run_loops();
}

TEST(ForkJoin, UsesOtherThreadsButNoMoreThanItIsAllowed) {
  ForkJoin::instance().run(8, 8, [](int64_t) {});
  std::mutex mutex;
  std::set<std::thread::id> threads;
  ForkJoin::instance().run(3, 200, [&](int64_t) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const std::lock_guard lock(mutex);
    threads.insert(std::this_thread::get_id());
  });
  EXPECT_GT(threads.size(), 1U);
  EXPECT_LE(threads.size(), 3U);
}

TEST(ForkJoin, GivesTheFlagsThatAnyTaskRaised) {
  const auto overflow_in_one = [](int64_t task) {
    if (task == 37) std::feraiseexcept(FE_OVERFLOW);
  };
  EXPECT_EQ(ForkJoin::instance().run(4, 40, overflow_in_one), FE_OVERFLOW);
  EXPECT_EQ(std::fetestexcept(FE_OVERFLOW), 0);
  EXPECT_EQ(ForkJoin::instance().run(4, 30, overflow_in_one), 0);
}

}  // namespace
}  // namespace shunt
