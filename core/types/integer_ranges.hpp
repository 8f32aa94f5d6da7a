#pragma once

#include <cstdint>
#include <shunt/dtype.hpp>

namespace shunt {

struct IntegerRange {
  int64_t lowest;
  int64_t highest;

  [[nodiscard]] constexpr bool has(int64_t value) const { return value >= lowest && value <= highest; }
};

/// The values of an integer type, as far as int64 holds them.
constexpr IntegerRange range_of(DType dtype) {
  switch (dtype) {
    case int8: return {INT8_MIN, INT8_MAX};
    case uint8: return {0, UINT8_MAX};
    case int16: return {INT16_MIN, INT16_MAX};
    case uint16: return {0, UINT16_MAX};
    case uint32: return {0, UINT32_MAX};
    case uint64: return {0, INT64_MAX};
    case int32: return {INT32_MIN, INT32_MAX};
    default: return {INT64_MIN, INT64_MAX};
  }
}

/// How many integers go from `start` to just short of `stop`. With a step of 0 there are none.
constexpr uint64_t count_in_steps(int64_t start, int64_t stop, int64_t step) {
  // The distance may not fit in a signed integer.
  const auto bits = [](int64_t value) { return static_cast<uint64_t>(value); };
  if (step > 0 && stop > start) return ((bits(stop) - bits(start) - 1) / bits(step)) + 1;
  if (step < 0 && stop < start) return ((bits(start) - bits(stop) - 1) / (0 - bits(step))) + 1;
  return 0;
}

}  // namespace shunt
