#include "core/types/dtype.hpp"

#include <fmt/core.h>

#include <shunt/error.hpp>
#include <utility>

namespace shunt {

const char* name_of(DType dtype) {
  switch (dtype) {
    case boolean: return "bool";
    case int8: return "int8";
    case uint8: return "uint8";
    case int16: return "int16";
    case uint16: return "uint16";
    case uint32: return "uint32";
    case uint64: return "uint64";
    case complex64: return "complex64";
    case complex128: return "complex128";
    case int32: return "int32";
    case int64: return "int64";
    case float32: return "float32";
    case float64: return "float64";
    case float16: return "float16";
    case bfloat16: return "bfloat16";
  }
  return "unknown";
}

void require_real(std::string_view function, DType dtype) {
  if (is_complex(dtype)) {
    throw Error(fmt::format("{}: needs real numbers, but got {}", function, name_of(dtype)),
                Error::Kind::type);
  }
}

double rounded_to(DType dtype, double value) {
  if (dtype == float16) return Float16(value);
  if (dtype == bfloat16) return BFloat16(value);
  return dtype == float32 ? static_cast<float>(value) : value;
}

DType result_type(DType left, DType right) {
  if (left == boolean || left == right) return right;
  if (right == boolean) return left;
  if (is_complex(left) || is_complex(right))
    return complex_type_of(result_type(real_type_of(left), real_type_of(right)));
  if (is_floating(left) != is_floating(right)) {
    // A floating-point type holds every integer of half its width.
    const auto [real, integer] = is_floating(left) ? std::pair(left, right) : std::pair(right, left);
    if (bytes_of(real) > bytes_of(integer)) return real;
    return bytes_of(integer) == 2 ? float32 : float64;
  }
  if (is_unsigned(left) != is_unsigned(right)) {
    const auto [natural, integer] = is_unsigned(left) ? std::pair(left, right) : std::pair(right, left);
    if (bytes_of(integer) > bytes_of(natural)) return integer;
    if (natural == uint64) return float64;
    return natural == uint8 ? int16 : working_type_of(natural);
  }
  if (bytes_of(left) == bytes_of(right)) return float32;
  return bytes_of(left) >= bytes_of(right) ? left : right;
}

}  // namespace shunt
