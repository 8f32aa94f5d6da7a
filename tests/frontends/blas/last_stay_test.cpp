#include "frontends/blas/last_stay.hpp"

#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

TEST(LastStay, ServesEqualCallsForAWhileAndThenOwnsUpToThem) {
  blas::LastStay stay;
  EXPECT_FALSE(stay.reuse(1e9));
  stay.remember(1e9, {.reason = "why", .seconds = 9e-3});
  EXPECT_FALSE(stay.reuse(2e9));
  for (int i = 0; i < 3; ++i) EXPECT_EQ(stay.reuse(1e9).value_or(Recorder::Run{}).reason, "why");
  EXPECT_FALSE(stay.reuse(1e9));
  EXPECT_EQ(stay.take_calls(1e9), 4);
  EXPECT_EQ(stay.take_calls(1e9), 1);
}

TEST(LastStay, DoesNotChargeOneCallsSavingForOthers) {
  blas::LastStay stay;
  stay.remember(1e9, {.seconds = 1e-3});
  EXPECT_TRUE(stay.reuse(1e9));
  EXPECT_EQ(stay.take_calls(1e12), 1);
}

TEST(LastStay, LeavesALongCallToThePlanner) {
  blas::LastStay stay;
  stay.remember(1e9, {.seconds = 1});
  EXPECT_FALSE(stay.reuse(1e9));
}

}  // namespace
}  // namespace shunt::test
