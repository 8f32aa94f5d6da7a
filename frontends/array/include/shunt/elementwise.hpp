// Each gives what NumPy's function does, NaN, infinities and signed zeros included. But a C++ integer that
// does not fit in the type of an integer array is an error, even in a comparison.
#pragma once

#include <shunt/arguments.hpp>

namespace shunt {

/// A floating-point value that int32 or int64 cannot hold becomes that type's lowest. A complex array becomes
/// only complex or bool.
SHUNT_API Array astype(const Array& x, DType dtype);

// These take real arrays too.
SHUNT_API Array real(const Array& x);
SHUNT_API Array imag(const Array& x);
SHUNT_API Array conj(const Array& x);
SHUNT_API Array angle(const Array& x);
SHUNT_API Array make_complex(const Argument& real_part, const Argument& imaginary_part);

SHUNT_API Array add(const Argument& x, const Argument& y);
SHUNT_API Array subtract(const Argument& x, const Argument& y);
SHUNT_API Array multiply(const Argument& x, const Argument& y);
/// Integers divide to float64.
SHUNT_API Array divide(const Argument& x, const Argument& y);
/// Of integers by 0, these two are 0.
SHUNT_API Array floor_divide(const Argument& x, const Argument& y);
SHUNT_API Array remainder(const Argument& x, const Argument& y);
/// The remainder with the sign of `x`, as in C.
SHUNT_API Array fmod(const Argument& x, const Argument& y);
/// A negative integer exponent of an integer is an error.
SHUNT_API Array pow(const Argument& x, const Argument& y);
SHUNT_API Array negative(const Array& x);
SHUNT_API Array positive(const Array& x);
SHUNT_API Array abs(const Array& x);
SHUNT_API Array sign(const Array& x);
SHUNT_API Array square(const Array& x);
SHUNT_API Array reciprocal(const Array& x);

SHUNT_API Array minimum(const Argument& x, const Argument& y);
SHUNT_API Array maximum(const Argument& x, const Argument& y);
SHUNT_API Array clip(const Array& x, const std::optional<Argument>& min,
                     const std::optional<Argument>& max = std::nullopt);

SHUNT_API Array equal(const Argument& x, const Argument& y);
SHUNT_API Array not_equal(const Argument& x, const Argument& y);
SHUNT_API Array less(const Argument& x, const Argument& y);
SHUNT_API Array less_equal(const Argument& x, const Argument& y);
SHUNT_API Array greater(const Argument& x, const Argument& y);
SHUNT_API Array greater_equal(const Argument& x, const Argument& y);
SHUNT_API Array where(const Array& condition, const Argument& if_true, const Argument& if_false);
SHUNT_API Array isnan(const Array& x);
SHUNT_API Array isinf(const Array& x);
SHUNT_API Array isfinite(const Array& x);
SHUNT_API Array signbit(const Array& x);

SHUNT_API Array logical_and(const Argument& x, const Argument& y);
SHUNT_API Array logical_or(const Argument& x, const Argument& y);
SHUNT_API Array logical_xor(const Argument& x, const Argument& y);
SHUNT_API Array logical_not(const Array& x);
SHUNT_API Array bitwise_and(const Argument& x, const Argument& y);
SHUNT_API Array bitwise_or(const Argument& x, const Argument& y);
SHUNT_API Array bitwise_xor(const Argument& x, const Argument& y);
SHUNT_API Array bitwise_left_shift(const Argument& x, const Argument& y);
SHUNT_API Array bitwise_right_shift(const Argument& x, const Argument& y);
SHUNT_API Array bitwise_invert(const Array& x);

// Integers stay as they are.
SHUNT_API Array floor(const Array& x);
SHUNT_API Array ceil(const Array& x);
SHUNT_API Array trunc(const Array& x);
/// Ties go to the even neighbour.
SHUNT_API Array round(const Array& x);

// Integers give float64.
SHUNT_API Array exp(const Array& x);
SHUNT_API Array expm1(const Array& x);
SHUNT_API Array log(const Array& x);
SHUNT_API Array log1p(const Array& x);
SHUNT_API Array log2(const Array& x);
SHUNT_API Array log10(const Array& x);
SHUNT_API Array sqrt(const Array& x);
/// 1 / sqrt(x), which on a GPU is faster and may be two units in the last place off.
SHUNT_API Array rsqrt(const Array& x);
SHUNT_API Array erf(const Array& x);
SHUNT_API Array erfc(const Array& x);
SHUNT_API Array tgamma(const Array& x);
/// The logarithm of the size of the gamma function.
SHUNT_API Array lgamma(const Array& x);
SHUNT_API Array sin(const Array& x);
SHUNT_API Array cos(const Array& x);
SHUNT_API Array tan(const Array& x);
SHUNT_API Array asin(const Array& x);
SHUNT_API Array acos(const Array& x);
SHUNT_API Array atan(const Array& x);
SHUNT_API Array sinh(const Array& x);
SHUNT_API Array cosh(const Array& x);
SHUNT_API Array tanh(const Array& x);
SHUNT_API Array asinh(const Array& x);
SHUNT_API Array acosh(const Array& x);
SHUNT_API Array atanh(const Array& x);
SHUNT_API Array atan2(const Argument& y, const Argument& x);
SHUNT_API Array hypot(const Argument& x, const Argument& y);
SHUNT_API Array logaddexp(const Argument& x, const Argument& y);
SHUNT_API Array copysign(const Argument& x, const Argument& y);
SHUNT_API Array nextafter(const Argument& x, const Argument& y);
/// x * y + z with one rounding. shunt never joins a product and a sum unasked.
SHUNT_API Array fma(const Argument& x, const Argument& y, const Argument& z);

template <class X>
concept ArrayOrNumber = std::convertible_to<X, Argument> && !std::is_base_of_v<Traced, X>;

template <class X, class Y>
concept ArrayOperands =
    (std::same_as<X, Array> && ArrayOrNumber<Y>) || (std::same_as<Y, Array> && ArrayOrNumber<X>);

#define SHUNT_OPERATOR(symbol, function)          \
  template <class X, class Y>                     \
    requires ArrayOperands<X, Y>                  \
  Array operator symbol(const X& x, const Y& y) { \
    return function(x, y);                        \
  }
SHUNT_OPERATOR(+, add)
SHUNT_OPERATOR(-, subtract)
SHUNT_OPERATOR(*, multiply)
SHUNT_OPERATOR(/, divide)
SHUNT_OPERATOR(%, remainder)
SHUNT_OPERATOR(&, bitwise_and)
SHUNT_OPERATOR(|, bitwise_or)
SHUNT_OPERATOR(^, bitwise_xor)
SHUNT_OPERATOR(<<, bitwise_left_shift)
SHUNT_OPERATOR(>>, bitwise_right_shift)
SHUNT_OPERATOR(&&, logical_and)
SHUNT_OPERATOR(||, logical_or)
SHUNT_OPERATOR(==, equal)
SHUNT_OPERATOR(!=, not_equal)
SHUNT_OPERATOR(<, less)
SHUNT_OPERATOR(<=, less_equal)
SHUNT_OPERATOR(>, greater)
SHUNT_OPERATOR(>=, greater_equal)
#undef SHUNT_OPERATOR

inline Array operator+(const Array& x) { return positive(x); }
inline Array operator-(const Array& x) { return negative(x); }
inline Array operator~(const Array& x) { return bitwise_invert(x); }
inline Array operator!(const Array& x) { return logical_not(x); }

/// These give `x` a new value. Other copies of the old one do not change.
inline Array& operator+=(Array& x, const Argument& y) { return x = add(x, y); }
inline Array& operator-=(Array& x, const Argument& y) { return x = subtract(x, y); }
inline Array& operator*=(Array& x, const Argument& y) { return x = multiply(x, y); }
inline Array& operator/=(Array& x, const Argument& y) { return x = divide(x, y); }
inline Array& operator%=(Array& x, const Argument& y) { return x = remainder(x, y); }
inline Array& operator&=(Array& x, const Argument& y) { return x = bitwise_and(x, y); }
inline Array& operator|=(Array& x, const Argument& y) { return x = bitwise_or(x, y); }
inline Array& operator^=(Array& x, const Argument& y) { return x = bitwise_xor(x, y); }
inline Array& operator<<=(Array& x, const Argument& y) { return x = bitwise_left_shift(x, y); }
inline Array& operator>>=(Array& x, const Argument& y) { return x = bitwise_right_shift(x, y); }

// As with `=`, the message for `x[0] += 1` names `update`.
#define SHUNT_REFUSED(symbol)                                     \
  template <class Value>                                          \
  void operator symbol(const Array&& /*x*/, const Value& /*y*/) { \
    detail::refuse_assignment<Value>();                           \
  }
SHUNT_REFUSED(+=)
SHUNT_REFUSED(-=)
SHUNT_REFUSED(*=)
SHUNT_REFUSED(/=)
SHUNT_REFUSED(%=)
SHUNT_REFUSED(&=)
SHUNT_REFUSED(|=)
SHUNT_REFUSED(^=)
SHUNT_REFUSED(<<=)
SHUNT_REFUSED(>>=)
#undef SHUNT_REFUSED

}  // namespace shunt
