#include "backends/cpu/array_operations.hpp"
#include "backends/cpu/elements.hpp"
#include "backends/cpu/tasks.hpp"

namespace shunt::cpu {
namespace {

template <class Index, class Real>
void multiply_sparse(const shunt_kernel& kernel) {
  const auto* starts = element_of<const Index>(kernel.inputs[0]);
  const auto* columns = element_of<const Index>(kernel.inputs[1]);
  const auto* values = element_of<const Real>(kernel.inputs[2]);
  const auto* x = element_of<const Real>(kernel.inputs[3]);
  auto* y = element_of<Real>(kernel.outputs[0]);
  const int64_t rows = kernel.outputs[0].shape[0];
  const int64_t sides = kernel.outputs[0].shape[1];
  const auto multiply_row = [&](int64_t row) {
    if (sides == 1) {
      Real sum = 0;
      for (Index at = starts[row]; at < starts[row + 1]; ++at) sum += values[at] * x[columns[at]];
      y[row] = sum;
      return;
    }
    Real* __restrict sums = y + (row * sides);
    std::fill_n(sums, sides, 0);
    for (Index at = starts[row]; at < starts[row + 1]; ++at) {
      const Real* terms = x + (columns[at] * sides);
      for (int64_t side = 0; side < sides; ++side) sums[side] += values[at] * terms[side];
    }
  };
  // A few rows may hold most of the entries, so tasks get equal shares of rows and entries together.
  const int64_t work = rows + starts[rows];
  const int64_t tasks =
      std::clamp<int64_t>(work * sides / elements_in_task, 1, std::min(rows, 64 * core_count()));
  const auto first_row_of = [&](int64_t task) {
    const auto is_earlier = [&](const Index& start) {
      return (&start - starts) + start < work / tasks * task;
    };
    return task == tasks ? rows : std::partition_point(starts, starts + rows, is_earlier) - starts;
  };
  run_tasks(tasks, work * sides, [&](int64_t begin, int64_t end) {
    for (int64_t row = first_row_of(begin), last = first_row_of(end); row < last; ++row) multiply_row(row);
  });
}

template <class Index>
void multiply_sparse_by(const shunt_kernel& kernel) {
  kernel.outputs[0].dtype == SHUNT_FLOAT32 ? multiply_sparse<Index, float>(kernel)
                                           : multiply_sparse<Index, double>(kernel);
}

}  // namespace

void run_csr_product(const shunt_kernel& kernel) {
  kernel.inputs[0].dtype == SHUNT_INT32 ? multiply_sparse_by<int32_t>(kernel)
                                        : multiply_sparse_by<int64_t>(kernel);
}

}  // namespace shunt::cpu
