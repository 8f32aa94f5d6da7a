#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;

class Reduction : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(Reduction);

/// Reduces the middle axis of (outer, length, inner), and compares with plain loops.
template <class T>
void check_middle_axis(size_t outer, size_t length, size_t inner) {
  SCOPED_TRACE(to_string({outer, length, inner}));
  using Total = std::conditional_t<std::is_integral_v<T>, int64_t, T>;
  const auto values = random_values<T>(outer * length * inner, -1000, -1);
  const auto fold = [&](size_t output, auto combine) {
    const size_t first = (output / inner * length * inner) + (output % inner);
    long double total = values[first];
    for (size_t i = 1; i < length; ++i)
      total = combine(total, static_cast<long double>(values[first + (i * inner)]));
    return total;
  };
  const Array x = borrow(values, {outer, length, inner});
  EXPECT_TRUE(has_elements<Total>(sum(x, 1), [&](size_t i) { return fold(i, std::plus<>()); }, 64));
  const auto greater = [](long double a, long double b) { return std::max(a, b); };
  EXPECT_TRUE(has_elements<T>(max(x, -2), [&](size_t i) { return fold(i, greater); }));
}

TEST_P(Reduction, AgreesWithPlainLoopsForEveryType) {
  check_middle_axis<float>(7, 1000, 1);
  check_middle_axis<double>(7, 1000, 1);
  check_middle_axis<int32_t>(7, 1000, 1);
  check_middle_axis<int64_t>(7, 1000, 1);
}

TEST_P(Reduction, AgreesWithPlainLoopsForEveryShape) {
  for (const size_t length : {2, 37, 513, 70'001}) {
    for (const auto& [outer, inner] : {std::pair{1, 1}, {3, 1}, {1, 5}, {4, 7}})
      check_middle_axis<float>(outer, length, inner);
  }
  check_middle_axis<float>(100'003, 3, 1);
  check_middle_axis<float>(1, 3, 100'003);
  check_middle_axis<float>(1, 300, 1031);
}

TEST_P(Reduction, AddsUpAcrossTiles) {
  check_middle_axis<int64_t>(1, 3'000'017, 1);
  check_middle_axis<int64_t>(1, 3001, 1003);
  check_middle_axis<int64_t>(3001, 1003, 1);
}

TEST_P(Reduction, TakesSeveralAxesAndCanKeepThem) {
  const Array x = asarray({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, {2, 3, 2});
  const Array kept = sum(x, {0, -1}, true);
  EXPECT_EQ(kept.shape(), Shape(1, 3, 1));
  EXPECT_THAT(kept.to_vector<int64_t>(), ElementsAre(18, 26, 34));
  EXPECT_EQ(max(x).item<int>(), 12);
}

TEST_P(Reduction, CountsBools) {
  const Array x = asarray({true, false, true, false, false, false}, {2, 3});
  EXPECT_THAT(sum(x, 1).to_vector<int64_t>(), ElementsAre(2, 0));
  EXPECT_THAT(max(x, 1).to_vector<bool>(), ElementsAre(true, false));
}

TEST_P(Reduction, PassesNanAndInfinitiesOn) {
  for (const size_t place : {0, 777, 99'999}) {
    std::vector<double> values(100'000, -HUGE_VAL);
    EXPECT_EQ(max(borrow(values)).item<double>(), -HUGE_VAL);
    EXPECT_EQ(sum(borrow(values)).item<double>(), -HUGE_VAL);
    values[place] = NAN;
    EXPECT_TRUE(std::isnan(max(borrow(values)).item<double>()));
  }
}

TEST_P(Reduction, KeepsALongFloat32SumAccurate) {
  // One running float32 total would stop growing at about 2 million.
  EXPECT_NEAR(sum(full({50'000'000}, 0.1F)).item<float>(), 5e6, 20);
}

TEST_P(Reduction, TakesItsProducersIntoOneKernel) {
  const Array x = asarray({1.0, 2.0, 4.0});
  EXPECT_THAT(sum((reshape(x, {3, 1}) - x) * x, 1).to_vector<double>(), ElementsAre(-14, -7, 7));
  EXPECT_EQ(kernels_here(), 1);
}

}  // namespace
}  // namespace shunt::test
