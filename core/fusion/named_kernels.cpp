#include "core/fusion/named_kernels.hpp"

#include <algorithm>

#include "core/kernel/named_call.hpp"
#include "core/operations/operations.hpp"
#include "core/types/dtype.hpp"

namespace shunt {
namespace {

/// The operand, over `extents`, moved back through as many views as `suits` allows.
Operand behind_views(const Snapshot& snapshot, const Shape& extents, Operand operand,
                     const std::function<bool(const Strides&)>& suits) {
  while (true) {
    const Snapshot::Entry& entry = snapshot.entries[operand.value];
    const auto* view = entry.pending<node_kind::View>();
    if (view == nullptr || entry.stored) return operand;
    const auto through =
        look_through(extents, {operand.strides, operand.offset}, entry.node->shape(), view->access);
    const auto* access = std::get_if<Access>(&through);
    if (access == nullptr || std::ranges::min(access->strides) < 0 || !suits(access->strides)) return operand;
    operand.value = entry.inputs[0];
    operand.strides = access->strides;
    operand.offset = access->offset;
  }
}

/// Whether BLAS can read matrices that lie along `axis`, one after the other along the `other`.
bool lies_along(const Shape& shape, const Strides& strides, size_t axis, size_t other) {
  return (shape[axis] == 1 || strides[axis] == 1) && (shape[other] == 1 || strides[other] >= shape[axis]);
}

}  // namespace

// BLAS reads a row-major matrix as its transpose, so c = a b is asked for as c' = b' a'. A transposed
// operand costs it nothing.
FormedKernel build_gemm(const Snapshot& snapshot, size_t entry, const node_kind::Gemm& gemm) {
  const Snapshot::Entry& product = snapshot.entries[entry];
  const int64_t batch = product.node->extents()[0];
  const int64_t rows = product.node->extents()[1];
  const int64_t columns = product.node->extents()[2];
  const std::array<Shape, 2> shapes{{{batch, gemm.inner, columns}, {batch, rows, gemm.inner}}};
  std::array<Operand, 2> operands;
  std::string modes;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Shape& shape = shapes[i];
    operands[i] = behind_views(snapshot, shape, {product.inputs[1 - i], dense_strides(shape)},
                               [&](const Strides& strides) {
                                 return lies_along(shape, strides, 2, 1) || lies_along(shape, strides, 1, 2);
                               });
    modes += lies_along(shape, operands[i].strides, 2, 1) ? 'N' : 'T';
  }

  const DType dtype = snapshot.entries[product.inputs[0]].dtype;
  Kernel kernel = graph_of({&gemm_operation, dtype, modes, columns, rows, gemm.inner}).kernels.front();
  kernel.outputs[0].value = entry;
  for (size_t i = 0; i < operands.size(); ++i) {
    Operand& input = kernel.inputs[i];
    input.value = operands[i].value;
    input.offset = operands[i].offset;
    input.strides[input.axes[0]] = operands[i].strides[modes[i] == 'T' ? 1 : 2];
    input.strides[input.axes[1]] = operands[i].strides[modes[i] == 'T' ? 2 : 1];
  }
  if (batch == 1 && !is_short(dtype)) return {std::move(kernel)};

  const auto add_batch = [&](Operand& operand, int64_t stride) {
    operand.axes[operand.rank++] = kernel.extents.size();
    operand.strides.push_back(stride);
  };
  for (size_t i = 0; i < operands.size(); ++i) add_batch(kernel.inputs[i], operands[i].strides[0]);
  add_batch(kernel.outputs[0], rows * columns);
  kernel.extents.push_back(batch);
  kernel.operation = dtype == product.dtype ? &gemm_batched_operation : &gemm_widening_operation;
  return {std::move(kernel)};
}

FormedKernel build_named_call(const Snapshot& snapshot, size_t first_output) {
  const Snapshot::Entry& entry = snapshot.entries[first_output];
  FormedKernel formed{entry.call->kernel};
  Kernel& kernel = formed.kernel;
  for (Operand& input : kernel.inputs) {
    input.value = entry.inputs[input.value];
    if (kernel.operation->kind != Operation::Kind::array || kernel.operation->needs_dense_inputs) continue;
    const size_t last = input.axes[input.rank - 1];
    input = behind_views(snapshot, kernel.extents, input, [&](const Strides& strides) {
      return kernel.extents[last] == 1 || strides[last] == 1;
    });
  }
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    Output& output = kernel.outputs[i];
    output.value = first_output + i;
    if (output.updates) output.updates = entry.inputs[*output.updates];
  }
  for (size_t i = 0; i < kernel.scalars.size(); ++i) formed.scalars.push_back({first_output, i});
  return formed;
}

}  // namespace shunt
