// One step of attention over a window and compressed rows. docs/attention.md has the formula.
#pragma once

#include "core/expressions/calls.hpp"

namespace shunt {

inline double attention_work(const Kernel& kernel) {
  const double heads = static_cast<double>(kernel.extents[kernel.inputs[0].axes[1]]);
  return 2 * heads * (elements_of(kernel, kernel.inputs[2]) + elements_of(kernel, kernel.inputs[3]));
}

inline constexpr Operation decode_attention_operation{.name = SHUNT_OPERATION_DECODE_ATTENTION,
                                                      .kind = Operation::Kind::array,
                                                      .rate = Operation::Rate::of_programs,
                                                      .work = attention_work};

namespace expression {

struct AttentionOperands {
  Expression q, sinks, window, compressed;
  /// The starts and lengths of the window, and the lengths of the compressed rows. Each may be a constant.
  std::array<Expression, 3> spans;
  std::optional<Expression> mask;
};

inline Expression decode_attention(const AttentionOperands& operands) {
  enum : size_t { sequences, heads, width, capacity, rows };
  const auto& [q, sinks, window, compressed, spans, mask] = operands;
  CallBuilder call(decode_attention_operation, window.dtype(),
                   {q.shape[0], q.shape[1], q.shape[2], window.shape[1], compressed.shape[1]});
  call.add_input(q, {sequences, heads, width});
  call.add_input(sinks, {sequences, heads});
  call.add_input(window, {sequences, capacity, width});
  call.add_input(compressed, {sequences, rows, width});
  for (const Expression& span : spans) {
    const auto* same = std::get_if<node_kind::Constant>(&span.node->kind());
    call.kernel().modes += same == nullptr ? 'Y' : 'N';
    call.kernel().scalars.push_back(same == nullptr ? shunt_scalar{} : same->value);
    if (same == nullptr) call.add_input(span, {sequences});
  }
  call.kernel().modes += mask ? 'Y' : 'N';
  if (mask) call.add_input(*mask, {sequences, rows});
  call.add_output(float32, {sequences, heads, width});
  return std::move(call).finish().front();
}

}  // namespace expression

}  // namespace shunt
