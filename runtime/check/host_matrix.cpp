#include "runtime/check/host_matrix.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/types/dtype.hpp"
#include "core/types/shape.hpp"
#include "runtime/memory/copy_threads.hpp"

namespace shunt {
namespace {

using Complex = std::complex<double>;

/// Where a piece of a column lies, in the matrix and in the grid of tiles.
struct Segment {
  int64_t row;
  int64_t column;
  int64_t band;   ///< of rows
  int64_t strip;  ///< of columns
};

/// One thread takes each tile. So each band has its own results for the columns, and each strip for the rows.
class TileGrid {
 public:
  explicit TileGrid(const HostMatrix& matrix) : matrix_(matrix) {}

  [[nodiscard]] int64_t bands() const { return parts_of(matrix_.rows, band_rows); }
  [[nodiscard]] int64_t strips() const { return parts_of(matrix_.columns, strip_columns_); }

  /// `visit` gets a span of elements and their Segment. A triangle's diagonal is left out.
  template <class Visitor>
  void for_each_segment(const Visitor& visit) const {
    const auto in_type = [&]<class T>(T /*type*/) {
      const auto run = [&](size_t tile) { visit_tile<T>(static_cast<int64_t>(tile), visit); };
      const auto count = static_cast<size_t>(bands() * strips());
      if (matrix_.rows * matrix_.columns > most_elements_alone) return run_on_copy_threads(count, run);
      for (size_t tile = 0; tile < count; ++tile) run(tile);
    };
    if (!is_complex(matrix_.dtype)) return matrix_.dtype == float32 ? in_type(0.0F) : in_type(0.0);
    matrix_.dtype == complex64 ? in_type(std::complex<float>()) : in_type(Complex());
  }

 private:
  // A band's share of two vectors fits in a core's first cache.
  static constexpr int64_t band_rows = 1024;
  // Waking the copy threads is not worth it for less.
  static constexpr int64_t most_elements_alone = 1 << 19;

  template <class T, class Visitor>
  void visit_tile(int64_t tile, const Visitor& visit) const {
    const int64_t band = tile % bands();
    const int64_t strip = tile / bands();
    const int64_t last_column = std::min(matrix_.columns, (strip + 1) * strip_columns_);
    for (int64_t column = strip * strip_columns_; column < last_column; ++column) {
      const int64_t first =
          std::max(band * band_rows, matrix_.side == Triangle::Side::lower ? column + 1 : int64_t{0});
      const int64_t end =
          std::min((band + 1) * band_rows, matrix_.side == Triangle::Side::upper ? column : matrix_.rows);
      const T* top = reinterpret_cast<const T*>(matrix_.data) + (column * matrix_.leading);
      if (first < end) visit(std::span(top + first, top + end), Segment{first, column, band, strip});
    }
  }

  const HostMatrix& matrix_;
  // The strips' results for the rows are combined on one thread, so there must not be many.
  int64_t strip_columns_ = std::max<int64_t>(128, parts_of(matrix_.columns, int64_t{32}));
};

/// A vector of results from each band or strip.
template <class T>
class TileResults {
 public:
  TileResults(int64_t count, int64_t length)
      : length_(static_cast<size_t>(length)), all_(static_cast<size_t>(count * length)) {}

  T* of(int64_t part) { return all_.data() + (static_cast<size_t>(part) * length_); }

  template <class Combine>
  std::vector<T> combined(const Combine& combine) && {
    for (size_t start = length_; start < all_.size(); start += length_) {
      for (size_t i = 0; i < length_; ++i) all_[i] = combine(all_[i], all_[start + i]);
    }
    all_.resize(length_);
    return std::move(all_);
  }

 private:
  size_t length_;
  std::vector<T> all_;
};

// Without their signs, floating-point numbers have the order of their leading bits, and NaN comes last.
// Comparing those vectorises, and raises no flag.
int32_t leading_bits(float x) { return std::bit_cast<int32_t>(x) & INT32_MAX; }
int32_t leading_bits(double x) { return static_cast<int32_t>(std::bit_cast<uint64_t>(x) >> 32) & INT32_MAX; }
template <class Real>
int32_t leading_bits(std::complex<Real> x) {
  return std::max(leading_bits(x.real()), leading_bits(x.imag()));
}

int32_t greater_of(int32_t a, int32_t b) { return std::max(a, b); }

bool has_float64_parts(const HostMatrix& matrix) { return real_type_of(matrix.dtype) == float64; }

double magnitude_of(const HostMatrix& matrix, int32_t bits) {
  const double magnitude =
      has_float64_parts(matrix) ? std::bit_cast<double>(int64_t{bits} << 32) : std::bit_cast<float>(bits);
  return std::isfinite(magnitude) ? magnitude : HUGE_VAL;
}

int64_t diagonal_length(const HostMatrix& matrix) {
  return matrix.side == Triangle::Side::whole ? 0 : matrix.columns;
}

int32_t bits_in_type_of(const HostMatrix& matrix, double x) {
  return has_float64_parts(matrix) ? leading_bits(x) : leading_bits(static_cast<float>(x));
}

int32_t diagonal_bits(const HostMatrix& matrix, int64_t index) {
  return bits_in_type_of(matrix, matrix.at(index, index).real());
}

// A pair of lanes is as wide as every CPU's vectors. The standard product of complex numbers has a branch.
using Pair [[gnu::vector_size(16), gnu::aligned(8), gnu::may_alias]] = double;

Pair times(double a, Pair x) { return a * x; }
Pair times_conjugate(double a, Pair x) { return a * x; }
Pair times(Complex a, Pair x) { return (a.real() * x) + (a.imag() * Pair{-x[1], x[0]}); }
Pair times_conjugate(Complex a, Pair x) { return times(std::conj(a), x); }

/// Of `term(i)` for each index. Several sums at once hide the latency of an addition.
template <class T, class Term>
T sum_over(size_t count, const Term& term) {
  T sums[4]{};
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (size_t lane = 0; lane < 4; ++lane) sums[lane] += term(i + lane);
  }
  for (; i < count; ++i) sums[0] += term(i);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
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
    return Complex(parts[0], is_complex(dtype) ? parts[1] : 0);
  };
  return has_float64_parts(*this) ? read(0.0) : read(0.0F);
}

HostMatrix HostMatrix::rows_between(int64_t first, int64_t end) const {
  HostMatrix part = *this;
  part.data += static_cast<size_t>(first) * bytes_of(dtype);
  part.rows = end - first;
  return part;
}

double largest_magnitude(const HostMatrix& matrix) {
  const TileGrid grid(matrix);
  TileResults<int32_t> columns(grid.bands(), matrix.columns);
  grid.for_each_segment([&](auto elements, const Segment& at) {
    int32_t largest = 0;
    for (const auto& x : elements) largest = std::max(largest, leading_bits(x));
    columns.of(at.band)[at.column] = largest;
  });
  int32_t bits = std::ranges::max(std::move(columns).combined(greater_of));
  for (int64_t i = 0; i < diagonal_length(matrix); ++i) bits = std::max(bits, diagonal_bits(matrix, i));
  return magnitude_of(matrix, bits);
}

LineMagnitudes line_magnitudes(const HostMatrix& matrix) {
  const TileGrid grid(matrix);
  TileResults<int32_t> rows(grid.strips(), matrix.rows);
  TileResults<int32_t> columns(grid.bands(), matrix.columns);
  grid.for_each_segment([&](auto elements, const Segment& at) {
    int32_t* __restrict in_rows = rows.of(at.strip) + at.row;
    int32_t largest = 0;
    for (size_t i = 0; i < elements.size(); ++i) {
      const int32_t bits = leading_bits(elements[i]);
      in_rows[i] = std::max(in_rows[i], bits);
      largest = std::max(largest, bits);
    }
    columns.of(at.band)[at.column] = largest;
  });
  std::vector<int32_t> row_bits = std::move(rows).combined(greater_of);
  std::vector<int32_t> column_bits = std::move(columns).combined(greater_of);
  for (int64_t i = 0; i < diagonal_length(matrix); ++i)
    row_bits[i] = column_bits[i] = std::max({row_bits[i], column_bits[i], diagonal_bits(matrix, i)});

  LineMagnitudes found;
  for (const int32_t bits : row_bits) found.of_rows.push_back(magnitude_of(matrix, bits));
  for (const int32_t bits : column_bits) found.of_columns.push_back(magnitude_of(matrix, bits));
  return found;
}

double share_below(const HostMatrix& matrix, double bound) {
  const int32_t bits = bits_in_type_of(matrix, bound);
  std::atomic<int64_t> below = 0;
  std::atomic<int64_t> all = 0;
  TileGrid(matrix).for_each_segment([&](auto elements, const Segment& /*at*/) {
    below += std::ranges::count_if(elements, [&](const auto& x) { return leading_bits(x) < bits; });
    all += std::ssize(elements);
  });
  return static_cast<double>(below) / static_cast<double>(std::max<int64_t>(all, 1));
}

double sum_of_squares(const HostMatrix& matrix) {
  const TileGrid grid(matrix);
  TileResults<double> columns(grid.bands(), matrix.columns);
  grid.for_each_segment([&](auto elements, const Segment& at) {
    columns.of(at.band)[at.column] = sum_over<double>(elements.size(), [&](size_t i) {
      const Complex x(elements[i]);
      return (x.real() * x.real()) + (x.imag() * x.imag());
    });
  });
  const std::vector<double> sums = std::move(columns).combined(std::plus());
  long double total = std::accumulate(sums.begin(), sums.end(), 0.0L);
  if (matrix.side != Triangle::Side::whole) total *= 2;
  for (int64_t i = 0; i < diagonal_length(matrix); ++i) total += std::pow(matrix.at(i, i).real(), 2);
  return static_cast<double>(total);
}

HostVector product_of(const HostMatrix& matrix, bool is_adjoint, const HostVector& x) {
  const TileGrid grid(matrix);
  const bool is_hermitian = matrix.side != Triangle::Side::whole;
  const bool adds_columns = is_hermitian || !is_adjoint;
  const bool adds_rows = is_hermitian || is_adjoint;
  TileResults<Complex> plain(grid.strips(), adds_columns ? matrix.rows : 0);
  TileResults<Complex> adjoint(grid.bands(), adds_rows ? matrix.columns : 0);
  const auto* factors = reinterpret_cast<const Pair*>(x.data());
  grid.for_each_segment([&](auto elements, const Segment& at) {
    if (adds_columns) {
      auto* sums = reinterpret_cast<Pair*>(plain.of(at.strip) + at.row);
      const Pair factor = factors[at.column];
      for (size_t i = 0; i < elements.size(); ++i) sums[i] += times(elements[i], factor);
    }
    if (adds_rows) {
      const Pair* beside = factors + at.row;
      const auto term = [&](size_t i) { return times_conjugate(elements[i], beside[i]); };
      const auto sum = sum_over<decltype(term(0))>(elements.size(), term);
      adjoint.of(at.band)[at.column] = {sum[0], sum[1]};
    }
  });
  HostVector of_columns = std::move(plain).combined(std::plus());
  HostVector of_rows = std::move(adjoint).combined(std::plus());
  for (int64_t i = 0; i < diagonal_length(matrix); ++i)
    of_columns[i] += of_rows[i] + (matrix.at(i, i).real() * x[i]);
  return adds_columns ? std::move(of_columns) : std::move(of_rows);
}

}  // namespace shunt
