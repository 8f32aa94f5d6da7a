#include "frontends/numpy/lowered_ufuncs.hpp"

#include <fmt/core.h>

#include <limits>
#include <shunt/elementwise.hpp>
#include <shunt/error.hpp>

#include "core/types/dtype.hpp"

namespace shunt::numpy {
namespace {

using Operands = std::span<const Array>;

enum class Takes : uint8_t { anything, no_complex, floating_point };

struct UfuncRow {
  std::string_view name;
  Array (*apply)(Operands x);
  unsigned propagating_inputs;
  bool may_raise_flags = true;
  Takes takes = Takes::no_complex;
};

template <Array (*Function)(const Array&)>
Array of_one(Operands x) {
  return Function(x[0]);
}
template <Array (*Function)(const Argument&, const Argument&)>
Array of_two(Operands x) {
  return Function(x[0], x[1]);
}
template <Array (*Function)(const Argument&, const Argument&)>
Array of_truths(Operands x) {
  return Function(astype(x[0], boolean), astype(x[1], boolean));
}

// A device's may be a last bit short of the longer side, and `arccos(x / r)` would then be NaN.
Array hypotenuse(const Array& x, const Array& y) {
  const Array length = hypot(x, y);
  const Array side = maximum(abs(x), abs(y));
  return where(length < side, side, length);
}

// NumPy's 2^11 and log10(1000) are exact, and programs compare or truncate them. A device's may be a last bit
// off. So the next functions round a result that must be a whole number, or a power of two.

double epsilon_of(const Array& x) {
  return x.dtype() == float32 ? std::numeric_limits<float>::epsilon()
                              : std::numeric_limits<double>::epsilon();
}

/// The nearest power of two, by Veltkamp's splitting. NaN if that overflows.
Array leading_bit_of(const Array& x) {
  const Array scaled = x * ((1 / epsilon_of(x)) + 1);
  return scaled - (scaled - x);
}

Array power(const Array& x, const Array& y) {
  Array result = pow(x, y);
  if (!is_floating(result.dtype())) return result;
  const Array has_a_whole_exponent = y == round(y);
  const Array is_whole =
      has_a_whole_exponent && y >= 0 && x == round(x) && abs(result) < 1 / (8 * epsilon_of(x));
  const Array bit = leading_bit_of(result);
  return where(is_whole, round(result),
               where(has_a_whole_exponent && x == leading_bit_of(x) && !isnan(bit), bit, result));
}

Array logarithm_to_base_2(const Array& x) {
  const Array result = log2(x);
  return where(x == leading_bit_of(x), round(result), result);
}

// The first tolerance covers a device's own power of ten. A subnormal number is so coarse that it may equal
// that power, and still have another logarithm.
Array logarithm_to_base_10(const Array& x) {
  const Array result = log10(x);
  const Array whole = round(result);
  const double epsilon = epsilon_of(x);
  const Array is_a_power =
      (x < 1 || x == round(x)) && abs((x / pow(10, whole)) - 1) <= minimum(abs(whole), 4) * epsilon;
  return where(is_a_power && abs(result - whole) <= 2 * epsilon * abs(whole), whole, result);
}

constexpr unsigned neither = 0;
constexpr unsigned the_first = 1;
constexpr unsigned both = 3;

constexpr UfuncRow ufunc_rows[]{
    {"add", [](Operands x) { return x[0].dtype() == boolean ? x[0] | x[1] : x[0] + x[1]; }, both, true,
     Takes::anything},
    {"subtract", of_two<subtract>, both, true, Takes::anything},
    {"multiply", [](Operands x) { return x[0].dtype() == boolean ? x[0] & x[1] : x[0] * x[1]; }, both},
    {"divide", of_two<divide>, the_first},
    {"square", of_one<square>, the_first},
    {"reciprocal", of_one<reciprocal>, neither, true, Takes::floating_point},
    {"floor_divide", of_two<floor_divide>, neither},
    {"remainder", of_two<remainder>, neither},
    {"power", [](Operands x) { return power(x[0], x[1]); }, neither},
    {"negative", of_one<negative>, the_first, false, Takes::anything},
    {"positive", of_one<positive>, the_first, false, Takes::anything},
    {"conjugate", of_one<conj>, the_first, false, Takes::anything},
    {"absolute",
     [](Operands x) { return is_complex(x[0].dtype()) ? hypotenuse(real(x[0]), imag(x[0])) : abs(x[0]); },
     the_first, true, Takes::anything},
    {"fabs", of_one<abs>, the_first, false},
    {"sign", of_one<sign>, neither, false},
    {"floor", of_one<floor>, the_first, false},
    {"ceil", of_one<ceil>, the_first, false},
    {"trunc", of_one<trunc>, the_first, false},
    {"rint", of_one<round>, the_first, false},
    {"maximum", of_two<maximum>, neither, false},
    {"minimum", of_two<minimum>, neither, false},
    {"clip",
     [](Operands x) {  // NumPy keeps a zero's sign at a bound that is a number.
       return x[1].ndim() == 0 ? minimum(x[2], maximum(x[1], x[0])) : minimum(maximum(x[0], x[1]), x[2]);
     },
     neither, false},
    {"copysign", of_two<copysign>, the_first, false},
    {"sqrt", of_one<sqrt>, the_first},
    {"exp", of_one<exp>, neither, true, Takes::anything},
    {"expm1", of_one<expm1>, neither},
    {"log", of_one<log>, the_first},
    {"log1p", of_one<log1p>, the_first},
    {"log2", of_one<logarithm_to_base_2>, the_first},
    {"log10", of_one<logarithm_to_base_10>, the_first},

    {"sin", of_one<sin>, the_first},
    {"cos", of_one<cos>, the_first},
    {"tan", of_one<tan>, the_first},
    {"arcsin", of_one<asin>, the_first},
    {"arccos", of_one<acos>, the_first},
    {"arctan", of_one<atan>, neither, false},
    {"arctan2", of_two<atan2>, neither, false},
    {"hypot", [](Operands x) { return hypotenuse(x[0], x[1]); }, both},
    {"sinh", of_one<sinh>, the_first},
    {"cosh", of_one<cosh>, the_first},
    {"tanh", of_one<tanh>, neither, false},
    {"erf", of_one<erf>, neither, false},
    {"erfc", of_one<erfc>, neither, false},
    {"expit", [](Operands x) { return 1 / (1 + exp(-x[0])); }, neither, false},
    {"equal", of_two<equal>, neither, false, Takes::anything},
    {"not_equal", of_two<not_equal>, neither, false, Takes::anything},
    {"less", of_two<less>, neither, false},
    {"less_equal", of_two<less_equal>, neither, false},
    {"greater", of_two<greater>, neither, false},
    {"greater_equal", of_two<greater_equal>, neither, false},
    {"isnan", of_one<isnan>, neither, false, Takes::anything},
    {"isinf", of_one<isinf>, neither, false, Takes::anything},
    {"isfinite", of_one<isfinite>, neither, false, Takes::anything},
    {"signbit", of_one<signbit>, neither, false},
    {"logical_and", of_truths<logical_and>, neither, false},
    {"logical_or", of_truths<logical_or>, neither, false},
    {"logical_xor", of_truths<logical_xor>, neither, false},
    {"logical_not", [](Operands x) { return !astype(x[0], boolean); }, neither, false},
    {"invert", of_one<bitwise_invert>, neither, false},
    {"bitwise_and", of_two<bitwise_and>, neither, false},
    {"bitwise_or", of_two<bitwise_or>, neither, false},
    {"bitwise_xor", of_two<bitwise_xor>, neither, false},
    {"left_shift", of_two<bitwise_left_shift>, neither, false},
    {"right_shift", of_two<bitwise_right_shift>, neither, false},
};

// These two round where NumPy does.

Array complex_product(const Array& x, const Array& y, bool is_fused) {
  const Array lower_real = imag(x) * imag(y);
  const Array lower_imaginary = imag(x) * real(y);
  if (is_fused)
    return make_complex(fma(real(x), real(y), -lower_real), fma(real(x), imag(y), lower_imaginary));
  return make_complex((real(x) * real(y)) - lower_real, (real(x) * imag(y)) + lower_imaginary);
}

/// By Smith's method. An overflow on the way, and a divisor of 0, give NaN.
Array complex_quotient(const Array& x, const Array& y) {
  const Array is_mostly_real = abs(real(y)) >= abs(imag(y));
  const Array larger = where(is_mostly_real, real(y), imag(y));
  const Array smaller = where(is_mostly_real, imag(y), real(y));
  const Array ratio = smaller / larger;
  const Array divisor = larger + (smaller * ratio);
  const Array scale = (1 / divisor) - trace_in(divisor);
  return make_complex(
      where(is_mostly_real, real(x) + (imag(x) * ratio), (real(x) * ratio) + imag(x)) * scale,
      where(is_mostly_real, imag(x) - (real(x) * ratio), (imag(x) * ratio) - real(x)) * scale);
}

}  // namespace

Array trace_in(const Array& x) {
  return is_complex(x.dtype()) ? trace_in(real(x)) + trace_in(imag(x)) : subtract(x, x);
}

LoweredUfunc lower_ufunc(std::string_view name, Operands inputs, bool fuses_complex_products) {
  const DType dtype = inputs[0].dtype();
  if (is_complex(dtype) && (name == "multiply" || name == "square"))
    return {complex_product(inputs.front(), inputs.back(), fuses_complex_products), both, true};
  if (is_complex(dtype) && name == "divide")
    return {complex_quotient(inputs[0], inputs[1]), both, true, true};
  if (name == "logaddexp") {
    // NumPy warns if their difference overflows.

    return {logaddexp(inputs[0], inputs[1]) - trace_in(inputs[0] - inputs[1]), both, true, true};
  }
  const UfuncRow* row = std::ranges::find(ufunc_rows, name, &UfuncRow::name);
  // NumPy compares signed and unsigned integers exactly.
  if (row == std::end(ufunc_rows) || inputs.back().dtype() != dtype ||
      (row->takes != Takes::anything && is_complex(dtype)) ||
      (row->takes == Takes::floating_point && !is_floating(dtype)))
    throw Error(fmt::format("devices have no {} of {}", name, name_of(dtype)));
  return {row->apply(inputs), row->propagating_inputs, row->may_raise_flags};
}

}  // namespace shunt::numpy
