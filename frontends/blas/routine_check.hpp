#pragma once

#include "core/base/stopwatch.hpp"
#include "frontends/blas/orientation.hpp"

namespace shunt::blas {

/// Keeps for the original every matrix on which two correct libraries would give different answers: where one
/// finds a pivot of 0 and another one of 1e-17, or where NaN spreads by another path.
class RoutineCheck final : public ResultCheck {
 public:
  RoutineCheck(const Original& original, const Call& call, const Lowered& lowered)
      : original_(original),
        call_(call),
        id_(original.routine->id),
        lowered_(lowered),
        kernel_(lowered.kernel()) {}

  /// Whether a LAPACK routine's numbers are finite, and of a size that it would not rescale. It looks only
  /// once.
  bool has_moderate_numbers();

  /// Rejects vectors that cannot be turned into those of an earlier call.
  void agree_with(std::shared_ptr<const Orientation> orientation) { orientation_ = std::move(orientation); }
  /// See `Orientation::turns_for`.
  [[nodiscard]] const HostVector& turns() const { return turns_; }

  [[nodiscard]] Algorithm algorithm() const override;
  const char* reason_to_decline() override;
  const char* reason_to_reject(std::span<const HostCopy> outputs) override;
  bool fallback_went_to_the_end() override;
  [[nodiscard]] Seconds age() const override { return since_the_call_.elapsed(); }

 private:
  [[nodiscard]] HostMatrix before(const Operand& operand, size_t value) const;
  [[nodiscard]] HostMatrix first_matrix() const;
  [[nodiscard]] double epsilon() const;
  [[nodiscard]] bool has_usable_diagonal() const;
  [[nodiscard]] bool has_lapacks_pivots() const;
  [[nodiscard]] bool has_sytrfs_pivots() const;
  [[nodiscard]] double least_block(const HostMatrix& factors, const int64_t* pivots) const;
  [[nodiscard]] bool has_a_value_at_a_bound(const HostMatrix& values, double condition) const;
  [[nodiscard]] bool has_negligible_pivot(const HostMatrix& upper) const;
  [[nodiscard]] bool is_nearly_indefinite(const HostMatrix& factor, const Output& output) const;

  const Original& original_;
  const Call& call_;
  Id id_;
  const Lowered& lowered_;
  const Kernel& kernel_;
  std::shared_ptr<const Orientation> orientation_;
  HostVector turns_;
  Stopwatch since_the_call_;
  std::optional<bool> is_moderate_;
  double largest_ = 0;  ///< in the first matrix
};

}  // namespace shunt::blas
