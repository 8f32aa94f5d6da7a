#include "runtime/transfer/tiling.hpp"

#include "core/expressions/calls.hpp"
#include "core/operations/operations.hpp"
#include "core/types/shape.hpp"
#include "tests/fixtures.hpp"
#include "tests/machines.hpp"

namespace shunt::test {
namespace {

/// Counts the elements that have arrived in each square of a dense matrix.
class Squares {
 public:
  static constexpr int64_t side = 128;

  Squares(int64_t rows, int64_t columns)
      : rows_(rows), elements_(static_cast<size_t>(rows * columns / (side * side))) {}

  void add(const Region& region) {
    for (int64_t run = 0; run < region.rows; ++run) {
      for (int64_t at = 0; at < region.width; at += side) {
        const auto [column, row] = std::div(region.offset + (run * region.pitch) + at, rows_);
        elements_.at(index_of(row, column)) += side;
      }
    }
  }

  [[nodiscard]] bool came_once(int64_t first_row, int64_t rows, int64_t first_column, int64_t columns) const {
    for (int64_t column = first_column; column < first_column + columns; column += side) {
      for (int64_t row = first_row; row < first_row + rows; row += side) {
        if (elements_.at(index_of(row, column)) != side * side) return false;
      }
    }
    return true;
  }

 private:
  [[nodiscard]] size_t index_of(int64_t row, int64_t column) const {
    return static_cast<size_t>((column / side * (rows_ / side)) + (row / side));
  }

  int64_t rows_;
  std::vector<int64_t> elements_;
};

DeviceProfile card_with(double flops) {
  return profile_of({.gemm_flops = flops, .fused_flops = flops, .memory_bytes = 3e12, .link_bytes = 40e9});
}

TEST(Stages, OfAHugeProductBeginWithThinSlabsAndUploadEachElementOnceBeforeItIsRead) {
  const DeviceProfile card = card_with(50e12);
  for (const char* modes : {"NN", "NT", "TN", "TT"}) {
    const KernelGraph graph = graph_of({&gemm_operation, float64, modes, 16384, 12288, 14336});
    const Kernel& kernel = graph.kernels[0];
    std::array<std::byte, 2> hosts{};
    KernelRoutes routes{.outputs = {{.element_bytes = 8}}, .updated = std::vector<Route>(1)};
    std::vector<Squares> arrived;
    for (size_t i = 0; i < hosts.size(); ++i) {
      const Operand& input = kernel.inputs[i];
      routes.inputs[input.value] = {.host = &hosts[i], .element_bytes = 8};
      arrived.emplace_back(kernel.extents[input.axes[0]], kernel.extents[input.axes[1]]);
    }
    const std::vector<Box> tiles =
        begun_with_slabs(kernel, tiles_of_gemm(graph, kernel, Tuning{}.tile_bytes));
    EXPECT_THAT(tiles.front().extents, testing::ElementsAre(12288, 16384, 512));
    const std::vector<Stage> stages = make_stages(graph, kernel, routes, &card);
    ASSERT_EQ(stages.size(), tiles.size());
    int64_t products = 0;
    for (size_t stage = 0; stage < stages.size(); ++stage) {
      for (const Transfer& upload : stages[stage].uploads)
        arrived[upload.route.host == hosts.data() ? 0 : 1].add(upload.region);
      const Box& tile = tiles[stage];
      products += element_count(tile.extents);
      for (size_t i = 0; i < hosts.size(); ++i) {
        const size_t down = kernel.inputs[i].axes[0];
        const size_t across = kernel.inputs[i].axes[1];
        EXPECT_TRUE(arrived[i].came_once(tile.begin[down], tile.extents[down], tile.begin[across],
                                         tile.extents[across]))
            << modes << ", stage " << stage << ", input " << i;
      }
    }
    EXPECT_EQ(products, element_count(kernel.extents));

    routes.inputs.begin()->second.host = nullptr;
    EXPECT_EQ(make_stages(graph, kernel, routes, &card).size(),
              tiles_of_gemm(graph, kernel, Tuning{}.tile_bytes).size())
        << "with a factor on the device, slabs would hide little";
  }
}

TEST(Stages, BeginWithSlabsOnlyWhereTheDevicesArithmeticCanHideItsTransfers) {
  const auto has_slabs = [](const DeviceProfile& card, int64_t side, int64_t terms) {
    const KernelGraph graph = graph_of({&gemm_operation, float64, "NN", side, side, terms});
    const Kernel& kernel = graph.kernels[0];
    std::byte host{};
    KernelRoutes routes{.outputs = {{.element_bytes = 8}}, .updated = std::vector<Route>(1)};
    for (const Operand& input : kernel.inputs)
      routes.inputs[input.value] = {.host = &host, .element_bytes = 8};
    return make_stages(graph, kernel, routes, &card).size() > make_stages(graph, kernel, routes).size();
  };
  EXPECT_FALSE(has_slabs(card_with(50e12), 8192, 8192)) << "22 ms of arithmetic, and 13 ms of download";
  EXPECT_FALSE(has_slabs(card_with(50e12), 2048, 65536)) << "11 ms of arithmetic, and 54 ms of uploads";
  EXPECT_TRUE(has_slabs(card_with(1e12), 8192, 8192));
  EXPECT_TRUE(has_slabs(card_with(1e12), 2048, 65536));
  EXPECT_FALSE(has_slabs(card_with(1e12), 8192, 1023)) << "half of that is thinner than a slab";
}

}  // namespace
}  // namespace shunt::test
