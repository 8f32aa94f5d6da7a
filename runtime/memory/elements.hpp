#pragma once

#include <cstddef>

#include "core/types/dtype.hpp"

namespace shunt {

/// For making up data. The type holds the number's whole part.
inline void write_element(std::byte* memory, DType dtype, size_t index, double number) {
  const auto as = [&](auto value) { reinterpret_cast<decltype(value)*>(memory)[index] = value; };
  switch (dtype) {
    case boolean: return as(number > 1);
    case int8: return as(static_cast<int8_t>(number));
    case uint8: return as(static_cast<uint8_t>(number));
    case uint16:
    case int16: return as(static_cast<int16_t>(number));
    case uint32:
    case int32: return as(static_cast<int32_t>(number));
    case uint64:
    case int64: return as(static_cast<int64_t>(number));
    case float16: return as(shunt_to_float16(static_cast<float>(number)));
    case bfloat16: return as(shunt_to_bfloat16(static_cast<float>(number)));
    case float32: return as(static_cast<float>(number));
    case float64: return as(number);
    case complex64: return as(std::complex<float>(static_cast<float>(number)));
    case complex128: return as(std::complex<double>(number));
  }
}

/// Of a complex number it is the real part, and an unsigned one counts as signed.
inline double read_element(const std::byte* memory, DType dtype, size_t index) {
  const auto as = [&]<class T>(T /*type*/) { return reinterpret_cast<const T*>(memory)[index]; };
  if (is_complex(dtype)) index *= 2;
  switch (backend_type_of(dtype)) {
    case boolean:
    case uint8: return as(uint8_t{});
    case int8: return as(int8_t{});
    case int16: return as(int16_t{});
    case int32: return as(int32_t{});
    case int64: return static_cast<double>(as(int64_t{}));
    case float16: return shunt_from_float16(as(uint16_t{}));
    case bfloat16: return shunt_from_bfloat16(as(uint16_t{}));
    case float32: return as(float{});
    default: return as(double{});
  }
}

}  // namespace shunt
