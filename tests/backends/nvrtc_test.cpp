// NVRTC needs no driver, so the generated CUDA source is compiled even where it cannot run.
#include "backends/cuda/compiler.hpp"
#include "tests/fixtures.hpp"
#include "tests/graphs.hpp"

namespace shunt::test {
namespace {

std::string source_of(const Expression& result) {
  const KernelGraph graph = kernels_of(result);
  EXPECT_EQ(graph.kernels.size(), 1);
  return cuda::source_of(KernelCall(graph, graph.kernels.at(0)).get());
}

void expect_machine_code(const Expression& result, int capability = 90) {
  EXPECT_THAT(cuda::Compiler(capability).compile(source_of(result)), testing::StartsWith("\177ELF"));
}

class CudaSource : public testing::TestWithParam<DType> {};

TEST_P(CudaSource, CompilesForEveryOpcode) {
  const Expression x = input({3, 4}, GetParam());
  const Expression y = expression::matrix_transpose(input({4, 3}, GetParam()));
  Expression all = expression::constant(GetParam(), {}, {});
  for (const shunt_opcode opcode : {SHUNT_OP_EQUAL, SHUNT_OP_NOT_EQUAL, SHUNT_OP_LESS, SHUNT_OP_LESS_EQUAL}) {
    all = expression::where(apply(opcode, {x, y}), all, y);
  }
  if (GetParam() != boolean) all = apply(SHUNT_OP_NEGATIVE, {apply(SHUNT_OP_SUBTRACT, {(all + x) * y, x})});
  all = apply(SHUNT_OP_DIVIDE, {all, x});
  for (const shunt_opcode opcode : {SHUNT_OP_EXP, SHUNT_OP_LOG, SHUNT_OP_SQRT, SHUNT_OP_ERF})
    all = apply(opcode, {all});
  expect_machine_code(all);
}

TEST_P(CudaSource, CompilesForEveryReduction) {
  for (const shunt_reduction reduction : {SHUNT_REDUCE_SUM, SHUNT_REDUCE_MAX}) {
    expect_machine_code(expression::reduce(reduction, input({3, 4, 5}, GetParam()), {0, 2}, false));
  }
}

INSTANTIATE_TEST_SUITE_P(Types, CudaSource, testing::Values(boolean, int32, int64, float32, float64),
                         [](const auto& instance) { return name_of(instance.param); });

TEST(CudaCompiler, ServesOlderAndNewerCards) {
  const Expression x = input({8}) + number(1);
  expect_machine_code(x, 75);
  EXPECT_THAT(cuda::Compiler(999).compile(source_of(x)), testing::HasSubstr(".entry run"));
  EXPECT_ERROR(cuda::Compiler(20), "no longer compiles for sm_20");
}

TEST(CudaCompiler, ReportsTheCompilersOwnWords) {
  EXPECT_ERROR(cuda::Compiler(90).compile("int x = nonsense;"), "nonsense");
}

TEST(CudaCompiler, SeesTheSameSourceForOtherSizesAndScalars) {
  EXPECT_EQ(source_of(input({7, 9}) * number(2.5) + input({9})),
            source_of(input({700, 3}) * number(-1) + input({3})));
}

}  // namespace
}  // namespace shunt::test
