#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/loops.hpp"

namespace shunt::cpu {

/// Long enough to hide the cost of dispatching a step, short enough that the live values stay in L1 and L2.
inline constexpr int64_t block_elements = 512;

/// A fused program made ready to interpret. Its elements are numbered in row-major order after rotating the
/// axes left by `rotation`.
class BlockProgram {
 public:
  BlockProgram(const shunt_kernel& kernel, int rotation);

 private:
  friend class BlockEvaluator;

  struct Axis {
    int64_t extent;
    int64_t stride;
  };
  struct Input {
    const std::byte* data;
    size_t element_bytes;
    std::vector<Axis> axes;  ///< innermost first, merged where they are contiguous
  };
  struct Instruction {
    shunt_step step;
    Loop loop;
    size_t slot;  ///< which block of scratch holds the result
  };

  void add_input(const shunt_tensor& tensor, int rotation);

  const shunt_scalar* scalars_;
  std::vector<Input> inputs_;
  std::vector<Instruction> instructions_;
  size_t slot_count_ = 0;
};

/// One thread's scratch for a program.
class BlockEvaluator {
 public:
  /// No block will be longer than `longest_block`, which is at most `block_elements`.
  BlockEvaluator(const BlockProgram& program, int64_t longest_block);

  /// The values of the last step for `count` elements from `first`. They last until the next call, and may
  /// or may not be in `preferred_place`.
  const void* evaluate(int64_t first, int64_t count, void* preferred_place = nullptr);

 private:
  static const void* load(const BlockProgram::Input& input, int64_t first, int64_t count, void* scratch);
  [[nodiscard]] void* slot(size_t index) const { return &scratch_[index * slot_words_]; }

  const BlockProgram& program_;
  size_t slot_words_;
  std::unique_ptr<int64_t[]> scratch_;
  std::vector<const void*> values_;
};

}  // namespace shunt::cpu
