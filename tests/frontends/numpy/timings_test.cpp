#include "frontends/numpy/hooks/timings.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <memory>

namespace shunt::numpy {
namespace {

/// Calls of two kinds in turn, on a made-up clock. `on_threads` has the time since the first call.
struct Program {
  double time_over_the_originals(int calls, const std::function<Seconds(Seconds)>& on_threads) {
    const Seconds began = now;
    for (int number = 0; number < calls; ++number) {
      const Timings::Call call{first_kind + (number % 2), 1000, original / 1000, 4e-6, now};
      const bool stays = timings->reason_to_stay(call, 16) != nullptr;
      now += !stays ? on_threads(now) : original * (was_on_threads ? slowing_after_threads : 1);
      was_on_threads = !stays;
      timings->learn(call, stays ? Timings::Way::original : Timings::Way::threads, call.began, now);
      if (!stays) now += loss_in_other_code;
    }
    return (now - began) / (calls * original);
  }

  Seconds original;
  double slowing_after_threads = 1;
  Seconds loss_in_other_code = 0;
  uint64_t first_kind = 1;
  Seconds now = 1;
  bool was_on_threads = false;
  std::unique_ptr<Timings> timings = std::make_unique<Timings>();
};

TEST(Timings, GivesThreadsNearlyAllTheCallsThatTheyAreFasterAt) {
  for (const Seconds original : {30e-6, 1e-3, 1.0}) {
    EXPECT_LT(Program{original}.time_over_the_originals(50'000, [&](Seconds) { return original / 8; }),
              1.1 / 8)
        << original;
  }
}

TEST(Timings, CostsLittleWhereThreadsAreSlower) {
  for (const Seconds original : {10e-6, 30e-6, 1e-3, 1.0}) {
    EXPECT_LT(Program{original}.time_over_the_originals(50'000, [&](Seconds) { return original * 2; }), 1.08)
        << original;
  }
}

TEST(Timings, SoonTriesTheOriginalIfThreadsAreSlowerThanItsGuess) {
  EXPECT_LT(Program{1e-3}.time_over_the_originals(1000, [](Seconds) { return 2e-3; }), 1.15);
}

TEST(Timings, IsNotMisledByAnOriginalThatThreadsHaveSlowed) {
  EXPECT_LT((Program{20e-6, 4}.time_over_the_originals(200'000, [](Seconds) { return 30e-6; })), 1.05);
}

TEST(Timings, NoticesWhenThreadsSlowTheCodeBetweenTheCalls) {
  EXPECT_LT((Program{20e-6, 1, 15e-6}.time_over_the_originals(400'000, [](Seconds) { return 12e-6; })), 1.05);
  EXPECT_LT((Program{20e-6, 1, 3e-6}.time_over_the_originals(400'000, [](Seconds) { return 12e-6; })), 0.8);
}

TEST(Timings, JudgesAShortLoopThatFollowsALongOne) {
  Program program{20e-6};
  program.time_over_the_originals(1'000'000, [](Seconds) { return 5e-6; });
  program.first_kind = 3;
  program.slowing_after_threads = 4;
  program.loss_in_other_code = 20e-6;
  EXPECT_LT(program.time_over_the_originals(25'000, [](Seconds) { return 15e-6; }), 1.15);
}

TEST(Timings, IsNotMisledByAColdFirstCall) {
  Program program{80e-6};
  program.time_over_the_originals(2, [](Seconds) { return 0; });
  program.original = 10e-6;
  EXPECT_LT(program.time_over_the_originals(50'000, [](Seconds) { return 22e-6; }), 1.1);
}

TEST(Timings, GivesADeviceTheHostsFasterWayToBeat) {
  const auto timings = std::make_unique<Timings>();
  const Timings::Call call{1, 1000, 16e-6, 4e-6, 0};
  EXPECT_DOUBLE_EQ(timings->host_time(call, 16), 1e-3);
  timings->learn(call, Timings::Way::threads, 0, 5e-3);
  EXPECT_DOUBLE_EQ(timings->host_time(call, 16), 5e-3);
  timings->learn(call, Timings::Way::original, 0, 3e-3);
  EXPECT_DOUBLE_EQ(timings->host_time(call, 16), 3e-3);

  const Timings::Call unraced{2, 1000, 16e-6, 4e-6, 0};
  for (const Seconds taken : {50e-3, 2e-3}) timings->learn_unraced(unraced, taken);
  EXPECT_DOUBLE_EQ(timings->host_time(unraced, 16), 2e-3);
}

TEST(Timings, ClaimsNoMoreThanItsThreadsCouldSaveAfterOneColdCall) {
  const auto timings = std::make_unique<Timings>();
  const Timings::Call call{1, 1000, 1e-6, 4e-6, 0};
  timings->learn(call, Timings::Way::original, 0, 30e-3);
  EXPECT_DOUBLE_EQ(timings->time_to_claim(call, 2, 0.5e-3), 1e-3);
  for (int again = 0; again < 2; ++again) timings->learn(call, Timings::Way::original, 0, 4e-3);
  EXPECT_DOUBLE_EQ(timings->time_to_claim(call, 2, 0.5e-3), 4e-3);
}

TEST(Timings, FollowsAMachineThatBecomesCrowdedAndThenFree) {
  for (const Seconds original : {100e-6, 10e-3}) {
    Program program{original};
    program.time_over_the_originals(20'000, [&](Seconds) { return original / 4; });
    EXPECT_LT(program.time_over_the_originals(20'000, [&](Seconds) { return original * 3; }), 1.1);
    EXPECT_LT(program.time_over_the_originals(200'000, [&](Seconds) { return original / 4; }), 0.4);
  }
}

}  // namespace
}  // namespace shunt::numpy
