#pragma once

#include <span>

#include "runtime/host_matrix.hpp"

/// Whether a device's eigenvalues, singular values or least-squares solution may stand for LAPACK's. Each
/// check costs a few passes over the operands, where the routine costs thousands.
namespace shunt {

/// Whether LAPACK may find the small values of this matrix far more accurately than another algorithm does.
/// Any algorithm's errors are small beside the largest value. But if the rows or columns differ greatly in
/// size, or the matrix is bidiagonal already, LAPACK's are often small beside each value.
bool is_graded(const HostMatrix& matrix);

/// The operands of syevd, gesdd or gelsd, without `info`, in the order of <shunt/kernel.h>.
struct SpectralProblem {
  std::string_view routine;
  std::vector<HostMatrix> before;  ///< the outputs that it updates
  std::vector<HostMatrix> after;
  bool has_vectors;
};

/// Checks the order of the values, and residuals and orthogonality against random vectors. NaN fails.
bool is_plausible(const SpectralProblem& problem);

}  // namespace shunt
