#include "plugins/conformance/hard_matrices.hpp"

#include <cmath>

namespace shunt::conformance {

// Entries from 1e-6 to 1, and a third of them 0. The squares of its square's entries underflow in float32.
Matrix HardMatrices::uneven_vector(int64_t length) {
  return {length, 1, [&](int64_t i, int64_t) -> Complex {
            if (i == 0) return 1;
            return dice_.below(3) == 0 ? 0 : dice_.number(dtype_) * std::pow(10, (3 * dice_.real()) - 3);
          }};
}

Matrix HardMatrices::of_low_rank(const Matrix& left, const Matrix& right, bool has_full_rank) {
  Matrix a = left * right.transformed('C');
  for (int64_t i = 0; has_full_rank && i < std::min(a.rows(), a.columns()); ++i)
    a(i, i) += std::sqrt(epsilon_of(dtype_));
  return a;
}

Matrix HardMatrices::shaped(Matrix a, bool is_hermitian) {
  const bool is_double = real_type_of(dtype_) == float64;
  const double extreme = is_double ? 1e140 : 1e13;
  const auto grade = [&](int64_t index, int64_t count) {
    const double share = static_cast<double>(index) / static_cast<double>(count);
    const double digits = (is_double ? 20 : 8) * (is_hermitian ? 0.5 : 1);
    return std::pow(10, -digits * (hardness_ == Hardness::graded_down ? share : 1 - share));
  };
  constexpr int64_t block = 7;
  const int64_t last = std::min(a.rows(), a.columns()) - 1;
  for (int64_t j = 0; j < a.columns(); ++j) {
    for (int64_t i = 0; i < a.rows(); ++i) {
      Complex& x = a(i, j);
      switch (hardness_) {
        case Hardness::clustered:
          x = (i == j ? 1.0 + static_cast<double>(i % 3) : 0) + (x * epsilon_of(dtype_));
          break;
        case Hardness::graded_down:
        case Hardness::graded_up: x *= grade(j, a.columns()) * (is_hermitian ? grade(i, a.rows()) : 1); break;
        case Hardness::block_diagonal:
          x = std::min(i, last) / block == std::min(j, last) / block ? x : 0;
          break;
        case Hardness::tiny: x /= extreme; break;
        case Hardness::huge: x *= extreme; break;
        default: break;
      }
    }
  }
  return a;
}

Matrix HardMatrices::general(int64_t rows, int64_t columns, bool has_full_rank) {
  if (hardness_ != Hardness::low_rank) return shaped(Matrix::random(rows, columns, dtype_, dice_), false);
  const Matrix left = uneven_vector(rows);
  return of_low_rank(left, uneven_vector(columns), has_full_rank);
}

Matrix HardMatrices::hermitian(int64_t order, bool has_full_rank) {
  if (hardness_ == Hardness::low_rank) {
    const Matrix vector = uneven_vector(order);
    return of_low_rank(vector, vector, has_full_rank);
  }
  // The kernel matrix of a Gaussian process. Its diagonal blocks are as ill conditioned as the whole.
  const Matrix phases(order, 1, [&](int64_t, int64_t) {
    return is_complex(dtype_) ? std::polar(1.0, 3 * dice_.real()) : Complex(dice_.below(2) == 0 ? 1 : -1);
  });
  const double jitter = std::pow(epsilon_of(dtype_), real_type_of(dtype_) == float64 ? 0.7 : 0.5);
  return shaped({order, order,
                 [&](int64_t i, int64_t j) -> Complex {
                   if (i == j) return 1 + jitter;
                   const double distance = static_cast<double>(i - j) / 8;
                   return distance * distance > 40
                              ? 0
                              : phases(i, 0) * std::conj(phases(j, 0)) * std::exp(-distance * distance);
                 }},
                true);
}

Matrix HardMatrices::triangle(int64_t order, char uplo) {
  Matrix l = hermitian(order).triangle('L');
  for (int64_t j = 0; j < order; ++j) {
    for (int64_t k = 0; k < j; ++k) {
      for (int64_t i = j; i < order; ++i) l(i, j) -= l(i, k) * std::conj(l(j, k));
    }
    const double pivot = std::sqrt(l(j, j).real());
    for (int64_t i = j; i < order; ++i) l(i, j) = i == j ? pivot : l(i, j) / pivot;
  }
  return l.transformed(uplo == 'U' ? 'C' : 'N');
}

}  // namespace shunt::conformance
