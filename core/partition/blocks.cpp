#include "core/partition/blocks.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>

#include "core/operations/operations.hpp"
#include "core/types/shape.hpp"

namespace shunt {
namespace {

constexpr int64_t most_blocks = 1 << 14;
// A block's launch and waits take about as long as copying this.
constexpr double bytes_like_a_block = 2 << 20;

double with_rounding(double bytes) {
  return static_cast<double>(allocated_bytes(static_cast<size_t>(bytes)));
}

/// The lengths worth trying along an axis, from the whole of it down.
std::vector<int64_t> lengths_along(const Kernel& kernel, size_t axis, int64_t longest) {
  const int64_t extent = kernel.extents[axis];
  // Narrow blocks slow a library's routine, and unaligned ones a fused program.
  const int64_t alignment = !kernel.is_fused() ? 128 : extent >= 1024 ? 8 : 1;
  std::vector<int64_t> lengths{std::min(extent, longest)};
  for (int64_t count = 2; count <= most_blocks; count += 1 + (count / 4)) {
    const int64_t length = part_length(extent, count, alignment);
    if (length < lengths.back()) lengths.push_back(length);
  }
  return lengths;
}

std::vector<size_t> block_axes_of(const Kernel& kernel) {
  const std::optional<Operation::Tiling>& tiling = kernel.operation->tiling;
  return tiling && kernel.may_be_tiled() ? tiling->block_axes(kernel) : std::vector<size_t>{};
}

class Search {
 public:
  Search(const KernelGraph& graph, const Kernel& kernel, double room_bytes, const Limits& limits)
      : graph_(graph),
        kernel_(kernel),
        room_bytes_(room_bytes),
        limits_(limits),
        axes_(block_axes_of(kernel)) {}

  std::optional<Blocking> run() && {
    const bool is_strict =
        !kernel_.is_fused() && (limits_.alignment_bytes != 0 || limits_.largest_extent != 0);
    // Blocks of the other routines have triangles or whole operands, whose places cannot be chosen.
    if (axes_.empty() || (is_strict && kernel_.operation != &gemm_operation)) return std::nullopt;
    if (is_strict && limits_.largest_extent != 0)
      longest_ = static_cast<int64_t>(std::min<uint64_t>(limits_.largest_extent, INT64_MAX));
    vary({.extents = kernel_.extents, .count = 1, .limits = limits_, .is_padded = is_strict}, 0);
    return std::move(best_);
  }

 private:
  void vary(const Blocking& so_far, size_t level) {
    if (level == axes_.size()) {
      consider(so_far);
      Blocking frugal = so_far;
      frugal.slow_axis = axes_.front();
      return consider(std::move(frugal));
    }
    const size_t axis = axes_[level];
    Blocking next = so_far;
    for (const int64_t length : lengths_along(kernel_, axis, longest_)) {
      next.extents[axis] = length;
      next.count = so_far.count * parts_of(kernel_.extents[axis], length);
      if (next.count > most_blocks || static_cast<double>(next.count) * bytes_like_a_block > best_cost_)
        return;
      vary(next, level + 1);
    }
  }

  /// How often its part changes, from each block to the next.
  [[nodiscard]] double visits_of(const Blocking& blocking, const Operand& operand) const {
    int64_t blocks = 1;
    int64_t visits = 1;
    for (const size_t axis : axes_) {
      blocks *= parts_of(kernel_.extents[axis], blocking.extents[axis]);
      if (operand.strides[axis] != 0 && blocking.extents[axis] < kernel_.extents[axis]) visits = blocks;
    }
    return static_cast<double>(visits);
  }

  [[nodiscard]] double bytes_in(const Blocking& blocking, const Region& region, size_t value) const {
    const size_t element_bytes = bytes_of(graph_.values[value].dtype);
    return static_cast<double>(blocking.pitch_of(region, element_bytes) * region.rows) *
           static_cast<double>(element_bytes);
  }

  void consider(Blocking blocking) {
    constexpr int64_t fewest_elements = 4096;
    if (blocking.count > 1 && longest_ == INT64_MAX &&
        static_cast<double>(fewest_elements) > volume_of(blocking.extents))
      return;
    const Box first = Box::whole(blocking.extents);
    double exposed = 0;  // nothing overlaps the first block's uploads, or the last one's downloads
    std::set<size_t> whole;
    for (const Operand& input : kernel_.inputs) {
      const bool moves = blocking.is_padded || blocking.moves(kernel_, input);
      if (!moves && !whole.insert(input.value).second) continue;
      const double bytes = moves ? bytes_in(blocking, blocking.region_of(kernel_, input, first), input.value)
                                 : static_cast<double>(graph_.values[input.value].bytes());
      if (!limits_.admit_buffer(with_rounding(bytes))) return;
      const int buffers = blocking.buffers_for_input(kernel_, input);
      const double visits = visits_of(blocking, input);
      blocking.device_bytes += buffers * with_rounding(bytes);
      blocking.upload_bytes += visits * bytes;
      exposed +=
          (buffers == 1 ? (visits + 1) / 2 : 1) * bytes;  // such a wait idles the device, but not the link
    }
    for (const Output& output : kernel_.outputs) {
      const Value& value = graph_.values[output.value];
      const double bytes =
          bytes_in(blocking, output_region(kernel_, output, value.elements, first), output.value);
      if (!limits_.admit_buffer(with_rounding(bytes))) return;
      blocking.device_bytes += (blocking.moves(kernel_, output) ? 2 : 1) * with_rounding(bytes);
      exposed += bytes;
      if (output.updates) blocking.upload_bytes += static_cast<double>(value.bytes_to_move());
    }
    const double cost =
        blocking.upload_bytes + exposed + (static_cast<double>(blocking.count) * bytes_like_a_block);
    if (blocking.device_bytes > room_bytes_ || cost >= best_cost_) return;
    best_cost_ = cost;
    best_ = std::move(blocking);
  }

  static double volume_of(const Shape& extents) {
    double volume = 1;
    for (const int64_t extent : extents) volume *= static_cast<double>(extent);
    return volume;
  }

  const KernelGraph& graph_;
  const Kernel& kernel_;
  double room_bytes_;
  const Limits& limits_;
  int64_t longest_ = INT64_MAX;
  std::vector<size_t> axes_;
  std::optional<Blocking> best_;
  double best_cost_ = INFINITY;
};

}  // namespace

// Sixteen sizes for each power of two waste at most 6%, and let nearly equal requests share buffers.
size_t allocated_bytes(size_t bytes) {
  const size_t step = std::max<size_t>(512, std::bit_floor(bytes) / 16);
  return (bytes + step - 1) / step * step;
}

double bytes_to_run_whole(const KernelGraph& graph, const Kernel& kernel) {
  size_t bytes = 0;
  for (const Output& output : kernel.outputs) {
    if (!output.updates) bytes += allocated_bytes(graph.values[output.value].bytes());
  }
  for (const size_t value : kernel.values_read()) bytes += allocated_bytes(graph.values[value].bytes());
  return static_cast<double>(bytes) + workspace_bytes(graph, kernel);
}

bool suits_whole(const KernelGraph& graph, const Kernel& kernel, const Limits& limits) {
  if (limits == Limits{}) return true;
  const auto fits = [&](const Operand& operand) {
    return limits.admit_buffer(with_rounding(static_cast<double>(graph.values[operand.value].bytes())));
  };
  return std::ranges::all_of(kernel.inputs, fits) && std::ranges::all_of(kernel.outputs, fits) &&
         limits.admit(KernelCall(graph, kernel).get());
}

std::vector<Box> Blocking::blocks(const Kernel& kernel) const {
  std::vector<Box> all{Box::whole(kernel.extents)};
  for (const size_t axis : block_axes_of(kernel)) {
    std::vector<Box> finer;
    for (const Box& box : all) {
      for (int64_t begin = 0; begin < kernel.extents[axis]; begin += extents[axis])
        finer.push_back(box.slab(axis, begin, std::min(begin + extents[axis], kernel.extents[axis])));
    }
    all = std::move(finer);
  }
  return all;
}

bool Blocking::moves(const Kernel& kernel, const Operand& operand) const {
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (operand.strides[axis] != 0 && extents[axis] < kernel.extents[axis]) return true;
  }
  return false;
}

Region Blocking::region_of(const Kernel& kernel, const Operand& input, const Box& block) const {
  if (!is_padded) return input_region(kernel, input, block, extents);
  const int64_t width = block.extents[input.axes[0]];
  const int64_t rows = block.extents[input.axes[1]];
  return {input.offset + block.offset(input.strides), width, rows,
          rows > 1 ? input.strides[input.axes[1]] : width};
}

int Blocking::buffers_for_input(const Kernel& kernel, const Operand& input) const {
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (axis != slow_axis && input.strides[axis] != 0 && extents[axis] < kernel.extents[axis]) return 2;
  }
  return 1;
}

std::optional<Blocking> blocking_for(const KernelGraph& graph, const Kernel& kernel, double room_bytes,
                                     const Limits& limits) {
  return Search(graph, kernel, room_bytes - workspace_bytes(graph, kernel), limits).run();
}

// Short rows are slower to copy than all that lies between them.
Region input_region(const Kernel& kernel, const Operand& input, const Box& box, const Shape& largest) {
  constexpr int64_t shortest_row = 32;
  const std::optional<Region> usual = footprint(Box::whole(largest), input.strides);
  std::optional<Region> exact = footprint(box, input.strides);
  if (usual && exact && (usual->width >= shortest_row || !kernel.is_fused())) {
    exact->offset += input.offset;
    return *exact;
  }
  return span_of(input, box);
}

Region span_of(const Operand& input, const Box& box) {
  Region span{input.offset + box.offset(input.strides), 1};
  for (size_t axis = 0; axis < box.extents.size(); ++axis) {
    const int64_t reach = input.strides[axis] * (box.extents[axis] - 1);
    span.offset += std::min<int64_t>(reach, 0);
    span.width += std::abs(reach);
  }
  span.pitch = span.width;
  return span;
}

// A fused program's output is seen as a matrix whose rows are its first axis, since no box cuts a third.
Region output_region(const Kernel& kernel, const Output& output, int64_t elements, const Box& box) {
  const Strides& strides = output.strides;
  if (kernel.writes_a_part || !(kernel.is_fused() || kernel.operation->is_routine()))
    return {0, elements, 1, elements};
  if (!kernel.is_fused()) {
    const size_t along = output.axes[0];
    const size_t across = output.axes[1];
    return {box.offset(strides), box.extents[along], box.extents[across], strides[across]};
  }
  if (kernel.kept_rank() == 0 || elements == 1) return {0, elements, 1, elements};
  const int64_t width = kernel.kept_rank() > 1 ? box.extents[1] * strides[1] : strides[0];
  return {box.offset(strides), width, box.extents[0], strides[0]};
}

}  // namespace shunt
