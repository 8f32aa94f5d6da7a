#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <shunt/error.hpp>

#include "core/program/opcodes.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "frontends/array/access.hpp"
#include "frontends/array/ranges.hpp"

namespace shunt {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Array unary(shunt_opcode opcode, const Array& x) {
  return wrap(expression::elementwise(info_of(opcode).name, opcode, {unwrap(x)}));
}

std::array<Expression, 2> operands_of(const char* name, const Argument& x, const Argument& y,
                                      bool floating = false) {
  return {ArrayAccess::operand(name, x, y, floating), ArrayAccess::operand(name, y, x, floating)};
}

// It copies no operand, unlike the rarer functions below.
Array binary(const char* name, shunt_opcode opcode, const Argument& x, const Argument& y) {
  const bool floating = info_of(opcode).rule == TypeRule::floating;
  const Array* left = ArrayAccess::array_in(x);
  const Array* right = ArrayAccess::array_in(y);
  const Expression first = left != nullptr ? Expression{} : ArrayAccess::operand(name, x, y, floating);
  const Expression second = right != nullptr ? Expression{} : ArrayAccess::operand(name, y, x, floating);
  return wrap(expression::elementwise(
      name, opcode, {left != nullptr ? unwrap(*left) : first, right != nullptr ? unwrap(*right) : second}));
}
Array binary(shunt_opcode opcode, const Argument& x, const Argument& y) {
  return binary(info_of(opcode).name, opcode, x, y);
}

/// x > y is y < x, but an error names the function and the order that the user wrote.
Array mirrored(const char* name, shunt_opcode opcode, const Argument& x, const Argument& y) {
  const std::array both = operands_of(name, x, y);
  broadcast_shapes(name, both[0].shape, both[1].shape);
  return wrap(expression::elementwise(name, opcode, {both[1], both[0]}));
}

Array logical(const char* name, shunt_opcode opcode, const Argument& x, const Argument& y) {
  std::array both = operands_of(name, x, y, true);
  for (Expression& each : both) each = expression::cast(each, boolean);
  return wrap(expression::elementwise(name, opcode, {both[0], both[1]}));
}

Array rounded(shunt_opcode opcode, const Array& x) { return is_inexact(x.dtype()) ? unary(opcode, x) : x; }

Array as_numbers(const char* name, const Array& x) {
  if (x.dtype() == boolean) {
    throw Error(fmt::format("{}: needs numbers, but got only bool. Use astype to count", name),
                Error::Kind::type);
  }
  return x;
}

// The step of float32 would round back to where it began. Where the last place is too small to scale by, it
// is that of the subnormal numbers.
Array next_short_float(const Array& from, const Array& towards, DType dtype) {
  const Array x = astype(from, float32);
  const Array y = astype(towards, float32);
  const bool is_brain = dtype == bfloat16;
  const float largest = is_brain ? 0x1.FEp127F : 65504.0F;
  const Array step =
      maximum(abs(x) * (is_brain ? 0x1.02p-8F : 0x1.004p-11F), is_brain ? 0x1p-133F : 0x1p-24F);
  const Array moved = where(isinf(x), copysign(largest, x), x + where(y > x, step, -step));
  const Array signed_as_before = where(moved == 0, copysign(0, x), moved);
  return astype(where(x == y, y, where(isnan(y), y, signed_as_before)), dtype);
}

Array whole_power(const Array& x, int exponent) {
  if (exponent < 0) return reciprocal(whole_power(x, -exponent));
  if (exponent <= 1) return exponent == 1 ? x : ones_like(x);
  const Array even = square(whole_power(x, exponent / 2));
  return exponent % 2 == 0 ? even : even * x;
}

}  // namespace

Array astype(const Array& x, DType dtype) { return wrap(expression::cast(unwrap(x), dtype)); }

Array real(const Array& x) { return wrap(expression::real_part(unwrap(x))); }
Array imag(const Array& x) { return wrap(expression::imaginary_part(unwrap(x))); }
Array conj(const Array& x) { return is_complex(x.dtype()) ? make_complex(real(x), -imag(x)) : x; }
Array angle(const Array& x) { return atan2(imag(x), real(x)); }

Array make_complex(const Argument& real_part, const Argument& imaginary_part) {
  const std::array both = operands_of("make_complex", real_part, imaginary_part, true);
  const DType given = result_type(both[0].dtype(), both[1].dtype());
  require_real("make_complex", given);
  const DType dtype = real_type_of(complex_type_of(given));
  return wrap(expression::from_parts(expression::cast(both[0], dtype), expression::cast(both[1], dtype)));
}

Array add(const Argument& x, const Argument& y) { return binary(SHUNT_OP_ADD, x, y); }
Array subtract(const Argument& x, const Argument& y) { return binary(SHUNT_OP_SUBTRACT, x, y); }
Array multiply(const Argument& x, const Argument& y) { return binary(SHUNT_OP_MULTIPLY, x, y); }
Array divide(const Argument& x, const Argument& y) { return binary(SHUNT_OP_DIVIDE, x, y); }
Array floor_divide(const Argument& x, const Argument& y) { return binary(SHUNT_OP_FLOOR_DIVIDE, x, y); }
Array remainder(const Argument& x, const Argument& y) { return binary(SHUNT_OP_REMAINDER, x, y); }
Array minimum(const Argument& x, const Argument& y) { return binary(SHUNT_OP_MINIMUM, x, y); }
Array maximum(const Argument& x, const Argument& y) { return binary(SHUNT_OP_MAXIMUM, x, y); }
Array negative(const Array& x) { return unary(SHUNT_OP_NEGATIVE, x); }
Array abs(const Array& x) { return unary(SHUNT_OP_ABS, x); }
Array positive(const Array& x) { return as_numbers("positive", x); }
Array square(const Array& x) { return binary("square", SHUNT_OP_MULTIPLY, x, x); }
Array reciprocal(const Array& x) { return divide(1, x); }

Array pow(const Argument& x, const Argument& y) {
  std::array both = operands_of("pow", x, y);
  const DType dtype = result_type(both[0].dtype(), both[1].dtype());
  if (is_integer(dtype) && !is_unsigned(both[1].dtype())) {
    both[1] = within(both[1], 0, std::numeric_limits<int64_t>::max(), [](int64_t exponent) {
      return fmt::format("pow: an integer cannot be raised to {}. Use astype to make it floating-point",
                         exponent);
    });
  }
  // A square is the usual case, and as a product it is exact and fifty times as fast.
  const auto* same = std::get_if<node_kind::Constant>(&both[1].node->kind());
  if (same != nullptr && both[1].shape.empty() && is_inexact(both[1].dtype())) {
    const double exponent = same->value.real;
    constexpr double most_products = 100;
    if (exponent == 2 ||
        (is_complex(dtype) && std::abs(exponent) < most_products && exponent == std::trunc(exponent)))
      return whole_power(wrap(expression::cast(both[0], dtype)), static_cast<int>(exponent));
  }
  return wrap(expression::elementwise("pow", SHUNT_OP_POW, {both[0], both[1]}));
}

Array fmod(const Argument& x, const Argument& y) {
  const auto [left, right] = operands_of("fmod", x, y);
  const Array floored = binary("fmod", SHUNT_OP_REMAINDER, x, y);
  const Array a = astype(wrap(left), floored.dtype());
  const Array b = astype(wrap(right), floored.dtype());
  if (is_floating(floored.dtype())) return copysign(abs(a) % abs(b), a);
  return where((floored != 0) & ((a < 0) != (b < 0)), floored - b, floored);
}

Array sign(const Array& x) {
  if (is_complex(x.dtype())) {
    // An infinite part decides alone, and two give NaN.
    const auto shrunk = [](const Array& part, const Array& other) {
      return where(isinf(other), where(isinf(part), part, 0), where(isinf(part), sign(part), part / 2));
    };
    const Array huge = make_complex(shrunk(real(x), imag(x)), shrunk(imag(x), real(x)));
    const Array finite = where(isinf(real(x)) | isinf(imag(x)) | isinf(abs(x)), huge, x);
    return where(x == 0, 0, finite / abs(finite));
  }
  if (is_unsigned(x.dtype())) return minimum(x, 1);
  const auto number = [&](int value) { return full({}, value, x.dtype()); };
  return where(as_numbers("sign", x) > 0, number(1), where(x < 0, number(-1), where(x == 0, number(0), x)));
}

Array clip(const Array& x, const std::optional<Argument>& min, const std::optional<Argument>& max) {
  const Array raised = min ? binary("clip", SHUNT_OP_MAXIMUM, *min, x) : x;
  return max ? binary("clip", SHUNT_OP_MINIMUM, *max, raised) : raised;
}

Array equal(const Argument& x, const Argument& y) { return binary(SHUNT_OP_EQUAL, x, y); }
Array not_equal(const Argument& x, const Argument& y) { return binary(SHUNT_OP_NOT_EQUAL, x, y); }
Array less(const Argument& x, const Argument& y) { return binary(SHUNT_OP_LESS, x, y); }
Array less_equal(const Argument& x, const Argument& y) { return binary(SHUNT_OP_LESS_EQUAL, x, y); }
Array greater(const Argument& x, const Argument& y) { return mirrored("greater", SHUNT_OP_LESS, x, y); }
Array greater_equal(const Argument& x, const Argument& y) {
  return mirrored("greater_equal", SHUNT_OP_LESS_EQUAL, x, y);
}

Array where(const Array& condition, const Argument& if_true, const Argument& if_false) {
  const std::array both = operands_of("where", if_true, if_false);
  return wrap(expression::where(unwrap(condition), both[0], both[1]));
}

Array isnan(const Array& x) { return not_equal(x, x); }
Array isinf(const Array& x) {
  if (is_complex(x.dtype())) return isinf(real(x)) | isinf(imag(x));
  return is_floating(x.dtype()) ? abs(x) == infinity : full(x.shape(), false);
}
Array isfinite(const Array& x) {
  if (is_complex(x.dtype())) return isfinite(real(x)) & isfinite(imag(x));
  return is_floating(x.dtype()) ? abs(x) < infinity : full(x.shape(), true);
}
Array signbit(const Array& x) { return (is_floating(x.dtype()) ? copysign(1, x) : x) < 0; }

Array logical_and(const Argument& x, const Argument& y) { return logical("logical_and", SHUNT_OP_AND, x, y); }
Array logical_or(const Argument& x, const Argument& y) { return logical("logical_or", SHUNT_OP_OR, x, y); }
Array logical_xor(const Argument& x, const Argument& y) { return logical("logical_xor", SHUNT_OP_XOR, x, y); }
Array logical_not(const Array& x) { return equal(x, false); }
Array bitwise_and(const Argument& x, const Argument& y) { return binary(SHUNT_OP_AND, x, y); }
Array bitwise_or(const Argument& x, const Argument& y) { return binary(SHUNT_OP_OR, x, y); }
Array bitwise_xor(const Argument& x, const Argument& y) { return binary(SHUNT_OP_XOR, x, y); }
Array bitwise_left_shift(const Argument& x, const Argument& y) { return binary(SHUNT_OP_SHIFT_LEFT, x, y); }
Array bitwise_right_shift(const Argument& x, const Argument& y) { return binary(SHUNT_OP_SHIFT_RIGHT, x, y); }
Array bitwise_invert(const Array& x) {
  const Argument all_ones =
      is_unsigned(x.dtype()) ? Argument(UINT64_MAX >> (64 - (8 * bytes_of(x.dtype())))) : -1;
  return x.dtype() == boolean ? logical_not(x) : binary("bitwise_invert", SHUNT_OP_XOR, x, all_ones);
}

Array floor(const Array& x) { return rounded(SHUNT_OP_FLOOR, x); }
Array ceil(const Array& x) { return rounded(SHUNT_OP_CEIL, x); }
Array trunc(const Array& x) { return rounded(SHUNT_OP_TRUNC, x); }
Array round(const Array& x) { return rounded(SHUNT_OP_ROUND, x); }

Array exp(const Array& x) { return unary(SHUNT_OP_EXP, x); }
Array expm1(const Array& x) { return unary(SHUNT_OP_EXPM1, x); }
Array log(const Array& x) { return unary(SHUNT_OP_LOG, x); }
Array log1p(const Array& x) { return unary(SHUNT_OP_LOG1P, x); }
Array log2(const Array& x) { return unary(SHUNT_OP_LOG2, x); }
Array log10(const Array& x) { return unary(SHUNT_OP_LOG10, x); }
Array sqrt(const Array& x) { return unary(SHUNT_OP_SQRT, x); }
Array rsqrt(const Array& x) { return unary(SHUNT_OP_RSQRT, x); }
Array erf(const Array& x) { return unary(SHUNT_OP_ERF, x); }
Array erfc(const Array& x) { return unary(SHUNT_OP_ERFC, x); }
Array tgamma(const Array& x) { return unary(SHUNT_OP_TGAMMA, x); }
Array lgamma(const Array& x) { return unary(SHUNT_OP_LGAMMA, x); }
Array sin(const Array& x) { return unary(SHUNT_OP_SIN, x); }
Array cos(const Array& x) { return unary(SHUNT_OP_COS, x); }
Array tan(const Array& x) { return unary(SHUNT_OP_TAN, x); }
Array asin(const Array& x) { return unary(SHUNT_OP_ASIN, x); }
Array acos(const Array& x) { return unary(SHUNT_OP_ACOS, x); }
Array atan(const Array& x) { return unary(SHUNT_OP_ATAN, x); }
Array sinh(const Array& x) { return unary(SHUNT_OP_SINH, x); }
Array cosh(const Array& x) { return unary(SHUNT_OP_COSH, x); }
Array tanh(const Array& x) { return unary(SHUNT_OP_TANH, x); }
Array asinh(const Array& x) { return unary(SHUNT_OP_ASINH, x); }
Array acosh(const Array& x) { return unary(SHUNT_OP_ACOSH, x); }
Array atanh(const Array& x) { return unary(SHUNT_OP_ATANH, x); }
Array atan2(const Argument& y, const Argument& x) { return binary(SHUNT_OP_ATAN2, y, x); }
Array hypot(const Argument& x, const Argument& y) { return binary(SHUNT_OP_HYPOT, x, y); }
Array copysign(const Argument& x, const Argument& y) { return binary(SHUNT_OP_COPYSIGN, x, y); }

Array fma(const Argument& x, const Argument& y, const Argument& z) {
  const Argument& model =
      ArrayAccess::array_in(x) != nullptr ? x : (ArrayAccess::array_in(y) != nullptr ? y : z);
  const auto operand = [&](const Argument& each) { return ArrayAccess::operand("fma", each, model, true); };
  const std::array all{operand(x), operand(y), operand(z)};
  return wrap(expression::elementwise("fma", SHUNT_OP_FMA, {all[0], all[1], all[2]}));
}

Array logaddexp(const Argument& x, const Argument& y) {
  const std::array both = operands_of("logaddexp", x, y, true);
  broadcast_shapes("logaddexp", both[0].shape, both[1].shape);
  const DType dtype = floating_type_of(result_type(both[0].dtype(), both[1].dtype()));
  const Array a = wrap(expression::cast(both[0], working_type_of(dtype)));
  const Array b = wrap(expression::cast(both[1], working_type_of(dtype)));
  // Equal infinities have no difference.
  return astype(where(a == b, a + std::numbers::ln2, maximum(a, b) + log1p(exp(-abs(a - b)))), dtype);
}

Array nextafter(const Argument& x, const Argument& y) {
  const std::array both = operands_of("nextafter", x, y, true);
  broadcast_shapes("nextafter", both[0].shape, both[1].shape);
  const DType dtype = result_type(both[0].dtype(), both[1].dtype());
  return is_short(dtype) ? next_short_float(wrap(both[0]), wrap(both[1]), dtype)
                         : binary(SHUNT_OP_NEXTAFTER, x, y);
}

}  // namespace shunt
