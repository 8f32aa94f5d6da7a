#include "core/partition/parts.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/operations/operations.hpp"
#include "core/partition/blocks.hpp"
#include "core/program/opcodes.hpp"
#include "core/types/dtype.hpp"

namespace shunt {
namespace {

using enum SplitAxis::Merge;

/// What the box reads of an input that follows the split axis. A fused program's has no gaps.
std::optional<Region> window_of(const Kernel& kernel, const Operand& input, const Box& box) {
  if (kernel.is_fused()) return span_of(input, box);
  std::optional<Region> region = footprint(box, input.strides);
  if (region) region->offset += input.offset;
  return region;
}

class PartBuilder {
 public:
  PartBuilder(const KernelGraph& graph, const Kernel& kernel, const SplitAxis& split_axis, const Box& box)
      : graph_(graph), whole_(kernel), split_axis_(split_axis), box_(box) {}

  Part build(const std::function<bool(size_t value)>& is_at_hand) && {
    Kernel kernel = whole_;
    kernel.extents = box_.extents;
    for (Operand& counter : kernel.counters) counter.offset += box_.offset(counter.strides);
    for (Operand& input : kernel.inputs) {
      if (follows(whole_, input, split_axis_) && !is_at_hand(input.value)) {
        look_through_window(input, window_of(whole_, input, box_).value_or(Region{}));
      } else {
        input.value = add_whole(input.value);
        input.offset += box_.offset(input.strides);
      }
    }
    for (Output& output : kernel.outputs)
      narrow_output(output, kernel.reports && &output == &kernel.outputs.back());
    if (split_axis_.merge == add_triangles) kernel.scalars[1].real = kernel.scalars[3].real = 0;  // beta
    if (kernel.lowered) kernel.lowered = kernel.operation->lower(kernel);
    part_.graph.kernels.push_back(std::move(kernel));
    return std::move(part_);
  }

 private:
  size_t add(size_t origin, std::optional<Region> window) {
    const Value& value = graph_.values[origin];
    part_.graph.values.push_back({.dtype = value.dtype,
                                  .elements = window ? window->width * window->rows : value.elements,
                                  .triangle = value.triangle});
    part_.origins.push_back({origin, window});
    return part_.origins.size() - 1;
  }

  size_t add_whole(size_t origin) {
    const auto found = wholes_.find(origin);
    return found != wholes_.end() ? found->second : wholes_[origin] = add(origin, std::nullopt);
  }

  /// The window's value is dense, so it lacks the gaps between the region's rows.
  void look_through_window(Operand& operand, const Region& region) {
    const Layout packing = region.rows > 1 ? Layout{region.pitch, region.width} : Layout{};
    operand.offset += box_.offset(operand.strides) - region.offset;
    for (int64_t& stride : operand.strides) stride = packing.place(stride);
    operand.value = add(operand.value, region);
  }

  void narrow_output(Output& output, bool is_report) {
    if (split_axis_.merge != none || is_report) {
      output.updates.reset();
      output.value = add(output.value, std::nullopt);
    } else {
      const int64_t stride = output.strides[split_axis_.axis];
      const int64_t length = box_.extents[split_axis_.axis] * stride;
      const Region region = whole_.operation->is_routine()
                                ? output_region(whole_, output, 0, box_)
                                : Region{box_.begin[split_axis_.axis] * stride, length, 1, length};
      if (output.updates) output.updates = add(*output.updates, region);
      look_through_window(output, region);
    }
    part_.graph.results.push_back(output.value);
  }

  const KernelGraph& graph_;
  const Kernel& whole_;
  SplitAxis split_axis_;
  Box box_;
  Part part_;
  std::map<size_t, size_t> wholes_;
};

}  // namespace

double most_parts_of(const KernelGraph& graph, const Kernel& kernel, const SplitAxis& split_axis) {
  if (split_axis.merge == none) return INFINITY;
  constexpr size_t little = size_t{64} << 20;
  size_t read = 0;
  for (const Operand& input : kernel.inputs) read = std::max(read, graph.values[input.value].bytes());
  size_t written = 0;
  for (const Output& output : kernel.outputs) written += graph.values[output.value].bytes();
  return static_cast<double>(std::max(read / 2, little)) / static_cast<double>(written);
}

bool follows(const Kernel& kernel, const Operand& input, const SplitAxis& split_axis) {
  if (input.is_table || input.strides[split_axis.axis] == 0) return false;
  const Box slice = Box::whole(kernel.extents).slab(split_axis.axis, 0, 1);
  if (!kernel.is_fused())
    return footprint(slice, input.strides) && footprint(Box::whole(kernel.extents), input.strides);
  return span_of(input, slice).width <= std::abs(input.strides[split_axis.axis]);
}

Part part_of(const KernelGraph& graph, const Kernel& kernel, const SplitAxis& split_axis, int64_t begin,
             int64_t end, const std::function<bool(size_t value)>& is_at_hand) {
  return PartBuilder(graph, kernel, split_axis, Box::whole(kernel.extents).slab(split_axis.axis, begin, end))
      .build(is_at_hand);
}

}  // namespace shunt
