// Discrete Fourier transforms.
#pragma once

#include <cmath>

#include "core/expressions/calls.hpp"
#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"

namespace shunt {

// The extents are the batch, the lengths, and half the last of those.
inline double fft_work(const Kernel& kernel) {
  const auto batch = static_cast<double>(kernel.extents.front());
  const auto points =
      static_cast<double>(element_count(std::span(kernel.extents).subspan(1, kernel.extents.size() - 2)));
  // Each axis is a pass through memory, and a library's arithmetic is denser than a program's.
  const auto passes = static_cast<double>(kernel.extents.size() - 2);
  const bool is_real = kernel.modes == "R" || kernel.modes == "C";
  return (is_real ? 1 : 2) * batch * points * (std::log2(points) + (4 * passes));
}

inline constexpr Operation fft_operation{.name = SHUNT_OPERATION_FFT,
                                         .kind = Operation::Kind::array,
                                         .rate = Operation::Rate::of_programs,
                                         .work = fft_work,
                                         .needs_dense_inputs = true};

namespace expression {

/// `shape` is the batch and the whole lengths. <shunt/kernel.h> has the modes.
inline Expression fft(const Expression& x, const Shape& shape, char mode) {
  Shape extents = shape;
  extents.push_back((shape.back() / 2) + 1);
  std::vector<size_t> whole(shape.size());
  std::iota(whole.begin(), whole.end(), 0);
  std::vector<size_t> half = whole;
  ++half.back();
  CallBuilder call(fft_operation, real_type_of(x.dtype()), extents);
  call.kernel().modes = {mode};
  if (mode == 'C') {
    call.add_output(real_type_of(x.dtype()), whole);
    call.add_updated_output(x, half);
  } else {
    call.add_input(x, whole);
    call.add_output(complex_type_of(x.dtype()), mode == 'R' ? half : whole);
  }
  return std::move(call).finish().front();
}

}  // namespace expression

}  // namespace shunt
