#pragma once

#include <shunt/plugin.hpp>
#include <type_traits>

namespace shunt::cpu {

/// Calls `visitor` with a zero of the C++ type that stores `dtype`. A bool is stored as uint8_t.
template <class Visitor>
auto visit_type(shunt_dtype dtype, const Visitor& visitor) {
  switch (dtype) {
    case SHUNT_BOOL: return visitor(uint8_t{});
    case SHUNT_INT32: return visitor(int32_t{});
    case SHUNT_INT64: return visitor(int64_t{});
    case SHUNT_FLOAT32: return visitor(float{});
    case SHUNT_FLOAT64: return visitor(double{});
    default: throw plugin::Failure(SHUNT_BAD_KERNEL, "unknown type " + std::to_string(dtype));
  }
}

/// The value in a type whose arithmetic wraps on overflow, which a signed integer's need not.
template <class T>
auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

}  // namespace shunt::cpu
