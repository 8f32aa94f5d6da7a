// The greatest elements of each row.
#pragma once

#include <cmath>

#include "core/expressions/calls.hpp"

namespace shunt {

inline double topk_work(const Kernel& kernel) {
  const double k = static_cast<double>(kernel.extents[kernel.outputs[0].axes[1]]);
  return (8 * elements_of(kernel, kernel.inputs[0])) +
         (40 * elements_of(kernel, kernel.outputs[0]) * std::log2(k + 1));
}

inline std::optional<SplitAxis> split_axis_of_topk(const KernelGraph& /*graph*/, const Kernel& kernel) {
  // With fewer, whole rows are too coarse to share out in the ratio of the devices' speeds.
  constexpr int64_t enough_rows = 32;
  const auto [rows, length, k] = std::tuple(kernel.extents[0], kernel.extents[1], kernel.extents[2]);
  if (rows >= enough_rows || length < 64 * k) return SplitAxis{0, 1};
  return SplitAxis{1, 64, k, SplitAxis::Merge::keep_greatest};
}

inline constexpr Operation topk_operation{.name = SHUNT_OPERATION_TOPK,
                                          .kind = Operation::Kind::array,
                                          .rate = Operation::Rate::of_programs,
                                          .work = topk_work,
                                          .split_axis = split_axis_of_topk};

namespace expression {

/// The values and the indices.
inline std::vector<Expression> topk(const Expression& x, int64_t k) {
  enum : size_t { rows, length, kept };
  CallBuilder call(topk_operation, x.dtype(), {x.shape[0], x.shape[1], k});
  call.add_input(x, {rows, length});
  call.add_output(x.dtype(), {rows, kept});
  call.add_output(int64, {rows, kept});
  return std::move(call).finish();
}

}  // namespace expression

}  // namespace shunt
