// sytrf leaves each column of its triangle as it was before the later pivots swapped rows. With those swaps
// applied, a = p t d t' p', and the solve is two triangular ones around a product with the inverse of d.
#include "backends/cuda/indefinite_solve.hpp"

#include <algorithm>
#include <complex>
#include <ranges>
#include <utility>

#include "backends/cuda/matrices.hpp"

namespace shunt::cuda {
namespace {

using plugin::Matrix;

/// One of d's, of one row or two.
struct Block {
  int64_t first;
  int64_t last;
  int64_t swapped_row;
  int64_t partner;
};

/// In the order in which they were factored.
std::vector<Block> blocks_of(const std::vector<int64_t>& pivots, bool is_upper) {
  std::vector<Block> blocks;
  for (int64_t first = 0; first < std::ssize(pivots); first = blocks.back().last + 1) {
    const int64_t last = pivots[first] < 0 ? first + 1 : first;
    blocks.push_back({first, last, is_upper ? first : last, std::abs(pivots[first]) - 1});
  }
  if (is_upper) std::ranges::reverse(blocks);
  return blocks;
}

/// As a row. It begins in that row and column.
Matrix diagonal_of(const Matrix& x, int64_t row, int64_t column) {
  Matrix line = x.block(row, column, 1, x.rows - row - column);
  ++line.leading;
  return line;
}

/// Makes d, which lies in t, into a matrix of its own, and inverts that.
template <class Number>
Matrix take_out_inverse_of_d(CUstream stream, Blas& blas, Cusolver& solver, bool is_upper, const Matrix& t,
                             std::span<const Block> blocks) {
  const Matrix between = solver.scratch(t.dtype, 1, t.rows);
  const auto read = [&](const Matrix& line) {
    if (line.columns == 0) return std::vector<Number>();
    blas.copy(stream, line, between.block(0, 0, 1, line.columns));
    return download<Number>(stream, between, line.columns);
  };
  const auto write = [&](const std::vector<Number>& numbers, const Matrix& line) {
    if (numbers.empty()) return;
    upload(stream, numbers, between);
    blas.copy(stream, between.block(0, 0, 1, line.columns), line);
  };
  const auto beside = [&](const Matrix& x) { return diagonal_of(x, is_upper ? 0 : 1, is_upper ? 1 : 0); };

  std::vector<Number> diagonal = read(diagonal_of(t, 0, 0));
  std::vector<Number> beside_in_t = read(beside(t));
  std::vector<Number> beside_in_d(beside_in_t.size());
  for (const Block& block : blocks) {
    Number& first = diagonal[block.first];
    if (block.last == block.first) {
      first = 1.0 / first;
      continue;
    }
    // Pivoting has made this the largest of the block, roughly, so nothing overflows on the way.
    const Number scale = std::exchange(beside_in_t[block.first], 0);
    const Number x = first / scale;
    const Number y = diagonal[block.last] / scale;
    const Number factor = 1.0 / ((x * y) - 1.0) / scale;
    first = y * factor;
    diagonal[block.last] = x * factor;
    beside_in_d[block.first] = -factor;
  }
  const Matrix inverse = solver.scratch(t.dtype, t.rows, t.rows);
  clear(stream, inverse);
  write(diagonal, diagonal_of(inverse, 0, 0));
  write(beside_in_d, beside(inverse));
  write(beside_in_t, beside(t));
  return inverse;
}

}  // namespace

void solve_indefinite(CUstream stream, Blas& blas, Cusolver& solver, char uplo, const Matrix& factors,
                      const Matrix& pivots, const Matrix& b) {
  const bool is_upper = uplo == 'U';
  const int64_t n = b.rows;
  const std::vector<Block> blocks = blocks_of(download<int64_t>(stream, pivots, n), is_upper);
  // The right-hand sides adjoin the columns that were factored first, so one swap serves both.
  const Matrix both = solver.scratch(b.dtype, n, n + b.columns);
  const Matrix t = both.block(0, is_upper ? 0 : b.columns, n, n);
  const Matrix y = both.block(0, is_upper ? n : 0, n, b.columns);
  blas.copy(stream, factors, t);
  blas.copy(stream, b, y);
  const auto take_out = plugin::is_complex(b.dtype) ? take_out_inverse_of_d<std::complex<double>>
                                                    : take_out_inverse_of_d<double>;
  const Matrix inverse_of_d = take_out(stream, blas, solver, is_upper, t, blocks);

  const auto swap_rows = [&](const Block& block, const Matrix& x) {
    if (block.swapped_row == block.partner) return;
    blas.swap_rows(stream, x, block.swapped_row, block.partner);
  };
  for (const Block& block : blocks) {
    swap_rows(block, is_upper ? both.block(0, block.last + 1, n, both.columns - block.last - 1)
                              : both.block(0, 0, n, b.columns + block.first));
  }
  blas.run(stream, {"trsm", std::string{'L', uplo, 'N', 'U'}, 1, t, {}, 0, y});
  blas.run(stream, {"symm", std::string{'L', uplo}, 1, inverse_of_d, y, 0, b});
  blas.run(stream, {"trsm", std::string{'L', uplo, 'T', 'U'}, 1, t, {}, 0, b});
  for (const Block& block : std::views::reverse(blocks)) swap_rows(block, b);
}

}  // namespace shunt::cuda
