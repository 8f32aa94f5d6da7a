#include "frontends/blas/decision_cache.hpp"

#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

constexpr uint64_t millisecond = 1'000'000;

TEST(DecisionCache, ServesEqualCallsForAWhileAndThenOwnsUpToThem) {
  blas::DecisionCache stay;
  ReportCounters::Row row{};
  EXPECT_FALSE(stay.covers(1e9));
  stay.remember(1e9, &row, 8 * millisecond, 9 * millisecond);
  EXPECT_FALSE(stay.covers(2e9));
  while (stay.covers(1e9)) stay.count(9 * millisecond);
  EXPECT_EQ(row.calls, 3);
  EXPECT_EQ(row.nanoseconds, 27 * millisecond);
  EXPECT_EQ(row.predicted_nanoseconds, 24 * millisecond);
  const auto [calls, nanoseconds] = stay.take(1e9);
  EXPECT_EQ(calls, 3);
  EXPECT_EQ(nanoseconds, 27 * millisecond);
  EXPECT_EQ(stay.take(1e9).equal_calls, 0);
}

TEST(DecisionCache, DoesNotChargeOneCallsSavingForOthers) {
  blas::DecisionCache stay;
  stay.remember(1e9, nullptr, 0, millisecond);
  stay.count(millisecond);
  EXPECT_EQ(stay.take(1e12).equal_calls, 0);
}

TEST(DecisionCache, LeavesALongCallToThePlanner) {
  blas::DecisionCache stay;
  stay.remember(1e9, nullptr, 0, 1000 * millisecond);
  EXPECT_FALSE(stay.covers(1e9));
}

}  // namespace
}  // namespace shunt::test
