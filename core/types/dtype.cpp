#include "core/types/dtype.hpp"

#include <utility>

namespace shunt {

const char* name_of(DType dtype) {
  if (is_complex(dtype)) return dtype == complex64 ? "complex64" : "complex128";
  switch (dtype) {
    case boolean: return "bool";
    case int8: return "int8";
    case uint8: return "uint8";
    case int16: return "int16";
    case int32: return "int32";
    case int64: return "int64";
    case float32: return "float32";
    case float64: return "float64";
    case float16: return "float16";
    case bfloat16: return "bfloat16";
  }
  return "unknown";
}

double rounded_to(DType dtype, double value) {
  if (dtype == float16) return Float16(value);
  if (dtype == bfloat16) return BFloat16(value);
  return dtype == float32 ? static_cast<float>(value) : value;
}

DType result_type(DType left, DType right) {
  if (left == boolean) return right;
  if (right == boolean) return left;
  if (is_floating(left) != is_floating(right)) {
    // A floating-point type holds every integer of half its width.
    const auto [real, integer] = is_floating(left) ? std::pair(left, right) : std::pair(right, left);
    if (bytes_of(real) > bytes_of(integer)) return real;
    return integer == int16 ? float32 : float64;
  }
  if (left != right && bytes_of(left) == bytes_of(right)) return is_floating(left) ? float32 : int16;
  return bytes_of(left) >= bytes_of(right) ? left : right;
}

}  // namespace shunt
