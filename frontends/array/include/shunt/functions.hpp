// Names, broadcasting and type promotion follow the Python array API standard.
#pragma once

#include <optional>
#include <shunt/array.hpp>
#include <variant>

namespace shunt {

/// An array or a C++ number.
class Argument {
 public:
  Argument(const Array& array) : value_(array) {}
  template <std::convertible_to<Scalar> T>
  Argument(T number) : value_(Scalar(number)) {}

 private:
  friend struct ArrayAccess;
  std::variant<Array, Scalar> value_;
};

/// No axis named means all of them. `1` and `{0, -1}` both work; negative axes count from the end.
class Axes {
 public:
  Axes() = default;
  Axes(std::nullopt_t /*all*/) {}
  Axes(std::vector<int64_t> axes) : axes_(std::move(axes)) {}
  template <std::integral First, std::integral... Rest>
    requires(!std::same_as<First, bool>)
  Axes(First first, Rest... rest) : axes_(Shape(first, rest...)) {}

 private:
  friend struct ArrayAccess;
  std::optional<std::vector<int64_t>> axes_;
};

/// One extent may be -1, which stands for whatever is left.
SHUNT_API Array reshape(const Array& x, const Shape& shape);
/// Swaps the last two axes.
SHUNT_API Array matrix_transpose(const Array& x);

SHUNT_API Array add(const Argument& x, const Argument& y);
SHUNT_API Array subtract(const Argument& x, const Argument& y);
SHUNT_API Array multiply(const Argument& x, const Argument& y);
/// Integers divide to float64.
SHUNT_API Array divide(const Argument& x, const Argument& y);
SHUNT_API Array negative(const Array& x);

SHUNT_API Array equal(const Argument& x, const Argument& y);
SHUNT_API Array not_equal(const Argument& x, const Argument& y);
SHUNT_API Array less(const Argument& x, const Argument& y);
SHUNT_API Array less_equal(const Argument& x, const Argument& y);
SHUNT_API Array greater(const Argument& x, const Argument& y);
SHUNT_API Array greater_equal(const Argument& x, const Argument& y);
SHUNT_API Array where(const Array& condition, const Argument& if_true, const Argument& if_false);

SHUNT_API Array exp(const Array& x);
SHUNT_API Array log(const Array& x);
SHUNT_API Array sqrt(const Array& x);
SHUNT_API Array erf(const Array& x);

/// Integers and bool add up as int64.
SHUNT_API Array sum(const Array& x, const Axes& axis = {}, bool keepdims = false);
/// NaN wherever an element is NaN.
SHUNT_API Array max(const Array& x, const Axes& axis = {}, bool keepdims = false);

SHUNT_API Array matmul(const Array& x, const Array& y);

template <class X, class Y>
concept ArrayOperands = (std::same_as<X, Array> && std::convertible_to<Y, Argument>) ||
                        (std::same_as<Y, Array> && std::convertible_to<X, Argument>);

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
SHUNT_OPERATOR(==, equal)
SHUNT_OPERATOR(!=, not_equal)
SHUNT_OPERATOR(<, less)
SHUNT_OPERATOR(<=, less_equal)
SHUNT_OPERATOR(>, greater)
SHUNT_OPERATOR(>=, greater_equal)
#undef SHUNT_OPERATOR

inline Array operator-(const Array& x) { return negative(x); }

/// These give `x` a new value. Other copies of the old one do not change.
inline Array& operator+=(Array& x, const Argument& y) { return x = add(x, y); }
inline Array& operator-=(Array& x, const Argument& y) { return x = subtract(x, y); }
inline Array& operator*=(Array& x, const Argument& y) { return x = multiply(x, y); }
inline Array& operator/=(Array& x, const Argument& y) { return x = divide(x, y); }

}  // namespace shunt
