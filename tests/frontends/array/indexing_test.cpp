#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;

class Indexing : public OnEveryDevice {
 protected:
  Array x_ = asarray({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, {3, 4});
};
RUN_ON_EVERY_DEVICE(Indexing);

std::vector<int> values_of(const Array& x) { return x.to_vector<int>(); }

TEST_P(Indexing, BracketsReadAsNumPysDo) {
  EXPECT_THAT(values_of(x_[-1]), ElementsAre(8, 9, 10, 11));
  EXPECT_THAT(values_of(x_[{Slice{.step = -2}, Slice{1, 99, 2}}]), ElementsAre(9, 11, 1, 3));
  EXPECT_THAT(values_of(x_[{ellipsis, 1}]), ElementsAre(1, 5, 9));
  EXPECT_EQ((x_[{1, 2}].item<int>()), 6);
  EXPECT_EQ((x_[{newaxis, ellipsis, newaxis, Slice{3, 1}}].shape()), Shape(1, 3, 1, 0));
  EXPECT_THAT(values_of(squeeze(flip(expand_dims(x_, {0, -1})))[0]), ElementsAre(11, 10, 9, 8));
}

TEST_P(Indexing, AStencilIsOneKernel) {
  EXPECT_THAT(values_of(x_[{Slice{2}, Slice{1, -1}}] + x_[{Slice{0, -2}, Slice{2}}] + x_[{1, Slice{0, -2}}]),
              ElementsAre(15, 18));
  EXPECT_EQ(kernels_here(), 1);
}

TEST_P(Indexing, UpdateLeavesTheOriginalAsItWas) {
  EXPECT_THAT(values_of(update(x_, {Slice{1}, Slice{.step = -3}}, asarray({-1, -2}))),
              ElementsAre(0, 1, 2, 3, -2, 5, 6, -1, -2, 9, 10, -1));
  EXPECT_THAT(values_of(update(x_, 0, x_[2])[{Slice{}, 1}]), ElementsAre(9, 5, 9));
  EXPECT_EQ(sum(x_).item<int64_t>(), 66);
}

TEST_P(Indexing, UpdatesTheInsideOfALargeArray) {
  constexpr size_t side = 1001;
  const Array grid = asarray(random_values<int32_t>(side * side, 1, 1000), {side, side});
  const Indices inside{Slice{1, -1}, Slice{-3, 1, -1}};
  const std::vector<int> before = values_of(grid);
  const auto expected = [&](size_t i) {
    const bool is_inside = i / side >= 1 && i / side < side - 1 && i % side >= 2 && i % side < side - 2;
    return is_inside ? -before[i] : before[i];
  };
  EXPECT_TRUE(has_elements<int>(update(grid, inside, -grid[inside]), expected));
}

TEST_P(Indexing, JoinsArraysOfMixedTypes) {
  EXPECT_THAT(concat({x_[0], asarray({0.5}), zeros({0})}).to_vector<double>(), ElementsAre(0, 1, 2, 3, 0.5));
  EXPECT_THAT(values_of(stack({x_[0], x_[2]}, -1)), ElementsAre(0, 8, 1, 9, 2, 10, 3, 11));
  EXPECT_EQ(concat({x_, x_[0]}, std::nullopt).shape(), Shape(16));
}

TEST_P(Indexing, TakesFromViewsWithIndicesOfAnyShape) {
  EXPECT_THAT(values_of(take(matrix_transpose(x_), asarray({2, -3}, {2, 1}), 1)),
              ElementsAre(8, 0, 9, 1, 10, 2, 11, 3));
  EXPECT_THAT(values_of(asarray({{1, 2}, {3, 4}})[asarray({1, 1})] * asarray(2)), ElementsAre(6, 8, 6, 8));
  EXPECT_THAT(values_of(take(flip(x_), asarray({0, 11}))), ElementsAre(11, 0));
  EXPECT_THAT(values_of(take_along_axis(x_, argmax(x_ % 5, 1, true))), ElementsAre(3, 4, 9));
}

TEST_P(Indexing, AnIndexOutOfRangeIsAnErrorEveryTime) {
  EXPECT_ERROR(take(x_, asarray({0, 3}), 0), "take: 3 is out of range for axis 0 of the shape (3, 4)");
  for (const int64_t wrong : {int64_t{4}, int64_t{-5}, INT64_MAX, INT64_MIN}) {
    const Array taken = take(x_, asarray({int64_t{0}, wrong}) * 1, 1);
    for (const Array& result : {taken, taken, sum(taken), taken[{0, 0}]})
      EXPECT_ERROR(eval(result), "take: " + std::to_string(wrong) + " is out of range for axis 1");
  }
  EXPECT_EQ(sum(x_).item<int64_t>(), 66);
}

}  // namespace
}  // namespace shunt::test
