#include "planner/profile.hpp"

#include <gtest/gtest.h>

#include "planner/policy.hpp"

namespace shunt::test {
namespace {

TEST(RateCurve, InterpolatesBetweenSizesAndKeepsTheNearestRateOutside) {
  RateCurve curve;
  curve.observe(1e8, 1e-2);
  curve.observe(1e6, 1e-3);
  EXPECT_NEAR(curve.predict(1e7), 3.1623e-3, 1e-7);
  EXPECT_DOUBLE_EQ(curve.predict(1e9), 1e-1);
  EXPECT_DOUBLE_EQ(curve.predict(1e5), 1e-4);
}

TEST(RateCurve, IsNotRuinedByOneSlowTimingAndRecoversAtOnce) {
  RateCurve curve;
  curve.observe(1e9, 1);
  curve.observe(1e9, 1000);
  EXPECT_LT(curve.predict(1e9), 2);
  curve.observe(1e9, 1);
  EXPECT_DOUBLE_EQ(curve.predict(1e9), 1);
}

TEST(RateCurve, FollowsADeviceThatStaysSlow) {
  RateCurve curve;
  curve.observe(1e9, 1);
  for (int i = 0; i < 20; ++i) curve.observe(1e9, 10);
  EXPECT_NEAR(curve.predict(1e9), 10, 0.5);
}

TEST(Amortiser, PaysWhenTheMissedSavingsCoverThePrice) {
  Amortiser account;
  for (int call = 0; call < 3; ++call) EXPECT_FALSE(account.has_paid_off(0.125, 0.5));
  EXPECT_TRUE(account.has_paid_off(0.125, 0.5));
}

TEST(Amortiser, WaitsOnlyIfTheCallsOwnSavingCoversWhatIsLeft) {
  EXPECT_TRUE(worth_waiting(0.6, 0.5, 0));
  EXPECT_FALSE(worth_waiting(0.2, 0.5, 0));
  EXPECT_TRUE(worth_waiting(0.2, 0.5, 0.4));
  EXPECT_FALSE(worth_waiting(0.2, 0.5, 10));
}

}  // namespace
}  // namespace shunt::test
