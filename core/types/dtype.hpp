#pragma once

#include <shunt/dtype.hpp>

namespace shunt {

// Intercepted calls have these types, but arrays do not.
inline constexpr DType complex64{SHUNT_COMPLEX64};
inline constexpr DType complex128{SHUNT_COMPLEX128};

inline constexpr DType blas_types[]{float32, float64, complex64, complex128};

constexpr bool is_complex(DType dtype) { return dtype == complex64 || dtype == complex128; }

constexpr bool is_narrow_integer(DType dtype) { return dtype == int8 || dtype == uint8 || dtype == int16; }
constexpr bool is_integer(DType dtype) {
  return dtype == int32 || dtype == int64 || is_narrow_integer(dtype);
}
constexpr bool is_short(DType dtype) { return dtype == float16 || dtype == bfloat16; }

/// Higher for the types that can stand for more: bool, then integers, then floating-point.
constexpr int kind_of(DType dtype) {
  if (dtype == boolean) return 0;
  return is_floating(dtype) ? 2 : 1;
}

/// The type of a quotient or a mean.
constexpr DType floating_type_of(DType dtype) { return is_floating(dtype) ? dtype : float64; }

/// The nearest value of a floating-point type.
double rounded_to(DType dtype, double value);

/// The type in which values of this one are computed.
constexpr DType working_type_of(DType dtype) {
  if (is_narrow_integer(dtype)) return int32;
  return is_short(dtype) ? float32 : dtype;
}

constexpr DType real_type_of(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == complex64 ? float32 : float64;
}

}  // namespace shunt
