#include <list>
#include <sstream>

#include "tests/frontends/array/every_device.hpp"

namespace shunt::test {
namespace {

using testing::ElementsAre;

TEST(Devices, IncludeThoseThatTheTestsAreToldToRequire) {
  const char* required = std::getenv("SHUNT_TEST_REQUIRE");
  std::istringstream names(std::string("cpu,") + (required == nullptr ? "" : required));
  for (std::string name; std::getline(names, name, ',');) {
    if (name == "packages") continue;
    EXPECT_THAT(device_ids(), testing::Contains(testing::StartsWith(name)));
  }
}

TEST(Devices, AreDescribed) {
  for (const DeviceInfo& device : devices()) {
    EXPECT_NE(device.name, "");
    EXPECT_NE(device.driver, "");
    EXPECT_NE(device.compute_capability, "");
    EXPECT_GT(device.memory_bytes, 0);
    EXPECT_GT(device.compute_units, 0);
  }
}

TEST(Configure, ChangesNothingIfASettingIsBad) {
  Settings bad = settings();
  bad.force = "abacus";
  EXPECT_ERROR(configure(bad), "SHUNT_FORCE=\"abacus\": unknown device \"abacus\"");
  EXPECT_EQ(settings().force, "");
  bad = settings();
  bad.cache_dir = scratch_folder();
  EXPECT_ERROR(configure(bad), "cannot change once the plugins have been loaded");
}

TEST(Types, PromoteAsInTheArrayApiAndNumPy) {
  const std::array all{boolean, int32, int64, float32, float64};
  const std::array<std::array<DType, 5>, 5> expected{{{boolean, int32, int64, float32, float64},
                                                      {int32, int32, int64, float64, float64},
                                                      {int64, int64, int64, float64, float64},
                                                      {float32, float64, float64, float32, float64},
                                                      {float64, float64, float64, float64, float64}}};
  for (size_t i = 0; i < all.size(); ++i) {
    for (size_t j = 0; j < all.size(); ++j) {
      EXPECT_EQ(where(full({}, true), full({}, 1, all[i]), full({}, 1, all[j])).dtype(), expected[i][j])
          << i << j;
    }
  }
}

TEST(Types, AScalarTakesTheArraysTypeUnlessThatWouldLoseIt) {
  EXPECT_EQ((full({2}, 1.0F) * 2.0).dtype(), float32);
  EXPECT_EQ((full({2}, 1) + int64_t{1}).dtype(), int32);
  EXPECT_EQ((size_t{2} * full({2}, 1.0F)).dtype(), float32);
  EXPECT_EQ((full({}, 3) * 0.5).item<double>(), 1.5);
  EXPECT_EQ((full({}, 3) / 3'000'000'000).item<double>(), 1e-9);
  EXPECT_EQ((full({}, true) + 1).item<int64_t>(), 2);
  EXPECT_ERROR(full({2}, 1) + 3'000'000'000, "add: 3000000000 does not fit in int32");
  EXPECT_ERROR(full({2}, int64_t{1}) + UINT64_MAX, "does not fit in int64");
  EXPECT_ERROR(full({2}, 0.5, int32), "full: 0.5 does not fit in int32");
}

TEST(Arrays, AreMadeFromAnySizedRange) {
  EXPECT_THAT(asarray(std::vector<bool>{true, false}).to_vector<bool>(), ElementsAre(true, false));
  EXPECT_THAT(asarray(std::list<long long>{4, 5}, {2, 1}).to_vector<int64_t>(), ElementsAre(4, 5));
  EXPECT_EQ(asarray({2.5}, {}).ndim(), 0);
}

TEST(Arrays, MayBeEmpty) {
  const Array empty = asarray(std::vector<double>{}, {0, 3});
  EXPECT_THAT(exp(empty + asarray({1.0, 2.0, 3.0})).to_vector<double>(), testing::IsEmpty());
  EXPECT_THAT(sum(empty, 0).to_vector<double>(), ElementsAre(0, 0, 0));
  EXPECT_EQ(max(empty, 1).shape(), Shape(0));
  EXPECT_THAT(matmul(matrix_transpose(empty), full({0, 1}, 1.0)).to_vector<double>(), ElementsAre(0, 0, 0));
  EXPECT_EQ(matmul(empty, full({3, 2}, 1.0)).shape(), Shape(0, 2));
  EXPECT_ERROR(reshape(empty, {-1, 0}), "the -1 in (-1, 0) could be any extent");
  EXPECT_NO_THROW(eval(empty * 2.0));
  EXPECT_ERROR(max(empty, 0), "max: an axis of (0, 3) is empty");
}

TEST(Errors, NameTheShapesThatDoNotFit) {
  const Array x = full({3, 4}, 1.0);
  EXPECT_ERROR(matmul(x, full({5, 2}, 1.0)),
               "matmul: cannot multiply (3, 4) by (5, 2): the inner sizes differ");
  EXPECT_ERROR(matmul(full({2, 3, 3}, 1), full({4, 3, 3}, 1)), "the leading axes do not broadcast");
  const Array eight_axes = full({2, 1, 1, 1, 1, 1, 2, 2}, 1);
  EXPECT_EQ(sum(matmul(eight_axes, full({2, 2}, 1))).item<int64_t>(), 16);
  EXPECT_EQ(sum(matmul(eight_axes, eight_axes)).item<int64_t>(), 16);
  EXPECT_ERROR(matmul(x, full({}, 1.0)), "each needs at least one axis");
  EXPECT_ERROR(x + full({3}, 1.0), "add: cannot broadcast (3, 4) with (3,)");
  EXPECT_ERROR(x > full({3}, 1.0), "greater: cannot broadcast (3, 4) with (3,)");
  EXPECT_ERROR(reshape(x, {5, -1}), "reshape: cannot fit the 12 elements of (3, 4) into (5, -1)");
  EXPECT_ERROR(reshape(x, {-1, -1}), "more than one -1");
  EXPECT_ERROR(matrix_transpose(full({3}, 1.0)), "needs at least 2 axes, but the shape is (3,)");
  EXPECT_ERROR(sum(x, 2), "sum: axis 2 is out of range for the shape (3, 4)");
  EXPECT_ERROR(max(x, {1, -1}), "max: axis 1 is named twice");
  EXPECT_ERROR(asarray({1.0, 2.0}, {3}), "asarray: the shape (3,) has 3 elements, but 2 were given");
  EXPECT_ERROR(full({2, -3}, 1.0), "full: the shape (2, -3) has a negative extent");
  EXPECT_ERROR(full({1LL << 40, 1LL << 40}, 1.0), "has too many elements");
  EXPECT_ERROR(full({1LL << 40, 1}, 1.0) + full({1LL << 40}, 1.0), "has too many elements");
  EXPECT_ERROR(full({1, 1, 1, 1, 1, 1, 1, 1, 1}, 1.0), "has more than 8 axes");
}

TEST(Errors, NameTheAxisOrSliceThatIsWrong) {
  const Array x = zeros({3, 4});
  EXPECT_ERROR(x[3], "index: 3 is out of range for axis 0 of the shape (3, 4)");
  EXPECT_ERROR(x[(Indices{0, -5})], "index: -5 is out of range for axis 1");
  EXPECT_ERROR(x[(Indices{0, 0, 0})], "3 indices are too many for the shape (3, 4)");
  EXPECT_ERROR(x[Slice{.step = 0}], "the step of a slice cannot be 0");
  EXPECT_ERROR(x[(Indices{ellipsis, ellipsis})], "only one ellipsis");
  EXPECT_ERROR(update(x, 0, zeros({3})), "update: cannot broadcast (3,) to (4,)");
  EXPECT_ERROR(update(zeros({3}, int32), 0, x), "update: needs int32, but got float64");
  EXPECT_ERROR(permute_dims(x, {0, 0}), "permute_dims: axis 0 is named twice");
  EXPECT_ERROR(permute_dims(x, 1), "(1,) does not name every axis of the shape (3, 4)");
  EXPECT_ERROR(broadcast_to(x, {3, 1}), "cannot broadcast (3, 4) to (3, 1)");
  EXPECT_ERROR(expand_dims(x, 3), "expand_dims: axis 3 is out of range");
  EXPECT_ERROR(squeeze(x, 0), "axis 0 of the shape (3, 4) is not of extent 1");
  EXPECT_ERROR(concat({x, zeros({3, 5})}), "concat: cannot join (3, 4) and (3, 5) along axis 0");
  EXPECT_ERROR(concat({}), "needs at least one array");
  EXPECT_ERROR(stack({x, x[0]}), "stack: the shapes (3, 4) and (4,) differ");
  EXPECT_ERROR(take(x, x), "the indices must be integers");
  EXPECT_ERROR(take_along_axis(x, zeros({2, 2}, int32)),
               "indices of shape (2, 2) do not fit the shape (3, 4)");
  EXPECT_ERROR(cumulative_sum(x), "needs an axis for the shape (3, 4)");
  EXPECT_ERROR(topk(x, 5), "topk: k is 5, but must be from 0 to 4");
  EXPECT_ERROR(topk(x, -1), "topk: k is -1");
  EXPECT_ERROR(linalg::eigh(x), "eigh: needs square matrices, but the shape is (3, 4)");
  EXPECT_ERROR(linalg::solve(eye(4), x), "need right-hand sides with 4 rows, but their shape is (3, 4)");
}

TEST(Errors, RefuseSizesThatNoMachineHolds) {
  const Array huge = zeros({1LL << 58});
  EXPECT_ERROR(huge.to_vector<double>(), "to_vector: the array of shape (288230376151711744,) takes");
  EXPECT_ERROR(eval(huge + 1), "cannot allocate");
  EXPECT_ERROR(concat({huge, huge}), "has too many elements");
  EXPECT_ERROR(eye(1LL << 40), "has too many elements");
  EXPECT_ERROR(arange(INT64_MIN, INT64_MAX), "has too many elements");
  EXPECT_ERROR(arange(0.0, 1.0, 1e-300), "has too many elements");
  EXPECT_ERROR(arange(0, 5, 0), "arange: from 0 to 5 in steps of 0 never ends");
  EXPECT_ERROR(arange(1LL << 32, int32), "does not fit in int32");
  EXPECT_EQ(huge[(Slice{INT64_MAX, INT64_MIN, INT64_MIN})].size(), 1);
}

TEST(Errors, NameTheTypeOrSizeThatWasWrong) {
  const Array x = full({3}, 1.0F);
  std::vector<float> room(2);
  EXPECT_ERROR(x.to_vector<double>(), "to_vector: the array holds float32, but float64 was asked for");
  EXPECT_ERROR(x.item<float>(), "item: the array of shape (3,) has 3 elements");
  EXPECT_ERROR(x.copy_to(room),
               "copy_to: the array of shape (3,) has 3 elements, but there is room for exactly 2");
  EXPECT_ERROR(where(x, x, x), "where: the condition must be bool, but it is float32");
  EXPECT_ERROR((x > 0) + (x > 0), "add: needs numbers, but got only bool");
  EXPECT_ERROR(Array() + x, "holds nothing");
  EXPECT_THROW((void)x.to_vector<int>(), Error);
}

}  // namespace
}  // namespace shunt::test
