#pragma once

#include <shunt/kernel.h>

#include <complex>
#include <concepts>
#include <shunt/export.hpp>

namespace shunt {

enum class DType : shunt_dtype {
  boolean = SHUNT_BOOL,
  int32 = SHUNT_INT32,
  int64 = SHUNT_INT64,
  float32 = SHUNT_FLOAT32,
  float64 = SHUNT_FLOAT64,
  float16 = SHUNT_FLOAT16,
  bfloat16 = SHUNT_BFLOAT16,
  int8 = SHUNT_INT8,
  uint8 = SHUNT_UINT8,
  int16 = SHUNT_INT16,
  uint16 = SHUNT_UINT16,
  uint32 = SHUNT_UINT32,
  uint64 = SHUNT_UINT64,
  complex64 = SHUNT_COMPLEX64,
  complex128 = SHUNT_COMPLEX128,
};
using enum DType;

/// The name that NumPy gives the type: "bool", "int32", ...
SHUNT_API const char* name_of(DType dtype);

/// The type of a sum of two arrays: the array API standard's rule, and NumPy's where the kinds differ.
SHUNT_API DType result_type(DType left, DType right);

inline size_t bytes_of(DType dtype) { return shunt_dtype_bytes(static_cast<shunt_dtype>(dtype)); }
constexpr bool is_complex(DType dtype) { return dtype == complex64 || dtype == complex128; }
/// The complex types do not count.
constexpr bool is_floating(DType dtype) {
  return dtype == float32 || dtype == float64 || dtype == float16 || dtype == bfloat16;
}

/// An element of 16 bits. It is for storage: arithmetic on it is done in `float`.
template <DType Type>
class ShortFloat {
 public:
  ShortFloat() = default;
  explicit ShortFloat(double value)
      : bits_((Type == float16 ? shunt_to_float16 : shunt_to_bfloat16)(shunt_round_to_odd(value))) {}
  operator float() const { return (Type == float16 ? shunt_from_float16 : shunt_from_bfloat16)(bits_); }

 private:
  uint16_t bits_;
};
using Float16 = ShortFloat<float16>;
using BFloat16 = ShortFloat<bfloat16>;

/// A C++ type that an array can hold.
template <class T>
concept Element =
    std::same_as<T, bool> || std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, Float16> ||
    std::same_as<T, BFloat16> || std::same_as<T, int8_t> || std::same_as<T, uint8_t> ||
    std::same_as<T, int16_t> || std::same_as<T, uint16_t> || std::same_as<T, std::complex<float>> ||
    std::same_as<T, std::complex<double>> || (std::integral<T> && (sizeof(T) == 4 || sizeof(T) == 8));

template <Element T>
constexpr DType dtype_of() {
  if constexpr (std::same_as<T, bool>) return boolean;
  if constexpr (std::same_as<T, int8_t>) return int8;
  if constexpr (std::same_as<T, uint8_t>) return uint8;
  if constexpr (std::same_as<T, int16_t>) return int16;
  if constexpr (std::same_as<T, uint16_t>) return uint16;
  if constexpr (std::same_as<T, std::complex<float>>) return complex64;
  if constexpr (std::same_as<T, std::complex<double>>) return complex128;
  if constexpr (std::same_as<T, Float16>) return float16;
  if constexpr (std::same_as<T, BFloat16>) return bfloat16;
  if constexpr (std::floating_point<T>) return sizeof(T) == 4 ? float32 : float64;
  if constexpr (std::unsigned_integral<T>) return sizeof(T) == 4 ? uint32 : uint64;
  return sizeof(T) == 4 ? int32 : int64;
}

}  // namespace shunt
