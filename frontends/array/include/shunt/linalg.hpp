// Matrices lie in the last two axes, and any others are a batch.
#pragma once

#include <shunt/arguments.hpp>
#include <string_view>

namespace shunt {

SHUNT_API Array matmul(const Array& x, const Array& y);
/// The same, but a product of 16-bit arrays is left in float32, in which it is added up.
SHUNT_API Array matmul_wide(const Array& x, const Array& y);

/// As in NumPy: `einsum("ij,jk->ik", {a, b})`. It chooses the order of the products itself.
SHUNT_API Array einsum(std::string_view subscripts, const std::vector<Array>& operands);
/// Sums over the last axes of `x` and as many first ones of `y`, or over those that are named.
SHUNT_API Array tensordot(const Array& x, const Array& y, int64_t axes = 2);
SHUNT_API Array tensordot(const Array& x, const Array& y, const std::vector<int64_t>& x_axes,
                          const std::vector<int64_t>& y_axes);
/// The sum of conj(x) y along the axis.
SHUNT_API Array vecdot(const Array& x, const Array& y, int64_t axis = -1);

/// A matrix that holds NaN or an infinity gives NaN. One that has no answer is an error, when the result is
/// evaluated.
namespace linalg {

/// `b` is one vector, or matrices whose columns are the right-hand sides.
SHUNT_API Array solve(const Array& a, const Array& b);

/// Reads one triangle of `a`, and with `unit_diagonal` takes its diagonal to be 1.
SHUNT_API Array solve_triangular(const Array& a, const Array& b, bool lower = false,
                                 bool unit_diagonal = false);
SHUNT_API Array inv(const Array& x);

/// Reads and gives the lower triangle, or the upper one.
SHUNT_API Array cholesky(const Array& x, bool upper = false);

struct Eigh {
  Array eigenvalues;   ///< ascending
  Array eigenvectors;  ///< in columns
};
/// Reads the lower triangle.
SHUNT_API Eigh eigh(const Array& x);
SHUNT_API Array eigvalsh(const Array& x);

SHUNT_API Array det(const Array& x);
struct Slogdet {
  Array sign;
  Array logabsdet;
};
SHUNT_API Slogdet slogdet(const Array& x);

struct Qr {
  Array q;
  Array r;
};
/// With `complete`, q is square.
SHUNT_API Qr qr(const Array& x, bool complete = false);

struct Svd {
  Array u;
  Array s;  ///< descending
  Array vh;
};
SHUNT_API Svd svd(const Array& x, bool full_matrices = true);
SHUNT_API Array svdvals(const Array& x);

// Singular values up to `rtol` times the largest count as 0. By default that is the longer side times the
// type's epsilon.
SHUNT_API Array pinv(const Array& x, const std::optional<Argument>& rtol = std::nullopt);
SHUNT_API Array matrix_rank(const Array& x, const std::optional<Argument>& rtol = std::nullopt);
struct Lstsq {
  Array solution;   ///< the shortest, if several fit equally well
  Array residuals;  ///< the sum of squares for each right-hand side
  Array rank;
  Array singular_values;
};
SHUNT_API Lstsq lstsq(const Array& a, const Array& b, const std::optional<Argument>& rtol = std::nullopt);

SHUNT_API Array matrix_power(const Array& x, int64_t n);
/// A view. The offset is positive above the main diagonal.
SHUNT_API Array diagonal(const Array& x, int64_t offset = 0);
SHUNT_API Array trace(const Array& x, int64_t offset = 0);
SHUNT_API Array outer(const Array& x, const Array& y);
SHUNT_API Array cross(const Array& x, const Array& y, int64_t axis = -1);

SHUNT_API Array vector_norm(const Array& x, const Axes& axis = {}, bool keepdims = false, double ord = 2);
enum class MatrixNorm { frobenius, nuclear };
SHUNT_API Array matrix_norm(const Array& x, MatrixNorm ord = MatrixNorm::frobenius, bool keepdims = false);
/// The order is 1, 2 or infinite, with either sign.
SHUNT_API Array matrix_norm(const Array& x, double ord, bool keepdims = false);

}  // namespace linalg
}  // namespace shunt
