// Additions at indices that may repeat.
#pragma once

#include "core/expressions/calls.hpp"

namespace shunt {

inline constexpr Operation scatter_add_operation{
    .name = SHUNT_OPERATION_SCATTER_ADD,
    .kind = Operation::Kind::array,
    .rate = Operation::Rate::of_programs,
    .work = [](const Kernel& kernel) { return 40 * elements_of(kernel, kernel.inputs[1]); },
    .order_varies = true,
    .needs_real_inputs = true};

namespace expression {

/// `x` with the values added.
inline Expression scatter_add(const Expression& x, const Expression& indices, const Expression& values) {
  enum : size_t { outer, count, inner, length };
  CallBuilder call(scatter_add_operation, x.dtype(), {x.shape[0], indices.shape[0], x.shape[2], x.shape[1]});
  call.add_input(indices, {count});
  call.add_input(values, {outer, count, inner});
  call.add_updated_output(x, {outer, length, inner});
  return std::move(call).finish().front();
}

}  // namespace expression

}  // namespace shunt
