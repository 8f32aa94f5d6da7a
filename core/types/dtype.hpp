#pragma once

#include <shunt/dtype.hpp>
#include <string_view>

namespace shunt {

inline constexpr DType blas_types[]{float32, float64, complex64, complex128};

constexpr bool is_narrow_integer(DType dtype) {
  return dtype == int8 || dtype == uint8 || dtype == int16 || dtype == uint16;
}
constexpr bool is_stored_as_signed(DType dtype) {
  return dtype == uint16 || dtype == uint32 || dtype == uint64;
}
constexpr bool is_unsigned(DType dtype) { return dtype == uint8 || is_stored_as_signed(dtype); }
constexpr bool is_integer(DType dtype) {
  return dtype == int32 || dtype == int64 || is_narrow_integer(dtype) || is_unsigned(dtype);
}
constexpr bool is_short(DType dtype) { return dtype == float16 || dtype == bfloat16; }
/// A scalar of such a type is in `real`, and a complex one has no imaginary part.
constexpr bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }

/// Higher for the types that can stand for more: bool, then integers, then floating-point, then complex.
constexpr int kind_of(DType dtype) {
  if (dtype == boolean) return 0;
  if (is_complex(dtype)) return 3;
  return is_floating(dtype) ? 2 : 1;
}

/// The type of a quotient or a mean.
constexpr DType floating_type_of(DType dtype) { return is_inexact(dtype) ? dtype : float64; }

/// The type of a sum or a product of many. That of uint8 is signed, so that differences of images are right.
constexpr DType total_type_of(DType dtype) {
  if (is_inexact(dtype)) return dtype;
  return is_stored_as_signed(dtype) ? uint64 : int64;
}

/// Throws, in the name of `function`, for a complex type.
void require_real(std::string_view function, DType dtype);

/// The nearest value of a floating-point type.
double rounded_to(DType dtype, double value);

/// The type in which values of this one are computed.
constexpr DType working_type_of(DType dtype) {
  if (is_narrow_integer(dtype)) return int32;
  if (dtype == uint32) return int64;
  return is_short(dtype) ? float32 : dtype;
}

constexpr DType real_type_of(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == complex64 ? float32 : float64;
}

constexpr DType complex_type_of(DType dtype) {
  return working_type_of(real_type_of(floating_type_of(dtype))) == float32 ? complex64 : complex128;
}

/// The type as which a fused program reads and writes it.
constexpr DType backend_type_of(DType dtype) {
  if (dtype == uint16) return int16;
  if (dtype == uint32) return int32;
  return dtype == uint64 ? int64 : real_type_of(dtype);
}

}  // namespace shunt
