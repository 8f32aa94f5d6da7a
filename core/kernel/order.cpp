#include "core/kernel/order.hpp"

namespace shunt {

std::vector<SmallVector<size_t, 3>> predecessors_in(const KernelGraph& graph) {
  std::vector<SmallVector<size_t, 3>> predecessors(graph.kernels.size());
  std::vector<std::optional<size_t>> writers(graph.values.size());
  std::vector<SmallVector<size_t, 2>> readers(graph.values.size());
  std::optional<size_t> last_check;
  for (size_t index = 0; index < graph.kernels.size(); ++index) {
    const Kernel& kernel = graph.kernels[index];
    SmallVector<size_t, 3>& earlier = predecessors[index];
    if (last_check) earlier.push_back(*last_check);
    for (const Output& output : kernel.outputs) {
      // It overwrites what they read.
      if (output.updates)
        earlier.insert(earlier.end(), readers[*output.updates].begin(), readers[*output.updates].end());
      writers[output.value] = index;
      // A program that reports goes on with safe values, so nothing needs to wait for its check.
      if (graph.values[output.value].check && !kernel.reports) last_check = index;
    }
    kernel.for_each_read([&](size_t value) {
      if (const std::optional<size_t> writer = writers[value]) earlier.push_back(*writer);
      readers[value].push_back(index);
    });
  }
  return predecessors;
}

}  // namespace shunt
