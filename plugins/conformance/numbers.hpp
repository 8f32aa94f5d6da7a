// Elements of every type. The conversions of <shunt/kernel.h> are not used, because backends use them.
#pragma once

#include <complex>
#include <cstddef>
#include <limits>
#include <vector>

#include "core/types/dtype.hpp"

namespace shunt::conformance {

using Complex = std::complex<double>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

inline constexpr DType program_types[]{float32, float64,  int32, int64, boolean,
                                       float16, bfloat16, int8,  uint8, int16};

/// The gap between 1 and the next number.
double epsilon_of(DType dtype);
double smallest_normal_of(DType dtype);
/// Ties go to even.
double nearest(DType dtype, double value);

int64_t lowest_of(DType dtype);
int64_t highest_of(DType dtype);
/// Modulo the range of the type.
int64_t wrapped(DType dtype, uint64_t value);

/// The bytes of a buffer. At first all their bits are set, which is NaN in every floating-point type.
class Elements {
 public:
  Elements(DType dtype, int64_t count)
      : dtype_(dtype), bytes_(static_cast<size_t>(count) * bytes_of(dtype), std::byte{0xFF}) {}

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] size_t bytes() const { return bytes_.size(); }
  [[nodiscard]] int64_t count() const { return static_cast<int64_t>(bytes() / bytes_of(dtype_)); }
  [[nodiscard]] std::byte* address(int64_t place) { return bytes_.data() + (place * bytes_of(dtype_)); }
  [[nodiscard]] const std::byte* address(int64_t place) const {
    return bytes_.data() + (place * bytes_of(dtype_));
  }

  /// These two are for the types that are not complex, and keep every bit of an integer.
  [[nodiscard]] shunt_scalar scalar(int64_t place) const;
  void set_scalar(int64_t place, shunt_scalar value);

  [[nodiscard]] Complex number(int64_t place) const;
  [[nodiscard]] double real(int64_t place) const { return number(place).real(); }
  /// Rounds it, and drops an imaginary part that the type lacks.
  void set_number(int64_t place, Complex value);

 private:
  DType dtype_;
  std::vector<std::byte> bytes_;
};

/// The same numbers in every run, so that a failure can be repeated.
class Dice {
 public:
  uint64_t bits();
  int64_t below(int64_t end) { return static_cast<int64_t>(bits() % static_cast<uint64_t>(end)); }
  /// From -1 to 1.
  double real() { return (static_cast<double>(bits() >> 11) * 0x1p-52) - 1; }
  /// A small one that suits the type.
  Complex number(DType dtype);

 private:
  uint64_t state_ = 0;
};

}  // namespace shunt::conformance
