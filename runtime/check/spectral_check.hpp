#pragma once

#include <span>

#include "runtime/check/host_matrix.hpp"

/// Whether a device's eigenvalues, singular values or least-squares solution may stand for LAPACK's. Each
/// check costs a few passes over the operands, where the routine costs thousands.
namespace shunt {

/// Whether LAPACK may find the small values of this matrix far more accurately than another algorithm does.
/// Any algorithm's errors are small beside the largest value. But if the rows or columns differ greatly in
/// size, LAPACK's are often small beside each value. `is_by_division` if both would find eigenvectors by
/// divide and conquer.
bool is_graded(const HostMatrix& matrix, bool is_by_division);

/// The operands of syevd, sygvd, geev, gesdd or gelsd, without `info`, in the order of <shunt/kernel.h>.
struct SpectralProblem {
  std::string_view routine;
  std::vector<HostMatrix> before;  ///< the outputs that it updates
  std::vector<HostMatrix> after;
  bool has_vectors;
  int type = 1;  ///< of a generalised problem

  [[nodiscard]] const HostMatrix& values() const {
    return after[routine == "gelsd" || routine == "sygvd" ? 2 : 1];
  }
};

/// Checks the order of the values, and residuals and orthogonality against random vectors. NaN fails.
bool is_plausible(const SpectralProblem& problem);

/// For a plausible result of syevd or gesdd: whether it has small values that LAPACK may find better, though
/// the matrix is not graded. `is_by_iteration` if the program has asked for QR iteration, which is the best
/// at that.
bool may_have_lost_small_values(const SpectralProblem& problem, bool is_by_iteration);

}  // namespace shunt
