#pragma once

#include <optional>

#include "frontends/blas/lowering.hpp"

namespace shunt::blas {

/// The signs that the original gave a matrix's eigenvectors or singular vectors. Once a device's vectors are
/// given the same ones, the matrix can move although it has a `Precedent`.
class Orientation {
 public:
  /// From what the original has just written. Null unless that is a vector for each value, in sorted order.
  static std::unique_ptr<Orientation> of(const Routine& routine, const Call& call, const Lowered& lowered);

  /// For each of a device's vectors, the factor that turns it into the original's. Nothing if they differ by
  /// more, as where values coincide.
  [[nodiscard]] std::optional<HostVector> turns_for(const Lowered& lowered,
                                                    std::span<const HostCopy> outputs) const;

 private:
  struct Vector {
    int64_t row;  ///< of its largest element
    std::complex<double> element;
  };

  std::vector<Vector> vectors_;
};

/// Multiplies the vectors that the caller has been given.
void turn_vectors(const Lowered& lowered, const HostVector& turns);

}  // namespace shunt::blas
