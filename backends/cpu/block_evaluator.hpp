#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/block_program.hpp"
#include "backends/cpu/index_runs.hpp"

namespace shunt::cpu {

/// One thread's scratch for a program.
class BlockEvaluator {
 public:
  /// No block will be longer than `longest_block`, which is at most `block_elements`.
  BlockEvaluator(const BlockProgram& program, int64_t longest_block);

  /// Computes `count` elements from `first`. The first result may or may not go to `preferred_place`.
  void evaluate(int64_t first, int64_t count, void* preferred_place = nullptr);

  /// After an `evaluate` of one whole row into `place`, computes so many of the next rows of its plane, whose
  /// results lie `pitch_bytes` apart. Does nothing, and gives false, unless every input is read where it
  /// lies.
  bool evaluate_next_rows(int64_t rows, int64_t count, std::byte* place, int64_t pitch_bytes);

  /// For an output. It lasts until the next `evaluate`.
  [[nodiscard]] const void* result(size_t output, int32_t /*column*/ = 0) const;

 private:
  struct Value {
    const void* data = nullptr;  ///< null for an index that is known only as runs
    /// For an input that was copied to its own slot: from where, and how much.
    int64_t offset = 0;
    int64_t inner_index = 0;
    int64_t count = 0;
    Walk::Cursor cursor;
  };

  void compute_step(size_t index, int64_t count, void* preferred_place);
  void compute(size_t index, int64_t count, void* place);
  void load(size_t index, int64_t first, int64_t count);
  void run_chain(size_t index, int64_t count, void* place);
  void find_index(size_t index, int64_t first, int64_t count);
  bool copy_runs(size_t index, int64_t count, void* place);
  const void* data_of(size_t index);
  [[nodiscard]] void* slot(size_t index) const {
    return slots_ + (program_.instructions_[index].slot * slot_bytes_);
  }

  const BlockProgram& program_;
  size_t slot_bytes_;
  std::unique_ptr<std::byte[]> scratch_;
  std::byte* slots_;
  PerStep<Value> values_;
  std::vector<IndexRuns> indices_;  ///< by instruction, if the program has any
  PerStep<ChainLink> links_;
};

}  // namespace shunt::cpu
