#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;

class Matmul : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(Matmul);

template <class T>
void check_product(size_t m, size_t n, size_t k, bool transpose_a, bool transpose_b) {
  SCOPED_TRACE(to_string({m, n, k, transpose_a, transpose_b}));
  const auto a = random_values<T>(m * k, 1, 9, 1);
  const auto b = random_values<T>(k * n, 1, 9, 2);
  const auto expected = [&, a = a.data(), b = b.data()](size_t index) {
    const size_t row = index / n;
    const size_t column = index % n;
    long double total = 0;
    for (size_t i = 0; i < k; ++i) {
      total += static_cast<long double>(a[transpose_a ? (i * m) + row : (row * k) + i]) *
               b[transpose_b ? (column * k) + i : (i * n) + column];
    }
    return total;
  };
  const Array left = transpose_a ? matrix_transpose(borrow(a, {k, m})) : borrow(a, {m, k});
  const Array right = transpose_b ? matrix_transpose(borrow(b, {n, k})) : borrow(b, {k, n});
  // Far tighter than TF32 could meet.
  EXPECT_TRUE(has_elements<T>(matmul(left, right), expected, 16));
}

TEST_P(Matmul, AgreesWithPlainLoopsForEveryTranspose) {
  for (const int transposes : {0, 1, 2, 3}) {
    for (const auto& [m, n, k] : {std::tuple{67, 45, 129}, {1, 9, 5}, {9, 1, 5}, {5, 9, 1}, {1, 1, 33}}) {
      check_product<float>(m, n, k, (transposes & 1) != 0, (transposes & 2) != 0);
      check_product<double>(m, n, k, (transposes & 1) != 0, (transposes & 2) != 0);
    }
  }
}

TEST_P(Matmul, IsRightAcrossTileBorders) {
  check_product<double>(1283, 1157, 7, false, false);
  check_product<double>(1157, 1283, 7, true, true);
  check_product<float>(300'007, 9, 3, false, true);
}

// One running total would be off by 2e-3.
TEST_P(Matmul, KeepsTheDigitsOfLongSumsInFloat32) {
  constexpr int64_t terms = 200'001;
  const Array tenths = full({2, 3, terms}, 0.1, float32);
  const Array steps = broadcast_to(astype(arange(terms) >= terms / 2, float32), {2, 2, terms}) + 1;
  eval(tenths, steps);
  const double expected = 0.1 * (terms + ((terms + 1) / 2.0));
  for (const Array& product :
       {matmul(tenths, matrix_transpose(steps)), matmul(steps[0], matrix_transpose(tenths[0]))})
    EXPECT_LT(max(abs((astype(product, float64) / expected) - 1)).item<double>(), 1e-4);
}

// A GPU has a thread for each of so many results. One running total would be off by 2e-4.
TEST_P(Matmul, KeepsTheDigitsOfManyLongSumsInFloat32) {
  const int64_t side = GetParam().starts_with("cuda") ? 1024 : 32;
  constexpr int64_t terms = 100'000;
  const Array tenths = full({side, terms}, 0.1, float32);
  const Array product = matmul(tenths, full({terms, side}, 0.1, float32));
  EXPECT_LT(max(abs((astype(product, float64) / (0.01 * terms)) - 1)).item<double>(), 5e-5);
}

TEST_P(Matmul, MultipliesIntegersExactly) {
  check_product<int32_t>(13, 7, 100, false, false);
  check_product<int64_t>(13, 7, 100, true, false);
}

TEST_P(Matmul, TakesVectorsAndBatches) {
  const Array matrix = asarray({1.0, 2.0, 3.0, 4.0}, {2, 2});
  const Array vector = asarray({1.0, 10.0});
  const Array batch = asarray({1.0, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0}, {2, 2, 2});
  EXPECT_EQ(matmul(matrix, vector).shape(), Shape(2));
  EXPECT_THAT(matmul(matrix, vector).to_vector<double>(), ElementsAre(21, 43));
  EXPECT_THAT(matmul(vector, matrix).to_vector<double>(), ElementsAre(31, 42));
  EXPECT_EQ(matmul(vector, vector).shape(), Shape());
  EXPECT_EQ(matmul(vector, vector).item<double>(), 101);
  EXPECT_THAT(matmul(batch, matrix).to_vector<double>(), ElementsAre(1, 2, 3, 4, 3, 4, 1, 2));
  EXPECT_THAT(matmul(matrix, batch).to_vector<double>(), ElementsAre(1, 2, 3, 4, 2, 1, 4, 3));
}

template <class T>
void check_batches(size_t batch, size_t m, size_t n, size_t k) {
  const auto a = random_values<T>(batch * m * k, 1, 3, 1);
  const auto b = random_values<T>(batch * n * k, 1, 3, 2);
  const auto expected = [&](size_t index) {
    long double total = 0;
    for (size_t i = 0; i < k; ++i) {
      total +=
          static_cast<long double>(a[(index / n * k) + i]) * b[(((index / n / m * n) + (index % n)) * k) + i];
    }
    return total;
  };
  const Array product = matmul(borrow(a, {batch, m, k}), matrix_transpose(borrow(b, {batch, n, k})));
  EXPECT_TRUE(has_elements<T>(product, expected, std::is_class_v<T> ? 1 : 16));
}

TEST_P(Matmul, MultipliesBatchesInEveryFloatingType) {
  check_batches<double>(5, 17, 9, 33);
  check_batches<float>(5, 17, 9, 33);
  // A 16-bit total would stop growing long before the end.
  check_batches<Float16>(3, 8, 16, 8192);
  check_batches<BFloat16>(1, 9, 7, 8191);
}

/// The largest relative error in a sample of the rows.
double error_in(const char* precision, const Array& a, const Array& b) {
  Settings chosen = settings();
  chosen.precision = precision;
  configure(chosen);
  const Array product = matmul(a, b);
  eval(product);
  chosen.precision = "exact";
  configure(chosen);
  const Slice sample{.step = -97};
  return max(abs((product[sample] / matmul(astype(a[sample], float64), b)) - 1)).item<double>();
}

// Only CUDA makes use of the leave, and there the two 16-bit types tell themselves apart in large products.
TEST_P(Matmul, RoundsFloat32FactorsOnlyAsFarAsItIsAllowed) {
  const bool rounds = GetParam().starts_with("cuda");
  const size_t side = rounds ? 1031 : 131;
  const Array x = asarray(random_values<float>(side * 37, 1, 2), {side, 37});
  const Array y = asarray(random_values<float>(side * 37, 1, 2, 2), {37, side});
  for (const auto& [a, b] : {std::pair{x, y}, {matrix_transpose(y), matrix_transpose(x)}}) {
    for (const auto& [precision, bound] : {std::pair{"tf32", 0x1p-10}, {"fp16", 0x1p-10}, {"bf16", 0x1p-7}}) {
      const double error = error_in(precision, a, b);
      EXPECT_LT(error, bound) << precision;
      EXPECT_TRUE(!rounds || precision[0] == 't' || error > bound / 16) << precision;
    }
    EXPECT_LT(error_in("exact", a, b), 1e-6);
  }
  if (rounds) {  // in several parts of the inner axis
    random::Generator generator(1);
    const Array wide = random::uniform(generator, {1024, 60'001}, float32);
    EXPECT_LT(error_in("bf16", wide, matrix_transpose(wide)), 1e-3);
  }
  EXPECT_ERROR(error_in("int8", x, y), "SHUNT_PRECISION=\"int8\"");
}

TEST_P(Matmul, FeedsAFusedKernelAndReadsOne) {
  const Array x = asarray({1.0, -2.0, 3.0, 4.0, 0.0, -1.0}, {3, 2});
  const Array gram = matmul(matrix_transpose(x), x * 2.0);
  EXPECT_THAT(sum(where(gram > 20.0, gram, 0.0), 1).to_vector<double>(), ElementsAre(0, 42));
  EXPECT_THAT(matmul(full({1, 3}, 1.0), x).to_vector<double>(), ElementsAre(4, 1));
}

}  // namespace
}  // namespace shunt::test
