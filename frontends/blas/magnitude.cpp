#include "frontends/blas/magnitude.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/dtype.hpp"
#include "runtime/copy_crew.hpp"

namespace shunt::blas {
namespace {

// Without their signs, floating-point numbers have the order of their leading bits, and NaN comes last.
// Comparing those vectorises, and raises no flag.
template <class Real>
int32_t largest_bits(const Real* begin, const Real* end) {
  using Bits = std::conditional_t<sizeof(Real) == 8, uint64_t, uint32_t>;
  int32_t largest = 0;
  for (const Real* x = begin; x < end; ++x) {
    largest = std::max(largest,
                       static_cast<int32_t>(std::bit_cast<Bits>(*x) >> (8 * (sizeof(Real) - 4))) & INT32_MAX);
  }
  return largest;
}

template <class Real>
int32_t largest_bits_in_column(const HostMatrix& matrix, int64_t column) {
  const int64_t parts = is_complex(matrix.dtype) ? 2 : 1;
  const Real* top = reinterpret_cast<const Real*>(matrix.data) + (column * matrix.leading * parts);
  const Real* bottom = top + (matrix.rows * parts);
  if (matrix.side == Triangle::Side::whole) return largest_bits(top, bottom);
  const Real* diagonal = top + (column * parts);
  if (matrix.side == Triangle::Side::upper) return largest_bits(top, diagonal + 1);
  return std::max(largest_bits(diagonal, diagonal + 1), largest_bits(diagonal + parts, bottom));
}

}  // namespace

HostMatrix::HostMatrix(const HostCopy& copy, const Kernel& kernel, const Operand& operand, const Value& value)
    : data(copy.data),
      dtype(value.dtype),
      rows(kernel.extents[operand.axes[0]]),
      columns(kernel.extents[operand.axes[1]]),
      leading(copy.layout.place(rows)),
      side(value.triangle.side) {}

std::complex<double> HostMatrix::at(int64_t row, int64_t column) const {
  const auto read = [&]<class Real>(Real /*type*/) {
    const auto* parts = reinterpret_cast<const Real*>(
        data + (static_cast<size_t>(row + (column * leading)) * bytes_of(dtype)));
    return std::complex<double>(parts[0], is_complex(dtype) ? parts[1] : 0);
  };
  return real_type_of(dtype) == float32 ? read(0.0F) : read(0.0);
}

double largest_magnitude(const HostMatrix& matrix) {
  const bool is_double = real_type_of(matrix.dtype) == float64;
  const int64_t column_bytes = matrix.rows * static_cast<int64_t>(bytes_of(matrix.dtype));
  // Waking the crew is not worth it for less.
  constexpr int64_t most_bytes_alone = 4 << 20;
  constexpr int64_t part_bytes = 256 << 10;
  const int64_t columns_in_part = matrix.columns * column_bytes <= most_bytes_alone
                                      ? matrix.columns
                                      : std::max<int64_t>(1, part_bytes / column_bytes);
  std::vector<int32_t> found(static_cast<size_t>((matrix.columns + columns_in_part - 1) / columns_in_part));
  CopyCrew& crew = CopyCrew::instance();
  crew.finish(crew.start(found.size(), [&](size_t part) {
    const int64_t first = static_cast<int64_t>(part) * columns_in_part;
    int32_t largest = 0;
    for (int64_t column = first; column < std::min(first + columns_in_part, matrix.columns); ++column) {
      largest = std::max(largest, (is_double ? largest_bits_in_column<double>
                                             : largest_bits_in_column<float>)(matrix, column));
    }
    found[part] = largest;
  }));
  const int32_t bits = std::ranges::max(found);
  const double magnitude =
      is_double ? std::bit_cast<double>(int64_t{bits} << 32) : std::bit_cast<float>(bits);
  return std::isfinite(magnitude) ? magnitude : HUGE_VAL;
}

}  // namespace shunt::blas
