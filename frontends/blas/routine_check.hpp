#pragma once

#include "frontends/blas/lowering.hpp"
#include "runtime/check/host_matrix.hpp"

namespace shunt::blas {

/// Keeps for the original every matrix on which two correct libraries would give different answers: where one
/// finds a pivot of 0 and another one of 1e-17, or where NaN spreads by another path.
class RoutineCheck final : public ResultCheck {
 public:
  RoutineCheck(const Original& original, const Call& call, const Lowered& lowered)
      : original_(original),
        call_(call),
        id_(original.routine->id),
        graph_(lowered.graph()),
        kernel_(lowered.kernel()) {}

  /// Whether a LAPACK routine's numbers are finite, and of a size that it would not rescale. It looks only
  /// once.
  bool has_moderate_numbers();

  [[nodiscard]] Algorithm algorithm() const override;
  const char* reason_to_decline() override;
  const char* reason_to_reject(std::span<const HostCopy> outputs) override;
  bool fallback_went_to_the_end() override;

 private:
  [[nodiscard]] HostMatrix before(const Operand& operand, size_t value) const;
  [[nodiscard]] HostMatrix first_matrix() const;
  [[nodiscard]] double epsilon() const;
  [[nodiscard]] bool has_usable_diagonal() const;
  [[nodiscard]] bool has_lapacks_pivots() const;
  [[nodiscard]] bool has_sytrfs_pivots() const;
  [[nodiscard]] double least_block(const HostMatrix& factors,
                                   const std::function<int64_t(int64_t)>& pivot_at) const;
  [[nodiscard]] bool has_a_value_at_a_bound(const HostMatrix& values, double condition) const;
  [[nodiscard]] bool has_negligible_pivot(const HostMatrix& upper) const;
  [[nodiscard]] bool is_nearly_indefinite(const HostMatrix& factor, const Output& output) const;

  const Original& original_;
  const Call& call_;
  Id id_;
  const KernelGraph& graph_;
  const Kernel& kernel_;
  std::optional<bool> is_moderate_;
  double largest_ = 0;  ///< in the first matrix
};

}  // namespace shunt::blas
