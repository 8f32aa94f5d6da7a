#include "runtime/schedule/merges.hpp"

#include <algorithm>
#include <cfenv>
#include <cstring>

#include "core/fusion/fusion.hpp"
#include "core/operations/topk.hpp"
#include "core/types/dtype.hpp"
#include "runtime/memory/copy_threads.hpp"

namespace shunt {
namespace {

using Partials = std::span<const PartialResult>;

/// Each row has that row of every part, one after the other.
HostCopy side_by_side(Partials partials, size_t output, size_t rows, size_t row_bytes) {
  HostCopy all = HostCopy::allocate(partials.size() * rows * row_bytes);
  std::byte* to = all.data;
  for (size_t row = 0; row < rows; ++row) {
    for (const PartialResult& partial : partials)
      to = std::copy_n(partial.outputs[output] + (row * row_bytes), row_bytes, to);
  }
  return all;
}

/// The results come from one kernel, which reads only `input`.
void compute(const Device& cpu, const std::vector<Expression>& results, const HostCopy& input,
             std::span<const HostCopy> outputs) {
  const KernelGraph graph = fuse({&results.front().node, 1});
  const Kernel& kernel = graph.kernels.front();
  std::vector<Binding> written(outputs.size());
  std::ranges::transform(outputs, written.begin(), &HostCopy::binding);
  cpu.run_on_host(KernelCall(graph, kernel, Box::whole(kernel.extents),
                             std::vector(kernel.inputs.size(), input.binding()), written));
}

void reduce(const Kernel& kernel, const Value& value, Partials partials, size_t index, const HostCopy& output,
            const Device& cpu) {
  const HostCopy all = side_by_side(partials, index, 1, value.bytes());
  const Expression terms =
      expression::data(value.dtype, {std::ssize(partials), value.elements}, Storage::on_host(all));
  compute(cpu, {expression::reduce("merge", kernel.reduction, terms, {0}, false)}, all, {&output, 1});
}

// Ties go to the lower index, and among the parts' winners that is the earlier place.
void keep_greatest(const Kernel& kernel, Partials partials, std::span<const HostCopy> outputs,
                   const Device& cpu) {
  const int64_t rows = kernel.extents[0];
  const int64_t k = kernel.extents[2];
  const HostCopy all =
      side_by_side(partials, 0, static_cast<size_t>(rows), static_cast<size_t>(k) * bytes_of(kernel.dtype));
  const Expression winners =
      expression::data(kernel.dtype, {rows, std::ssize(partials) * k}, Storage::on_host(all));
  compute(cpu, expression::topk(winners, k), all, outputs);
  auto* indices = reinterpret_cast<int64_t*>(outputs[1].data);
  for (int64_t i = 0; i < rows * k; ++i) {
    const PartialResult& partial = partials[static_cast<size_t>(indices[i] / k)];
    indices[i] =
        partial.begin + reinterpret_cast<const int64_t*>(partial.outputs[1])[(i / k * k) + (indices[i] % k)];
  }
}

template <class T>
int add_triangles(const Kernel& kernel, Triangle triangle, T beta, Partials partials,
                  const HostCopy& output) {
  const bool is_hermitian = std::string_view(kernel.operation->name).starts_with("her");
  const int64_t order = triangle.order;
  constexpr int mishaps = FE_OVERFLOW | FE_INVALID;
  std::atomic<int> raised = 0;
  run_on_copy_threads(static_cast<size_t>(order), [&](size_t part) {
    std::feclearexcept(mishaps);
    const auto column = static_cast<int64_t>(part);
    T* sums = reinterpret_cast<T*>(output.data) + output.layout.place(column * order);
    const bool is_upper = triangle.side == Triangle::Side::upper;
    if (is_hermitian && beta != T{})
      sums[column] = std::real(sums[column]);  // the rest of it may hold anything
    for (int64_t row = is_upper ? 0 : column; row < (is_upper ? column + 1 : order); ++row) {
      T sum = beta == T{} ? T{} : beta * sums[row];
      for (const PartialResult& partial : partials)
        sum += reinterpret_cast<const T*>(partial.outputs[0])[(column * order) + row];
      sums[row] = sum;
    }
    if (const int flags = std::fetestexcept(mishaps)) raised |= flags;
  });
  return raised;
}

int add_triangles(const Kernel& kernel, Triangle triangle, Partials partials, const HostCopy& output) {
  const std::complex<double> beta{kernel.scalars[1].real, kernel.scalars[3].real};
  if (kernel.dtype == float32)
    return add_triangles(kernel, triangle, static_cast<float>(beta.real()), partials, output);
  if (kernel.dtype == float64) return add_triangles(kernel, triangle, beta.real(), partials, output);
  if (kernel.dtype == complex128) return add_triangles(kernel, triangle, beta, partials, output);
  return add_triangles(kernel, triangle, std::complex<float>(beta), partials, output);
}

}  // namespace

int merge_results(const KernelGraph& graph, const Kernel& kernel, SplitAxis::Merge merge, Partials partials,
                  std::span<const HostCopy> outputs, const Device& cpu) {
  const size_t results = outputs.size() - (kernel.reports ? 1 : 0);
  if (kernel.reports) {
    int64_t first_mistake = 0;
    for (const PartialResult& partial : partials) {
      if (first_mistake == 0) first_mistake = *reinterpret_cast<const int64_t*>(partial.outputs.back());
    }
    std::memcpy(outputs.back().data, &first_mistake, sizeof first_mistake);
  }
  if (merge == SplitAxis::Merge::keep_greatest) keep_greatest(kernel, partials, outputs, cpu);
  if (merge == SplitAxis::Merge::add_triangles)
    return add_triangles(kernel, graph.values[kernel.outputs[0].value].triangle, partials, outputs[0]);
  for (size_t i = 0; i < results && merge == SplitAxis::Merge::reduce; ++i)
    reduce(kernel, graph.values[kernel.outputs[i].value], partials, i, outputs[i], cpu);
  return 0;
}

}  // namespace shunt
