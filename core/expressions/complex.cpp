// Complex numbers as real steps. Branch cuts, and the signs of zeros on them, are those of C and NumPy.
#include <fmt/core.h>

#include <cmath>
#include <numbers>
#include <shunt/error.hpp>

#include "core/expressions/formula.hpp"
#include "core/program/opcodes.hpp"

namespace shunt::expression {
namespace {

struct Pair {
  Part re;
  Part im;

  [[nodiscard]] Pair times_i() const { return {-im, re}; }
  [[nodiscard]] Pair over_i() const { return {im, -re}; }
  [[nodiscard]] Pair unless(const Part& condition, const Pair& other) const {
    return {re.unless(condition, other.re), im.unless(condition, other.im)};
  }
  [[nodiscard]] double by_width(double narrow, double wide) const {
    return re.dtype() == float32 ? narrow : wide;
  }
};

Part size_of(const Part& x) { return x.through(SHUNT_OP_ABS); }
Part size_of(const Pair& z) { return z.re.with(SHUNT_OP_HYPOT, z.im); }
Part is_infinite(const Part& x) { return size_of(x).equals(HUGE_VAL); }
Part is_no_number(const Part& x) { return !(size_of(x) < HUGE_VAL); }
Part signed_as(const Part& x, const Part& model) { return x.with(SHUNT_OP_COPYSIGN, model); }
Part angle_of(const Part& y, const Part& x) { return y.with(SHUNT_OP_ATAN2, x); }
/// A zero stays one, whatever the factor.
Part zero_or_times(const Part& x, const Part& factor) {
  return (x * factor).unless((!x) & is_no_number(factor), x);
}

/// Null unless it is a constant that has an imaginary part.
std::optional<Inputs> constant_parts_of(const Expression& x) {
  const auto* how = std::get_if<node_kind::Elementwise>(&x.node->kind());
  if (how == nullptr || how->opcode != op_complex) return std::nullopt;
  Inputs inputs = x.node->state().inputs;
  const auto is_constant = [](const NodePtr& input) { return is_one_of<node_kind::Constant>(input->kind()); };
  return !inputs.empty() && std::ranges::all_of(inputs, is_constant) ? std::optional(inputs) : std::nullopt;
}

Expression part_of(const Expression& x, shunt_opcode which) {
  const DType dtype = real_type_of(x.dtype());
  const auto value_of = [](const Node& node) { return std::get<node_kind::Constant>(node.kind()).value; };
  if (is_one_of<node_kind::Constant>(x.node->kind()))
    return constant(dtype, x.shape, which == op_real ? value_of(*x.node) : shunt_scalar{});
  if (const std::optional<Inputs> parts = constant_parts_of(x))
    return constant(dtype, x.shape, value_of(*(*parts)[which == op_real ? 0 : 1]));
  return make(dtype, x.shape, node_kind::Elementwise{which}, {x.node});
}

Pair pair_of(const Expression& x, DType dtype) {
  return {cast(real_part(x), real_type_of(dtype)), cast(imaginary_part(x), real_type_of(dtype))};
}
Expression joined(const Pair& z) { return from_parts(z.re, z.im); }

Pair product(const Pair& x, const Pair& y) {
  return {(x.re * y.re) - (x.im * y.im), (x.re * y.im) + (x.im * y.re)};
}

// Smith's way, which squares nothing.
Pair quotient(const Pair& x, const Pair& y) {
  const Part is_flat = size_of(y.re) >= size_of(y.im);
  const auto [large, small] = Pair{y.im, y.re}.unless(is_flat, y);
  const auto [p, q] = Pair{x.im, x.re}.unless(is_flat, x);
  const Part ratio = (small / large).unless(!large, 0);
  const Part divisor = (large + (small * ratio)).unless((!large) & (!small), 0);
  return {(p + (q * ratio)) / divisor, ((p * ratio) - q).unless(is_flat, q - (p * ratio)) / divisor};
}

Pair exponential(const Pair& z) {
  // The size may overflow where its parts do not.
  constexpr double shift = 16;
  const Part is_large = z.re > z.by_width(88, 709);
  const Part size = z.re.unless(is_large, z.re - shift).through(SHUNT_OP_EXP);
  const Part rest = z.re.like(1).unless(is_large, std::exp(shift));
  const Part is_lost = is_infinite(z.re) & is_no_number(z.im);
  return {(size * z.im.through(SHUNT_OP_COS) * rest).unless(is_lost, size),
          (zero_or_times(z.im.through(SHUNT_OP_SIN), size) * rest).unless(is_lost & (z.re < 0), 0)};
}

/// Whether it is a product with the constant 0 among its last few factors, and so is 0 or NaN.
bool is_a_multiple_of_zero(const Node& node, int depth = 4) {
  if (const auto* how = std::get_if<node_kind::Constant>(&node.kind())) return how->value.real == 0;
  const auto* how = std::get_if<node_kind::Elementwise>(&node.kind());
  const Inputs inputs = node.state().inputs;
  if (how == nullptr || inputs.empty() || depth == 0) return false;
  if (how->opcode == op_real || how->opcode == op_complex) return is_a_multiple_of_zero(*inputs[0], depth);
  return how->opcode == SHUNT_OP_MULTIPLY && !is_complex(node.dtype()) &&
         (is_a_multiple_of_zero(*inputs[0], depth - 1) || is_a_multiple_of_zero(*inputs[1], depth - 1));
}

/// The exponential, for a real part that is 0 or NaN, as in exp(i x).
Pair phase_factor(const Pair& z) {
  const Part size = z.re + 1;
  return {size * z.im.through(SHUNT_OP_COS), zero_or_times(z.im.through(SHUNT_OP_SIN), size)};
}

Part log_of_size(const Pair& z) {
  const Part is_huge =
      (size_of(z.re) > z.by_width(0x1p126, 0x1p1022)) | (size_of(z.im) > z.by_width(0x1p126, 0x1p1022));
  const Part scale = z.re.like(1).unless(is_huge, 0.5);
  const Part size = size_of(Pair{z.re * scale, z.im * scale});
  const Part large = size_of(z.re).with(SHUNT_OP_MAXIMUM, size_of(z.im));
  const Part small = size_of(z.re).with(SHUNT_OP_MINIMUM, size_of(z.im));
  const Part near_one = (((large - 1) * (large + 1)) + (small * small)).through(SHUNT_OP_LOG1P) * 0.5;
  return (size.through(SHUNT_OP_LOG) + z.re.like(0).unless(is_huge, std::numbers::ln2))
      .unless((size > 0.7) & (size < 1.7), near_one);
}

Pair logarithm(const Pair& z) { return {log_of_size(z), angle_of(z.im, z.re)}; }

Pair square_root(const Pair& z) {
  const Part large = size_of(z.re).with(SHUNT_OP_MAXIMUM, size_of(z.im));
  const Part scale = z.re.like(1).unless(large > 0x1p64, 0x1p-2).unless(large < 0x1p-64, 0x1p30);
  const Pair scaled{z.re * (scale * scale), z.im * (scale * scale)};
  const Part root = ((size_of(scaled.re) + size_of(scaled)) * 0.5).through(SHUNT_OP_SQRT) / scale;
  const Part other = (z.im / (root * 2)).unless(!root, z.im);
  return Pair{root, other}
      .unless(z.re < 0, {size_of(other), signed_as(root, z.im)})
      .unless(is_infinite(z.im), {size_of(z.im), z.im});
}

Pair hyperbolic_sine(const Pair& z) {
  return {zero_or_times(z.re.through(SHUNT_OP_SINH), z.im.through(SHUNT_OP_COS))
              .unless(is_infinite(z.re) & is_no_number(z.im), z.re),
          zero_or_times(z.im.through(SHUNT_OP_SIN), z.re.through(SHUNT_OP_COSH))};
}

Pair hyperbolic_cosine(const Pair& z) {
  const Part sinh = z.re.through(SHUNT_OP_SINH);
  const Part sin = z.im.through(SHUNT_OP_SIN);
  return {(z.re.through(SHUNT_OP_COSH) * z.im.through(SHUNT_OP_COS))
              .unless(is_infinite(z.re) & is_no_number(z.im), HUGE_VAL),
          zero_or_times(sinh, sin).unless(!sin, sin * signed_as(sinh.like(1), sinh))};
}

// This and the inverse functions are in Kahan's forms.
Pair hyperbolic_tangent(const Pair& z) {
  const Part tan = z.im.through(SHUNT_OP_TAN);
  const Part beta = (tan * tan) + 1;
  const Part sinh = z.re.through(SHUNT_OP_SINH);
  const Part divisor = (beta * sinh * sinh) + 1;
  const Pair near{(beta * z.re.through(SHUNT_OP_COSH) * sinh / divisor).unless(!z.re, z.re),
                  (tan / divisor).unless(!z.im, z.im)};
  const Part decay = (size_of(z.re) * -2).through(SHUNT_OP_EXP);
  return near.unless((size_of(z.re) > z.by_width(11, 22)) & (is_infinite(z.re) | !is_no_number(z.im)),
                     {signed_as(z.re.like(1), z.re), zero_or_times(decay, tan * 4 / beta)});
}

Part is_far(const Pair& z) {
  const double far = z.by_width(0x1p24, 0x1p53);
  return (size_of(z.re) > far) | (size_of(z.im) > far);
}

/// The inverse sine, and the real part of the inverse cosine. Their imaginary parts differ only in sign.
std::pair<Pair, Part> inverse_sine_and_cosine(const Pair& z) {
  const Pair below = square_root({z.re.like(1) - z.re, -z.im});
  const Pair above = square_root({z.re + 1, z.im});
  const Part far = is_far(z);
  const Part height = ((below.re * above.im) - (below.im * above.re)).through(SHUNT_OP_ASINH);
  const Pair sine{angle_of(z.re, ((below.re * above.re) - (below.im * above.im)).unless(far, size_of(z.im))),
                  signed_as(height.unless(far, log_of_size(z) + std::numbers::ln2), z.im)};
  const Part cosine = (angle_of(below.re, above.re) * 2).unless(far, angle_of(size_of(z.im), z.re));
  return {{sine.re.unless(!z.re, z.re), sine.im}, cosine.unless(!z.re, std::numbers::pi / 2)};
}

Pair inverse_hyperbolic_tangent(const Pair& z) {
  const Part x = size_of(z.re);
  const Part gap = x.like(1) - x;
  const Part at_the_pole =
      (z.im.with(SHUNT_OP_HYPOT, 2).through(SHUNT_OP_LOG) - size_of(z.im).through(SHUNT_OP_LOG)) * 0.5;
  const Part re = ((x * 4 / ((gap * gap) + (z.im * z.im))).through(SHUNT_OP_LOG1P) * 0.25)
                      .unless((!gap) & (size_of(z.im) < 1), at_the_pole);
  const Part size = size_of(z);
  const Part quarter_turn = signed_as(x.like(std::numbers::pi / 2), z.im).unless(!z.im.equals(z.im), z.im);
  const Pair found = Pair{re.unless(!x, 0), angle_of(z.im * 2, (gap * (x + 1)) - (z.im * z.im)) * 0.5}.unless(
      is_far(z) & size.equals(size), {(x / size / size).unless(is_infinite(size), 0), quarter_turn});
  return {signed_as(found.re, z.re), found.im};
}

Pair power(const Pair& x, const Pair& y) {
  const Pair zero{x.re.like(0), x.re.like(0)};
  return exponential(product(y, logarithm(x)))
      .unless((!x.re) & (!x.im) & (y.re > 0), zero)
      .unless((!y.re) & (!y.im), {x.re.like(1), zero.im});
}

Pair exponential_less_one(const Pair& z) {
  const Pair whole = exponential(z);
  const Part half = (z.im * 0.5).through(SHUNT_OP_SIN);
  const Part near = (z.re.through(SHUNT_OP_EXPM1) * z.im.through(SHUNT_OP_COS)) - (half * half * 2);
  return {(whole.re - 1).unless(size_of(z.re) < 1, near), whole.im};
}

Pair logarithm_of_one_plus(const Pair& z) {
  const Pair whole = logarithm({z.re + 1, z.im});
  const Part near = ((z.re * (z.re + 2)) + (z.im * z.im)).through(SHUNT_OP_LOG1P) * 0.5;
  return {whole.re.unless((size_of(z.re) < 0.5) & (size_of(z.im) < 0.5), near), whole.im};
}

std::optional<Pair> function_of(shunt_opcode opcode, const Pair& z) {
  const auto scaled = [](const Pair& x, double factor) { return Pair{x.re * factor, x.im * factor}; };
  switch (opcode) {
    case SHUNT_OP_NEGATIVE:
    case SHUNT_OP_ROUND: return Pair{z.re.through(opcode), z.im.through(opcode)};
    case SHUNT_OP_EXP: return is_a_multiple_of_zero(*z.re.node) ? phase_factor(z) : exponential(z);
    case SHUNT_OP_EXPM1: return exponential_less_one(z);
    case SHUNT_OP_LOG: return logarithm(z);
    case SHUNT_OP_LOG1P: return logarithm_of_one_plus(z);
    case SHUNT_OP_LOG2: return scaled(logarithm(z), std::numbers::log2e);
    case SHUNT_OP_LOG10: return scaled(logarithm(z), std::numbers::log10e);
    case SHUNT_OP_SQRT: return square_root(z);
    case SHUNT_OP_RSQRT: return quotient({z.re.like(1), z.re.like(0)}, square_root(z));
    case SHUNT_OP_SINH: return hyperbolic_sine(z);
    case SHUNT_OP_COSH: return hyperbolic_cosine(z);
    case SHUNT_OP_TANH: return hyperbolic_tangent(z);
    case SHUNT_OP_SIN: return hyperbolic_sine(z.times_i()).over_i();
    case SHUNT_OP_COS: return hyperbolic_cosine(z.times_i());
    case SHUNT_OP_TAN: return hyperbolic_tangent(z.times_i()).over_i();
    case SHUNT_OP_ASIN: return inverse_sine_and_cosine(z).first;
    case SHUNT_OP_ASINH: return inverse_sine_and_cosine(z.times_i()).first.over_i();
    case SHUNT_OP_ATANH: return inverse_hyperbolic_tangent(z);
    case SHUNT_OP_ATAN: return inverse_hyperbolic_tangent(z.times_i()).over_i();
    case SHUNT_OP_ACOS:
    case SHUNT_OP_ACOSH: {
      const auto [sine, cosine] = inverse_sine_and_cosine(z);
      return opcode == SHUNT_OP_ACOS ? Pair{cosine, -sine.im}
                                     : Pair{size_of(sine.im), signed_as(cosine, z.im)};
    }
    default: return std::nullopt;
  }
}

// A real factor or divisor scales both parts, as in C, which is half the work of making it complex.
std::optional<Expression> function_of(shunt_opcode opcode, DType dtype, const Expression& left,
                                      const Expression& right) {
  const auto is_whole = [&](const Expression& each) {
    return each.dtype() == dtype && !constant_parts_of(each);
  };
  if ((opcode == SHUNT_OP_ADD || opcode == SHUNT_OP_SUBTRACT) && is_whole(left) && is_whole(right))
    return step("", opcode, dtype, {left, right});
  const auto is_real = [](const Expression& each) {
    return !is_complex(each.dtype()) || is_one_of<node_kind::Constant>(each.node->kind());
  };
  const Pair x = pair_of(left, dtype);
  const Pair y = pair_of(right, dtype);
  switch (opcode) {
    case SHUNT_OP_ADD:
    case SHUNT_OP_SUBTRACT: return joined({x.re.with(opcode, y.re), x.im.with(opcode, y.im)});
    case SHUNT_OP_MULTIPLY:
      if (is_real(left)) return joined({x.re * y.re, x.re * y.im});
      return joined(is_real(right) ? Pair{x.re * y.re, x.im * y.re} : product(x, y));
    case SHUNT_OP_DIVIDE: return joined(is_real(right) ? Pair{x.re / y.re, x.im / y.re} : quotient(x, y));
    case SHUNT_OP_POW: return joined(power(x, y));
    case SHUNT_OP_EQUAL: return x.re.equals(y.re) & x.im.equals(y.im);
    case SHUNT_OP_NOT_EQUAL: return x.re.with(opcode, y.re) | x.im.with(opcode, y.im);
    default: return std::nullopt;
  }
}

}  // namespace

Expression real_part(const Expression& x) { return is_complex(x.dtype()) ? part_of(x, op_real) : x; }

Expression imaginary_part(const Expression& x) {
  return is_complex(x.dtype()) ? part_of(x, op_imaginary) : constant(x.dtype(), x.shape, {});
}

Expression from_parts(const Expression& re, const Expression& im) {
  return step("make_complex", op_complex, complex_type_of(re.dtype()), {re, im});
}

Expression cast_of_complex(const Expression& x, DType dtype) {
  if (is_complex(dtype)) return joined(pair_of(x, dtype));
  if (dtype == boolean) return Part(cast(real_part(x), boolean)) | Part(cast(imaginary_part(x), boolean));
  throw Error(fmt::format("astype: {} cannot hold {}. Take real, imag or abs first", name_of(dtype),
                          name_of(x.dtype())),
              Error::Kind::type);
}

Expression where_of_complex(const Expression& condition, const Expression& if_true,
                            const Expression& if_false, DType dtype) {
  return joined(pair_of(if_false, dtype).unless(condition, pair_of(if_true, dtype)));
}

Expression elementwise_of_complex(std::string_view name, shunt_opcode opcode, DType dtype,
                                  Operands operands) {
  const Expression& first = *operands.begin();
  if (opcode == SHUNT_OP_ABS) return size_of(pair_of(first, dtype));
  if (operands.size() == 1) {
    if (const std::optional<Pair> result = function_of(opcode, pair_of(first, dtype))) return joined(*result);
  } else if (std::optional<Expression> result = function_of(opcode, dtype, first, operands.begin()[1])) {
    return std::move(*result);
  }
  throw Error(fmt::format("{}: needs real numbers, but got {}", name, name_of(dtype)), Error::Kind::type);
}

}  // namespace shunt::expression
