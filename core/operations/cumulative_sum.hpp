// Running sums.
#pragma once

#include "core/expressions/calls.hpp"
#include "core/types/shape.hpp"

namespace shunt {

inline constexpr Operation cumulative_sum_operation{
    .name = SHUNT_OPERATION_CUMULATIVE_SUM,
    .kind = Operation::Kind::array,
    .rate = Operation::Rate::of_programs,
    .work = [](const Kernel& kernel) { return 10 * static_cast<double>(element_count(kernel.extents)); }};

namespace expression {

inline Expression cumulative_sum(const Expression& x) {
  CallBuilder call(cumulative_sum_operation, x.dtype(), x.shape);
  call.add_input(x, {0, 1, 2});
  call.add_output(x.dtype(), {0, 1, 2});
  return std::move(call).finish().front();
}

}  // namespace expression

}  // namespace shunt
