#include "core/operations/operations.hpp"

#include "core/types/shape.hpp"
#include "tests/fixtures.hpp"
#include "tests/graphs.hpp"

namespace shunt::test {
namespace {

bool overlap(const Box& a, const Box& b) {
  for (size_t axis = 0; axis < a.begin.size(); ++axis) {
    if (a.end(axis) <= b.begin[axis] || b.end(axis) <= a.begin[axis]) return false;
  }
  return true;
}

/// Checks that the tiles cover the kernel exactly once.
std::vector<Box> tiles_of(const Expression& result) {
  const KernelGraph graph = kernels_of(result);
  const Kernel& kernel = graph.kernels.at(0);
  const std::optional<Operation::Tiling>& tiling = kernel.operation->tiling;
  std::vector<Box> tiles = tiling ? tiling->tiles(graph, kernel, size_t{4} << 20) : std::vector<Box>{};
  int64_t covered = 0;
  for (size_t i = 0; i < tiles.size(); ++i) {
    covered += element_count(tiles[i].extents);
    for (size_t axis = 0; axis < kernel.extents.size(); ++axis)
      EXPECT_LE(tiles[i].end(axis), kernel.extents[axis]);
    for (size_t j = 0; j < i; ++j) EXPECT_FALSE(overlap(tiles[i], tiles[j]));
  }
  EXPECT_EQ(covered, element_count(kernel.extents));
  return tiles;
}

TEST(Tiles, CoverAProductOfAnyShape) {
  for (const int64_t m : {2, 513, 4099, 1'000'003}) {
    for (const int64_t n : {1, 1023, 8192}) tiles_of(expression::matmul(input({m, 777}), input({777, n})));
  }
}

TEST(Tiles, LetALargeProductBeginAfterASmallShareOfItsInputs) {
  const Box first = tiles_of(expression::matmul(input({8192, 8192}), input({8192, 8192}))).front();
  EXPECT_LE(first.extents[0], 1024);
  EXPECT_LE(first.extents[1], 1024);
}

TEST(Tiles, LeaveSmallWorkWhole) { EXPECT_EQ(tiles_of(input({1000}) + input({1000})).size(), 1); }

TEST(Tiles, CutAReductionAlongItsInputsRows) {
  const Expression x = input({100'003, 100});
  EXPECT_THAT(tiles_of(sum_over(x, {1})).front().extents, testing::ElementsAre(testing::Lt(20'000), 100));
  EXPECT_THAT(tiles_of(sum_over(x, {0})).front().extents, testing::ElementsAre(100, testing::Lt(20'000)));
  EXPECT_GT(tiles_of(sum_over(x, {0, 1})).size(), 4);
}

TEST(Footprint, OfColumnsIsRowsWithGaps) {
  const Region region = footprint(Box{{2, 10}, {3, 20}}, {100, 1}).value_or(Region{});
  EXPECT_EQ(std::tuple(region.offset, region.width, region.rows, region.pitch), std::tuple(210, 20, 3, 100));
  EXPECT_FALSE(footprint(Box{{0, 0, 0}, {2, 3, 4}}, {100, 10, 1}));
}

TEST(GemmWork, GivesBackTheArithmeticOfASquareProduct) {
  for (const int64_t side : {32, 4096}) {
    const KernelGraph graph = graph_of({&gemm_operation, float64, "NN", side, side, side});
    const auto flops = static_cast<double>(2 * side * side * side);
    EXPECT_NEAR(square_gemm_flops(work_of(graph.kernels[0]), float64) / flops, 1, 1e-4);
  }
}

}  // namespace
}  // namespace shunt::test
