#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;

class Creation : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(Creation);

TEST_P(Creation, ArangeCountsAsNumPyDoes) {
  EXPECT_THAT(arange(3).to_vector<int64_t>(), ElementsAre(0, 1, 2));
  EXPECT_THAT(arange(10, 3, -3, int32).to_vector<int32_t>(), ElementsAre(10, 7, 4));
  EXPECT_THAT(arange(1, 2.0, 0.25).to_vector<double>(), ElementsAre(1, 1.25, 1.5, 1.75));
  EXPECT_THAT(arange(2, float32).to_vector<float>(), ElementsAre(0, 1));
  EXPECT_THAT(arange(INT64_MIN, INT64_MAX, INT64_MAX).to_vector<int64_t>(),
              ElementsAre(INT64_MIN, -1, INT64_MAX - 1));
  EXPECT_EQ(arange(0.0F, 1.0F, 0.1F).to_vector<float>().size(), 10);
  EXPECT_EQ(arange(5, 2).shape(), Shape(0));
}

TEST_P(Creation, ARangeNeedsNoMemory) {
  const Array counts = arange(1LL << 50);
  EXPECT_THAT((counts[Slice{-2}] - (1LL << 50)).to_vector<int64_t>(), ElementsAre(-2, -1));
  EXPECT_EQ(sum(counts[Slice{0, 5'000'000}]).item<int64_t>(), 12'499'997'500'000);
}

TEST_P(Creation, LinspaceEndsExactly) {
  EXPECT_EQ(linspace(0.1, 0.7, 50).to_vector<double>().back(), 0.7);
  EXPECT_THAT(linspace(0, 1, 4, float32, false).to_vector<float>(), ElementsAre(0, 0.25, 0.5, 0.75));
  EXPECT_THAT(linspace(3, 9, 1).to_vector<double>(), ElementsAre(3));
  EXPECT_EQ(linspace(3, 9, 0).size(), 0);
}

TEST_P(Creation, DiagonalsAndTrianglesMayBeShifted) {
  EXPECT_THAT(eye(2, 3, 1).to_vector<double>(), ElementsAre(0, 1, 0, 0, 0, 1));
  EXPECT_THAT(tril(ones({2, 3}, int32)).to_vector<int>(), ElementsAre(1, 0, 0, 1, 1, 0));
  EXPECT_THAT(triu(ones({3, 2}, int32), -1).to_vector<int>(), ElementsAre(1, 1, 1, 1, 0, 1));
}

}  // namespace
}  // namespace shunt::test
