#pragma once

#include <shunt/dtype.hpp>

namespace shunt {

// Intercepted calls have these types, but arrays do not.
inline constexpr DType complex64{SHUNT_COMPLEX64};
inline constexpr DType complex128{SHUNT_COMPLEX128};

inline constexpr DType blas_types[]{float32, float64, complex64, complex128};

constexpr bool is_complex(DType dtype) { return dtype == complex64 || dtype == complex128; }

constexpr DType real_type_of(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == complex64 ? float32 : float64;
}

}  // namespace shunt
