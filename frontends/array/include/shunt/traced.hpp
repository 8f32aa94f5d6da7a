// The numbers inside the lambda of a `map`. See docs/loops.md.
#pragma once

#include <shunt/elementwise.hpp>

namespace shunt {

/// A traced value, a C++ number, or an array of one element. It lasts only for a call.
class TracedArgument {
 public:
  TracedArgument(const Traced& value) : value_(&value) {}
  TracedArgument(const Array& array) : value_(array) {}
  template <std::convertible_to<Scalar> T>
  TracedArgument(T number) : value_(Scalar(number)) {}

 private:
  friend class Trace;
  std::variant<const Traced*, Array, Scalar> value_;
};

// The functions of traced values are found by their arguments, so that `shunt::exp` stays one function, which
// a program can pass around.
namespace detail::overloads {
struct Base {};
}  // namespace detail::overloads

/// A variable that holds one number for each element. What is done to it is written down, and run later.
/// Operators and functions mean what they do for arrays, and are called with no `shunt::` before them.
class SHUNT_API Traced : public detail::overloads::Base {
 public:
  /// It is 0, and has the type of the first value that is assigned to it, or else float64.
  Traced();
  /// An integer gives int64, and another number its own type.
  template <std::convertible_to<Scalar> T>
  Traced(T number) {
    assign(number);
  }
  Traced(const Array& one_element) { assign(one_element); }
  Traced(const Traced& other);
  ~Traced();

  /// The variable keeps its type if that can hold the value. It must, in a loop or a branch that began after
  /// the variable was made.
  template <std::convertible_to<TracedArgument> T>
  Traced& operator=(const T& value) & {
    assign(value);
    return *this;
  }
  Traced& operator=(const Traced& other) &;

  [[nodiscard]] DType dtype() const;

  /// The next index of a read from an array with several axes.
  Traced operator[](const TracedArgument& index) const;

  template <class T>
    requires std::is_arithmetic_v<T>
  operator T() const {
    static_assert(
        !std::same_as<T, bool>,
        "shunt: a traced value is not known until the loop runs, so it cannot decide a C++ if, ?:, for or "
        "while. Write where(condition, a, b), when(condition, [&] { ... }), break_if(condition), "
        "for (auto i : range(n)) or for (While loop(bound); loop(condition);). Call min and max with no "
        "std::");
    static_assert(
        std::same_as<T, bool>,
        "shunt: a traced value cannot become a C++ number. Keep it in a variable declared auto or Traced, "
        "convert it with astype, call its functions with no std::, and let it index only an Array or a "
        "LocalArray");
    return {};
  }
  template <class T>
    requires std::same_as<T, Array> || std::same_as<T, Argument>
  operator T() const {
    static_assert(sizeof(T) == 0,
                  "shunt: a traced value is not an Array. Call its functions with no namespace, as in "
                  "exp(x) and where(c, a, b), and keep it in a variable declared auto or Traced");
    return Array();
  }
  template <class T>
  Traced& operator=(const T& /*value*/) && {
    static_assert(sizeof(T) == 0,
                  "shunt: an element of an Array cannot be assigned to. Return the value from the lambda, "
                  "keep it in a LocalArray, or use scatter_add");
    return *this;
  }

 private:
  friend class Trace;

  Traced(uint64_t trace, int32_t variable) : trace_(trace), variable_(variable) {}
  void assign(const TracedArgument& value);
  void become(const Traced& other) {
    trace_ = other.trace_;
    variable_ = other.variable_;
  }

  uint64_t trace_ = 0;
  int32_t variable_ = -1;
};

template <class... Operands>
concept TracedOperands =
    (std::derived_from<Operands, Traced> || ...) && (std::convertible_to<Operands, TracedArgument> && ...);

namespace detail {

// Each does to traced values what the function does to arrays.
using Unary = Array (*)(const Array&);
using Binary = Array (*)(const Argument&, const Argument&);
using Ternary = Array (*)(const Argument&, const Argument&, const Argument&);
SHUNT_API Traced trace(Unary function, const Traced& x);
SHUNT_API Traced trace(Binary function, const TracedArgument& x, const TracedArgument& y);
SHUNT_API Traced trace(Ternary function, const TracedArgument& x, const TracedArgument& y,
                       const TracedArgument& z);
SHUNT_API Traced choose(const TracedArgument& condition, const TracedArgument& if_true,
                        const TracedArgument& if_false);

template <class X>
concept TracedVariable = std::derived_from<std::remove_reference_t<X>, Traced>;

namespace overloads {

SHUNT_API Traced astype(const Traced& x, DType dtype);

#define SHUNT_UNARY(name, function)          \
  template <TracedOperands X>                \
  Traced name(const X& x) {                  \
    return trace(Unary{shunt::function}, x); \
  }
#define SHUNT_BINARY(name, function)             \
  template <class X, class Y>                    \
    requires TracedOperands<X, Y>                \
  Traced name(const X& x, const Y& y) {          \
    return trace(Binary{shunt::function}, x, y); \
  }
#define SHUNT_ONE(name) SHUNT_UNARY(name, name)
#define SHUNT_TWO(name) SHUNT_BINARY(name, name)
// NOLINTNEXTLINE(bugprone-macro-parentheses): it names an operator
#define SHUNT_OPERATOR(symbol, function) SHUNT_TWO(function) SHUNT_BINARY(operator symbol, function)
#define SHUNT_ASSIGNING(symbol, function)                            \
  SHUNT_OPERATOR(symbol, function)                                   \
  template <TracedVariable X, std::convertible_to<TracedArgument> Y> \
  X&& operator symbol##=(X && x, const Y & y) {                      \
    static_cast<X&&>(x) = function(x, y);                            \
    return static_cast<X&&>(x);                                      \
  }

// clang-format off
SHUNT_ASSIGNING(+, add) SHUNT_ASSIGNING(-, subtract) SHUNT_ASSIGNING(*, multiply) SHUNT_ASSIGNING(/, divide)
SHUNT_ASSIGNING(%, remainder) SHUNT_ASSIGNING(&, bitwise_and) SHUNT_ASSIGNING(|, bitwise_or)
SHUNT_ASSIGNING(^, bitwise_xor) SHUNT_ASSIGNING(<<, bitwise_left_shift) SHUNT_ASSIGNING(>>, bitwise_right_shift)
SHUNT_OPERATOR(&&, logical_and) SHUNT_OPERATOR(||, logical_or) SHUNT_OPERATOR(==, equal) SHUNT_OPERATOR(!=, not_equal)
SHUNT_OPERATOR(<, less) SHUNT_OPERATOR(<=, less_equal) SHUNT_OPERATOR(>, greater) SHUNT_OPERATOR(>=, greater_equal)
SHUNT_UNARY(operator+, positive) SHUNT_UNARY(operator-, negative) SHUNT_UNARY(operator~, bitwise_invert)
SHUNT_UNARY(operator!, logical_not)

SHUNT_TWO(floor_divide) SHUNT_TWO(pow) SHUNT_TWO(minimum) SHUNT_TWO(maximum) SHUNT_TWO(logical_xor) SHUNT_TWO(atan2)
SHUNT_TWO(hypot) SHUNT_TWO(logaddexp) SHUNT_TWO(copysign) SHUNT_TWO(nextafter) SHUNT_TWO(fmod) SHUNT_TWO(make_complex)
SHUNT_ONE(real) SHUNT_ONE(imag) SHUNT_ONE(conj) SHUNT_ONE(angle) SHUNT_ONE(erfc) SHUNT_ONE(tgamma)
SHUNT_ONE(negative) SHUNT_ONE(positive) SHUNT_ONE(abs) SHUNT_ONE(sign) SHUNT_ONE(square) SHUNT_ONE(reciprocal)
SHUNT_ONE(isnan) SHUNT_ONE(isinf) SHUNT_ONE(isfinite) SHUNT_ONE(signbit) SHUNT_ONE(logical_not)
SHUNT_ONE(bitwise_invert) SHUNT_ONE(floor) SHUNT_ONE(ceil) SHUNT_ONE(trunc) SHUNT_ONE(round) SHUNT_ONE(exp)
SHUNT_ONE(expm1) SHUNT_ONE(log) SHUNT_ONE(log1p) SHUNT_ONE(log2) SHUNT_ONE(log10) SHUNT_ONE(sqrt) SHUNT_ONE(rsqrt)
SHUNT_ONE(erf) SHUNT_ONE(lgamma) SHUNT_ONE(sin) SHUNT_ONE(cos) SHUNT_ONE(tan) SHUNT_ONE(asin) SHUNT_ONE(acos)
SHUNT_ONE(atan) SHUNT_ONE(sinh) SHUNT_ONE(cosh) SHUNT_ONE(tanh) SHUNT_ONE(asinh) SHUNT_ONE(acosh) SHUNT_ONE(atanh)

// The names that a plain loop has.
SHUNT_UNARY(fabs, abs) SHUNT_BINARY(min, minimum) SHUNT_BINARY(max, maximum)

// These win over the standard library's templates.
inline Traced min(const Traced& x, const Traced& y) { return minimum(x, y); }
inline Traced max(const Traced& x, const Traced& y) { return maximum(x, y); }
// clang-format on

#undef SHUNT_UNARY
#undef SHUNT_BINARY
#undef SHUNT_ONE
#undef SHUNT_TWO
#undef SHUNT_OPERATOR
#undef SHUNT_ASSIGNING

/// Both values are computed, and any indexed read in either must be in range. `when` computes only one.
template <class Condition, class X, class Y>
  requires TracedOperands<Condition, X, Y>
Traced where(const Condition& condition, const X& if_true, const Y& if_false) {
  return choose(condition, if_true, if_false);
}

template <class X, class Y, class Z>
  requires TracedOperands<X, Y, Z>
Traced fma(const X& x, const Y& y, const Z& z) {
  return trace(Ternary{shunt::fma}, x, y, z);
}

template <TracedOperands X, class Low, class High>
Traced clip(const X& x, const Low& low, const High& high) {
  return minimum(high, maximum(low, x));
}

template <TracedVariable X>
X&& operator++(X&& x) {
  return static_cast<X&&>(x) += 1;
}
template <TracedVariable X>
X&& operator--(X&& x) {
  return static_cast<X&&>(x) -= 1;
}
template <TracedVariable X>
Traced operator++(X&& x, int) {
  Traced before = x;
  ++static_cast<X&&>(x);
  return before;
}
template <TracedVariable X>
Traced operator--(X&& x, int) {
  Traced before = x;
  --static_cast<X&&>(x);
  return before;
}

}  // namespace overloads
}  // namespace detail
}  // namespace shunt
