#include <numeric>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

class Topk : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(Topk);

template <class T>
void check(const std::vector<T>& values, size_t rows, size_t k) {
  const size_t length = values.size() / rows;
  SCOPED_TRACE(std::string(name_of(dtype_of<T>())) + to_string({rows, length, k}));
  const std::vector<long double> exact(values.begin(), values.end());
  std::vector<size_t> expected;
  for (size_t row = 0; row < rows; ++row) {
    std::vector<size_t> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [line = &exact[row * length]](size_t a, size_t b) {
      if (std::isnan(line[a]) != std::isnan(line[b])) return std::isnan(line[a]);
      return line[a] > line[b] || (!(line[a] < line[b]) && a < b);
    });
    expected.insert(expected.end(), order.begin(), order.begin() + static_cast<ptrdiff_t>(k));
  }
  const auto [best, indices] = topk(borrow(values, {rows, length}), static_cast<int64_t>(k));
  EXPECT_TRUE(has_elements<int64_t>(indices, [&](size_t i) { return expected[i]; }));
  EXPECT_TRUE(has_elements<T>(best, [&](size_t i) { return exact[(i / k * length) + expected[i]]; }));
}

TEST_P(Topk, FindsTheEndOfRisingRows) {
  const auto [values, indices] = topk(broadcast_to(arange(32'768, float32), {32, 32'768}), 512);
  const auto expected = [](size_t i) { return 32'767 - (i % 512); };
  EXPECT_TRUE(has_elements<float>(values, expected));
  EXPECT_TRUE(has_elements<int64_t>(indices, expected));
  EXPECT_EQ(kernels_here(), 2);
}

TEST_P(Topk, AgreesWithASortForEveryShape) {
  for (const auto& [rows, length, k] : {std::array<size_t, 3>{1, 1, 1},
                                        {1001, 7, 3},
                                        {50, 256, 256},
                                        {50, 257, 100},
                                        {3, 2049, 2048},
                                        {600, 300, 1},
                                        {4, 32'768, 512},
                                        {1, 200'003, 5},
                                        {2, 30'000, 2049},
                                        {2, 9001, 9001}}) {
    check(random_values<float>(rows * length, -1, 1), rows, k);
  }
}

// With so many rows, a GPU gives each to one group, which guesses at the k-th best from samples of it.
TEST_P(Topk, IsNotMisledBySamplesOfLongRows) {
  constexpr size_t rows = 600;
  constexpr size_t length = 40'960;
  constexpr int64_t k = 300;
  const std::vector<float> noise = random_values<float>(length, -9, -1);
  for (const size_t period : {size_t{1}, length / 512}) {
    std::vector<float> row = noise;
    for (size_t i = 0; i < length; i += period) row[i] += 8;
    std::vector<float> expected = row;
    std::ranges::sort(expected, std::greater());
    const Array best = topk(broadcast_to(borrow(row), {rows, length}), k).values;
    EXPECT_TRUE(has_elements<float>(best, [&](size_t i) { return expected[i % k]; })) << period;
  }
}

TEST_P(Topk, AgreesWithASortForEveryType) {
  for (const auto& [length, k] : {std::pair<size_t, size_t>{100, 10}, {9000, 700}, {5000, 2500}}) {
    check(random_values<double>(2 * length, -1, 1), 2, k);
    check(random_values<int64_t>(2 * length, -9e18, 9e18), 2, k);
    check(random_values<int32_t>(2 * length, -50, 50), 2, k);
    check(random_values<Float16>(2 * length, -1, 1), 2, k);
    check(random_values<BFloat16>(2 * length, -1, 1), 2, k);
  }
}

TEST_P(Topk, PutsNanFirstAndBreaksTiesByIndex) {
  constexpr std::array special{0.0F, -0.0F, NAN, -NAN, INFINITY, -INFINITY, 0x1p-149F, -0x1p-149F};
  for (const auto& [length, k] :
       {std::pair<size_t, size_t>{40, 40}, {3000, 2000}, {20'000, 100}, {20'000, 14'000}}) {
    std::vector<float> values;
    for (const int pick : random_values<int>(length, 0, special.size())) values.push_back(special.at(pick));
    check(values, 1, k);
    check(std::vector<float>(length, -INFINITY), 1, k);
  }
}

}  // namespace
}  // namespace shunt::test
