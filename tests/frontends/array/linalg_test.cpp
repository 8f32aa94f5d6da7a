#include <pthread.h>
#include <sys/mman.h>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;

class Linalg : public OnEveryDevice {
 protected:
  // OpenCL has no LAPACK, and a device leaves a single matrix with no answer to the CPU.
  void TearDown() override {
    EXPECT_EQ(lapack_calls() > lapack_calls_before_, !GetParam().starts_with("opencl"));
    allow_the_cpu();
    OnEveryDevice::TearDown();
  }

 private:
  static uint64_t lapack_calls() {
    uint64_t calls = 0;
    for (const Report::Operation& row : report().operations) {
      const bool is_lapack = row.name == "gesv" || row.name == "potrf" || row.name == "syevd";
      calls += is_lapack && row.device == GetParam() ? row.calls : 0;
    }
    return calls;
  }

  uint64_t lapack_calls_before_ = lapack_calls();
};
RUN_ON_EVERY_DEVICE(Linalg);

double largest(const Array& x) { return astype(max(abs(x)), float64).item<double>(); }

Array random_matrices(const Shape& shape, DType dtype) {
  random::Generator generator(3);
  return random::normal(generator, shape, dtype);
}

Array positive_definite(const Shape& shape, DType dtype) {
  const Array x = random_matrices(shape, dtype);
  return (matmul(x, matrix_transpose(x)) / shape.back()) + eye(shape.back(), dtype);
}

TEST_P(Linalg, SolvesForVectorsMatricesAndBatches) {
  const Array a = asarray({0.0, 2.0, 4.0, 1.0}, {2, 2});
  EXPECT_THAT(linalg::solve(a, asarray({2, 9})).to_vector<double>(), ElementsAre(2, 1));
  for (const auto& [left, right] :
       {std::pair{Shape{67, 67}, Shape{2, 67, 3}}, {{3, 1, 20, 20}, {2, 20, 5}}}) {
    const Array matrices = random_matrices(left, float64);
    const Array sides = random_matrices(right, float64);
    EXPECT_LT(largest(matmul(matrices, linalg::solve(matrices, sides)) - sides), 1e-10);
  }
  EXPECT_EQ(linalg::solve(zeros({0, 3, 3}), ones({3})).shape(), Shape(0, 3));
}

TEST_P(Linalg, CholeskyReadsOneTriangleAndClearsTheOther) {
  const Array a = asarray({4.0, double{NAN}, 2.0, 10.0}, {2, 2});
  EXPECT_THAT(linalg::cholesky(a).to_vector<double>(), ElementsAre(2, 0, 1, 3));
  EXPECT_THAT(linalg::cholesky(matrix_transpose(a), true).to_vector<double>(), ElementsAre(2, 1, 0, 3));
  const Array batch = positive_definite({2, 45, 45}, float32);
  const Array factors = linalg::cholesky(batch);
  EXPECT_LT(largest(matmul(factors, matrix_transpose(factors)) - batch), 1e-5);
}

TEST_P(Linalg, EighGivesAscendingValuesAndOrthonormalColumns) {
  for (const double scale : {1.0, 1e300, 1e-300}) {
    const Array a = positive_definite({2, 33, 33}, float64);
    const auto [values, vectors] = linalg::eigh(tril(a) * scale);
    EXPECT_LT(largest(matmul(a, vectors) - (vectors * expand_dims(values / scale, -2))), 1e-13);
    EXPECT_LT(largest(matmul(matrix_transpose(vectors), vectors) - eye(33)), 1e-13);
    EXPECT_TRUE(all(values[{ellipsis, Slice{1}}] > values[{ellipsis, Slice{0, -1}}]).item<bool>());
  }
}

TEST_P(Linalg, EighKeepsTheSmallValuesOfAGradedMatrix) {
  const auto values_of = [](double large, double small) {
    return linalg::eigh(asarray({{large, 0.0}, {0.0, small}})).eigenvalues.to_vector<double>();
  };
  EXPECT_THAT(values_of(2, 1), ElementsAre(1, 2));
  EXPECT_THAT(values_of(1e200, 1e-200), ElementsAre(DoubleEq(1e-200), DoubleEq(1e200)));
  EXPECT_THAT(values_of(1e-160, 1e-300), ElementsAre(DoubleEq(1e-300), DoubleEq(1e-160)));
}

TEST(LinalgOnAThread, LeavesTheMemoryBelowASmallStackAlone) {
  constexpr size_t below = size_t{4} << 20;
  constexpr size_t stack = size_t{2} << 20;
  auto* memory = static_cast<char*>(
      mmap(nullptr, below + stack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::fill_n(memory, below, 'x');
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, memory + below, stack);
  const auto solve = [](void* total) -> void* {
    const Placement on("cpu");
    *static_cast<double*>(total) = sum(linalg::solve(2 * eye(300), ones({300, 8}))).item<double>();
    return nullptr;
  };
  double total = 0;
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, solve, &total), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  EXPECT_EQ(total, 1200);
  EXPECT_EQ(std::count(memory, memory + below, 'x'), below);
  munmap(memory, below + stack);
}

TEST_P(Linalg, NanSpreadsOnlyAsFarAsItsOwnProblem) {
  const Array batch = stack({eye(2) * 4, full({2, 2}, double{NAN})});
  EXPECT_THAT(isnan(linalg::solve(batch, ones({2}))).to_vector<bool>(),
              ElementsAre(false, false, true, true));
  EXPECT_THAT(isnan(linalg::eigh(batch).eigenvalues).to_vector<bool>(),
              ElementsAre(false, false, true, true));
  EXPECT_THAT(isnan(linalg::solve(eye(1), asarray({1.0, double{NAN}}, {1, 2}))).to_vector<bool>(),
              ElementsAre(false, true));
}

TEST_P(Linalg, AMatrixWithNoAnswerIsAnError) {
  EXPECT_ERROR(eval(linalg::solve(ones({2, 2}), ones({2}))), "solve: the matrix is singular: pivot 1 is 0");
  EXPECT_ERROR(eval(linalg::cholesky(stack({eye(3), -eye(3)}))),
               "cholesky: matrix 1 of the batch is not positive definite");
}

class SmallSystems : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(SmallSystems);

TEST_P(SmallSystems, ThousandsAreSolvedInOneKernel) {
  const Array matrices = random_matrices({3001, 5, 5}, float64) * (1 - eye(5));  // so each needs pivots
  const Array expected = random_matrices({3001, 5, 2}, float64);
  const Array sides = matmul(matrices, expected);
  eval(sides);
  const uint64_t before = kernels_here();
  EXPECT_LT(largest(linalg::solve(matrices, sides) - expected), 1e-9);
  EXPECT_LT(kernels_here() - before, 12);
}

TEST_P(SmallSystems, CholeskyFactorsEachAndNamesOneThatHasNoFactor) {
  const Array factors = tril(random_matrices({1001, 6, 6}, float64), -1) + (3 * eye(6));
  const Array batch = matmul(factors, matrix_transpose(factors));
  EXPECT_LT(largest(linalg::cholesky(batch) - factors), 1e-12);
  EXPECT_ERROR(eval(linalg::cholesky(update(batch, {777, 3, 3}, -1))),
               "cholesky: matrix 777 of the batch is not positive definite, as its first 4 rows show");
}

TEST_P(SmallSystems, EighOfThousandsIsOneKernelAndRightForHardOnes) {
  for (const auto& [dtype, n, error] : {std::tuple(float64, 3, 1e-14), {float32, 12, 5e-6}}) {
    const Array x = random_matrices({500, n, n}, dtype);
    const Array column = x[{ellipsis, Slice{0, 1}}];
    const Array a = concat({x + matrix_transpose(x), column * matrix_transpose(column), x * 0 + 1, x * 0,
                            eye(n, dtype) + x * 0});
    const auto [values, vectors] = linalg::eigh(tril(a));
    const Array back = matmul(vectors * expand_dims(values, -2), matrix_transpose(vectors));
    EXPECT_LT(largest(back - a), error * largest(values));
    EXPECT_LT(largest(matmul(matrix_transpose(vectors), vectors) - eye(n, dtype)), error);
    EXPECT_TRUE(all(values[{ellipsis, Slice{1}}] >= values[{ellipsis, Slice{0, -1}}]).item<bool>());
  }
  const auto is_eigh = [&](const Report::Operation& row) {
    return row.name == "eigh_batched" && row.device == GetParam();
  };
  EXPECT_GT(std::ranges::count_if(report().operations, is_eigh), 0);
}

TEST_P(SmallSystems, SvdOfThousandsIsOneKernelAndRightForHardOnes) {
  for (const auto& [dtype, n, error] : {std::tuple(float64, 3, 1e-14), {float32, 8, 5e-6}}) {
    const Array x = random_matrices({500, n, n}, dtype);
    const Array a =
        concat({x, x - matrix_transpose(x), x[{ellipsis, Slice{0, 1}}] * x[{Slice{}, Slice{0, 1}}],
                triu(x, 1), x * 0 + 1, x * 0, x * 0 - eye(n, dtype)});
    const auto [u, values, vh] = linalg::svd(a);
    EXPECT_LT(largest(matmul(u * expand_dims(values, -2), vh) - a), error * largest(values));
    for (const Array& vectors : {u, vh})
      EXPECT_LT(largest(matmul(matrix_transpose(vectors), vectors) - eye(n, dtype)), error);
    EXPECT_TRUE(all(values[{ellipsis, Slice{1}}] <= values[{ellipsis, Slice{0, -1}}]).item<bool>());
    EXPECT_FALSE(any(signbit(values)).item<bool>());
  }
  const auto is_svd = [&](const Report::Operation& row) {
    return row.name == "svd_batched" && row.device == GetParam();
  };
  EXPECT_GT(std::ranges::count_if(report().operations, is_svd), 0);
}

TEST_P(SmallSystems, SvdKeepsTheSmallValuesOfGradedMatrices) {
  // The rows are orthogonal, so their lengths are the singular values.
  const Array rows = broadcast_to(asarray({3e-30, 4e-30, -4.0, 3.0}, {2, 2}), {8, 2, 2});
  const Array values = linalg::svdvals(concat({rows, matrix_transpose(rows)}));
  EXPECT_LT(largest((values / asarray({5.0, 5e-30})) - 1), 1e-15);
}

TEST_P(SmallSystems, EighKeepsSmallValuesAndNanToItsOwnMatrix) {
  const Array graded = broadcast_to(asarray({1e-40, 1e-21, 1e-21, 1.0}, {2, 2}), {9, 2, 2});
  const std::vector<double> values =
      linalg::eigh(update(graded, {8, 1, 0}, double{NAN})).eigenvalues.to_vector<double>();
  EXPECT_NEAR(values[0], 0.99e-40, 1e-55);
  EXPECT_EQ(values[15], 1);
  EXPECT_TRUE(std::isnan(values[16]) && std::isnan(values[17]));
}

TEST_P(SmallSystems, ASingularOneIsNamed) {
  EXPECT_ERROR(eval(linalg::solve(stack({eye(2), eye(2), ones({2, 2})}), ones({2}))),
               "solve: matrix 2 of the batch is singular: pivot 1 is 0");
}

}  // namespace
}  // namespace shunt::test
