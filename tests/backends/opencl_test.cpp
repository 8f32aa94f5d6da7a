#include "backends/opencl/arithmetic.hpp"
#include "tests/fixtures.hpp"
#include "tests/graphs.hpp"

namespace shunt::test {
namespace {

bool suits(opencl::SinglePrecision device, shunt_opcode opcode, DType dtype) {
  const KernelGraph graph = kernels_of(apply(opcode, {input({4}, dtype), input({4}, dtype)}));
  return device.suits(KernelCall(graph, graph.kernels.back()).get());
}

TEST(OpenCl, ADeviceThatFlushesSubnormalsGetsNoSinglePrecision) {
  EXPECT_FALSE(suits({false, true}, SHUNT_OP_ADD, float32));
  EXPECT_TRUE(suits({false, true}, SHUNT_OP_ADD, float64));
  EXPECT_TRUE(suits({false, true}, SHUNT_OP_ADD, int32));
}

TEST(OpenCl, ADeviceThatDividesRoughlyGetsNoDivisionInSinglePrecision) {
  EXPECT_FALSE(suits({true, false}, SHUNT_OP_DIVIDE, float32));
  EXPECT_TRUE(suits({true, false}, SHUNT_OP_DIVIDE, float64));
  EXPECT_TRUE(suits({true, false}, SHUNT_OP_MULTIPLY, float32));
  EXPECT_TRUE(suits({true, true}, SHUNT_OP_DIVIDE, float32));
}

}  // namespace
}  // namespace shunt::test
