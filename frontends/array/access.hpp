#pragma once

#include <shunt/functions.hpp>

#include "core/expressions/expressions.hpp"

namespace shunt {

/// Converts between the public types and the graph's.
struct ArrayAccess {
  /// It is computed at once if too much has piled up behind it.
  static Array wrap(Expression expression);
  static Array wrap_lazily(Expression expression);
  static const Expression& unwrap(const Array& array);
  static bool holds_something(const Array& array) { return array.expression_ != nullptr; }

  /// These two throw, in the name of `function`, if `dtype` cannot hold the value.
  static shunt_scalar value_as(std::string_view function, Scalar scalar, DType dtype);
  static Expression constant(std::string_view function, const Shape& shape, Scalar scalar, DType dtype);
  static DType own_type(Scalar scalar) { return scalar.own_type_; }

  /// Null for a number.
  static const Array* array_in(const Argument& x) { return std::get_if<Array>(&x.value_); }
  /// `x` as an expression. If it is a number, its type follows from `other`.
  static Expression operand(std::string_view function, const Argument& x, const Argument& other,
                            bool computes_in_floating_point = false);

  /// Throws, in the name of `function`, if `x` is of a higher kind, or a number that does not fit.
  static Expression as_type(std::string_view function, const Argument& x, DType dtype);

  static std::vector<int64_t> axes(const Axes& axes, const Array& of);
  static bool names_any(const Axes& axes) { return axes.axes_.has_value(); }

  static void check_room(const char* function, const Array& x) { x.check_room(function); }
  static bool is_the_last_use(const Array& x) {
    return x.expression_.use_count() == 1 && x.expression_->node.use_count() == 1;
  }
};

inline Array wrap(Expression expression) { return ArrayAccess::wrap(std::move(expression)); }
inline const Expression& unwrap(const Array& array) { return ArrayAccess::unwrap(array); }

}  // namespace shunt
