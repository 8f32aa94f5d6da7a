#include "core/fusion.hpp"

#include <algorithm>

#include "core/fused_program.hpp"
#include "core/operations.hpp"
#include "core/shape.hpp"
#include "core/snapshot.hpp"

namespace shunt {
namespace {

bool suits_blas(const Shape& shape, const Strides& strides) {
  const auto repeats = [&](size_t axis) { return shape[axis] > 1 && strides[axis] == 0; };
  if (repeats(0) || repeats(1)) return false;
  return shape[0] == 1 || shape[1] == 1 || strides[0] == 1 || strides[1] == 1;
}

// A transposed operand costs BLAS nothing, so it reads the source of such a view.
Operand matrix_operand(const Snapshot& snapshot, size_t index, const Shape& shape) {
  Operand operand{index, dense_strides(shape)};
  while (true) {
    const Snapshot::Entry& entry = snapshot.entries[operand.value];
    const auto* view = std::get_if<recipe::View>(&entry.node->recipe());
    if (view == nullptr || entry.stored) return operand;
    const auto through = look_through(shape, operand.strides, entry.node->shape(), view->strides);
    const auto* strides = std::get_if<Strides>(&through);
    if (strides == nullptr || !suits_blas(shape, *strides)) return operand;
    operand = {entry.inputs[0], *strides};
  }
}

// BLAS reads a row-major matrix as its transpose, so c = a b is asked for as c' = b' a'.
Kernel build_gemm(const Snapshot& snapshot, size_t index, const recipe::Gemm& gemm) {
  const Snapshot::Entry& entry = snapshot.entries[index];
  const int64_t rows = entry.node->shape()[0];
  const int64_t columns = entry.node->shape()[1];
  const std::array operands{matrix_operand(snapshot, entry.inputs[1], {gemm.inner, columns}),
                            matrix_operand(snapshot, entry.inputs[0], {rows, gemm.inner})};
  const std::array transposed{columns > 1 && operands[0].strides[1] != 1,
                              gemm.inner > 1 && operands[1].strides[1] != 1};
  Kernel kernel = graph_of({&gemm_operation,
                            entry.node->dtype(),
                            {transposed[0] ? 'T' : 'N', transposed[1] ? 'T' : 'N'},
                            columns,
                            rows,
                            gemm.inner})
                      .kernels.front();
  for (size_t i = 0; i < operands.size(); ++i) {
    Operand& input = kernel.inputs[i];
    input.value = operands[i].value;
    input.strides[input.axes[0]] = operands[i].strides[transposed[i] ? 0 : 1];
    input.strides[input.axes[1]] = operands[i].strides[transposed[i] ? 1 : 0];
  }
  kernel.outputs[0].value = index;
  return kernel;
}

/// Moves the stored entries into the graph, and makes the kernels name values instead of entries.
void number_values(Snapshot& snapshot, KernelGraph& graph) {
  std::vector<size_t> value_of(snapshot.entries.size());
  for (size_t index = 0; index < snapshot.entries.size(); ++index) {
    Snapshot::Entry& entry = snapshot.entries[index];
    if (!entry.stored) continue;
    value_of[index] = graph.values.size();
    // A stale count only decides whether a value is kept or computed again.
    const bool held = static_cast<size_t>(entry.node.use_count()) > entry.uses + 1;
    graph.values.push_back({entry.node->dtype(), element_count(entry.node->shape()), std::move(entry.node),
                            std::move(entry.storage), held});
  }
  for (Kernel& kernel : graph.kernels) {
    for (Output& output : kernel.outputs) output.value = value_of[output.value];
    for (Operand& input : kernel.inputs) input.value = value_of[input.value];
  }
  for (const size_t root : snapshot.roots) graph.results.push_back(value_of[root]);
}

}  // namespace

KernelGraph fuse(std::span<const NodePtr> roots) {
  Snapshot snapshot = take_snapshot(roots);
  KernelGraph graph;
  for (size_t index = snapshot.entries.size(); index-- > 0;) {
    const Snapshot::Entry& entry = snapshot.entries[index];
    if (!entry.stored || entry.storage) continue;
    const auto* gemm = std::get_if<recipe::Gemm>(&entry.node->recipe());
    graph.kernels.push_back(gemm != nullptr ? build_gemm(snapshot, index, *gemm)
                                            : build_fused_program(snapshot, index));
    for (const size_t read : graph.kernels.back().values_read()) snapshot.entries[read].stored = true;
  }
  std::ranges::reverse(graph.kernels);
  number_values(snapshot, graph);
  return graph;
}

}  // namespace shunt
