#include "plugins/conformance/steps.hpp"

#include <cmath>
#include <numbers>

namespace shunt::conformance {
namespace {

using Wide = long double;
__extension__ using Signed128 = __int128;
__extension__ using Unsigned128 = unsigned __int128;

shunt_scalar cast(DType dtype, DType from, shunt_scalar x) {
  if (dtype == boolean) return {.integer = (is_floating(from) ? x.real != 0 : x.integer != 0) ? 1 : 0};
  if (is_floating(dtype) && is_floating(from)) return {.real = nearest(dtype, x.real)};
  if (dtype == float32) return {.real = static_cast<float>(x.integer)};  // by way of a double it rounds twice
  if (is_floating(dtype)) return {.real = nearest(dtype, static_cast<double>(x.integer))};
  if (!is_floating(from)) return {.integer = wrapped(dtype, x.integer)};
  const Wide whole = std::trunc(x.real);
  const bool is_held = whole >= lowest_of(dtype) && whole <= highest_of(dtype);
  return {.integer = is_held ? static_cast<int64_t>(whole) : lowest_of(dtype)};
}

template <class T>
bool comparison(shunt_opcode opcode, T x, T y) {
  if (opcode == SHUNT_OP_EQUAL) return x == y;
  if (opcode == SHUNT_OP_NOT_EQUAL) return x != y;
  return opcode == SHUNT_OP_LESS ? x < y : x <= y;
}

Signed128 floor_quotient(Signed128 x, Signed128 y) {
  const Signed128 quotient = x / y;
  return quotient * y != x && (x < 0) != (y < 0) ? quotient - 1 : quotient;
}

uint64_t power(uint64_t base, int64_t exponent) {
  if (exponent <= 0) return 1;
  const uint64_t root = power(base, exponent / 2);
  return root * root * (exponent % 2 == 0 ? 1 : base);
}

Signed128 integer_step(shunt_opcode opcode, DType dtype, Signed128 x, Signed128 y) {
  const bool shifts_all_out = y < 0 || y >= 8 * static_cast<Signed128>(bytes_of(dtype));
  switch (opcode) {
    case SHUNT_OP_ADD: return x + y;
    case SHUNT_OP_SUBTRACT: return x - y;
    case SHUNT_OP_MULTIPLY: return x * y;
    case SHUNT_OP_NEGATIVE: return -x;
    case SHUNT_OP_ABS: return x < 0 ? -x : x;
    case SHUNT_OP_MINIMUM: return x < y ? x : y;
    case SHUNT_OP_MAXIMUM: return x > y ? x : y;
    case SHUNT_OP_FLOOR_DIVIDE: return y == 0 ? 0 : floor_quotient(x, y);
    case SHUNT_OP_REMAINDER: return y == 0 ? 0 : x - (floor_quotient(x, y) * y);
    case SHUNT_OP_POW: return power(static_cast<uint64_t>(x), static_cast<int64_t>(y));
    case SHUNT_OP_AND: return x & y;
    case SHUNT_OP_OR: return x | y;
    case SHUNT_OP_XOR: return x ^ y;
    case SHUNT_OP_SHIFT_LEFT: return shifts_all_out ? 0 : x << y;
    case SHUNT_OP_SHIFT_RIGHT: return x >> (shifts_all_out ? 64 : y);
    default:  // SHUNT_OP_MULTIPLY_HIGH
      return static_cast<Signed128>((Unsigned128{static_cast<uint64_t>(x)} * static_cast<uint64_t>(y)) >> 64);
  }
}

double floor_remainder(double x, double y) {
  const double rest = std::fmod(x, y);
  if (rest == 0) return std::signbit(y) ? -0.0 : 0.0;
  return std::signbit(rest) == std::signbit(y) ? rest : rest + y;
}

double floor_quotient(double x, double y) {
  if (y == 0) return x / y;
  const Wide rest = std::fmod(x, y);
  const bool goes_down = rest != 0 && std::signbit(rest) != std::signbit(y);
  return static_cast<double>(std::round((x - rest) / y) - (goes_down ? 1 : 0));
}

Wide function_of(shunt_opcode opcode, Wide x, Wide y) {
  int sign = 0;
  switch (opcode) {
    case SHUNT_OP_EXP: return std::exp(x);
    case SHUNT_OP_LOG: return std::log(x);
    case SHUNT_OP_ERF: return std::erf(x);
    case SHUNT_OP_RSQRT: return 1 / std::sqrt(x);
    case SHUNT_OP_EXPM1: return std::expm1(x);
    case SHUNT_OP_LOG1P: return std::log1p(x);
    case SHUNT_OP_LOG2: return std::log2(x);
    case SHUNT_OP_LOG10: return std::log10(x);
    case SHUNT_OP_SIN: return std::sin(x);
    case SHUNT_OP_COS: return std::cos(x);
    case SHUNT_OP_TAN: return std::tan(x);
    case SHUNT_OP_ASIN: return std::asin(x);
    case SHUNT_OP_ACOS: return std::acos(x);
    case SHUNT_OP_ATAN: return std::atan(x);
    case SHUNT_OP_SINH: return std::sinh(x);
    case SHUNT_OP_COSH: return std::cosh(x);
    case SHUNT_OP_TANH: return std::tanh(x);
    case SHUNT_OP_ASINH: return std::asinh(x);
    case SHUNT_OP_ACOSH: return std::acosh(x);
    case SHUNT_OP_ATANH: return std::atanh(x);
    case SHUNT_OP_ATAN2: return std::atan2(x, y);
    case SHUNT_OP_HYPOT: return std::hypot(x, y);
    case SHUNT_OP_POW: return std::pow(x, y);
    case SHUNT_OP_ERFC: return std::erfc(x);
    case SHUNT_OP_TGAMMA: return std::tgamma(x);
    default: return lgammal_r(x, &sign);
  }
}

// float64 has more than twice the digits of float32, so rounding these a second time does no harm.
double real_step(shunt_opcode opcode, DType dtype, double x, double y, double z) {
  const auto single = [](double value) { return static_cast<float>(value); };
  switch (opcode) {
    case SHUNT_OP_ADD: return x + y;
    case SHUNT_OP_SUBTRACT: return x - y;
    case SHUNT_OP_MULTIPLY: return x * y;
    case SHUNT_OP_DIVIDE: return x / y;
    case SHUNT_OP_NEGATIVE: return -x;
    case SHUNT_OP_SQRT: return std::sqrt(x);
    case SHUNT_OP_FLOOR: return std::floor(x);
    case SHUNT_OP_CEIL: return std::ceil(x);
    case SHUNT_OP_TRUNC: return std::trunc(x);
    case SHUNT_OP_ROUND: return std::nearbyint(x);
    case SHUNT_OP_COPYSIGN: return std::copysign(x, y);
    case SHUNT_OP_ABS: return std::abs(x);
    case SHUNT_OP_MINIMUM: return std::isnan(x) || x < y ? x : y;
    case SHUNT_OP_MAXIMUM: return std::isnan(x) || x > y ? x : y;
    case SHUNT_OP_FLOOR_DIVIDE: return floor_quotient(x, y);
    case SHUNT_OP_REMAINDER: return floor_remainder(x, y);
    case SHUNT_OP_NEXTAFTER:
      return dtype == float32 ? std::nextafter(single(x), single(y)) : std::nextafter(x, y);
    case SHUNT_OP_FMA:
      return dtype == float32 ? std::fma(single(x), single(y), single(z)) : std::fma(x, y, z);
    default: return static_cast<double>(function_of(opcode, x, y));
  }
}

/// Philox4x32-10. The counter is the element and then the draw, each with its low half first.
std::array<uint64_t, 2> random_words(uint64_t element, uint64_t draw, uint64_t seed) {
  constexpr uint64_t low = 0xFFFFFFFF;
  std::array<uint64_t, 4> words{element & low, element >> 32, draw & low, draw >> 32};
  for (uint64_t round = 0; round < 10; ++round) {
    const uint64_t left = words[0] * 0xD2511F53;
    const uint64_t right = words[2] * 0xCD9E8D57;
    words = {((right >> 32) ^ words[1] ^ (seed + (round * 0x9E3779B9))) & low, right & low,
             ((left >> 32) ^ words[3] ^ ((seed >> 32) + (round * 0xBB67AE85))) & low, left & low};
  }
  return {(words[0] << 32) | words[1], (words[2] << 32) | words[3]};
}

shunt_scalar draw(shunt_opcode opcode, DType dtype, const Operands& operands) {
  const auto [first, second] = random_words(operands[0].integer, operands[1].integer, operands[2].integer);
  if (opcode == SHUNT_OP_RANDOM_BITS) return {.integer = static_cast<int64_t>(first)};
  const int digits = dtype == float32 ? 24 : 53;
  const auto fraction = [&](uint64_t bits) { return std::ldexp(bits >> (64 - digits), -digits); };
  if (opcode == SHUNT_OP_UNIFORM) return {.real = fraction(first)};

  // Box and Muller's method. The logarithm magnifies errors near 1, so its argument is rounded as a device's
  // is.
  const auto rounded = [&](double x) { return nearest(dtype, x); };
  const double coarse = rounded(static_cast<double>(first >> 33));
  const double fine = rounded(rounded(static_cast<double>((first & 0xFFFFFFFF) >> 1)) + 0.5);
  const Wide radius = std::sqrt(-2 * std::log(Wide{rounded((coarse * 0x1p-31) + (fine * 0x1p-62))}));
  const Wide angle = std::numbers::pi_v<Wide> * (fraction(second) - 0.5 + std::ldexp(0.5L, -digits));
  return {.real = rounded(static_cast<double>(radius * std::sin(angle)))};
}

}  // namespace

shunt_scalar value_of_step(shunt_opcode opcode, DType dtype, DType from, const Operands& operands) {
  const auto& [x, y, z] = operands;
  if (opcode == SHUNT_OP_CAST) return cast(dtype, from, x);
  if (opcode == SHUNT_OP_WHERE) return x.integer != 0 ? y : z;
  if (opcode == SHUNT_OP_UNIFORM || opcode == SHUNT_OP_NORMAL || opcode == SHUNT_OP_RANDOM_BITS)
    return draw(opcode, dtype, operands);
  if (opcode >= SHUNT_OP_EQUAL && opcode <= SHUNT_OP_LESS_EQUAL) {
    const bool holds =
        is_floating(from) ? comparison(opcode, x.real, y.real) : comparison(opcode, x.integer, y.integer);
    return {.integer = holds ? 1 : 0};
  }
  if (is_floating(dtype)) return {.real = nearest(dtype, real_step(opcode, dtype, x.real, y.real, z.real))};
  return {.integer =
              wrapped(dtype, static_cast<uint64_t>(integer_step(opcode, dtype, x.integer, y.integer)))};
}

}  // namespace shunt::conformance
