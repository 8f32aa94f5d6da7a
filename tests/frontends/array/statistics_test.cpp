// Sorting, shifting and scattering. The short lists of expected values are what NumPy gives.
#include <numeric>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::IsNan;

class Statistics : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(Statistics);

std::vector<int> values_of(const Array& x) { return x.to_vector<int>(); }

TEST_P(Statistics, SortsAreStableInBothDirections) {
  const std::vector<double> values = [] {
    const std::vector<int> whole = random_values<int>(40'001, -50, 50);
    return std::vector<double>(whole.begin(), whole.end());
  }();
  for (const bool descending : {false, true}) {
    std::vector<int64_t> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {},
                      [&](int64_t i) { return std::pair(descending ? -values[i] : values[i], i); });
    EXPECT_EQ(argsort(asarray(values), -1, descending).to_vector<int64_t>(), order);
    EXPECT_TRUE(has_elements<double>(sort(asarray(values), 0, descending),
                                     [&](size_t i) { return values[order[i]]; }));
  }
  EXPECT_THAT(sort(asarray({{double{NAN}, 4.0}, {1.0, 2.0}}), 0).to_vector<double>(),
              ElementsAre(1, 2, IsNan(), 4));
  EXPECT_EQ(sort(zeros({3, 0})).shape(), Shape(3, 0));
}

TEST_P(Statistics, QuantilesLieBetweenNeighbours) {
  const Array x = asarray({{10.0, 7.0, 4.0}, {3.0, 2.0, 1.0}});
  EXPECT_EQ(quantile(x, 0.5).item<double>(), 3.5);
  const Array along_rows = quantile(x, {0.0, 0.25, 1.0}, 1, true);
  EXPECT_EQ(along_rows.shape(), Shape(3, 2, 1));
  EXPECT_THAT(along_rows.to_vector<double>(), ElementsAre(4, 1, 5.5, 1.5, 10, 3));
  EXPECT_THAT(quantile(asarray({{1.0, double{NAN}}, {2.0, 0.0}}), 0.1, 0).to_vector<double>(),
              ElementsAre(DoubleEq(1.1), IsNan()));
  EXPECT_EQ(quantile(asarray({-0x1p1023, 0x1p1023}), 0.25).item<double>(), -0x1p1022);
  EXPECT_ERROR(quantile(x, 1.5), "quantile: q is 1.5, but must be from 0 to 1");
  EXPECT_ERROR(quantile(zeros({0}), 0.5), "is empty");
}

TEST_P(Statistics, RollsAlongAxesOrAsIfFlat) {
  const Array x = asarray({{0, 1, 2}, {3, 4, 5}});
  EXPECT_THAT(values_of(roll(x, {8})), ElementsAre(4, 5, 0, 1, 2, 3));
  EXPECT_THAT(values_of(roll(x, {1, -1}, {0, 1})), ElementsAre(4, 5, 3, 1, 2, 0));
  EXPECT_EQ(roll(zeros({0, 2}), {1}, 0).shape(), Shape(0, 2));
  EXPECT_ERROR(roll(x, {1, 2, 3}, {0, 1}), "roll: needs one shift, or one for each of its 2 axes");
}

TEST_P(Statistics, PadsInEveryMode) {
  const Array x = asarray({1, 2, 3});
  EXPECT_THAT(values_of(pad(x, {1, 2}, 9)), ElementsAre(9, 1, 2, 3, 9, 9));
  EXPECT_THAT(values_of(pad(x, {1, 4}, PadMode::edge)), ElementsAre(1, 1, 2, 3, 3, 3, 3, 3));
  EXPECT_THAT(values_of(pad(x, {1, 4}, PadMode::wrap)), ElementsAre(3, 1, 2, 3, 1, 2, 3, 1));
  EXPECT_THAT(values_of(pad(x, {1, 4}, PadMode::reflect)), ElementsAre(2, 1, 2, 3, 2, 1, 2, 3));
  EXPECT_THAT(values_of(pad(x, {1, 4}, PadMode::symmetric)), ElementsAre(1, 1, 2, 3, 3, 2, 1, 1));
  EXPECT_THAT(values_of(pad(asarray({{1, 2}}), {{1, 0}, {0, 1}})), ElementsAre(0, 0, 0, 1, 2, 0));
  EXPECT_ERROR(pad(x, -1), "pad: a width of -1 is negative");
  EXPECT_ERROR(pad(zeros({0}), 1, PadMode::wrap), "nothing to repeat");
}

template <class T>
void expect_every_addition(size_t places) {
  const std::vector<int64_t> indices = random_values<int64_t>(100'003, 0, static_cast<double>(places));
  std::vector<T> values;
  for (const int value : random_values<int>(indices.size(), -9, 9)) values.push_back(static_cast<T>(value));
  std::vector<T> expected(places, 1);
  const Array before = asarray(expected);
  for (size_t i = 0; i < indices.size(); ++i) expected[indices[i]] += values[i];
  EXPECT_EQ(scatter_add(before, asarray(indices), asarray(values)).template to_vector<T>(), expected);
  EXPECT_EQ(before.to_vector<T>(), std::vector<T>(places, 1));
}

TEST_P(Statistics, ScatterAddLosesNoAdditionToASharedPlace) {
  for (const size_t places : {7, 50'000}) {
    expect_every_addition<double>(places);
    expect_every_addition<float>(places);
    expect_every_addition<int64_t>(places);
    expect_every_addition<int32_t>(places);
  }
}

TEST_P(Statistics, ScatterAddKeepsSubnormalNumbers) {
  for (const int64_t places : {7, 50'000}) {
    const Array totals = scatter_add(zeros({places}, float32), arange(3000) % 3, full({3000}, 0x1p-149F));
    constexpr float total = 1000 * 0x1p-149F;
    EXPECT_THAT((totals[Slice{0, 4}].to_vector<float>()), ElementsAre(total, total, total, 0));
  }
}

template <class T>
void expect_cancellation(T huge, int64_t places) {
  const Array i = arange(200'001);
  const Array terms = where(i % 2 == 0, asarray(huge), asarray(-huge));
  const std::vector<T> totals =
      scatter_add(zeros({places}, dtype_of<T>()), floor_divide(i, 2) % 3, terms).template to_vector<T>();
  EXPECT_THAT(std::span(totals).first(3), ElementsAre(0, huge, 0));
}

TEST_P(Statistics, ScatterAddsTermsThatCancelWithoutOverflowing) {
  for (const int64_t places : {3, 50'000}) {
    expect_cancellation(0x1p1022, places);
    expect_cancellation(0x1p126F, places);
  }
  const Array same_place = zeros({3}, int64);
  EXPECT_EQ(scatter_add(zeros({1}), same_place, asarray({1e308, -1e308, 1.0})).item<double>(), 1);
  EXPECT_EQ(
      scatter_add(full({1}, 0x3p1022), same_place, asarray({-0x1p1023, 0x1p1021, 0x1p1021})).item<double>(),
      0x1p1023);
}

TEST_P(Statistics, ScatterAddsHugeTermsFarApartInTheirOrder) {
  const Array i = arange(200'000);
  const Array terms = where(i == 0, -1e308, where((i == 150'000) | (i == 150'001), 1e308, 0.0));
  EXPECT_THAT(scatter_add(zeros({2}), i * 0, terms).to_vector<double>(), ElementsAre(1e308, 0));
}

TEST(RunningSum, OnTheCpuItNeverFalls) {
  const Placement on_the_cpu("cpu");
  const Array i = arange(1'000'000);
  const std::vector<double> sums = cumulative_sum(where(i % 64 == 63, sqrt(i), 0.0)).to_vector<double>();
  EXPECT_TRUE(std::ranges::is_sorted(sums));
}

TEST_P(Statistics, HugeTermsCancelInARunningSum) {
  for (const auto& [dtype, huge] : {std::pair(float64, 0x1p1023), {float32, 0x1p127}}) {
    for (const int64_t length : {20, 300'000}) {
      const Array i = arange(length);
      const Array signs = where(i == 0, -1, where((i == length - 3) | (i == length - 2), 1, 0));
      const Array terms = astype(expand_dims(signs, 1) * asarray({1.0, huge, -huge}), dtype);
      const Array sums = astype(cumulative_sum(terms, 0), float64);
      EXPECT_THAT(sums[-4].to_vector<double>(), ElementsAre(-1, -huge, huge));
      EXPECT_THAT(sums[-1].to_vector<double>(), ElementsAre(1, huge, -huge));
    }
  }
}

TEST_P(Statistics, AHugeTermBesideANanSpoilsNoOtherRunningSum) {
  const Array i = reshape(arange(2'000'000), {2, -1});
  const Array terms = astype(where(i == 5, 1e37, where(i == 9, NAN, 0.1)), float32);
  EXPECT_NEAR((cumulative_sum(terms, 1)[{1, -1}].item<float>()), 100'000, 1);
}

TEST_P(Statistics, ScatterAddMirrorsTake) {
  const Array x = zeros({2, 3}, int32);
  EXPECT_THAT(values_of(scatter_add(x, asarray({-1, 0, 2}), asarray({{1, 2, 3}, {4, 5, 6}}), 1)),
              ElementsAre(2, 0, 4, 5, 0, 10));
  EXPECT_THAT(values_of(scatter_add(x, asarray({1, 1}), asarray({1, 2, 3}), 0)),
              ElementsAre(0, 0, 0, 2, 4, 6));
  EXPECT_THAT(values_of(scatter_add(x, asarray({5, 5, 0}), 1)), ElementsAre(1, 0, 0, 0, 0, 2));
  EXPECT_ERROR(eval(scatter_add(x, asarray({5, 6}) * 1, 1)), "scatter_add: 6 is out of range");
  EXPECT_ERROR(scatter_add(x, asarray({0, 1}), ones({3}, int32)), "scatter_add: ");
}

TEST_P(Statistics, RandomIntegersCoverTheirRangeEvenly) {
  random::Generator generator(1);
  std::map<int64_t, int> counts;
  for (const int64_t drawn : random::integers(generator, -2, 3, {50'000}).to_vector<int64_t>())
    ++counts[drawn];
  EXPECT_THAT(counts, testing::Each(testing::Pair(testing::AllOf(testing::Ge(-2), testing::Lt(3)),
                                                  testing::AllOf(testing::Gt(9550), testing::Lt(10'450)))));
  const std::vector<int64_t> wide =
      random::integers(generator, INT64_MIN, INT64_MAX, {64}).to_vector<int64_t>();
  EXPECT_LT(std::ranges::min(wide), INT64_MIN / 2);
  EXPECT_GT(std::ranges::max(wide), INT64_MAX / 2);
  EXPECT_ERROR(random::integers(generator, 3, 3, {1}), "integers: there is none from 3");
  EXPECT_ERROR(random::integers(generator, 0, int64_t{1} << 40, {1}, int32), "integers: ");
}

TEST_P(Statistics, Log1pKeepsItsDigitsAtEverySize) {
  std::vector<double> x{0.0, -0.0, -1, -2, INFINITY, 1e-320};
  for (int exponent = -60; exponent <= 60; ++exponent) {
    for (const double fraction : random_values<double>(20, -1, 1, exponent + 60))
      x.push_back(std::ldexp(fraction, exponent));
  }
  EXPECT_TRUE(has_elements<double>(log1p(asarray(x)), [&](size_t i) { return log1pl(x[i]); }, 3));
}

TEST_P(Statistics, LgammaAndFmaAreThoseOfC) {
  const std::vector<double> x{0.5, 1, 2, 3.7, 171.5, 1e300, 1e-9, 0, -1, -0.5, INFINITY, NAN};
  EXPECT_TRUE(has_elements<double>(
      abs(lgamma(asarray(x))), [&](size_t i) { return std::abs(std::lgamma(x[i])); }, 16));
  EXPECT_EQ(fma(asarray(1 + 0x1p-30), 1 - 0x1p-30, -1).item<double>(), -0x1p-60);
}

}  // namespace
}  // namespace shunt::test
