#pragma once

#include <boost/container/small_vector.hpp>

#include "backends/cpu/walk.hpp"

namespace shunt::cpu {

/// A program is made ready anew for each run. For a short one, allocating would take longer than the run.
template <class T>
using PerStep = boost::container::small_vector<T, 8>;

/// The inputs and counters of a fused program. Its elements are numbered in row-major order after rotating
/// the axes left by `rotation`.
class Sources {
 public:
  Sources(const shunt_kernel& kernel, int rotation);

  /// For a SHUNT_OP_INPUT or a SHUNT_OP_COUNTER.
  [[nodiscard]] const Walk& walk_of(const shunt_step& step) const {
    const int32_t before = step.opcode == SHUNT_OP_COUNTER ? kernel_.input_count : 0;
    return walks_[static_cast<size_t>(before) + static_cast<size_t>(step.operands[0])];
  }
  /// Writes `count` of its elements to a contiguous block.
  void read(const shunt_step& step, const Walk::Place& from, int64_t count, void* block) const;

 private:
  const shunt_kernel& kernel_;
  PerStep<Walk> walks_;
};

}  // namespace shunt::cpu
