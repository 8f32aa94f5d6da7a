// A sum that is not read until its end takes the memory of a few terms.
#include <shunt/shunt.hpp>

#include "tests/fixtures.hpp"

namespace shunt::test {
namespace {

constexpr int64_t rows = 2048;
constexpr int64_t columns = 4096;
constexpr size_t term_bytes = rows * columns * sizeof(float);
constexpr int terms = is_sanitized ? 7 : 16;

/// Each element is 2.
Array product() { return matmul(ones({rows, 2}, float32), ones({2, columns}, float32)); }

/// `add_term` gives the total with 2 added to each element.
void expect_little_memory(const std::function<Array(const Array&)>& add_term) {
  const Placement on("cpu");
  Array total = zeros({rows, columns}, float32);
  for (int term = 0; term < terms; ++term) total = add_term(total);
  EXPECT_TRUE(all(total == 2 * terms).item<bool>());
  EXPECT_LT(stats().front().peak_bytes, 6 * term_bytes);
}

TEST(LongSum, OfProductsHoldsFewAtOnce) {
  expect_little_memory([](const Array& total) { return total + product(); });
}

TEST(LongSum, OfScaledProductsThatComeFirstHoldsFewAtOnce) {
  expect_little_memory([](const Array& total) { return (product() * 0.5F) + total + 1; });
}

TEST(LongSum, OfDataHoldsFewAtOnce) {
  const std::vector<float> twos(rows * columns, 2);
  expect_little_memory([&](const Array& total) { return total + asarray(twos, {rows, columns}); });
}

TEST(LongSum, OfEvaluatedTermsHoldsFewAtOnce) {
  expect_little_memory([](const Array& total) {
    const Array term = product();
    eval(term);
    return total + term;
  });
}

// It comes last, since the peak is that of the whole process.
TEST(LongSum, OfTermsThatAnotherSumSharesHoldsFewAtOnce) {
  const Placement on("cpu");
  Array total = zeros({rows, columns}, float32);
  Array squares = total;
  for (int term = 0; term < terms; ++term) {
    const Array next = product();
    total += next;
    squares += next * next;
  }
  EXPECT_TRUE(all(total + squares == 6 * terms).item<bool>());
  EXPECT_LT(stats().front().peak_bytes, 9 * term_bytes);
}

}  // namespace
}  // namespace shunt::test
