#pragma once

#include <shunt/kernel.h>

#include <array>
#include <span>

namespace shunt::cpu {

/// The integers or bools of one block, as a few runs that each go in even steps. The positions that `roll`,
/// `pad` and `concat` read are like that, so they cost next to nothing to work out, and their elements can be
/// read in runs.
class IndexRuns {
 public:
  struct Run {
    int64_t end;    ///< in the block
    int64_t first;  ///< the value at which it begins
    int64_t step;
  };

  static bool can_follow(shunt_opcode opcode);

  /// Empty if the block is not known to be like that.
  [[nodiscard]] std::span<const Run> runs() const { return {runs_.data(), count_}; }
  void clear() { count_ = 0; }
  /// False if there are too many, or if its values are so large that they might wrap. It is then empty.
  bool add(int64_t length, int64_t first, int64_t step);
  /// Becomes the result of a step, or empty. An operand that the step lacks is given as the first one again.
  void follow(shunt_opcode opcode, int64_t block_end, const std::array<const IndexRuns*, 3>& operands);

  void write(void* block, shunt_dtype dtype) const;

 private:
  struct Line {
    int64_t first;
    int64_t step;
  };

  bool add_result(shunt_opcode opcode, int64_t length, const std::array<Line, 3>& operands);

  std::array<Run, 8> runs_;
  size_t count_ = 0;
};

}  // namespace shunt::cpu
