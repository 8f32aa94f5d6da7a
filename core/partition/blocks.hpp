#pragma once

#include "core/kernel/kernel.hpp"
#include "core/partition/limits.hpp"

/// A kernel that is larger than a device's memory streams through it in blocks. An operand that differs
/// between blocks has one or two buffers there, each for one block's part of it. Any other lies there whole.
namespace shunt {

/// The size of the buffer with which a pool serves a request.
size_t allocated_bytes(size_t bytes);

/// What a device needs to hold all of the kernel's operands at once.
double bytes_to_run_whole(const KernelGraph& graph, const Kernel& kernel);

/// Whether it keeps to the limits with each operand in one buffer.
bool suits_whole(const KernelGraph& graph, const Kernel& kernel, const Limits& limits);

struct Blocking {
  Shape extents;  ///< of every block that no edge cuts short
  int64_t count = 0;
  double upload_bytes = 0;
  double device_bytes = 0;
  /// An input that only this axis moves has one buffer. It can be twice as large, but the device waits for
  /// it.
  std::optional<size_t> slow_axis;
  /// The device's. To keep to them, a gemm may be padded: each operand is then a matrix of its own there.
  Limits limits;
  bool is_padded = false;

  /// In the order to run them, in which a part of the output is finished before the next is begun.
  [[nodiscard]] std::vector<Box> blocks(const Kernel& kernel) const;
  /// Whether blocks differ in the part of it that they use.
  [[nodiscard]] bool moves(const Kernel& kernel, const Operand& operand) const;
  /// What the block reads of an input that moves or is padded.
  [[nodiscard]] Region region_of(const Kernel& kernel, const Operand& input, const Box& block) const;
  /// From one row of the region to the next, in its buffer.
  [[nodiscard]] int64_t pitch_of(const Region& region, size_t element_bytes) const {
    return is_padded ? limits.padded(region.width, element_bytes) : region.width;
  }
  [[nodiscard]] int buffers_for_input(const Kernel& kernel, const Operand& input) const;
};

/// The blocks that take the least copying, with `room_bytes` for them. Nothing if even the smallest do not
/// fit.
std::optional<Blocking> blocking_for(const KernelGraph& graph, const Kernel& kernel, double room_bytes,
                                     const Limits& limits = {});

/// Holds all that the box reads of an input that is no table. `largest` is the extents of a whole block.
Region input_region(const Kernel& kernel, const Operand& input, const Box& box, const Shape& largest);

/// From the first element that the box reads to the last.
Region span_of(const Operand& input, const Box& box);

/// What the box writes of an output with that many elements.
Region output_region(const Kernel& kernel, const Output& output, int64_t elements, const Box& box);

}  // namespace shunt
