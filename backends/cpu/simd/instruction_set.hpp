#pragma once

#include <shunt/kernel.h>

/// The innermost loops. The other files of this folder are compiled once for each instruction set, each time
/// into a namespace of that name. They must use no inline function or template that is defined outside it,
/// not even std::min: the linker keeps one copy of those, and might keep the one that needs AVX-512.
namespace shunt::cpu {

/// Applies one step to `count` contiguous elements. The result overlaps no operand. The table of a gather is
/// its second operand.
using Loop = void (*)(void* result, const void* const* operands, int64_t count);

/// One of several steps, each of which works on the result of the one before and on one more operand.
struct ChainLink {
  enum Kind : uint8_t { start, add, subtract, multiply, divide, subtract_from, divide_into };

  Kind kind;
  bool streams;  ///< the operand lies in main memory, and the next block follows it
  const void* operand;
  bool is_uniform = false;  ///< all its elements are equal
};
using ChainLoop = void (*)(void* result, const ChainLink* links, const ChainLink* end, int64_t count,
                           bool streams_result);

/// Where some elements lie, counted in elements from the first.
struct Runs {
  int64_t length;
  int64_t stride;  ///< within a run
  int64_t count = 1;
  int64_t pitch = 0;  ///< from one run to the next
};

/// One kind of reduction of one type, on arrays of running totals.
struct Reducer {
  static constexpr size_t most_total_bytes = 16;

  size_t total_bytes;
  void (*start)(void* totals, int64_t count);
  /// `values` has `run` for each total, from `position` on.
  void (*add_rows)(void* totals, int64_t count, const void* values, int64_t run, int64_t position);
  /// `values` has one for each total, `run` times over.
  void (*add_columns)(void* totals, int64_t count, const void* values, int64_t run, int64_t position);
  void (*merge)(void* totals, int64_t count, const void* later_totals);
  void (*store)(const void* totals, int64_t count, void* output, bool accumulates);
};

/// One head's online softmax, about to take in some more rows.
struct AttentionStep {
  static constexpr int64_t most_rows = 16;

  const float* query;
  const float* const* rows;
  const float* mask;  ///< for each row
  int64_t row_count;
  int64_t width;
  float* highest;  ///< of the scores so far
  float* weight;   ///< the sum of their exponentials, relative to the highest
  float* sum;      ///< of the rows, each times its exponential
};

struct InstructionSet {
  const char* name;
  /// Null if there is none. `from` is the type of the first operand. The loop for SHUNT_OP_SCALAR repeats one
  /// element. That for SHUNT_OP_STORE sets the result to its second operand where its first, a bool, is true.
  Loop (*loop_for)(shunt_opcode opcode, shunt_dtype dtype, shunt_dtype from);
  /// Null unless the type is float32 or float64.
  ChainLoop (*chain_loop_for)(shunt_dtype dtype);
  /// Adds its second operand to the result, or subtracts it, where its first, a bool, is true, or everywhere
  /// if that is null. If it `multiplies`, the term is the rounded product of the second and the third.
  Loop (*updating_loop_for)(shunt_opcode opcode, shunt_dtype dtype, bool multiplies);
  /// `total_bytes` is 0 if there is none.
  Reducer (*reducer_for)(shunt_reduction reduction, shunt_dtype dtype);
  /// Copy elements of `bytes` each from runs to a contiguous block, and back.
  void (*pack)(void* block, const void* first, const Runs& runs, size_t bytes);
  void (*unpack)(const void* block, void* first, const Runs& runs, size_t bytes);
  void (*attend)(const AttentionStep& step);
};

}  // namespace shunt::cpu
