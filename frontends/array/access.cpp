#include "frontends/array/access.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <shunt/error.hpp>

#include "core/fusion/flush.hpp"
#include "core/types/dtype.hpp"
#include "core/types/integer_ranges.hpp"
#include "frontends/array/bridge.hpp"
#include "runtime/evaluate/runtime.hpp"

namespace shunt {
namespace {

std::atomic<detail::Waiter> waiter = +[](const std::function<void()>& work) { work(); };

}  // namespace

void detail::set_waiter(Waiter next) { waiter = next; }

Array ArrayAccess::wrap(Expression expression) {
  if (may_need_flush(*expression.node))
    waiter.load()([node = expression.node] { Runtime::instance().arrays().flush_if_due(node); });
  return wrap_lazily(std::move(expression));
}

Array ArrayAccess::wrap_lazily(Expression expression) {
  Array array;
  array.expression_ = std::make_shared<const Expression>(std::move(expression));
  return array;
}

const Expression& ArrayAccess::unwrap(const Array& array) {
  if (!array.expression_)
    throw Error("this Array holds nothing: it was never assigned, or it was moved from");
  return *array.expression_;
}

shunt_scalar ArrayAccess::value_as(std::string_view function, Scalar scalar, DType dtype) {
  const bool is_real = is_inexact(scalar.own_type_);
  if (scalar.imaginary_ != 0 && dtype == boolean) return {.integer = 1};
  if (scalar.imaginary_ != 0 && !is_complex(dtype)) {
    throw Error(fmt::format("{}: {}{:+}j does not fit in {}", function, scalar.value_.real, scalar.imaginary_,
                            name_of(dtype)),
                Error::Kind::type);
  }
  const auto as_unsigned = static_cast<uint64_t>(scalar.value_.integer);
  double real =
      scalar.beyond_int64_ ? static_cast<double>(as_unsigned) : static_cast<double>(scalar.value_.integer);
  if (is_real) real = scalar.value_.real;
  if (is_inexact(dtype)) return {.real = real};
  if (dtype == boolean) return {.integer = real != 0 ? 1 : 0};
  if (dtype == uint64 && scalar.beyond_int64_) return scalar.value_;
  if (dtype == uint64 && is_real && real >= 0x1p63 && real < 0x1p64)
    return {.integer = static_cast<int64_t>(static_cast<uint64_t>(real))};

  const bool is_an_int64 =
      is_real ? real >= -0x1p63 && real < 0x1p63 && std::trunc(real) == real : !scalar.beyond_int64_;
  const int64_t integer = is_real && is_an_int64 ? static_cast<int64_t>(real) : scalar.value_.integer;
  if (!is_an_int64 || !range_of(dtype).has(integer)) {
    throw Error(fmt::format("{}: {} does not fit in {}", function, real, name_of(dtype)),
                Error::Kind::overflow);
  }
  return {.integer = integer};
}

Expression ArrayAccess::constant(std::string_view function, const Shape& shape, Scalar scalar, DType dtype) {
  const shunt_scalar value = value_as(function, scalar, dtype);
  if (!is_complex(dtype) || (scalar.imaginary_ == 0 && !std::signbit(scalar.imaginary_)))
    return expression::constant(dtype, shape, value);
  return expression::from_parts(
      expression::constant(real_type_of(dtype), shape, value),
      expression::constant(real_type_of(dtype), shape, {.real = scalar.imaginary_}));
}

Expression ArrayAccess::operand(std::string_view function, const Argument& x, const Argument& other,
                                bool computes_in_floating_point) {
  if (const auto* array = std::get_if<Array>(&x.value_)) return unwrap(*array);
  const Scalar scalar = std::get<Scalar>(x.value_);
  if (const auto* number = std::get_if<Scalar>(&other.value_)) {
    return constant(function, {}, scalar, result_type(scalar.own_type_, number->own_type_));
  }
  DType dtype = std::get<Array>(other.value_).dtype();
  // Cutting 0.5 down to an integer would be a silently wrong answer. NumPy widens too.
  if (is_complex(scalar.own_type_)) dtype = complex_type_of(dtype);
  if (kind_of(scalar.own_type_) > kind_of(dtype)) dtype = is_floating(scalar.own_type_) ? float64 : int64;
  if (computes_in_floating_point) dtype = floating_type_of(dtype);
  return constant(function, {}, scalar, dtype);
}

Expression ArrayAccess::as_type(std::string_view function, const Argument& x, DType dtype) {
  const auto* array = std::get_if<Array>(&x.value_);
  if (array == nullptr) return constant(function, {}, std::get<Scalar>(x.value_), dtype);
  if (kind_of(array->dtype()) > kind_of(dtype)) {
    throw Error(fmt::format("{}: needs {}, but got {}. Use astype to convert it", function, name_of(dtype),
                            name_of(array->dtype())),
                Error::Kind::type);
  }
  return expression::cast(unwrap(*array), dtype);
}

std::vector<int64_t> ArrayAccess::axes(const Axes& axes, const Array& of) {
  std::vector<int64_t> all(of.shape().size());
  std::iota(all.begin(), all.end(), 0);
  return axes.axes_.value_or(all);
}

}  // namespace shunt
