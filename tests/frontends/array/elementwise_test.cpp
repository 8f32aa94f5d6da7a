#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;

class Elementwise : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(Elementwise);

/// Every pair of some awkward values and some ordinary ones.
template <class T>
struct Pairs {
  Pairs() {
    using Limits = std::numeric_limits<T>;
    std::vector<T> values = random_values<T>(30, -20, 20);
    values.insert(values.end(), {0, 1, -1, Limits::max(), Limits::lowest()});
    if constexpr (std::is_floating_point_v<T>) {
      values.insert(values.end(), {-T{0}, Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()});
    }
    for (const T first : values) {
      x.insert(x.end(), values.size(), first);
      y.insert(y.end(), values.begin(), values.end());
    }
  }

  template <class Result, class Function, class Reference>
  void check(const char* name, Function function, Reference reference, double ulps = 0) const {
    const auto expected = [&](size_t i) { return reference(x[i], y[i]); };
    EXPECT_TRUE(has_elements<Result>(function(asarray(x), asarray(y)), expected, ulps)) << name;
  }

  std::vector<T> x;
  std::vector<T> y;
};

template <class T>
void check_arithmetic() {
  // Unsigned arithmetic wraps as NumPy's integers do.
  using Exact = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const Pairs<T> pairs;
  pairs.template check<T>("add", add, [](T a, T b) { return static_cast<T>(Exact(a) + Exact(b)); });
  pairs.template check<T>("subtract", subtract, [](T a, T b) { return static_cast<T>(Exact(a) - Exact(b)); });
  pairs.template check<T>("multiply", multiply, [](T a, T b) { return static_cast<T>(Exact(a) * Exact(b)); });
  pairs.template check<T>(
      "negative", [](const Array& a, const Array&) { return -a; },
      [](T a, T) { return static_cast<T>(-Exact(a)); });
  using Quotient = std::conditional_t<std::is_integral_v<T>, double, T>;
  pairs.template check<Quotient>("divide", divide, [](T a, T b) { return Quotient(a) / Quotient(b); });
}

TEST_P(Elementwise, ArithmeticIsExactlyThatOfPlainNumbers) {
  check_arithmetic<float>();
  check_arithmetic<double>();
  check_arithmetic<int32_t>();
  check_arithmetic<int64_t>();
}

template <class T>
void check_comparisons() {
  const Pairs<T> pairs;
  pairs.template check<bool>("equal", equal, std::equal_to<T>());
  pairs.template check<bool>("not_equal", not_equal, std::not_equal_to<T>());
  pairs.template check<bool>("less", less, std::less<T>());
  pairs.template check<bool>("less_equal", less_equal, std::less_equal<T>());
  pairs.template check<bool>("greater", greater, std::greater<T>());
  pairs.template check<bool>("greater_equal", greater_equal, std::greater_equal<T>());
  pairs.template check<T>(
      "where", [](const Array& a, const Array& b) { return where(a > b, a, b); },
      [](T a, T b) { return a > b ? a : b; });
}

TEST_P(Elementwise, ComparisonsAndWhereAgreeWithPlainNumbers) {
  check_comparisons<float>();
  check_comparisons<double>();
  check_comparisons<int32_t>();
  check_comparisons<int64_t>();
}

TEST_P(Elementwise, BoolsCompareAndSelect) {
  const Array a = asarray({false, false, true, true});
  const Array b = asarray({false, true, false, true});
  EXPECT_THAT((a != b).to_vector<bool>(), ElementsAre(false, true, true, false));
  EXPECT_THAT((a < b).to_vector<bool>(), ElementsAre(false, true, false, false));
  EXPECT_THAT(where(a, b, true).to_vector<bool>(), ElementsAre(true, true, false, true));
}

template <class T, class Result>
void check_functions() {
  // The tolerances are those that OpenCL allows.
  const std::vector<T> x = Pairs<T>().y;
  const auto wide = [&](size_t i) { return static_cast<long double>(x[i]); };
  EXPECT_TRUE(has_elements<Result>(exp(asarray(x)), [&](size_t i) { return std::exp(wide(i)); }, 3));
  EXPECT_TRUE(has_elements<Result>(log(asarray(x)), [&](size_t i) { return std::log(wide(i)); }, 3));
  EXPECT_TRUE(
      has_elements<Result>(sqrt(asarray(x)), [&](size_t i) { return std::sqrt(static_cast<Result>(x[i])); }));
  EXPECT_TRUE(has_elements<Result>(erf(asarray(x)), [&](size_t i) { return std::erf(wide(i)); }, 16));
}

TEST_P(Elementwise, FunctionsAgreeWithExtendedPrecision) {
  check_functions<float, float>();
  check_functions<double, double>();
  check_functions<int32_t, double>();
}

TEST_P(Elementwise, MixedTypesAreConverted) {
  const Array big = asarray<int32_t>({16'777'217, -3});
  EXPECT_THAT((big + asarray({0.0F, 0.5F})).to_vector<double>(), ElementsAre(16'777'217, -2.5));
  EXPECT_THAT((big * asarray<int64_t>({1 << 20, 1})).to_vector<int64_t>(),
              ElementsAre(17'592'187'092'992, -3));
  EXPECT_THAT((asarray({true, false}) * asarray({1.5F, 2.5F})).to_vector<float>(), ElementsAre(1.5, 0));
  EXPECT_THAT((asarray({0.1F}) - asarray({0.1})).to_vector<double>(), ElementsAre(double{0.1F} - 0.1));
}

TEST_P(Elementwise, ScalarsKeepEveryBit) {
  EXPECT_EQ((asarray<int64_t>({1}) + 9'007'199'254'740'993).item<int64_t>(), 9'007'199'254'740'994);
  EXPECT_EQ((0.1 * asarray({3.0F})).item<float>(), 0.1F * 3.0F);
  EXPECT_THAT(full({3}, -7).to_vector<int32_t>(), ElementsAre(-7, -7, -7));
}

TEST_P(Elementwise, BroadcastsAlongAnyAxes) {
  const auto a = random_values<double>(size_t{5} * 701, -1, 1, 1);
  const auto b = random_values<double>(3, -1, 1, 2);
  const auto expected = [&](size_t i) { return a[(i / 701 / 3 * 701) + (i % 701)] - b[i / 701 % 3]; };
  const Array result = asarray(a, {5, 1, 701}) - asarray(b, {3, 1});
  EXPECT_EQ(result.shape(), Shape(5, 3, 701));
  EXPECT_TRUE(has_elements<double>(result, expected));
}

TEST_P(Elementwise, ReshapesAndTransposesCompose) {
  const Array x = asarray({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, {3, 4});
  const Array flat = reshape(matrix_transpose(x), {-1});
  EXPECT_THAT((flat + 0).to_vector<int>(), ElementsAre(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11));
  EXPECT_THAT(matrix_transpose(reshape(flat, {6, 2})).to_vector<int>(),
              ElementsAre(0, 8, 5, 2, 10, 7, 4, 1, 9, 6, 3, 11));
  EXPECT_THAT(matrix_transpose(reshape(x, {2, 2, 3})).to_vector<int>(),
              ElementsAre(0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11));
}

TEST_P(Elementwise, AChainIsOneKernelAcrossManyTiles) {
  constexpr size_t rows = 1501;
  constexpr size_t columns = 1999;
  const auto a = random_values<double>(rows * columns, 1, 2, 1);
  const auto b = random_values<double>(rows * columns, 1, 2, 2);
  const auto row = random_values<double>(columns, 1, 2, 3);
  const Array x = borrow(a, {rows, columns});
  const Array result = sqrt(x * matrix_transpose(borrow(b, {columns, rows})) + borrow(row)) / x;
  const auto expected = [&](size_t i) {
    return std::sqrt((a[i] * b[(i % columns * rows) + (i / columns)]) + row[i % columns]) / a[i];
  };
  EXPECT_TRUE(has_elements<double>(result, expected, 3));
  EXPECT_EQ(kernels_here(), 1);
}

TEST_P(Elementwise, AChainTooLongForOneKernelIsStillRight) {
  Array total = full({2, 2}, 0);
  for (int i = 1; i <= 100; ++i) total += matrix_transpose(asarray({0, 1, 2, i}, {2, 2})) * i;
  EXPECT_THAT(total.to_vector<int>(), ElementsAre(0, 10100, 5050, 338'350));
  EXPECT_GT(kernels_here(), 1);
}

}  // namespace
}  // namespace shunt::test
