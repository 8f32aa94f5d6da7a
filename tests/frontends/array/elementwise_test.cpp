#include <cfloat>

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

using Wide = long double;

template <class T>
void check_functions() {
  struct Function {
    const char* name;
    Array (*ours)(const Array&);
    Wide (*plain)(Wide);
    double ulps;  // what OpenCL allows
  };
  const std::initializer_list<Function> functions{
      {"exp", exp, expl, 4},
      {"expm1", expm1, expm1l, 4},
      {"log", log, logl, 4},
      {"log1p", log1p, log1pl, 4},
      {"log2", log2, log2l, 4},
      {"log10", log10, log10l, 4},
      {"sqrt", sqrt, [](Wide a) -> Wide { return std::sqrt(static_cast<T>(a)); }, 0},
      {"erf", erf, erfl, 16},
      {"sin", sin, sinl, 4},
      {"cos", cos, cosl, 4},
      {"tan", tan, tanl, 5},
      {"asin", asin, asinl, 4},
      {"acos", acos, acosl, 4},
      {"atan", atan, atanl, 5},
      {"sinh", sinh, sinhl, 4},
      {"cosh", cosh, coshl, 4},
      {"tanh", tanh, tanhl, 5},
      {"asinh", asinh, asinhl, 4},
      {"acosh", acosh, acoshl, 4},
      {"atanh", atanh, atanhl, 5},
      {"floor", floor, floorl, 0},
      {"ceil", ceil, ceill, 0},
      {"trunc", trunc, truncl, 0},
      {"round", round, rintl, 0},
      {"abs", abs, fabsl, 0},
      {"rsqrt", rsqrt, [](Wide a) { return 1 / std::sqrt(a); }, 2},
      {"sign", sign, [](Wide a) -> Wide { return a == 0 ? 0 : (std::isnan(a) ? a : std::copysign(1, a)); },
       0}};
  std::vector<T> x = random_values<T>(40, -1, 1);
  const std::vector<T> awkward = Pairs<T>().y;
  x.insert(x.end(), awkward.begin(), awkward.begin() + 39);
  x.insert(x.end(), {0.5, 1.5, -2.5, static_cast<T>(1e-20)});
  for (const Function& function : functions) {
    EXPECT_TRUE(has_elements<T>(
        function.ours(asarray(x)), [&](size_t i) { return function.plain(x[i]); }, function.ulps))
        << function.name;
  }

  const Pairs<T> pairs;
  pairs.template check<T>("atan2", atan2, atan2l, 6);
  pairs.template check<T>("hypot", hypot, hypotl, 4);
  pairs.template check<T>("copysign", copysign, copysignl);
  pairs.template check<T>("nextafter", nextafter, [](T a, T b) { return std::nextafter(a, b); });
  pairs.template check<T>("pow", pow, powl, 16);
  pairs.template check<T>("minimum", minimum, [](T a, T b) { return a < b || std::isnan(a) ? a : b; });
}

TEST_P(Elementwise, FunctionsAgreeWithExtendedPrecision) {
  check_functions<float>();
  check_functions<double>();
  EXPECT_THAT(sqrt(asarray({4, 9})).to_vector<double>(), ElementsAre(2, 3));
}

// CUDA's comes from a table, so this visits both ends and the middle of each of its intervals.
TEST_P(Elementwise, TheErrorFunctionIsAccurateEverywhere) {
  std::vector<double> x{DBL_TRUE_MIN, DBL_MIN, 1e-200, -1e-9, 1e300};
  for (int step = -7 * 256; step <= 7 * 256; ++step)
    x.insert(x.end(), {std::nextafter(step / 256.0, -9.0), step / 256.0, (step + 0.37) / 256});
  const double ulps = GetParam().starts_with("cuda") ? 2 : 16;
  EXPECT_TRUE(has_elements<double>(erf(asarray(x)), [&](size_t i) { return erfl(x[i]); }, ulps));
}

template <class T>
void expect_values(const Array& found, const std::vector<T>& expected, double ulps = 0) {
  ASSERT_EQ(found.size(), expected.size());
  EXPECT_TRUE(has_elements<T>(found, [&](size_t i) { return expected[i]; }, ulps));
}

// The expected values of the next tests are NumPy's.
TEST_P(Elementwise, DivisionWithARemainderIsPythons) {
  const Array x = asarray({7, -7, 7, -7, 7, 0, INT32_MIN});
  const Array y = asarray({2, 2, -2, -2, 0, 0, -1});
  expect_values<int>(floor_divide(x, y), {3, -4, -4, 3, 0, 0, INT32_MIN});
  expect_values<int>(x % y, {1, 1, -1, -1, 0, 0, 0});
  const Array a = asarray({1.0, -7.5, 6.0, 1.0, -1.0, HUGE_VAL, -0.0});
  const Array b = asarray({0.1, 2.0, -3.0, 0.0, HUGE_VAL, 2.0, 5.0});
  expect_values<double>(floor_divide(a, b), {9, -4, -2, HUGE_VAL, -1, NAN, -0.0});
  expect_values<double>(a % b, {0.09999999999999995, 0.5, -0.0, NAN, HUGE_VAL, NAN, 0});
}

TEST_P(Elementwise, IntegersHavePowersAndBits) {
  const Array x = asarray({-8, 5, 0, 3});
  expect_values<int>(pow(x, asarray({3, 0, 0, 21})), {-512, 1, 1, 1'870'418'611});
  expect_values<int>(x << asarray({1, 31, 2, 32}), {-16, INT32_MIN, 0, 0});
  expect_values<int>(x >> asarray({40, 1, 0, -1}), {-1, 2, 0, 0});
  expect_values<int>(((x & 6) | 1) ^ ~x, {6, -1, -2, -1});
  expect_values<int>(round(abs(x)) * sign(x), {-8, 5, 0, 3});
  EXPECT_ERROR(pow(x, -1), "pow: an integer cannot be raised to -1");
  EXPECT_ERROR(eval(pow(2, x * 2)), "pow: an integer cannot be raised to -16");
}

TEST_P(Elementwise, TestsAndLogicGiveBools) {
  const Array x = asarray({-0.0F, 2.0F, -INFINITY, NAN});
  expect_values<bool>(isnan(x), {false, false, false, true});
  expect_values<bool>(isinf(x), {false, false, true, false});
  expect_values<bool>(isfinite(x), {true, true, false, false});
  expect_values<bool>(signbit(x), {true, false, true, false});
  expect_values<bool>(x && x < 0, {false, false, true, false});
  expect_values<bool>(logical_xor(logical_or(!x, x > 0), 0.5), {false, false, true, true});
}

TEST_P(Elementwise, ClipAndLogaddexpKeepSpecialValues) {
  const Array x = asarray({-0.0, 2.0, -HUGE_VAL, double{NAN}, 1000.0});
  expect_values<double>(clip(x, 0, 1), {-0.0, 1, 0, NAN, 1});
  expect_values<double>(clip(x, std::nullopt, 1), {-0.0, 1, -HUGE_VAL, NAN, 1});
  expect_values<double>(logaddexp(x, x * 1),
                        {0.6931471805599453, 2.6931471805599454, -HUGE_VAL, NAN, 1000.6931471805599}, 2);
  expect_values<double>(logaddexp(x, 1), {1.3132616875182228, 2.313261687518223, 1, NAN, 1000}, 4);
}

TEST_P(Elementwise, AProductIsRoundedBeforeItIsSubtracted) {
  const std::vector<float> values = random_values<float>(64, 1, 2);
  EXPECT_EQ(max(abs((asarray(values) * asarray(values)) - square(asarray(values)))).item<float>(), 0);
}

TEST_P(Elementwise, SixteenBitTypesRoundOnceAndToEven) {
  // The third lies just above a tie, but on it once it is a float32.
  const Array x =
      asarray({1 + 0x1p-11, 1 + 0x3p-11, 1 + 0x1p-11 + 0x1p-40, 65519.9, 65520.0, 0x1p-25, 0x3p-25});
  expect_values<float>(astype(astype(x, float16), float32),
                       {1, 1 + 0x1p-9F, 1 + 0x1p-10F, 65504, INFINITY, 0, 0x1p-23F});
  const Array y = asarray({1 + 0x1p-8, 1 + 0x1p-8 + 0x1p-40, 1e38, double{NAN}});
  expect_values<float>(astype(astype(y, bfloat16), float32), {1, 1 + 0x1p-7F, 0x1.2Cp126F, NAN});
  EXPECT_EQ((asarray({Float16(2048)}) + 1).item<Float16>(), 2048);
  EXPECT_EQ((asarray({Float16(1)}) + asarray({BFloat16(1)})).dtype(), float32);
}

template <class T>
void check_every_next_value() {
  std::vector<T> all;
  for (uint16_t bits = 0; all.empty() || std::isfinite(float{all.back()}); ++bits)
    all.push_back(std::bit_cast<T>(bits));
  const Array lower = asarray(all)[Slice{0, -1}];
  const Array upper = asarray(all)[Slice{1}];
  EXPECT_TRUE(has_elements<T>(nextafter(lower, HUGE_VAL), [&](size_t i) { return all[i + 1]; }));
  EXPECT_TRUE(has_elements<T>(nextafter(-upper, 1), [&](size_t i) { return -all[i]; }));
}

TEST_P(Elementwise, NextafterStepsThroughEverySixteenBitValue) {
  check_every_next_value<Float16>();
  check_every_next_value<BFloat16>();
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
