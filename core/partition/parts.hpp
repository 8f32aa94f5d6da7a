#pragma once

#include <functional>

#include "core/kernel/operation.hpp"

/// A kernel is split over devices by cutting one of its axes. Each part is then a smaller kernel of the same
/// operation, whose values are windows onto those of the whole.
namespace shunt {

/// Nothing if the kernel cannot be split.
inline std::optional<SplitAxis> split_axis_of(const KernelGraph& graph, const Kernel& kernel) {
  return kernel.operation->split_axis(graph, kernel);
}

/// Results that are to be merged all wait in host memory. With this many parts, they take at most half as
/// much as the inputs do, or little.
double most_parts_of(const KernelGraph& graph, const Kernel& kernel, const SplitAxis& split_axis);

/// Whether a part needs only a window of the input. Any other input goes whole to each device.
bool follows(const Kernel& kernel, const Operand& input, const SplitAxis& split_axis);

struct Part {
  struct Origin {
    size_t value;                  ///< of the whole
    std::optional<Region> window;  ///< absent if it is all of that value, or a result that is to be merged
  };

  KernelGraph graph;            ///< its values have no storage yet
  std::vector<Origin> origins;  ///< for each value
};

/// `is_at_hand` says which values the part reads where they lie, with no window.
Part part_of(const KernelGraph& graph, const Kernel& kernel, const SplitAxis& split_axis, int64_t begin,
             int64_t end, const std::function<bool(size_t value)>& is_at_hand);

}  // namespace shunt
