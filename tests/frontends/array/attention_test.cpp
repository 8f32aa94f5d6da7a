#include <numeric>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

class Attention : public OnEveryDevice {};
RUN_ON_EVERY_DEVICE(Attention);

TEST_P(Attention, CountsEveryRowAndTheSinkOnce) {
  const Array compressed = update(zeros({8100, 512}, float32), {Slice{}, 0}, 1);
  const Array out = decode_attention(zeros({8, 512}, float32), zeros({8}, float32),
                                     {.window = zeros({128, 512}, float32), .compressed = compressed});
  EXPECT_EQ(out.shape(), Shape(8, 512));
  EXPECT_TRUE(has_elements<float>(out, [](size_t i) { return i % 512 == 0 ? 8100.0L / 8229 : 0; }, 2));
}

struct Sequence {
  int64_t start, length, compressed_length;
};

/// Rows that a sequence does not use hold NaN.
template <class Stored>
void check(int64_t heads, int64_t width, int64_t capacity, int64_t rows,
           const std::vector<Sequence>& sequences) {
  SCOPED_TRACE(to_string({heads, width, capacity, rows}));
  const int64_t batch = std::ssize(sequences);
  const auto q = random_values<float>(batch * heads * width, -3, 3, 1);
  const auto sinks = random_values<float>(heads, -2, 6, 2);
  auto mask = random_values<float>(batch * rows, -3, 1, 3);
  for (float& each : mask) each = each < -2 ? -INFINITY : each;
  const auto pool = random_values<Stored>(batch * (capacity + rows) * width, -2, 2, 4);
  std::vector<Stored> window(batch * capacity * width, Stored(NAN));
  std::vector<Stored> compressed(batch * rows * width, Stored(NAN));
  std::vector<double> expected(q.size());
  std::array<std::vector<int64_t>, 3> spans;
  for (int64_t b = 0; b < batch; ++b) {
    const auto [start, length, compressed_length] = sequences[b];
    spans[0].push_back(start);
    spans[1].push_back(length);
    spans[2].push_back(compressed_length);
    std::vector<double> totals(heads);
    for (int64_t row = 0; row < length + compressed_length; ++row) {
      Stored* x = row < length ? &window[((b * capacity) + ((start + row) % capacity)) * width]
                               : &compressed[((b * rows) + row - length) * width];
      std::copy_n(&pool[((b * (capacity + rows)) + row) * width], width, x);
      const std::vector<double> wide(x, x + width);
      for (int64_t h = 0; h < heads; ++h) {
        const int64_t first = ((b * heads) + h) * width;
        const double score = std::inner_product(wide.begin(), wide.end(), &q[first], 0.0) / std::sqrt(width);
        const double weight = std::exp(score + (row < length ? 0 : mask[(b * rows) + row - length]));
        totals[h] += weight;
        for (int64_t d = 0; d < width; ++d) expected[first + d] += weight * wide[d];
      }
    }
    for (int64_t i = 0; i < heads * width; ++i)
      expected[(b * heads * width) + i] /= totals[i / width] + std::exp(double{sinks[i / width]});
  }
  const auto span = [&](size_t which) {
    return batch == 1 ? Argument(spans.at(which)[0]) : asarray(spans.at(which));
  };
  const Array out =
      decode_attention(borrow(q, {batch, heads, width}), borrow(sinks),
                       {borrow(window, {batch, capacity, width}), span(0), span(1),
                        borrow(compressed, {batch, rows, width}), span(2), borrow(mask, {batch, rows})});
  EXPECT_THAT(out.to_vector<float>(), testing::Pointwise(testing::DoubleNear(1e-5), expected));
}

TEST_P(Attention, AgreesWithFloat64OnSequencesOfDifferentLengths) {
  check<float>(8, 512, 128, 1500, {{100, 128, 1500}, {127, 2, 0}, {0, 0, 1}, {5, 0, 0}});
  check<float>(11, 385, 5, 9001, {{3, 4, 8999}});
  check<float>(1, 1, 0, 7, {{0, 0, 6}});
  check<float>(3, 64, 9, 0, {{8, 9, 0}, {0, 1, 0}});
}

TEST_P(Attention, ReadsSixteenBitCaches) {
  check<Float16>(8, 512, 16, 300, {{9, 16, 300}, {1, 3, 77}});
  check<BFloat16>(4, 130, 16, 300, {{9, 11, 299}});
}

TEST_P(Attention, TakesScoresThatWouldOverflow) {
  const Array rows = asarray({1.0F, 2.0F, 3.0F}, {3, 1});
  const Array q = asarray({1e4F, -1e4F, 1.0F}, {3, 1});
  const Array out = decode_attention(q, asarray({0.0F, -INFINITY, 1e4F}), {.compressed = rows});
  EXPECT_THAT(out.to_vector<float>(), testing::ElementsAre(3, 1, 0));
}

TEST_P(Attention, NamesWhatDoesNotFit) {
  const Array q = zeros({2, 4, 8}, float32);
  const Array rows = ones({5, 8}, float32);
  EXPECT_ERROR(decode_attention(zeros({1, 513}, float32), 0, {}), "D is 513, but may be at most 512");
  EXPECT_ERROR(decode_attention(zeros({4, 8}), 0, {}),
               "q must be float32, float16 or bfloat16, but is float64");
  EXPECT_ERROR(decode_attention(q, 0, {.window = zeros({5, 7}, float32)}),
               "window must have rows of 8 elements");
  EXPECT_ERROR(decode_attention(q, zeros({3}, float32), {.window = rows}),
               "sinks: cannot broadcast (3,) to (2, 4)");
  EXPECT_ERROR(decode_attention(q, 0, {.window = rows, .start = 5}), "start is 5, but must be from 0 to 4");
  EXPECT_ERROR(decode_attention(q, 0, {.window = rows, .length = asarray({1, 6})}),
               "length is 6, but must be from 0 to 5");
  EXPECT_ERROR(decode_attention(q, 0, {.compressed = rows, .mask = ones({5}, boolean)}),
               "mask is added to the scores");
  EXPECT_ERROR(eval(decode_attention(q, 0, {.compressed = rows, .compressed_length = arange(2) - 1})),
               "compressed_length is -1");
}

}  // namespace
}  // namespace shunt::test
