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

/// Of the shape (outer, length, inner). The two values take turns along the middle axis.
template <class T>
Array alternating(T even, T odd, size_t outer, size_t length, size_t inner) {
  std::vector<T> values(outer * length * inner);
  for (size_t i = 0; i < values.size(); ++i) values[i] = i / inner % length % 2 == 0 ? even : odd;
  return asarray(values, {outer, length, inner});
}

// In lanes, in groups of threads, along columns, and in tiles. Each length is odd.
constexpr std::array<std::array<size_t, 3>, 5> layouts{
    {{1, 10'001, 1}, {3, 1001, 1}, {1, 1001, 4}, {1, 3'000'001, 1}, {1, 3001, 1004}}};

TEST_P(Reduction, MultipliesFactorsThatCancelWithoutOverflowing) {
  for (const auto& [outer, length, inner] : layouts) {
    SCOPED_TRACE(to_string({outer, length, inner}));
    EXPECT_TRUE(has_elements<float>(prod(alternating(2.0F, 0.5F, outer, length, inner), 1),
                                    [](size_t) { return 2; }));
    EXPECT_TRUE(has_elements<double>(prod(alternating(-0x1p1000, -0x1p-1000, outer, length, inner), 1),
                                     [](size_t) { return -0x1p1000; }));
  }
}

TEST_P(Reduction, KeepsAProductWhoseLaterPartAloneWouldOverflow) {
  std::vector<double> factors(3'000'000, 1);
  factors[0] = 0x1p-1000;
  factors[2'999'998] = factors[2'999'999] = 0x3p900;
  EXPECT_EQ(prod(borrow(factors)).item<double>(), 0x9p800);
}

TEST_P(Reduction, GivesProductsThatAreZeroSubnormalInfiniteOrNan) {
  const auto product = [](double first, double last) {
    std::vector<double> factors(100, 1);
    factors[3] = first;
    factors[70] = last;
    return prod(asarray(factors)).item<double>();
  };
  EXPECT_EQ(product(0x3p-1074, 0x1p1000), 0x3p-74);
  EXPECT_EQ(product(0x3p-1000, 0x1p-74), 0x3p-1074);
  EXPECT_EQ(product(1e300, -1e300), -HUGE_VAL);
  EXPECT_EQ(product(HUGE_VAL, 1e-300), HUGE_VAL);
  EXPECT_TRUE(agrees(product(1e-300, -1e-300), -0.0, 0));
  EXPECT_TRUE(agrees(product(-0.0, 1e300), -0.0, 0));
  EXPECT_TRUE(std::isnan(product(0, HUGE_VAL)));
  EXPECT_TRUE(std::isnan(product(NAN, 2)));
}

TEST_P(Reduction, AddsTermsThatCancelWithoutOverflowing) {
  for (const auto& [outer, length, inner] : layouts) {
    SCOPED_TRACE(to_string({outer, length, inner}));
    EXPECT_TRUE(has_elements<float>(sum(alternating(0x1p126F, -0x1p126F, outer, length, inner), 1),
                                    [](size_t) { return 0x1p126F; }));
    EXPECT_TRUE(has_elements<double>(sum(alternating(0x1p1022, -0x1p1022, outer, length, inner), 1),
                                     [](size_t) { return 0x1p1022; }));
  }
  EXPECT_EQ(mean(alternating(0x1p1022, -0x1p1022, 1, 10'000, 1)).item<double>(), 0);
  EXPECT_EQ(sum(alternating(0x1p1022, 0x1p1022, 1, 10'000, 1)).item<double>(), HUGE_VAL);
}

// With these lengths, some of the threads' shares have an odd number of terms.
TEST_P(Reduction, AddsPairsThatCancelWithoutOverflowing) {
  for (const size_t outputs : {8, 200}) {
    const Array ones = asarray(std::vector(outputs, 1.0F), {outputs, 1});
    for (const size_t length : {39, 1279, 40'961}) {
      const Array terms = reshape(alternating(0x1p127F, -0x1p127F, 1, length, 1), {-1});
      EXPECT_TRUE(has_elements<float>(sum(ones * terms, 1), [](size_t) { return 0x1p127F; })) << length;
    }
  }
}

TEST_P(Reduction, KeepsALongFloat32SumAccurate) {
  // One running float32 total would stop growing at about 2 million.
  EXPECT_NEAR(sum(full({50'000'000}, 0.1F)).item<float>(), 5e6, 20);
}

TEST_P(Reduction, FindsTheFirstOfEqualsAndTheFirstNan) {
  std::vector<float> values(3'000'001, 1);
  values[2'000'000] = values[2'999'999] = 2;
  EXPECT_EQ(argmax(borrow(values)).item<int64_t>(), 2'000'000);
  EXPECT_EQ(argmin(borrow(values)).item<int64_t>(), 0);
  values[2'500'000] = values[3'000'000] = NAN;
  EXPECT_EQ(argmin(borrow(values)).item<int64_t>(), 2'500'000);
  const Array columns = reshape(borrow(values)[Slice{0, -1}], {-1, 4});
  EXPECT_THAT(argmax(columns, 0).to_vector<int64_t>(), ElementsAre(625'000, 0, 0, 749'999));
}

TEST_P(Reduction, GivesMomentsThatSurviveALargeMean) {
  const Array x = asarray({1.0F, 2.0F, 6.0F, 3.0F, 3.0F, 3.0F}, {2, 3}) + 1e6F;
  EXPECT_THAT(mean(x, 1).to_vector<float>(), ElementsAre(1'000'003, 1'000'003));
  EXPECT_THAT(var(x, 1, 1).to_vector<float>(), ElementsAre(7, 0));
  EXPECT_THAT(shunt::std(x, 0).to_vector<float>(), ElementsAre(1, 0.5, 1.5));
  EXPECT_EQ(mean(asarray({1, 2})).item<double>(), 1.5);
  EXPECT_TRUE(std::isnan(mean(zeros({0})).item<double>()));
  EXPECT_TRUE(std::isnan(var(ones({1}), {}, 1).item<double>()));
}

TEST_P(Reduction, AddsSixteenBitValuesUpInFloat32) {
  EXPECT_EQ(sum(asarray(std::vector(4096, BFloat16(1)))).item<BFloat16>(), 4096);
  EXPECT_EQ(mean(asarray(std::vector(4096, Float16(1000)))).item<Float16>(), 1000);
}

TEST_P(Reduction, SoftmaxTakesLargeAndMaskedScores) {
  const Array scores = asarray({1000.0, 1000 + std::log(3.0), -HUGE_VAL, 0.0, 0.0, 0.0}, {2, 3});
  const std::array expected{0.25, 0.75, 0.0, 1.0 / 3, 1.0 / 3, 1.0 / 3};
  EXPECT_TRUE(has_elements<double>(softmax(scores), [&](size_t i) { return expected.at(i); }, 1000));
}

TEST_P(Reduction, RunningSumsAgreeWithPlainLoops) {
  for (const auto& [outer, length, inner] :
       {std::array<size_t, 3>{1, 1'000'003, 1}, {1000, 37, 1}, {3, 5000, 7}, {1, 300, 1031}, {2, 1, 3}}) {
    std::vector<int64_t> values = random_values<int64_t>(outer * length * inner, -1e12, 1e12);
    const Array sums = cumulative_sum(asarray(values, {outer, length, inner}), 1);
    for (size_t i = 0; i < values.size(); ++i) values[i] += i / inner % length > 0 ? values[i - inner] : 0;
    EXPECT_TRUE(sums.to_vector<int64_t>() == values) << to_string(sums.shape());
  }
  EXPECT_THAT(cumulative_sum(asarray({true, true}), 0, true).to_vector<int64_t>(), ElementsAre(0, 1, 2));
  EXPECT_NEAR(cumulative_sum(full({20'000'000}, 0.1F))[-1].item<float>(), 2e6, 20);
}

TEST_P(Reduction, AllPairsKeepSubnormalDistancesApartFromZero) {
  const Array x = astype(arange(200), float32);
  eval(x);
  for (const float softening : {0x1p-140F, 0.25F}) {
    const Array apart = x - expand_dims(x, 1);
    const Array closeness = sum(x * rsqrt((apart * apart) + softening), 1);
    const auto expected = [&](size_t i) {
      long double total = 0;
      for (int j = 0; j < 200; ++j)
        total += j / std::sqrt(std::pow(j - static_cast<long double>(i), 2) + softening);
      return total;
    };
    EXPECT_TRUE(has_elements<float>(closeness, expected, 16));
  }
}

uint64_t peak_bytes_on(const std::string& device) {
  const std::vector<Report::Device> rows = report().devices;
  const auto row = std::ranges::find(rows, device, &Report::Device::id);
  return row == rows.end() ? 0 : row->peak_bytes;
}

TEST_P(Reduction, StacksPairsWithoutStoringThem) {
  const Array x = asarray(std::vector<int64_t>(1000, 1)) * arange(1000);
  eval(x);
  const Array pairs = stack({x - expand_dims(x, 1), x + expand_dims(x, 1)}, -1);
  EXPECT_THAT(sum(pairs, {0, 1}).to_vector<int64_t>(), ElementsAre(0, 999'000'000));
  EXPECT_LE(kernels_here(), 3);
}

TEST_P(Reduction, StoresNoValueForEachPair) {
  constexpr int count = 12'001;
  const Array points = asarray(random_values<float>(size_t{3} * count, 0, 1), {count, 3});
  const Array apart = expand_dims(points, 1) - points;
  const Array squared = sum(square(apart), -1);
  const uint64_t before = peak_bytes_on(GetParam());
  const Array pull = sum(apart * expand_dims(squared, -1), 1);
  const Array nearest = argmin(squared, 1);
  eval(pull, nearest);
  EXPECT_EQ(kernels_here(), 2);
  EXPECT_LE(peak_bytes_on(GetParam()), before + (1 << 20));
  EXPECT_TRUE(has_elements<int64_t>(nearest, [](size_t i) { return i; }));
  const std::vector<float> p = points.to_vector<float>();
  double expected = 0;
  for (size_t j = 0; j < p.size(); j += 3) {
    expected += (p[4] - p[j + 1]) *
                (std::pow(p[3] - p[j], 2) + std::pow(p[4] - p[j + 1], 2) + std::pow(p[5] - p[j + 2], 2));
  }
  EXPECT_NEAR(pull.to_vector<float>()[4], expected, 0.01);
}

TEST_P(Reduction, GoesThroughPairsInManyDimensionsSlabBySlab) {
  constexpr int64_t count = 5801;
  const Array line = astype(arange(count), float32);
  const Array points = expand_dims(line, 1) * (arange(9) == 4);
  eval(points);
  const Array distances = sqrt(sum(square(expand_dims(points, 1) - points), -1));
  EXPECT_TRUE(
      has_elements<int64_t>(argmax(distances, 0), [](size_t i) { return i < count / 2 ? count - 1 : 0; }));
  EXPECT_EQ(sum(distances < 1.5).item<int64_t>(), (3 * count) - 2);
}

// Only a GPU has the time and the memory for the rest.
TEST_P(Reduction, CountsPastThirtyTwoBits) {
  const int64_t count = (int64_t{1} << 32) + 5;
  EXPECT_EQ(argmax(arange(count)).item<int64_t>(), count - 1);
  if (!GetParam().starts_with("cuda")) return;  // the rest stores 4 GiB, and has 1e11 steps
  const Array is_odd = (arange(count) & 1) == 1;
  eval(is_odd);
  EXPECT_EQ(sum(is_odd).item<int64_t>(), count / 2);
  EXPECT_THAT(is_odd[Slice{.step = -(count / 2) - 1}].to_vector<bool>(), ElementsAre(false, true));

  const Array points = expand_dims(arange(100'000, float32), 1) * (arange(16) == 3);
  const Array distances = sum(abs(expand_dims(points, 1) - points), -1);
  EXPECT_EQ(sum(distances < 1.5).item<int64_t>(), 299'998);
}

TEST_P(Reduction, TakesItsProducersIntoOneKernel) {
  const Array x = asarray({1.0, 2.0, 4.0});
  EXPECT_THAT(sum((reshape(x, {3, 1}) - x) * x, 1).to_vector<double>(), ElementsAre(-14, -7, 7));
  EXPECT_EQ(kernels_here(), 1);
}

}  // namespace
}  // namespace shunt::test
