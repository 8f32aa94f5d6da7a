#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/node.hpp"

namespace shunt {

struct Operation;

/// The part of a square matrix that counts. The matrix lies column by column.
struct Triangle {
  enum class Side { whole, upper, lower };

  Side side = Side::whole;
  int64_t order = 0;

  explicit operator bool() const { return side != Side::whole; }
};

/// A value that lies in memory at some point of an evaluation.
struct Value {
  DType dtype;
  int64_t elements;
  NodePtr node;                      ///< null if it is an argument of an intercepted call
  std::shared_ptr<Storage> storage;  ///< null if a kernel of the graph computes it
  bool held = false;                 ///< something outside the graph may ask for it later
  Triangle triangle;

  [[nodiscard]] size_t bytes() const { return static_cast<size_t>(elements) * bytes_of(dtype); }
  [[nodiscard]] size_t bytes_to_move() const { return triangle ? bytes() / 2 : bytes(); }
};

struct Operand {
  size_t value;     ///< an index into the graph's values
  Strides strides;  ///< one for each axis of the kernel
  /// Of a routine's matrix: the axes of the kernel that count its rows and its columns.
  std::array<size_t, 2> axes{};
};

struct Output : Operand {
  std::optional<size_t> updates;  ///< the value that it holds beforehand
  bool spoilt = false;            ///< the kernel overwrites it with nothing of use
};

/// One unit of placement. Every operation is a loop over `extents`, in which each operand has a stride for
/// each axis. So one piece of code finds what a tile of any of them reads and writes.
struct Kernel {
  const Operation* operation = nullptr;
  DType dtype = float64;  ///< the widest type that it computes in
  Shape extents;
  std::vector<Operand> inputs;
  std::vector<Output> outputs;
  std::vector<shunt_scalar> scalars;

  // A fused program. Its axes are those of its output, and then `reduced_rank` that are combined.
  std::vector<shunt_step> steps;
  shunt_reduction reduction = SHUNT_REDUCE_NONE;
  size_t reduced_rank = 0;

  // A routine.
  std::string modes;
  const char* alias = nullptr;  ///< what the program called, if the report is to give that name

  [[nodiscard]] const char* name() const;
  [[nodiscard]] bool is_fused() const;
  [[nodiscard]] size_t kept_rank() const { return extents.size() - reduced_rank; }
  /// Whether the tile is the first, or the last, to add to its part of the output.
  [[nodiscard]] bool starts_output(const Box& tile) const;
  [[nodiscard]] bool finishes_output(const Box& tile) const;
  /// Each value that it reads, once.
  [[nodiscard]] std::vector<size_t> values_read() const;
  /// Equal for kernels that differ only in their sizes, modes and scalars.
  [[nodiscard]] size_t signature() const;
};

/// Kernels in an order in which they can run.
struct KernelGraph {
  std::vector<Value> values;
  std::vector<Kernel> kernels;
  std::vector<size_t> results;
};

/// How a row-major value lies in memory: dense, or as rows with gaps between them.
struct Layout {
  int64_t row_length = 0;
  int64_t pitch = 0;

  [[nodiscard]] bool dense() const { return pitch == row_length; }
  /// Where an offset or stride in the dense value lands.
  [[nodiscard]] int64_t place(int64_t index) const {
    return dense() ? index : (index / row_length * pitch) + (index % row_length);
  }
};

struct Binding {
  shunt_buffer* buffer = nullptr;
  Layout layout;
};

/// One tile of a kernel in the form that backends take. It points into the kernel.
class KernelCall {
 public:
  /// There is one binding for each of the kernel's inputs and outputs.
  KernelCall(const KernelGraph& graph, const Kernel& kernel, const Box& tile, std::span<const Binding> inputs,
             std::span<const Binding> outputs);
  /// The whole kernel with no buffers, for asking a device about it.
  KernelCall(const KernelGraph& graph, const Kernel& kernel);
  KernelCall(const KernelCall&) = delete;
  KernelCall& operator=(const KernelCall&) = delete;

  [[nodiscard]] const shunt_kernel& get() const { return call_; }

 private:
  std::vector<shunt_tensor> inputs_;
  std::vector<shunt_tensor> outputs_;
  std::vector<shunt_scalar> scalars_;
  shunt_program program_{};
  shunt_kernel call_{};
};

}  // namespace shunt
