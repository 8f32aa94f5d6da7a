// Arrays of one shape and any strides, walked together.
#pragma once

#include <array>

#include "frontends/numpy/hooks/trial.hpp"

namespace shunt::numpy {

inline constexpr int most_operands = 4;
using Pointers = std::array<char*, most_operands>;
using Steps = std::array<npy_intp, most_operands>;

inline Pointers advanced(Pointers data, const Steps& steps, npy_intp count) {
  for (size_t operand = 0; operand < data.size(); ++operand) data[operand] += steps[operand] * count;
  return data;
}

struct Axis {
  npy_intp length;
  Steps steps;  ///< in bytes; 0 for an operand that is not there
};

/// Rows of the last two axes, or a part of one row.
struct Block {
  Pointers data;
  Axis rows;
  Axis columns;
};

struct Grid {
  static constexpr int most_axes = 12;

  /// Outermost first. One of length 1 is left out, and one that continues the last is merged with it. False
  /// if there are too many.
  bool add(const Axis& axis);
  /// If an operand lies along another axis than the last, makes that the last but one. Gives whether it does.
  bool bring_crosswise_axis_near();

  [[nodiscard]] npy_intp size() const;
  /// Those of the elements from `begin` to `end`, in order.
  void for_each_block(npy_intp begin, npy_intp end, FunctionRef<void(const Block&)> visit) const;
  /// Shares all of them out. Gives the floating-point flags.
  int run(const Split& split, bool is_crosswise, FunctionRef<void(const Block&)> visit) const;

  Pointers data{};
  int rank = 0;
  std::array<Axis, most_axes> axes;
};

/// From the second operand to the first.
void copy_block(const Block& block, npy_intp element_bytes);
void copy_row(char* to, npy_intp to_step, const char* from, npy_intp from_step, npy_intp count,
              npy_intp element_bytes);
/// Into the fourth operand: the second where the first is true, and else the third.
void select_row(const Pointers& data, const Axis& row, npy_intp element_bytes);

/// Calls `visit` with the length, as a constant if it is that of a point or a pixel. Loops over it then
/// unroll.
template <class Visit>
void with_length(npy_intp length, const Visit& visit) {
  switch (length) {
    case 2: return visit(std::integral_constant<npy_intp, 2>());
    case 3: return visit(std::integral_constant<npy_intp, 3>());
    case 4: return visit(std::integral_constant<npy_intp, 4>());
    default: return visit(length);
  }
}

/// Calls `visit` with a type that has the size of a plain element.
template <class Visit>
void with_element_of(npy_intp bytes, const Visit& visit) {
  // The members of a complex number are aligned only to half its size.
  switch (bytes) {
    case 1: return visit(uint8_t{});
    case 2: return visit(uint16_t{});
    case 4: return visit(uint32_t{});
    case 8: return visit(std::array<uint32_t, 2>{});
    default: return visit(std::array<uint64_t, 2>{});
  }
}

}  // namespace shunt::numpy
