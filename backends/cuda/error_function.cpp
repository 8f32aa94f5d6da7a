#include "backends/cuda/error_function.hpp"

#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace shunt::cuda {
namespace {

// From 6 on, erf rounds to 1.
constexpr int nodes_for_each_unit = 128;
constexpr int last_node = 6 * nodes_for_each_unit;

// Taylor's series around the nearest node. Its coefficients are the slope there times Hermite polynomials.
// Adding 2^45 rounds to a 128th, and leaves the node's number in the last bits.
constexpr const char* series = R"(};
FUNCTION float tabled_erf(float x) { return erff(x); }
FUNCTION double tabled_erf(double x) {
  const double size = fabs(x) > 6 ? 6 : fabs(x);
  const double shifted = size + 0x1p45;
  const ErfNode node = erf_nodes[min((u32)DOUBLE_BITS(shifted), (u32)(sizeof erf_nodes / sizeof(ErfNode) - 1))];
  const double at = shifted - 0x1p45;
  const double step = size - at;
  const double square = at * at;
  double sum = at * fma(fma(square, -2.0 / 45, 2.0 / 9), square, -1.0 / 6);
  sum = fma(sum, step, fma(fma(square, 2.0 / 15, -0.4), square, 0.1));
  sum = fma(sum, step, at * fma(square, -1.0 / 3, 0.5));
  sum = fma(sum, step, fma(square, 2.0 / 3, -1.0 / 3));
  sum = fma(sum, step, -at);
  return copysign(fma(BITS_DOUBLE(node.slope), fma(sum, step * step, step), BITS_DOUBLE(node.value)), x);
}
#define erf tabled_erf
)";

std::string bits_of(long double x) { return std::to_string(std::bit_cast<int64_t>(static_cast<double>(x))); }

}  // namespace

const std::string& error_function() {
  static const auto* const source = [] {
    auto* text = new std::string(
        "struct ALIGNED(16) ErfNode { i64 value, slope; };\nstatic __device__ const ErfNode erf_nodes[] = "
        "{\n");
    for (int node = 0; node <= last_node; ++node) {
      const long double x = static_cast<long double>(node) / nodes_for_each_unit;
      *text += "{" + bits_of(std::erf(x)) + ", " +
               bits_of(2 * std::numbers::inv_sqrtpi_v<long double> * std::exp(-x * x)) + "},\n";
    }
    return &text->append(series);
  }();
  return *source;
}

}  // namespace shunt::cuda
