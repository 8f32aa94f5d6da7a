#include "runtime/check/spectral_check.hpp"

#include "core/expressions/calls.hpp"
#include "core/operations/operations.hpp"
#include "tests/runtime/mock_machine.hpp"

namespace shunt::test {
namespace {

HostMatrix matrix_of(const std::vector<double>& numbers, int64_t rows, Triangle::Side side) {
  const int64_t columns = std::ssize(numbers) / rows;
  return {HostCopy::of_user(numbers.data()),
          {.extents = {rows, columns}},
          {.axes = {0, 1}},
          {.dtype = float64, .elements = rows * columns, .triangle = {side, rows}}};
}

TEST(HostMatrices, PassesOverManyTilesAgreeWithPlainLoops) {
  constexpr int64_t n = 1100;
  const std::vector<double> a = whole_numbers(n * n);
  HostVector x(n);
  for (int64_t i = 0; i < n; ++i) x[i] = {static_cast<double>(i % 5), static_cast<double>(i % 3)};
  for (const Triangle::Side side : {Triangle::Side::whole, Triangle::Side::upper, Triangle::Side::lower}) {
    HostVector plain(n);
    HostVector adjoint(n);
    double squares = 0;
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < n; ++i) {
        const bool is_stored = side == Triangle::Side::whole || (side == Triangle::Side::upper) == (i <= j);
        const double element = is_stored ? a[i + (j * n)] : a[j + (i * n)];
        plain[i] += element * x[j];
        adjoint[j] += element * x[i];
        squares += element * element;
      }
    }
    const HostMatrix matrix = matrix_of(a, n, side);
    EXPECT_EQ(product_of(matrix, false, x), plain);
    EXPECT_EQ(product_of(matrix, true, x), adjoint);
    EXPECT_EQ(sum_of_squares(matrix), squares);
  }
}

TEST(SpectralChecks, AnArrayGetsItsEigenvectorsFromTheCpuIfTheDevicesAreWrong) {
  // The eigenvalues are 1 and 3, and the first vector's entries have opposite signs. The 99 is not read.
  const std::vector<double> half{1, 99, 0.5, 1};
  for (const std::string flaw : {"", "swapped", "twin", "order"}) {
    const Variable wrong("MOCK_WRONG", "");
    Runtime runtime(mock_settings("mock"));
    const Expression given = borrowed(half, {4});
    const Expression on_the_device = expression::elementwise("add", SHUNT_OP_ADD, {given, given});
    runtime.arrays().evaluate({&on_the_device.node, 1});
    setenv("MOCK_WRONG", flaw.c_str(), 1);
    const std::vector<Expression> results = expression::lapack(
        {&routine_named("syevd"), float64, "VU", 2, 2, 2}, {on_the_device}, [](int64_t) { return "failed"; });
    runtime.arrays().evaluate(std::array{results[0].node, results[1].node});

    const std::vector<double> vectors = read(runtime, results[0]);
    EXPECT_THAT(read(runtime, results[1]), testing::Pointwise(testing::DoubleNear(1e-14), {1.0, 3.0}))
        << flaw;
    EXPECT_NEAR(vectors[0] * vectors[1], -0.5, 1e-14) << flaw;
    EXPECT_NEAR(vectors[2] * vectors[3], 0.5, 1e-14) << flaw;
    EXPECT_EQ(calls_on(runtime, flaw.empty() ? "mock:0" : "cpu", "syevd"), 1) << flaw;
  }
}

}  // namespace
}  // namespace shunt::test
