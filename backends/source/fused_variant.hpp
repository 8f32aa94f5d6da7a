#pragma once

#include <shunt/programs.hpp>

#include "backends/source/job.hpp"

namespace shunt::source {

/// How threads go through a fused program's loop. It follows from the layout of the operands, and hardly ever
/// from their sizes, so that the tiles of a kernel share one.
struct FusedVariant {
  /// What a running total holds beside its value. See kernels/reduction.cl.
  enum class Total { plain, with_position, with_exponent, with_scaled_copy };

  explicit FusedVariant(const shunt_kernel& kernel);

  /// Whether a thread's elements of it lie together, so that one access moves them all if its offset is
  /// aligned.
  [[nodiscard]] bool is_packed(const shunt_tensor& tensor) const;
  /// Whether it and the next look like the two parts of a complex array, which one access could move. The
  /// kernel looks at their addresses.
  [[nodiscard]] bool begins_a_pair(std::span<const shunt_tensor> tensors, size_t index) const;
  /// Of an axis, in the steps that threads take along it.
  [[nodiscard]] int64_t items_along(const shunt_program& program, int axis) const;
  /// How many totals a thread of a reduction ends with.
  [[nodiscard]] int64_t totals() const {
    return static_cast<int64_t>(results) * (runs_along_rows ? 1 : width);
  }

  int kept_rank;
  size_t results;
  /// No input changes along both a kept and a reduced axis, so a thread that takes several outputs uses each
  /// term that it loads several times.
  bool is_over_all_pairs = false;
  /// With enough of those outputs, a thread's terms follow each other, and so cost no arithmetic to find.
  bool takes_terms_in_order = false;
  /// In a reduction, neighbouring threads share an output, rather than take neighbouring outputs.
  bool runs_along_rows = false;
  /// A thread takes `width` neighbouring elements along this axis. It is -1 if there is none.
  int wide_axis;
  int64_t width = 1;
  bool takes_pairs = false;
  /// 64-bit division is several times as slow.
  bool has_small_indices = true;
  /// Several threads may run each element, and share out the rounds of its sums.
  bool has_subgroups = false;
  Total total = Total::plain;
  int64_t total_bytes = 0;  ///< at most
};

/// Strides of 0 and 1 are printed into the source. The others are parameters.
inline bool is_printed_stride(int64_t stride) { return stride == 0 || stride == 1; }

std::string key_of_fused(const shunt_kernel& kernel);

}  // namespace shunt::source
