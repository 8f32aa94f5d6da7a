#include "core/operations/operations.hpp"
#include "tests/fixtures.hpp"
#include "tests/graphs.hpp"

namespace shunt::test {
namespace {

using expression::matmul;
using expression::matrix_transpose;
using expression::reshape;
using testing::ElementsAre;

TEST(Fusion, MakesOneKernelOfAnElementwiseChain) {
  const Expression x = input({4, 5, 6});
  const KernelGraph graph = kernels_of(apply(SHUNT_OP_EXP, {x * x + number(2)}) * input({4, 5, 6}) + x);
  ASSERT_EQ(graph.kernels.size(), 1);
  EXPECT_EQ(graph.kernels[0].inputs.size(), 2);
  EXPECT_THAT(graph.kernels[0].extents, ElementsAre(120));
}

TEST(Fusion, ReadsBroadcastsAndTransposesThroughStrides) {
  const KernelGraph graph = kernels_of(matrix_transpose(input({5, 4})) + input({5}));
  ASSERT_EQ(graph.kernels.size(), 1);
  EXPECT_THAT(graph.kernels[0].inputs[0].strides, ElementsAre(1, 4));
  EXPECT_THAT(graph.kernels[0].inputs[1].strides, ElementsAre(0, 1));
}

TEST(Fusion, GoesThroughAReshapeThatFlattensABroadcast) {
  const KernelGraph graph = kernels_of(reshape(input({3, 4}) + input({4}), {12}) * number(2));
  ASSERT_EQ(graph.kernels.size(), 1);
  EXPECT_THAT(graph.kernels[0].extents, ElementsAre(3, 4));
}

TEST(Fusion, StoresAViewThatNoStridesCanExpress) {
  const Expression scrambled = matrix_transpose(reshape(matrix_transpose(input({3, 4})), {6, 2}));
  EXPECT_EQ(kernels_of(scrambled + number(1)).kernels.size(), 2);
}

TEST(Fusion, PutsProducersInsideTheirReduction) {
  const KernelGraph graph = kernels_of(sum_over(input({1000, 1}) * input({1000}), {1}));
  ASSERT_EQ(graph.kernels.size(), 1);
  for (const Value& value : graph.values) EXPECT_EQ(value.elements, 1000);
}

TEST(Fusion, StoresOnlySlabsOfTheDistancesBetweenAllPairs) {
  const Expression points = input({100'000, 64});
  const Expression products = Expression{points.node, {100'000, 1, 64}} * points;
  const Expression scores = apply(SHUNT_OP_EXP, {sum_over(products, {2})}) * input({100'000});
  for (const std::vector<int64_t>& axes : {std::vector<int64_t>{0}, {1}, {0, 1}}) {
    for (const Value& value : kernels_of(sum_over(scores, axes)).values) ASSERT_LE(value.elements, 1 << 25);
  }
}

TEST(Fusion, GivesGemmATransposedOperandWithoutACopy) {
  const Expression x = input({7, 3});
  const KernelGraph graph = kernels_of(matmul(matrix_transpose(x), x));
  ASSERT_EQ(graph.kernels.size(), 1);
  EXPECT_EQ(graph.kernels[0].operation, &gemm_operation);
  EXPECT_THAT(graph.kernels[0].extents, ElementsAre(3, 3, 7));
  EXPECT_EQ(graph.kernels[0].modes, "NT");
  EXPECT_THAT(graph.kernels[0].inputs[1].strides, ElementsAre(1, 0, 3));
}

TEST(Fusion, KeepsScalarsAndSizesOutOfAKernelsIdentity) {
  const auto signature = [](const Expression& x) { return kernels_of(x).kernels[0].signature(); };
  EXPECT_EQ(signature(input({10}) * number(2)), signature(input({99}) * number(3)));
  EXPECT_NE(signature(input({10}) * number(2)), signature(input({10}) + number(2)));
}

TEST(Fusion, KeepsALoopOfReductionsLinear) {
  Expression x = input({100});
  for (int i = 0; i < 200; ++i) x = x + sum_over(x, {0});
  size_t steps = 0;
  for (const Kernel& kernel : kernels_of(x).kernels) steps += kernel.steps.size();
  EXPECT_LE(steps, 200 * 4);
}

TEST(Fusion, StopsBeforeTheArgumentsPassOpenClsLimit) {
  Expression x = input({6, 6, 6});
  for (int i = 0; i < 300; ++i) x = x + (matrix_transpose(input({6, 6, 6})) * number(i));
  const KernelGraph graph = kernels_of(x);
  EXPECT_LE(graph.kernels.size(), 300 / 15);
  for (const Kernel& kernel : graph.kernels) {
    const size_t rank = kernel.extents.size();
    EXPECT_LE(8 * (9 + rank + (kernel.inputs.size() * (2 + rank)) + kernel.scalars.size()), 1024);
  }
}

TEST(Fusion, WalksAndDestroysADeepGraphWithoutRecursion) {
  Expression x = input({2});
  for (int i = 0; i < 200'000; ++i) x = apply(SHUNT_OP_NEGATIVE, {x});
  size_t negations = 0;
  for (const Kernel& kernel : kernels_of(x).kernels) negations += kernel.steps.size() - 1;
  EXPECT_EQ(negations, 200'000);
}

TEST(Fusion, MarksTheStoredValuesThatTheUserStillHolds) {
  const Expression held = matmul(input({4, 4}), input({4, 4}));
  const Expression result = matmul(matmul(held, input({4, 4})), input({4, 4}));
  const KernelGraph graph = kernels_of(result);
  std::vector<bool> is_held;
  is_held.reserve(graph.kernels.size());
  for (const Kernel& kernel : graph.kernels) is_held.push_back(graph.values[kernel.outputs[0].value].held);
  EXPECT_THAT(is_held, ElementsAre(true, false, true));
}

}  // namespace
}  // namespace shunt::test
