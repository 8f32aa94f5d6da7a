#pragma once

#include "backends/cpu/sources.hpp"

namespace shunt::cpu {

/// Long enough to hide the cost of dispatching a step, short enough that the live values stay in L1 and L2.
inline constexpr int64_t block_elements = 512;

class BlockEvaluator;

/// A fused program with no statements, made ready to interpret. See Sources for the rotation.
class BlockProgram {
 public:
  using Evaluator = BlockEvaluator;

  static int64_t block_for(const shunt_kernel& /*kernel*/) { return block_elements; }

  BlockProgram(const shunt_kernel& kernel, int rotation);

 private:
  friend class BlockEvaluator;

  struct Instruction {
    enum class Kind : uint8_t {
      uniform,  ///< it comes from scalars alone, so it is computed once for all blocks
      input,
      index,  ///< it comes from counters and scalars, and is worked out as IndexRuns where that can be done
      link,   ///< a later chain computes it
      chain,
      other,
    };

    shunt_step step;
    Kind kind = Kind::other;
    Loop loop = nullptr;
    ChainLoop chain_loop = nullptr;
    size_t first_link = 0;
    size_t end_link = 0;
    size_t slot = 0;  ///< which block of scratch holds the result
    bool owns_slot = false;
    int uses = 0;
    int64_t pitch_bytes = 0;  ///< of an input, from one row to the next
  };

  [[nodiscard]] Instruction::Kind kind_of(const shunt_step& step) const;
  [[nodiscard]] bool streams(size_t index) const;
  void form_chain(size_t last);
  void assign_slots();

  const shunt_kernel& kernel_;
  Sources sources_;
  PerStep<Instruction> instructions_;
  PerStep<size_t> to_run_;  ///< for each block
  PerStep<ChainLink> links_;
  PerStep<size_t> link_operands_;
  size_t result_ = 0;  ///< the instruction that computes the first output
  size_t slot_count_ = 0;
  bool is_large_;
  bool has_indices_ = false;
  bool reads_rows_in_place_;
};

}  // namespace shunt::cpu
