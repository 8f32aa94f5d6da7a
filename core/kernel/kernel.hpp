#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/graph/node.hpp"
#include "core/types/shard_spec.hpp"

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
  NodePtr node;  ///< null if it is an argument of an intercepted call, or if only the graph knows of it
  std::shared_ptr<Storage> storage;  ///< null if a kernel of the graph computes it
  bool held = false;                 ///< something outside the graph may ask for it later
  Triangle triangle;
  std::shared_ptr<const Check> check;  ///< to be passed before any later kernel runs
  bool is_donated = false;    ///< a kernel may overwrite its storage, since nothing else can see that
  ShardSpec wanted_sharding;  ///< if the user has asked for it to be sharded so

  [[nodiscard]] size_t bytes() const { return static_cast<size_t>(elements) * bytes_of(dtype); }
  [[nodiscard]] size_t bytes_to_move() const { return triangle ? bytes() / 2 : bytes(); }
};

struct Operand {
  size_t value;     ///< an index into the graph's values
  Strides strides;  ///< one for each axis of the kernel
  /// In a named operation, the axes of the kernel that are its own. A routine's count its rows and columns.
  std::array<size_t, SHUNT_MAX_RANK> axes{};
  size_t rank = 2;
  int64_t offset = 0;
  bool is_table = false;      ///< a fused program reads it at computed positions
  bool is_imaginary = false;  ///< a fused program reads one part of a complex value
};

struct Output : Operand {
  std::optional<size_t>
      updates;               ///< the value that it holds beforehand; if the graph computes that, in place
  bool overwritten = false;  ///< the kernel overwrites it with nothing of use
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
  std::vector<Operand> counters;  ///< of no value
  shunt_reduction reduction = SHUNT_REDUCE_NONE;
  size_t reduced_rank = 0;
  bool writes_a_part = false;  ///< of its output
  bool reports = false;        ///< in its last output

  // A named operation.
  std::string modes;
  shunt_precision precision = SHUNT_PRECISION_EXACT;
  const char* alias = nullptr;  ///< what the program called, if the report is to give that name
  /// The same work as a fused program, for a device that lacks the operation. Null if there is none.
  std::shared_ptr<const Kernel> lowered;

  [[nodiscard]] const char* name() const;
  [[nodiscard]] bool is_fused() const;
  [[nodiscard]] bool has_loops() const;
  [[nodiscard]] bool may_be_tiled() const;
  [[nodiscard]] size_t kept_rank() const { return extents.size() - reduced_rank; }
  /// Whether the tile is the first, or the last, to add to its part of the output.
  [[nodiscard]] bool starts_output(const Box& tile) const;
  [[nodiscard]] bool finishes_output(const Box& tile) const;
  /// It may be given one value several times.
  template <class Visitor>
  void for_each_read(const Visitor& visit) const {
    for (const Operand& input : inputs) visit(input.value);
    for (const Output& output : outputs) {
      if (output.updates) visit(*output.updates);
    }
  }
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
  /// The same for graphs that differ only in their data and scalars. 0 if that is not known.
  uint64_t identity = 0;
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
  int64_t origin = 0;  ///< the element of the value that the buffer begins with
};

/// See the hints of shunt_kernel.
struct LaunchShape {
  int64_t group_threads = 0;
  int64_t group_percent = 0;
  int64_t cores = 0;

  bool operator==(const LaunchShape&) const = default;
};

/// One tile of a kernel in the form that backends take. It points into the kernel.
class KernelCall {
 public:
  /// There is one binding for each of the kernel's inputs and outputs, or none at all.
  KernelCall(const KernelGraph& graph, const Kernel& kernel, const Box& tile, std::span<const Binding> inputs,
             std::span<const Binding> outputs);
  /// The whole kernel with no buffers, for asking a device about it.
  KernelCall(const KernelGraph& graph, const Kernel& kernel);
  KernelCall(const KernelCall&) = delete;
  KernelCall& operator=(const KernelCall&) = delete;

  [[nodiscard]] const shunt_kernel& get() const { return call_; }
  void hint(const LaunchShape& shape) {
    call_.group_threads = shape.group_threads;
    call_.group_percent = shape.group_percent;
    call_.cores = shape.cores;
  }

 private:
  std::vector<shunt_tensor> tensors_;  ///< inputs, outputs, counters
  std::vector<shunt_scalar> scalars_;
  shunt_program program_{};
  shunt_kernel call_{};
};

}  // namespace shunt
