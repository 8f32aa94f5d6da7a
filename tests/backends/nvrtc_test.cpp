// NVRTC needs no driver, so the generated CUDA source is compiled even where it cannot run.
#include "backends/cuda/compiler.hpp"
#include "backends/source/job.hpp"
#include "core/graph/map_call.hpp"
#include "core/operations/cumulative_sum.hpp"
#include "core/operations/decode_attention.hpp"
#include "core/operations/scatter_add.hpp"
#include "core/operations/solve_batched.hpp"
#include "core/operations/topk.hpp"
#include "core/program/opcodes.hpp"
#include "core/program/tracer.hpp"
#include "core/types/dtype.hpp"
#include "tests/fixtures.hpp"
#include "tests/graphs.hpp"

namespace shunt::test {
namespace {

std::string source_of(const Expression& result) {
  const KernelGraph graph = kernels_of(result);
  const Kernel& kernel = graph.kernels.back();
  EXPECT_EQ(graph.kernels.size(), kernel.outputs[0].updates ? 2 : 1);  // a copy comes first
  const KernelCall call(graph, kernel.lowered ? *kernel.lowered : kernel);
  return cuda::with_prelude(source::generator_for(call.get())->source_of(call.get()));
}

void expect_machine_code(const Expression& result, int capability = 90) {
  EXPECT_THAT(cuda::Compiler(capability).compile(source_of(result)), testing::StartsWith("\177ELF"));
}

class CudaSource : public testing::TestWithParam<DType> {};

TEST_P(CudaSource, CompilesForEveryOpcode) {
  const DType dtype = GetParam();
  const Expression x = input({3, 4}, dtype);
  const Expression y = expression::matrix_transpose(input({4, 3}, dtype));
  Expression all = expression::gather(x.node, expression::positions({3, 4}, {{1, 2}}));
  for (shunt_opcode opcode = SHUNT_OP_ADD; opcode <= SHUNT_OP_SHIFT_RIGHT; ++opcode) {
    const TypeRule rule = info_of(opcode).rule;
    const bool needs_integers = rule == TypeRule::integer || rule == TypeRule::bitwise;
    if (is_floating(dtype) ? needs_integers : rule == TypeRule::floating) continue;
    if (dtype == boolean && (rule == TypeRule::numeric || rule == TypeRule::integer)) continue;
    const bool is_unary = opcode == SHUNT_OP_NEGATIVE || opcode == SHUNT_OP_ABS ||
                          (opcode >= SHUNT_OP_EXP && opcode <= SHUNT_OP_ROUND);
    all = is_unary ? apply(opcode, {all}) : apply(opcode, {all, y});
    if (rule == TypeRule::comparison) all = expression::where(all, x, y);
  }
  for (const DType other : {float64, float16, float64, bfloat16, int32, float32, int64, boolean})
    all = expression::cast(all, other);
  expect_machine_code(all);
}

TEST_P(CudaSource, CompilesForEveryReduction) {
  for (shunt_reduction reduction = SHUNT_REDUCE_SUM; reduction <= SHUNT_REDUCE_ARGMIN; ++reduction) {
    const Expression x = expression::cast(input({3, 4, 8}, GetParam()), working_type_of(GetParam()));
    expect_machine_code(expression::reduce("test", reduction, x, {0, 1 + (reduction % 2)}, false));
  }
}

TEST_P(CudaSource, CompilesTheNamedOperationsOfItsType) {
  const DType dtype = GetParam();
  const NodePtr word = expression::whole_number(int64, 1).node;
  if (dtype != boolean) expect_machine_code(expression::topk(input({2, 9}, dtype), 3).front());
  if (dtype == int64 || dtype == float32 || dtype == float64)
    expect_machine_code(expression::cumulative_sum(input({2, 3, 4}, dtype)));
  if (dtype == int64 || dtype == int32 || dtype == float32 || dtype == float64) {
    expect_machine_code(
        expression::scatter_add(input({2, 3, 4}, dtype), input({5}, int64), input({2, 5, 4}, dtype)));
  }
  if (dtype == float32 || dtype == float64) {
    expect_machine_code(expression::solve_batched(input({9, 3, 3}, dtype), input({9, 2, 3}, dtype), {}));
    expect_machine_code(expression::make(dtype, {5}, node_kind::Elementwise{SHUNT_OP_NORMAL},
                                         {input({5}, int64).node, word, word}));
  }
  if (working_type_of(dtype) == float32) {
    const Expression rows = input({1, 5, 500}, dtype);
    const Expression one{word, {}};
    expect_machine_code(expression::decode_attention(
        {input({1, 3, 500}, float32), input({1, 3}, float32), rows, rows, {one, one, one}}));
  }
}

TEST_P(CudaSource, CompilesABodyWithSharedSumsDrawsAndSeveralResults) {
  const DType dtype = working_type_of(GetParam()) == boolean ? int32 : working_type_of(GetParam());
  Tracer tracer;
  const StepId x = tracer.add(SHUNT_OP_INPUT, int64, 0);
  const StepId total = tracer.variable(tracer.literal(dtype, 0));
  const StepId bits =
      tracer.add(SHUNT_OP_RANDOM_BITS, int64, x, tracer.begin_loop(x), tracer.literal(int64, 1));
  const StepId real = tracer.cast(tracer.apply(SHUNT_OP_MULTIPLY_HIGH, bits, x), float64);
  const StepId term = tracer.cast(tracer.apply(SHUNT_OP_LGAMMA, real), dtype);
  tracer.store(total, tracer.apply(SHUNT_OP_ADD, tracer.load(total), term));
  tracer.end();
  const StepId sum = tracer.load(total);
  const std::vector<Expression> results =
      expression::map({std::move(tracer).finish({sum, x})}, {4, 5}, {input({4, 5}, int64).node}, {});
  EXPECT_THAT(source_of(results[0]), testing::HasSubstr("THREAD & (sharers"));
  expect_machine_code(results[0]);
  expect_machine_code(expression::reduce("max", SHUNT_REDUCE_MAX, results[0], {1}, false));
}

INSTANTIATE_TEST_SUITE_P(Types, CudaSource,
                         testing::Values(boolean, int32, int64, float16, bfloat16, float32, float64),
                         [](const auto& instance) { return name_of(instance.param); });

TEST(CudaCompiler, CompilesWhatIsDoneWithNarrowIntegers) {
  for (const DType dtype : {int8, uint8, int16}) {
    const Expression x = input({3, 4}, dtype);
    const Expression chosen =
        expression::where(apply(SHUNT_OP_LESS, {x, x + x}), x, expression::whole_number(dtype, 7));
    const Expression real = expression::cast(chosen, float32);
    expect_machine_code(
        expression::make(dtype, real.shape, node_kind::Elementwise{SHUNT_OP_CAST}, {real.node}));
  }
}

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
