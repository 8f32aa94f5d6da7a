#pragma once

#include <complex>

#include "core/kernel/kernel.hpp"

namespace shunt {

/// A call of one of the BLAS and LAPACK operations of <shunt/kernel.h>, less its data. No size is 0.
struct RoutineCall {
  const Operation* operation;
  DType dtype;
  std::string modes;
  /// The matrix that BLAS writes, or that LAPACK factors, is m x n. k is the inner size, the order of a
  /// square operand, or the number of right-hand sides or reflectors; otherwise it is the lesser of m and n.
  int64_t m, n, k;
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
};

/// The first axes of a routine's kernel.
enum RoutineAxis : size_t { axis_n, axis_m, axis_k };

/// One matrix or vector of a routine.
struct RoutineArgument {
  enum class Role { read, written, updated, overwritten };

  /// An axis along which the kernel may be cut, or just a length.
  struct Extent {
    Extent(RoutineAxis shared) : axis(shared) {}
    Extent(int64_t own) : length(own) {}

    std::optional<RoutineAxis> axis;
    int64_t length = 0;
  };

  Role role;
  Extent rows;
  Extent columns;
  Triangle::Side read_side = Triangle::Side::whole;
  Triangle::Side written_side = read_side;
  std::optional<DType> dtype;  ///< if it is not the routine's
};

/// The graph of one kernel. Its values have no storage yet, and its results are the outputs that are of use.
KernelGraph graph_of(const RoutineCall& call);

}  // namespace shunt
